//! One repeat of one candidate: what it is, its state, and what it measured.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CutReason, EngineInfo, Failure, GpuHours, InputFiles, Layout, ModelFiles, Phase, PhaseTime,
    Point, Progress, Quality, QualityOutcome, QualityVerdict, Reason, Replica, Stage, is_false,
};

/// A sweep's stored trials, by name.
pub type Trials = BTreeMap<String, Arc<Trial>>;

/// A trial as `results.json` holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub name: String,
    #[serde(flatten)]
    pub spec: TrialSpec,
    #[serde(flatten)]
    pub status: TrialStatus,
}

/// Which candidate a trial measures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self == oldSelf",
    "message": "a trial cannot be edited; edit its sweep",
}]))]
pub struct TrialSpec {
    /// The candidate's name, which joins its variant, layout and matrix values.
    pub candidate: String,
    /// The variant's name.
    pub variant: String,
    /// The value of each matrix axis.
    #[serde(default)]
    pub matrix: BTreeMap<String, String>,
    /// Which repeat of the candidate this is, from 0.
    pub repeat: u32,
    pub layout: Layout,
    /// With `objective.tune`: `screen` and `refine` trials have few replicas and short points. A `confirm` trial has the full size, and only it can be recommended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
}

impl TrialSpec {
    pub fn is_screening(&self) -> bool {
        self.stage.is_some_and(Stage::is_screening)
    }

    pub fn label(&self) -> String {
        if let Some(stage) = self.stage.filter(|stage| stage.is_screening()) {
            format!("{} {stage}", self.candidate)
        } else if self.repeat > 0 {
            format!("{} repeat {}", self.candidate, self.repeat)
        } else {
            self.candidate.clone()
        }
    }
}

/// A trial's state, and what it has measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrialStatus {
    /// The trial's phase. `Succeeded`, `Failed` and `Skipped` mean that it has ended.
    pub phase: Phase,
    /// What the trial is doing or waiting for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// True if the figures come from the simulated engine.
    #[serde(default)]
    pub simulated: bool,
    /// True once an edit has taken this trial out of its sweep. It keeps its results, but is not ranked.
    #[serde(default, skip_serializing_if = "is_false")]
    pub superseded: bool,
    /// The number of the latest attempt, from 1. Each attempt starts new servers.
    #[serde(default)]
    pub attempt: u32,
    /// Every node of the latest attempt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// The first of `nodes`, once the servers are placed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// When the first attempt began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// When the trial reached a final phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
    /// The best valid point of the first scenario, as `kubectl get` shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    pub failure: Option<Failure>,
    /// The infrastructure faults that happened during this trial.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub incidents: Vec<Incident>,
    /// The most recent failures after which the trial was asked to run again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_failures: Vec<Incident>,
    /// The servers of the latest attempt.
    #[serde(default)]
    pub replicas: Vec<Replica>,
    /// The router of the latest attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub router: Option<Replica>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<EngineInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<InputFiles>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_files: Option<ModelFiles>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quality: Option<Quality>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quality_verdict: Option<QualityVerdict>,
    /// A hash of all that the trial measures but its listed loads. A new trial with the same key takes over its points.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup_key: Option<String>,
    /// The finished points, from all attempts.
    #[serde(default)]
    pub points: Vec<Point>,
    /// The scenarios that ended before their last point, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cut_short: Vec<Shortfall>,
    /// The GPU time that the trial has used. It is updated when the trial changes phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_hours: Option<GpuHours>,
    /// The trial's most recent phases, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<PhaseTime>,
    /// Internal state, which lets the trial continue after a restart. It can change between releases.
    #[serde(default, skip_serializing_if = "Progress::is_empty")]
    pub progress: Progress,
    /// `Complete`, `Failed` and `Finished`, for `kubectl wait`. `Finished` is true in every final phase.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    /// The throughput, with its unit.
    pub throughput: String,
    /// The load that it was measured at.
    pub load: String,
    /// The median latency of a request.
    pub latency: String,
}

impl TrialStatus {
    /// Whether the budget left loads of this scenario unmeasured.
    pub fn ran_out_in(&self, scenario: &str) -> bool {
        self.cut_short.iter().any(|cut| cut.reason == CutReason::Budget && cut.scenario == scenario)
    }

    /// Whether it is looking for nodes, or is between two tries at that.
    pub fn waits_for_nodes(&self) -> bool {
        self.progress.queued_since.is_some()
            && (self.phase != Phase::Placing || self.nodes.is_empty())
    }

    pub fn holds_gpus(&self) -> bool {
        self.timeline.last().is_some_and(|time| time.to.is_none() && time.holds_gpus)
    }

    pub fn quality_outcome(&self) -> Option<QualityOutcome> {
        self.quality_verdict.as_ref().map(|verdict| verdict.outcome)
    }

    /// Its answers, unless the sweep no longer asks those questions.
    pub fn judged_quality(&self) -> Option<(&Quality, &QualityVerdict)> {
        let (quality, verdict) = (self.quality.as_ref()?, self.quality_verdict.as_ref()?);
        (verdict.settings == quality.settings).then_some((quality, verdict))
    }

    /// Whether requests that failed may be why the quality check holds it back.
    pub fn lacks_answers(&self) -> bool {
        self.judged_quality().is_some_and(|(quality, verdict)| {
            quality.failed > Some(0) && verdict.outcome.holds_back()
        })
    }

    /// Whether it ended without an answer that running it again might give.
    pub fn is_worth_retrying(&self) -> bool {
        self.phase == Phase::Failed
            || (self.phase.is_finished() && self.lacks_answers())
            || (self.phase == Phase::Succeeded && !self.points.iter().any(|point| point.valid))
    }
}

/// A scenario whose remaining points were not measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shortfall {
    /// The scenario's name.
    pub scenario: String,
    /// `CannotWin` or `Budget`.
    pub reason: CutReason,
    /// The figures that led to it.
    pub message: String,
}

/// Something that went wrong in one attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Incident {
    /// The attempt in which it happened.
    pub attempt: u32,
    /// The kind of failure.
    pub reason: Reason,
    /// What happened.
    pub message: String,
    /// When it happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    /// The node on which it happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}
