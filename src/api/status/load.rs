//! How much traffic a point sends.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The load over all replicas. One field is set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Load {
    /// The number of requests in flight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<u32>,
    /// Requests per second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<f64>,
    /// How many times faster than recorded a trace was replayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_speed: Option<f64>,
}

impl Load {
    pub fn at_concurrency(concurrency: u32) -> Self {
        Self { concurrency: Some(concurrency), ..Self::default() }
    }

    pub fn at_rate(rate: f64) -> Self {
        Self { rate: Some(rate), ..Self::default() }
    }

    /// The field that is set.
    pub fn level(&self) -> f64 {
        self.concurrency.map(f64::from).or(self.rate).or(self.trace_speed).unwrap_or(1.0)
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.concurrency, self.rate) {
            (Some(concurrency), _) => write!(f, "concurrency {concurrency}"),
            (_, Some(rate)) => write!(f, "{rate} requests/s"),
            _ => write!(f, "trace speed {}", self.trace_speed.unwrap_or(1.0)),
        }
    }
}
