//! Where a sweep's time and GPU-hours went.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Phase, rounded};

/// GPUs held, times hours, by what they were doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GpuHours {
    /// The sum of the others.
    pub total: f64,
    /// From starting the servers until all were healthy.
    pub loading: f64,
    /// Serving the warm-up requests.
    pub warmup: f64,
    /// Serving the points that were stored.
    pub measuring: f64,
    /// In the stop ladder.
    pub stopping: f64,
    /// The rest: pulling images, waiting for other pods, between points, and points that a fault spoilt.
    pub idle: f64,
}

impl std::ops::Add for GpuHours {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = |part: fn(&Self) -> f64| rounded((part(&self) + part(&other)).max(0.0));
        Self {
            total: sum(|hours| hours.total),
            loading: sum(|hours| hours.loading),
            warmup: sum(|hours| hours.warmup),
            measuring: sum(|hours| hours.measuring),
            stopping: sum(|hours| hours.stopping),
            idle: sum(|hours| hours.idle),
        }
    }
}

/// A stretch of time that a trial spent in one phase.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PhaseTime {
    /// The phase.
    pub phase: Phase,
    /// When it began.
    pub from: Timestamp,
    /// When it ended; absent while it lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Timestamp>,
    /// False while the trial waited for a node.
    pub holds_gpus: bool,
}

impl PhaseTime {
    /// One that still lasts is counted until `now`.
    pub fn seconds(&self, now: Timestamp) -> f64 {
        self.to.unwrap_or(now).duration_since(self.from).as_secs_f64().max(0.0)
    }
}
