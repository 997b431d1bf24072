//! What a trial's GPUs cost, at its variant's `pricePerGpuHour`. None without a price.

use crate::api::{spec::Objective, status::TrialSpec};

/// Of all the trial's GPUs.
pub fn cost_per_hour(objective: &Objective, trial: &TrialSpec) -> Option<f64> {
    Some(objective.price_of(&trial.variant)? * f64::from(trial.layout.gpus()))
}

/// Of one unit of work, such as a request, if the trial does `per_second` of them.
pub fn cost_per_unit(objective: &Objective, trial: &TrialSpec, per_second: f64) -> Option<f64> {
    Some(cost_per_hour(objective, trial)? / 3600.0 / per_second).filter(|cost| cost.is_finite())
}
