//! The pod for each worker.
//!
//! Each is built in three layers: our defaults, the user's template merged over them, and then what
//! a sweep cannot work without.

use k8s_openapi::{
    api::core::v1::{LocalObjectReference, Pod},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::{OwnImage, client_pod, labels, server_pod};
use crate::{
    api::spec::Problem,
    controller::{Launch, Role},
    plan::{CLIENT_CONTAINER, Plan, SERVER_CONTAINER},
};

/// What a cluster needs of a spec, beyond what every back end does.
pub fn check(plan: &Plan) -> Result<(), Vec<Problem>> {
    let imageless = plan
        .variants()
        .find(|variant| variant.image.is_none() && !variant.engine.descriptor().is_simulated);
    imageless.map_or(Ok(()), |variant| {
        Err(vec![Problem::new(
            format!("{}.image", variant.field),
            "a cluster needs the server's image",
        )])
    })
}

pub fn build(namespace: &str, sweep: &str, launch: &Launch, own: &OwnImage, token: &str) -> Pod {
    let (mut metadata, mut spec) = if launch.id.role == Role::Client {
        client_pod::build(launch, own, token)
    } else {
        server_pod::build(namespace, launch, own, token)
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
    if role == Role::Client { CLIENT_CONTAINER } else { SERVER_CONTAINER }
}
