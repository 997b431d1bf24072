//! `spec.objective`: what counts as serving well.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;

/// What counts as serving well.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Objective {
    /// Limits on each request. With them, candidates are ranked by goodput at the loads that meet them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slo: Option<Slo>,
}

/// Limits on each request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.ttft) || has(self.tpot) || has(self.latency)",
    "message": "set at least one of ttft, tpot and latency",
}]))]
pub struct Slo {
    /// The longest time to the first token. Text only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttft: Option<Span>,
    /// The longest time per output token. Text only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tpot: Option<Span>,
    /// The longest time for the whole request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency: Option<Span>,
    /// The share of requests that must meet every limit. A failed request is a miss. Default: 0.99.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub attainment: Option<f64>,
}
