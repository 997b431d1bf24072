//! An amount of what a budget limits.

use std::ops::Sub;

use jiff::Timestamp;

use crate::{
    analysis::{gpu_hours_spent, wall_seconds},
    api::{
        spec::Budget,
        status::{Trial, Trials},
    },
};

/// The share of a budget that trials are given. The rest is for stopping, and for requests in flight.
pub const ALLOCATED_SHARE: f64 = 0.9;

/// GPU-hours and seconds of wall time. A budget that is not set is infinite.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub gpu_hours: f64,
    pub seconds: f64,
}

impl Cost {
    pub fn of_budget(budget: Budget) -> Self {
        Self {
            gpu_hours: budget.gpu_hours.unwrap_or(f64::INFINITY),
            seconds: budget.wall_time.map_or(f64::INFINITY, |time| time.0.as_secs_f64()),
        }
    }

    pub fn of_gpus(gpus: u32, seconds: f64) -> Self {
        Self { gpu_hours: f64::from(gpus) * seconds / 3600.0, seconds }
    }

    pub fn of(trial: &Trial, now: Timestamp) -> Self {
        Self {
            gpu_hours: gpu_hours_spent(&trial.status, trial.spec.layout.gpus(), now),
            seconds: wall_seconds(&trial.status.timeline, now),
        }
    }

    /// Trials that an edit has superseded count too.
    pub fn of_all(trials: &Trials, now: Timestamp) -> Self {
        Self {
            gpu_hours: trials.values().map(|trial| Self::of(trial, now).gpu_hours).sum(),
            seconds: wall_seconds(trials.values().flat_map(|trial| &trial.status.timeline), now),
        }
    }

    /// As seconds on a trial's GPUs.
    pub fn seconds_on(self, trial: &Trial) -> f64 {
        self.seconds.min(self.gpu_hours * 3600.0 / f64::from(trial.spec.layout.gpus().max(1)))
    }

    /// Of `count` such trials, of which `at_once` run together.
    pub fn side_by_side(self, count: usize, at_once: usize) -> Self {
        Self {
            gpu_hours: self.gpu_hours * count as f64,
            seconds: self.seconds * count.div_ceil(at_once) as f64,
        }
    }

    pub fn times(self, factor: f64) -> Self {
        self.each(self, |own, _| own * factor)
    }

    /// With nothing in place of what is not limited.
    pub fn finite(self) -> Self {
        self.each(self, |own, _| if own.is_finite() { own } else { 0.0 })
    }

    pub fn min(self, other: Self) -> Self {
        self.each(other, f64::min)
    }

    pub fn max(self, other: Self) -> Self {
        self.each(other, f64::max)
    }

    pub fn covers(self, other: Self) -> bool {
        self.gpu_hours > other.gpu_hours && self.seconds > other.seconds
    }

    fn each(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            gpu_hours: combine(self.gpu_hours, other.gpu_hours),
            seconds: combine(self.seconds, other.seconds),
        }
    }
}

impl Sub for Cost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.each(other, f64::sub)
    }
}
