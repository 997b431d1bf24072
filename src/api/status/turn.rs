//! The figures of a point's conversations, by turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Percentiles, Requests, rounded};

/// The requests that had the same place in their conversations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TurnPoint {
    /// Counted from 1.
    pub turn: u32,
    /// Turns after the eighth are grouped. The entry then covers those from `turn` to this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_turn: Option<u32>,
    pub requests: Requests,
    /// Prompt tokens of the successful requests, history included, by the server's count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    /// Prompt tokens that the server says came from its prefix cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u64>,
    /// Reply tokens of the successful requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// Time to first token, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttft_ms: Option<Percentiles>,
    /// Time per output token, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tpot_ms: Option<Percentiles>,
    /// The time for a whole request, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<Percentiles>,
    /// The fraction of the requests that met every limit of the SLO.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slo_attainment: Option<f64>,
}

impl TurnPoint {
    /// Such as `3`, or `9-16`.
    pub fn name(&self) -> String {
        self.last_turn.map_or(self.turn.to_string(), |last| format!("{}-{last}", self.turn))
    }

    pub fn mean_input_tokens(&self) -> Option<f64> {
        Some(rounded(self.input_tokens? as f64 / self.requests.ok.max(1) as f64))
    }

    pub fn cache_hit_share(&self) -> Option<f64> {
        Some(rounded(self.cached_tokens? as f64 / self.input_tokens?.max(1) as f64))
    }
}
