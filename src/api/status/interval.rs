//! The range that a figure's true value is in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    /// The lower end of the interval.
    pub low: f64,
    /// The upper end of the interval.
    pub high: f64,
    /// `withinRun` covers the variation during one run of the servers. `acrossRestarts` also covers that between one start and the next.
    pub basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Basis {
    WithinRun,
    AcrossRestarts,
}

impl std::fmt::Display for Basis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::WithinRun => "within the run",
            Self::AcrossRestarts => "across restarts",
        })
    }
}
