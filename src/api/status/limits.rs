//! The limits of an SLO, as they are stored with the figures that were judged by them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::spec::{Slo, Span};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    /// The longest acceptable time to the first token, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttft_ms: Option<f64>,
    /// The longest acceptable time per output token, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tpot_ms: Option<f64>,
    /// The longest acceptable time for the whole request, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<f64>,
}

impl From<Slo> for Limits {
    fn from(slo: Slo) -> Self {
        let millis = |limit: Option<Span>| limit.map(|span| span.0.as_nanos() as f64 / 1e6);
        Self {
            ttft_ms: millis(slo.ttft),
            tpot_ms: millis(slo.tpot),
            latency_ms: millis(slo.latency),
        }
    }
}
