//! Stores the spec that a trial was launched from in an annotation of its first pod.
//!
//! An operator that starts while a sweep's spec is invalid can then still finish the running trial.
//! The pod already holds the trial's command and variables, and the copy is deleted with the pod.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::{
    controller::{Launch, Role},
    plan::Plan,
};

const ANNOTATION: &str = "gpusweep.dev/spec";
/// Half of what the API server allows for all of a pod's annotations.
const MAX_BYTES: usize = 128 << 10;

pub fn attach(pod: &mut Pod, launch: &Launch) {
    if matches!(launch.id.role, Role::Scout | Role::Server) && launch.id.index == 0 {
        let spec = serde_json::json!(*launch.candidate.common.spec).to_string();
        pod.annotations_mut().extend((spec.len() <= MAX_BYTES).then(|| (ANNOTATION.into(), spec)));
    }
}

/// From the newest pod, whose spec also has the trials that were still running at its launch.
pub fn plan(sweep: &str, pods: &[Arc<Pod>]) -> Option<Plan> {
    let specs = pods.iter().filter_map(|pod| Some((pod, pod.annotations().get(ANNOTATION)?)));
    let (_, spec) = specs.max_by_key(|(pod, _)| pod.creation_timestamp())?;
    Plan::new(sweep, &serde_json::from_str(spec).ok()?, "").ok()
}
