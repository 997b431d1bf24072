//! Where a sweep's time and GPU-hours went.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Phase, rounded};

/// GPUs held, multiplied by hours, and divided up by activity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GpuHours {
    /// The sum of all the activities.
    pub total: f64,
    /// GPU-hours from starting the servers until all were healthy.
    pub loading: f64,
    /// GPU-hours spent on warm-up requests.
    pub warmup: f64,
    /// GPU-hours spent on the points that were stored.
    pub measuring: f64,
    /// GPU-hours spent stopping the servers.
    pub stopping: f64,
    /// All other GPU-hours: pulling images, waiting for other pods, the time between points, and points that a fault interrupted.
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
    /// When it ended. This is absent while the phase lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Timestamp>,
    /// Whether the trial held GPUs. This is false while it waited for a node.
    pub holds_gpus: bool,
}

impl PhaseTime {
    /// One that still lasts is counted until `now`.
    pub fn seconds(&self, now: Timestamp) -> f64 {
        self.to.unwrap_or(now).duration_since(self.from).as_secs_f64().max(0.0)
    }
}
