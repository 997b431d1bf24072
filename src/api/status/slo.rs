//! How a point, or one class of it, did against its SLO.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Interval, is_false};
use crate::api::spec::{Statistic, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SloOutcome {
    /// The fraction of requests that succeeded and met every limit on a request.
    pub attainment: f64,
    /// The fraction that the SLO requires. It is absent if the SLO only limits percentiles.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needed: Option<f64>,
    /// True if enough requests met the limits, every percentile met its limit, and the server's queue was not growing.
    pub met: bool,
    /// The 95% interval of the attainment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Interval>,
    /// The percentile that was furthest over its limit, or else nearest to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percentile: Option<PercentileOutcome>,
    /// True if no limit was seen to be broken, but too little was measured or stored to say that the SLO is met.
    #[serde(default, skip_serializing_if = "is_false")]
    pub undecided: bool,
    /// True if the point was measured under another SLO, and `gpusweep report` judged it by this one.
    #[serde(default, skip_serializing_if = "is_false")]
    pub rejudged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PercentileOutcome {
    /// The time that is limited.
    pub time: Time,
    /// Its mean, or one of its percentiles.
    pub statistic: Statistic,
    /// What was measured, in milliseconds.
    pub measured_ms: f64,
    /// The limit, in milliseconds.
    pub limit_ms: f64,
}

impl SloOutcome {
    /// How much room the tightest limit left, as a share. It is negative if one was broken.
    pub fn margin(&self) -> f64 {
        let margin = self.attainment - self.needed.unwrap_or(0.0);
        self.percentile.map_or(margin, |percentile| margin.min(percentile.margin()))
    }
}

impl PercentileOutcome {
    pub fn is_broken(&self) -> bool {
        self.measured_ms > self.limit_ms
    }

    pub fn margin(&self) -> f64 {
        self.limit_ms / self.measured_ms.max(f64::EPSILON) - 1.0
    }
}
