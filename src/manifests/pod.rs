//! The pod for each worker.
//!
//! Each is built in three layers: our defaults, the user's template merged over them, and then what
//! a sweep cannot work without.

use k8s_openapi::{
    api::core::v1::{EnvVar, LocalObjectReference, Pod},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::{OwnImage, client_pod, containers, labels, router_pod, server_pod};
use crate::{
    api::spec::{Problem, RouterKind},
    controller::{Launch, Role},
    plan::{CLIENT_CONTAINER, Candidate, Plan, ROUTER_CONTAINER, SERVER_CONTAINER},
    protocol::{self, NVIDIA_ALLOCATION_VARIABLE},
};

/// What a cluster needs of a spec, beyond what every back end does.
pub fn check(plan: &Plan) -> Result<(), Vec<Problem>> {
    let imageless = plan
        .variants()
        .find(|variant| variant.image.is_none() && !variant.engine.descriptor().is_simulated);
    if let Some(variant) = imageless {
        let field = format!("{}.image", variant.field);
        return Err(vec![Problem::new(field, "a cluster needs the server's image")]);
    }
    if let Some(field) = plan.candidates().find_map(overrides_the_allocation) {
        let message = format!(
            "cannot set {NVIDIA_ALLOCATION_VARIABLE}: it would override the device plugin, and every replica would get the same GPUs"
        );
        return Err(vec![Problem::new(field, message)]);
    }
    let mut routers = plan.candidates().filter_map(|candidate| candidate.router.as_ref());
    match routers.any(|own| own.image.is_none() && own.choice.kind != RouterKind::Simulated) {
        true => Err(vec![Problem::new("spec.router.image", "a cluster needs the router's image")]),
        false => Ok(()),
    }
}

/// The field at fault, if there is one.
fn overrides_the_allocation(candidate: &Candidate) -> Option<String> {
    let is_it = |variable: &EnvVar| {
        variable.name == NVIDIA_ALLOCATION_VARIABLE && !candidate.devices().is_cores()
    };
    let mut written =
        candidate.topology.first_servers().flat_map(|server| candidate.environment(server));
    if written.any(|variable| is_it(&variable)) {
        return Some(candidate.field_of_variable(NVIDIA_ALLOCATION_VARIABLE));
    }
    let containers = candidate.hardware().template.spec.iter().flat_map(|pod| &pod.containers);
    let ours = containers.filter(|container| container.name == SERVER_CONTAINER);
    ours.flat_map(|container| container.env.iter().flatten())
        .any(is_it)
        .then(|| "spec.server.podTemplate".into())
}

pub fn build(namespace: &str, sweep: &str, launch: &Launch, own: &OwnImage, token: &str) -> Pod {
    let (mut metadata, mut spec) = match (launch.id.role, &launch.candidate.router) {
        (Role::Client, _) => client_pod::build(launch, own, token),
        (Role::Router, Some(router)) => router_pod::build(launch, router, own, token),
        _ => server_pod::build(namespace, sweep, launch, own, token),
    };
    metadata.name = Some(launch.id.to_string());
    metadata.labels.get_or_insert_default().extend(labels::of_worker(sweep, &launch.id));
    metadata
        .annotations
        .get_or_insert_default()
        .insert(labels::PROTOCOL_ANNOTATION.into(), protocol::VERSION.into());
    spec.restart_policy = Some("Never".into());
    containers::keep_non_root(&mut spec, own);
    for name in &own.pull_secrets {
        let secrets = spec.image_pull_secrets.get_or_insert_default();
        if !secrets.iter().any(|secret| secret.name == *name) {
            secrets.push(LocalObjectReference { name: name.clone() });
        }
    }
    Pod {
        metadata: ObjectMeta {
            name: metadata.name,
            labels: metadata.labels,
            annotations: metadata.annotations,
            ..ObjectMeta::default()
        },
        spec: Some(spec),
        status: None,
    }
}

pub fn container_name(role: Role) -> &'static str {
    match role {
        Role::Scout | Role::Server => SERVER_CONTAINER,
        Role::Router => ROUTER_CONTAINER,
        Role::Client => CLIENT_CONTAINER,
    }
}
