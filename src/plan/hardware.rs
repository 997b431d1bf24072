//! What a variant's servers run on.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodTemplateSpec;

use super::{Findings, SERVER_CONTAINER, templates};
use crate::api::spec::{Amount, DeviceRequest, SweepSpec};

#[derive(Debug)]
pub struct Hardware {
    pub devices: DeviceRequest,
    /// The servers' pod template, which also says which nodes they may use.
    pub template: PodTemplateSpec,
    pub resources_per_gpu: BTreeMap<String, Amount>,
    /// A GPU that has no more memory in use than this counts as free.
    pub idle_gpu_bytes: u64,
}

pub fn resolve(spec: &SweepSpec, findings: &mut Findings) -> Hardware {
    let (server, devices) = (&spec.server, spec.devices());
    if matches!(&devices, DeviceRequest::ExtendedResource(name) if !name.contains('/')) {
        findings.problem(
            "spec.resource",
            "expected `cpu` or an extended resource such as nvidia.com/gpu",
        );
    }
    if server.resources_per_gpu.contains_key(devices.resource()) {
        findings.problem(
            format!("spec.server.resourcesPerGpu.{}", devices.resource()),
            "this is spec.resource, whose amount the layout sets",
        );
    }
    let mut amount = |text: &str, field: String| {
        Amount::parse(text).unwrap_or_else(|message| {
            findings.problem(field, message);
            Amount::default()
        })
    };
    let idle = amount(&server.idle_gpu_memory, "spec.server.idleGpuMemory".into());
    let resources_per_gpu = server.resources_per_gpu.iter().map(|(name, each)| {
        (name.clone(), amount(&each.to_string(), format!("spec.server.resourcesPerGpu.{name}")))
    });
    Hardware {
        idle_gpu_bytes: idle.units(),
        resources_per_gpu: resources_per_gpu.collect(),
        template: templates::pod_template(
            server.pod_template.as_ref(),
            SERVER_CONTAINER,
            devices.resource(),
            "spec.server.podTemplate",
            findings,
        ),
        devices,
    }
}
