//! The limits of an SLO, as they are stored with the figures that were judged by them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::spec::{PercentileLimit, PercentileLimits, Slo, Span, Time};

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
    /// The limits on means and percentiles.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percentiles: Option<PercentileLimits>,
}

impl From<Slo> for Limits {
    fn from(slo: Slo) -> Self {
        let millis = |limit: Option<Span>| limit.map(|span| span.0.as_nanos() as f64 / 1e6);
        Self {
            ttft_ms: millis(slo.ttft),
            tpot_ms: millis(slo.tpot),
            latency_ms: millis(slo.latency),
            percentiles: slo.percentiles,
        }
    }
}

impl Limits {
    /// Those on the mean or a percentile of one time, the highest percentile last.
    pub fn on_percentiles_of(self, time: Time) -> impl Iterator<Item = PercentileLimit> {
        let all = self.percentiles.into_iter().flat_map(PercentileLimits::each);
        all.filter(move |limit| limit.time == time)
    }
}
