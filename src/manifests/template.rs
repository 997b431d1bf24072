//! Merges the user's pod template with our defaults and volumes.

use std::collections::BTreeMap;

use k8s_openapi::DeepMerge;
use k8s_openapi::{
    api::core::v1::{Container, EmptyDirVolumeSource, PodSpec, PodTemplateSpec, Volume},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::containers;

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const GKE_SPOT: &str = "cloud.google.com/gke-spot";

/// The template over the defaults that all our pods share, with our container taken out.
pub fn layered(
    spec: PodSpec,
    ours: Container,
    template: &PodTemplateSpec,
) -> (ObjectMeta, PodSpec, Container) {
    let pairs = |pairs: &[(&str, &str)]| {
        Some(
            pairs
                .iter()
                .map(|(key, value)| ((*key).into(), (*value).into()))
                .collect::<BTreeMap<_, _>>(),
        )
    };
    let mut metadata = ObjectMeta {
        // A mesh's proxy would be measured with the server.
        labels: pairs(&[("sidecar.istio.io/inject", "false"), ("istio.io/dataplane-mode", "none")]),
        annotations: pairs(&[
            ("linkerd.io/inject", "disabled"),
            (SAFE_TO_EVICT, "false"),
            ("karpenter.sh/do-not-disrupt", "true"),
            ("kubectl.kubernetes.io/default-container", &ours.name),
        ]),
        ..ObjectMeta::default()
    };
    // GKE Autopilot starts no Spot node for a pod that has it.
    if template.spec.as_ref().is_some_and(asks_for_spot) {
        metadata.annotations.get_or_insert_default().remove(SAFE_TO_EVICT);
    }
    metadata.merge_from(template.metadata.clone().unwrap_or_default());
    let mut spec = PodSpec {
        containers: vec![ours],
        // A Service named `vllm` would set VLLM_PORT to a URL, which vLLM refuses.
        enable_service_links: Some(false),
        // A user who names an account wants its token.
        automount_service_account_token: template
            .spec
            .as_ref()
            .is_none_or(|spec| spec.service_account_name.is_none())
            .then_some(false),
        ..spec
    };
    spec.merge_from(template.spec.clone().unwrap_or_default());
    let ours = spec.containers.remove(0);
    (metadata, spec, ours)
}

fn asks_for_spot(spec: &PodSpec) -> bool {
    serde_json::json!([spec.node_selector, spec.affinity]).to_string().contains(GKE_SPOT)
}

/// Mounts a volume, unless the user has mounted something at that path.
pub fn add_volume(
    spec: &mut PodSpec,
    container: &mut Container,
    name: &str,
    path: &str,
    source: Volume,
) {
    let mounts = container.volume_mounts.get_or_insert_default();
    if !mounts.iter().any(|mount| mount.mount_path.trim_end_matches('/') == path) {
        mounts.push(containers::mount(name, path));
        spec.volumes.get_or_insert_default().push(Volume { name: name.into(), ..source });
    }
}

pub fn scratch(medium: Option<&str>) -> Volume {
    Volume {
        empty_dir: Some(EmptyDirVolumeSource { medium: medium.map(Into::into), size_limit: None }),
        ..Volume::default()
    }
}
