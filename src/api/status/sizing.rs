//! How much of a candidate to deploy for a rate.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The fewest replicas that carry `targetRate × (1 + headroom)` within the SLO.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeploymentSize {
    /// How many replicas to deploy. A disaggregated layout counts as one, with both of its sides.
    pub replicas: u32,
    /// The GPUs, or cores, of all those replicas.
    pub gpus: u32,
    /// What those GPUs cost for an hour, at the variant's `pricePerGpuHour`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_per_hour: Option<f64>,
    /// The cost of a million output tokens at `targetRate`, so with the spare capacity paid for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_per_million_tokens: Option<f64>,
    /// True if that is more replicas than were measured together.
    pub extrapolated: bool,
    /// The requests per second that it is sized for, without the headroom.
    pub target_rate: f64,
    /// The spare capacity that was asked for, as a fraction of `targetRate`.
    pub headroom: f64,
    /// The requests per second that each replica was measured to carry, in the repeat where that was lowest.
    pub rate_per_replica: f64,
    /// The mean number of requests that each replica had in flight at that rate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency_per_replica: Option<f64>,
}
