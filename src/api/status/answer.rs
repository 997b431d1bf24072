//! What a sweep concludes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Interval, Load};
use crate::api::spec::{Api, RankBy};

/// What to deploy for one variant and scenario, and how sure that is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recommendation {
    /// The variant that this is the answer for; under `acrossVariants`, that of the best candidate.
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
    /// The mean over its repeats. This and the next two are of the steady part, where there is one.
    pub requests_per_second: f64,
    /// The mean over its repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens_per_second: Option<f64>,
    /// The mean over its repeats, under an SLO.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goodput_per_second: Option<f64>,
    /// What the candidates were ranked by.
    #[serde(default)]
    pub ranked_by: RankBy,
    /// Work per GPU-second, per joule or per unit of money. Work is requests within the SLO; with no SLO, output tokens for text and else requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// The 95% interval of the score; absent if too little was measured to give one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Interval>,
    /// The second best candidate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner_up: Option<String>,
    /// The share by which the score is above the runner-up's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
    /// Per successful request, at `pricePerGpuHour`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_per_request: Option<f64>,
    /// Per million output tokens, at `pricePerGpuHour`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_per_million_tokens: Option<f64>,
    /// The loads at which no other candidate or load has both a lower latency and more throughput per GPU, fastest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frontier: Vec<FrontierPoint>,
    /// What to know before acting on this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// Candidates within `tieMargin` of it, and those within 10% that the data cannot separate from it.
    pub tied_with: Vec<String>,
    /// Candidates that scored over 10% less, but were measured too little to rule them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undecided: Vec<String>,
    /// Every candidate that did not compete, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded: Vec<Exclusion>,
    /// True if the figures come from the simulated engine.
    pub simulated: bool,
}

/// A candidate that has no place in a ranking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exclusion {
    /// The candidate's name.
    pub candidate: String,
    /// The reason of its failure, such as `OutOfMemory`, or one of `SloMissed`, `NoValidPoint`, `FailedInSomeRepeats`, `NoEnergyReading`, `NotMeasured`, `Skipped` and `NotFinished`.
    pub reason: String,
    /// What happened.
    pub message: String,
}

/// A candidate at one load, averaged over its repeats.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FrontierPoint {
    /// The candidate's name.
    pub candidate: String,
    /// The load.
    pub load: Load,
    /// Output tokens per second for text, else requests per second.
    pub throughput_per_gpu: f64,
    /// The median latency of a request.
    pub latency_ms: f64,
}

/// A variant and scenario in which no candidate met the SLO, and what came nearest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NearestMiss {
    /// The variant of the candidate that came nearest.
    pub variant: String,
    /// The scenario.
    pub scenario: String,
    /// The candidate that came nearest.
    pub candidate: String,
    /// The load at which it did.
    pub load: Load,
    /// The share of its requests that met every limit.
    pub attainment: f64,
    /// The same in a sentence, with the limits that it missed.
    pub message: String,
    /// Every candidate, and why it did not compete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded: Vec<Exclusion>,
}
