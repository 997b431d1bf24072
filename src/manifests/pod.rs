//! The pod for each worker.
//!
//! Each is built in three layers: our defaults, the user's template merged over them, and then what
//! a sweep cannot work without.

use k8s_openapi::{
    api::core::v1::{LocalObjectReference, Pod},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::{OwnImage, client_pod, labels, router_pod, server_pod};
use crate::{
    api::spec::{Problem, RouterKind},
    controller::{Launch, Role},
    plan::{CLIENT_CONTAINER, Plan, ROUTER_CONTAINER, SERVER_CONTAINER},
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
    let mut routers = plan.candidates().filter_map(|candidate| candidate.router.as_ref());
    match routers.any(|own| own.image.is_none() && own.choice.kind != RouterKind::Simulated) {
        true => Err(vec![Problem::new("spec.router.image", "a cluster needs the router's image")]),
        false => Ok(()),
    }
}

pub fn build(namespace: &str, sweep: &str, launch: &Launch, own: &OwnImage, token: &str) -> Pod {
    let (mut metadata, mut spec) = match (launch.id.role, &launch.candidate.router) {
        (Role::Client, _) => client_pod::build(launch, own, token),
        (Role::Router, Some(router)) => router_pod::build(launch, router, own, token),
        _ => server_pod::build(namespace, sweep, launch, own, token),
    };
    metadata.name = Some(launch.id.to_string());
    metadata.labels.get_or_insert_default().extend(labels::of_worker(sweep, &launch.id));
    spec.restart_policy = Some("Never".into());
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
