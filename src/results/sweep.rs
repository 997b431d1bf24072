//! The sweep as a whole: its status, and the shape of `results.json`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Load, Trial};
use crate::spec::Api;

/// The version of `results.json` and of the trial files beside it.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// Trials that an edit took out of the sweep.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub superseded_trials: Vec<Trial>,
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
    /// Succeeded means finished, with a trial that succeeded for each variant.
    pub phase: SweepPhase,
    /// What the sweep is doing, or why it ended as it did.
    #[serde(default)]
    pub message: String,
    /// Finished trials out of all, such as `3/6`.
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
    /// Nodes that this sweep no longer uses, because a GPU there failed or was not released.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes_set_aside: Vec<String>,
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Complete`, `Failed` and `Suspended`, as on a Job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TrialCounts {
    /// All that are planned.
    pub total: u32,
    /// Those that measured every point.
    pub succeeded: u32,
    /// Those with a `failure`.
    pub failed: u32,
    /// Those that other failures made pointless.
    pub skipped: u32,
}

/// The candidate with the most throughput per GPU, or goodput under an SLO, for one variant and scenario.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recommendation {
    /// The variant that this is the answer for.
    pub variant: String,
    /// The scenario that this is the answer for.
    pub scenario: String,
    /// The best candidate.
    pub candidate: String,
    /// The name of its layout.
    pub layout: String,
    /// The scenario's API.
    pub api: Api,
    /// The load at which it did best.
    pub load: Load,
    /// The mean over its repeats.
    pub requests_per_second: f64,
    /// The mean over its repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens_per_second: Option<f64>,
    /// The mean over its repeats, under an SLO.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goodput_per_second: Option<f64>,
    /// Candidates within 2% of it.
    pub tied_with: Vec<String>,
    /// True if the figures come from the simulated engine.
    pub simulated: bool,
}
