//! The Secrets, ConfigMaps and claims that pods name.

use std::fmt::Debug;

use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, PodSpec, Secret};
use kube::{Api, Resource, core::NamespaceResourceScope};
use serde::de::DeserializeOwned;

use super::findings::{CheckResult, Outcome};
use crate::backend::cluster::access::{CallError, Connection};

/// The kind and name of each object that a pod cannot start without.
pub fn required_by(pod: &PodSpec) -> Vec<(&'static str, String)> {
    let mut found = Vec::new();
    let mut needs = |kind, name: Option<&String>, optional: Option<bool>| {
        found.extend(
            name.filter(|name| !name.is_empty() && optional != Some(true))
                .map(|name| (kind, name.clone())),
        );
    };
    for volume in pod.volumes.iter().flatten() {
        needs(
            "PersistentVolumeClaim",
            volume.persistent_volume_claim.as_ref().map(|claim| &claim.claim_name),
            None,
        );
        volume
            .secret
            .iter()
            .for_each(|from| needs("Secret", from.secret_name.as_ref(), from.optional));
        volume
            .config_map
            .iter()
            .for_each(|from| needs("ConfigMap", Some(&from.name), from.optional));
    }
    pod.image_pull_secrets
        .iter()
        .flatten()
        .for_each(|secret| needs("Secret", Some(&secret.name), None));
    for container in pod.containers.iter().chain(pod.init_containers.iter().flatten()) {
        for source in
            container.env.iter().flatten().filter_map(|variable| variable.value_from.as_ref())
        {
            source
                .secret_key_ref
                .iter()
                .for_each(|key| needs("Secret", Some(&key.name), key.optional));
            source
                .config_map_key_ref
                .iter()
                .for_each(|key| needs("ConfigMap", Some(&key.name), key.optional));
        }
        for source in container.env_from.iter().flatten() {
            source
                .secret_ref
                .iter()
                .for_each(|from| needs("Secret", Some(&from.name), from.optional));
            source
                .config_map_ref
                .iter()
                .for_each(|from| needs("ConfigMap", Some(&from.name), from.optional));
        }
    }
    found
}

pub async fn check(connection: &Connection, kind: &str, name: &str) -> CheckResult {
    match kind {
        "Secret" => exists::<Secret>(connection, name).await,
        "ConfigMap" => exists::<ConfigMap>(connection, name).await,
        _ => exists::<PersistentVolumeClaim>(connection, name).await,
    }
}

/// Asks for the metadata alone, so no secret value is read.
async fn exists<K>(connection: &Connection, name: &str) -> CheckResult
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned,
{
    let kind = K::kind(&());
    // The name goes into a URL.
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c)) {
        return (Outcome::Failed, format!("`{name}` cannot be the name of a {kind}"));
    }
    let api: Api<K> = Api::namespaced(connection.client.clone(), &connection.namespace);
    match connection.call(api.get_metadata(name)).await {
        Ok(_) => (Outcome::Ok, format!("{kind} {name} exists")),
        // It may be in the same file as the sweep, and be created with it.
        Err(CallError { code: Some(404), .. }) => {
            (Outcome::Warning, format!("{kind} {name} does not exist yet, and the pods need it"))
        }
        Err(error) => (Outcome::Unchecked, format!("{kind} {name}: {error}")),
    }
}
