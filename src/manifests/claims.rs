//! Asks for GPUs through Dynamic Resource Allocation. Each pod gets a claim of its own from a template.

use k8s_openapi::{
    api::{
        core::v1::{Container, PodResourceClaim, PodSpec, ResourceClaim},
        resource::v1::{
            DeviceClaim, DeviceRequest, ExactDeviceRequest, ResourceClaimSpec,
            ResourceClaimTemplate, ResourceClaimTemplateSpec,
        },
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::labels;
use crate::controller::{Launch, Role};

/// Of the claim within its pod, and of the request within the claim.
const NAME: &str = "gpusweep-gpus";

/// The template of a scout's or a server's claim. A template cannot be edited, so each count has its own.
pub fn template_for(sweep: &str, launch: &Launch) -> Option<ResourceClaimTemplate> {
    let Launch { id, candidate, .. } = launch;
    let class = candidate.devices().class()?;
    let count = match id.role {
        Role::Scout => launch.assignment.gpus_in(id.index),
        Role::Server => candidate.topology.group(launch.server()).gpus_per_server(),
        Role::Router | Role::Client => return None,
    };
    let mut template = template(&labels::attempt_name(&id.trial, id.attempt), class, count);
    template.metadata.labels = Some(labels::of_attempt(sweep, id));
    Some(template)
}

pub(super) fn template(owner: &str, class: &str, count: u32) -> ResourceClaimTemplate {
    let exactly = ExactDeviceRequest {
        device_class_name: class.into(),
        allocation_mode: Some("ExactCount".into()),
        count: Some(count.into()),
        ..ExactDeviceRequest::default()
    };
    let request =
        DeviceRequest { name: NAME.into(), exactly: Some(exactly), first_available: None };
    let devices = DeviceClaim { requests: Some(vec![request]), ..DeviceClaim::default() };
    ResourceClaimTemplate {
        metadata: ObjectMeta {
            name: Some(format!("{owner}-gpus-{count}")),
            ..ObjectMeta::default()
        },
        spec: ResourceClaimTemplateSpec {
            metadata: None,
            spec: ResourceClaimSpec { devices: Some(devices) },
        },
    }
}

/// Beside any claims of the user's own.
pub(super) fn add(spec: &mut PodSpec, container: &mut Container, template: &ResourceClaimTemplate) {
    spec.resource_claims.get_or_insert_default().push(PodResourceClaim {
        name: NAME.into(),
        resource_claim_name: None,
        resource_claim_template_name: template.metadata.name.clone(),
    });
    let claims = container.resources.get_or_insert_default().claims.get_or_insert_default();
    claims.push(ResourceClaim { name: NAME.into(), request: None });
}
