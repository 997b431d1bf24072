//! `InferenceSweep` and `InferenceTrial`, and their CRDs.

// Clippy takes each printer column's `type_` for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    spec::SweepSpec,
    status::{Phase, SweepStatus, TrialSpec, TrialStatus},
};

/// Changing this annotation's value on a sweep runs its failed and skipped trials again.
pub const RETRY_ANNOTATION: &str = "gpusweep.dev/retry";

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "gpusweep.dev",
    version = "v1alpha1",
    kind = "InferenceSweep",
    doc = "Starts each candidate layout of a model for real, loads its replicas, and ranks the candidates.",
    namespaced,
    shortname = "sweep",
    shortname = "sweeps",
    category = "gpusweep",
    status = "SweepStatus",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Trials", type_ = "string", json_path = ".status.progress"),
    printcolumn(name = "Failed", type_ = "integer", json_path = ".status.trials.failed"),
    printcolumn(name = "Best", type_ = "string", json_path = ".status.best"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = "1"),
    printcolumn(
        name = "Answer",
        type_ = "string",
        json_path = ".status.recommendations[0].message",
        priority = "1"
    )
)]
pub struct SweepResource(pub SweepSpec);

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "gpusweep.dev",
    version = "v1alpha1",
    kind = "InferenceTrial",
    doc = "One repeat of one candidate of an InferenceSweep, with its results. The operator makes these.",
    namespaced,
    shortname = "trial",
    shortname = "trials",
    category = "gpusweep",
    status = "TrialStatus",
    printcolumn(name = "Variant", type_ = "string", json_path = ".spec.variant"),
    printcolumn(name = "Layout", type_ = "string", json_path = ".spec.layout.name"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Throughput", type_ = "string", json_path = ".status.summary.throughput"),
    printcolumn(name = "Load", type_ = "string", json_path = ".status.summary.load"),
    printcolumn(name = "Latency", type_ = "string", json_path = ".status.summary.latency"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.failure.reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "Candidate",
        type_ = "string",
        json_path = ".spec.candidate",
        priority = "1"
    ),
    printcolumn(name = "Stage", type_ = "string", json_path = ".spec.stage", priority = "1"),
    printcolumn(name = "Node", type_ = "string", json_path = ".status.node", priority = "1"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message", priority = "1")
)]
pub struct TrialResource(pub TrialSpec);

/// Each CRD's file name and definition.
pub fn definitions() -> [(&'static str, serde_json::Value); 2] {
    let mut trial = serde_json::json!(InferenceTrial::crd());
    // The API server applies this on every read, so a queued trial shows its phase without a write.
    trial["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["default"] =
        serde_json::json!({"phase": Phase::Pending});
    [
        ("inferencesweeps.yaml", serde_json::json!(InferenceSweep::crd())),
        ("inferencetrials.yaml", trial),
    ]
}

pub fn schema_of<K: CustomResourceExt>() -> serde_json::Value {
    serde_json::json!(K::crd())["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take()
}
