//! The sweep as a whole: its status, and the shape of `results.json`.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GpuHours, NearestMiss, Reason, Recommendation, Trial, Tuning};
use crate::api::spec::SweepSpec;

/// The version of `results.json` and of the trial files beside it.
pub const FORMAT_VERSION: u32 = 1;

/// What a sweep measured and concluded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Results {
    pub format_version: u32,
    pub sweep: String,
    pub phase: SweepPhase,
    pub message: String,
    /// True if any figure comes from the simulated engine.
    pub simulated: bool,
    pub trials: Vec<Trial>,
    pub recommendations: Vec<Recommendation>,
    /// Each variant and scenario in which no candidate met the SLO, with the one that came closest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nearest_misses: Vec<NearestMiss>,
    /// The GPU time that the sweep has used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_hours: Option<GpuHours>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tuning: Option<Tuning>,
    /// The sweep's spec, without secrets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<SweepSpec>,
    /// The version of gpusweep that wrote this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpusweep_version: Option<String>,
    /// For the results of `gpusweep bench`: the server that was measured. gpusweep did not start it, so `spec` says only what was sent to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Trials that an edit took out of the sweep.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub superseded_trials: Vec<Trial>,
}

impl Results {
    /// All but a tuned sweep's screening trials.
    pub fn full_size_trials(&self) -> impl Iterator<Item = &Trial> + Clone {
        self.trials.iter().filter(|trial| !trial.spec.is_screening())
    }

    /// With no trials and no spec yet.
    pub fn from_status(sweep: String, status: SweepStatus) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            sweep,
            phase: status.phase,
            message: status.message,
            simulated: false,
            trials: Vec::new(),
            recommendations: status.recommendations,
            nearest_misses: status.nearest_misses,
            gpu_hours: status.gpu_hours,
            tuning: status.tuning,
            spec: None,
            gpusweep_version: Some(env!("CARGO_PKG_VERSION").into()),
            url: None,
            superseded_trials: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SweepPhase {
    #[default]
    Pending,
    Running,
    Suspended,
    Succeeded,
    Failed,
}

impl SweepPhase {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }

    /// Neither finished nor suspended: more will happen without anyone acting.
    pub fn is_in_progress(self) -> bool {
        matches!(self, Self::Pending | Self::Running)
    }
}

impl std::fmt::Display for SweepPhase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Where a sweep stands, and its answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SweepStatus {
    /// `Succeeded` means that the sweep has finished, and each variant has a trial that succeeded.
    pub phase: SweepPhase,
    /// What the sweep is doing, or why it ended as it did.
    #[serde(default)]
    pub message: String,
    /// The finished trials out of all trials, such as `3/6`.
    #[serde(default)]
    pub progress: String,
    /// The trials of the current spec, counted by how they ended.
    #[serde(default)]
    pub trials: TrialCounts,
    /// The recommended candidates so far, as `kubectl get` shows them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best: Option<String>,
    /// The best candidate so far for each variant and scenario.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recommendations: Vec<Recommendation>,
    /// Each variant and scenario in which no candidate has met the SLO, with the one that came closest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nearest_misses: Vec<NearestMiss>,
    /// The GPU time that the sweep has used. It is updated when a trial changes phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_hours: Option<GpuHours>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tuning: Option<Tuning>,
    /// When the sweep should end, estimated from its finished trials and its budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_finish: Option<Timestamp>,
    /// The nodes that the sweep is using, is waiting for, or has seen fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<NodeUse>,
    /// Nodes that this sweep no longer uses, because a GPU there failed or was not released, or because trials repeatedly failed to start there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes_set_aside: Vec<String>,
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The generation and retry request for which the workload's files were last checked for changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs_checked: Option<String>,
    /// `Complete`, `Failed` and `Suspended`, as on a Job, `Finished`, which is true once the sweep has succeeded or failed, and `Stalled`, which tells Flux that it has failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrialCounts {
    /// The number of planned trials. With `objective.tune`, it grows as the search goes on.
    pub total: u32,
    /// The number of trials that succeeded.
    pub succeeded: u32,
    /// The number of trials that failed.
    pub failed: u32,
    /// The number of trials that were left out because of earlier failures, early stop or the budget.
    pub skipped: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeUse {
    /// The nodes of the running trials.
    pub in_use: Vec<String>,
    /// The first few trials that are waiting for nodes.
    pub pending: Vec<PendingNodes>,
    /// The nodes that are set aside, or that have had a fault since the last point was measured on them.
    pub recently_failed: Vec<FailedNode>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingNodes {
    /// The trial's name.
    pub trial: String,
    /// How many nodes it needs.
    pub nodes: u32,
    /// Why it is waiting, in the scheduler's words.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailedNode {
    /// The node's name.
    pub node: String,
    /// The kind of failure.
    pub reason: Reason,
    /// What happened.
    pub message: String,
    /// True if the sweep no longer uses the node. Otherwise it uses the node when no other is free.
    pub set_aside: bool,
}
