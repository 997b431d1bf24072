//! What a sweep concludes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DeploymentSize, Interval, Load};
use crate::api::spec::{Api, RankBy};

/// What to deploy for one variant and scenario, and how sure that is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recommendation {
    /// The variant that this is the answer for. With `acrossVariants`, it is the best candidate's variant.
    pub variant: String,
    /// The scenario that this is the answer for.
    pub scenario: String,
    /// The best candidate.
    pub candidate: String,
    /// The name of that candidate's layout.
    pub layout: String,
    /// The answer in words: what to deploy, on how many GPUs, at what cost, and how sure that is.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// With `objective.targetRate`: how many replicas of that candidate to deploy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sizing: Option<DeploymentSize>,
    /// The scenario's API.
    pub api: Api,
    /// The load at which that candidate did best.
    pub load: Load,
    /// Successful requests per second over all replicas, averaged over the repeats. It comes from the points' steady parts, if they have them.
    pub requests_per_second: f64,
    /// Output tokens per second, averaged in the same way as `requestsPerSecond`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens_per_second: Option<f64>,
    /// For embeddings: inputs per second, averaged in the same way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs_per_second: Option<f64>,
    /// For embeddings: the tokens of those inputs, per second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens_per_second: Option<f64>,
    /// Requests per second that met the SLO, averaged in the same way as `requestsPerSecond`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goodput_per_second: Option<f64>,
    /// What the candidates were ranked by.
    #[serde(default)]
    pub ranked_by: RankBy,
    /// Work per GPU-second, per joule or per unit of money, as `rankedBy` says. With an SLO, work is the requests that met it. Otherwise it is output tokens for text, inputs for embeddings, and requests for other APIs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// The 95% confidence interval of the score. It is absent if too little was measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Interval>,
    /// The second best candidate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner_up: Option<String>,
    /// The lead over the runner-up, as a fraction of the runner-up's score. It is negative if the runner-up scored more, but costs more at `targetRate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
    /// The cost of one successful request, at `pricePerGpuHour`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_per_request: Option<f64>,
    /// The cost of a million output tokens, or for embeddings input tokens, at `pricePerGpuHour`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_per_million_tokens: Option<f64>,
    /// The best trade-offs: each candidate and load that no other beats in both latency and throughput per GPU, or throughput for the money if variants are ranked at prices of their own. The lowest latency comes first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frontier: Vec<FrontierPoint>,
    /// What to know before you act on this recommendation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
    /// Candidates that are within `tieMargin` of the best, or within 10% and too close to tell apart from it.
    pub tied_with: Vec<String>,
    /// Candidates that scored over 10% less, but were measured too little to be ruled out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undecided: Vec<String>,
    /// Every candidate that was not ranked, with the reason.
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
    /// The reason for its failure, such as `OutOfMemory`, or one of `QualityTooLow`, `QualityNotChecked`, `NotConfirmed`, `SloMissed`, `NoValidPoint`, `FailedInSomeRepeats`, `NoEnergyReading`, `NotMeasured`, `Skipped` and `NotFinished`.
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
    /// Output tokens per second per GPU for text, and requests per second per GPU otherwise.
    pub throughput_per_gpu: f64,
    /// The median latency of a request, in milliseconds.
    pub latency_ms: f64,
}

/// A variant and scenario in which no candidate met the SLO, and what came nearest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NearestMiss {
    /// The variant of the candidate that came closest.
    pub variant: String,
    /// The scenario.
    pub scenario: String,
    /// The candidate that came closest to meeting the SLO.
    pub candidate: String,
    /// The load at which that candidate came closest.
    pub load: Load,
    /// The fraction of its requests that met every limit.
    pub attainment: f64,
    /// A sentence that names the candidate and the limits that it missed.
    pub message: String,
    /// Every candidate, with the reason why it was not ranked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded: Vec<Exclusion>,
}
