//! What further trials are likely to cost, and how much of a budget is kept back to confirm the finalists.

use jiff::Timestamp;

use super::{goals::Goal, history::History};
use crate::{
    analysis::wall_seconds,
    api::status::{Phase, Trial, Trials},
    plan::Plan,
    strategy::cost::Cost,
};

/// A full-size trial measures for about this many times as long as a screening trial.
const MEASURING_AT_FULL_SIZE: f64 = 4.0;
/// The most of a budget that is kept back, unless a single finalist needs more.
const MAX_KEPT_SHARE: f64 = 0.5;

/// The seconds for which one trial holds its GPUs, from the trials that have succeeded.
pub struct Durations {
    pub screening: f64,
    pub full_size: f64,
    /// The least in which a full-size trial gives a score.
    pub shortest_full_size: f64,
}

impl Durations {
    /// None until a screening trial has succeeded.
    pub fn of(history: &History<'_, '_>) -> Option<Self> {
        let mean = |is_screening: bool, counts: fn(Phase) -> bool| {
            let own = history.entries.iter().filter(|it| it.is_screening() == is_screening);
            let own = own.filter(|it| {
                it.trial.status.phase == Phase::Succeeded && it.trial.status.attempt > 0
            });
            let each = Vec::from_iter(own.map(|entry| held(entry.trial, counts)));
            (!each.is_empty()).then(|| each.iter().sum::<f64>() / each.len() as f64)
        };
        let screening = mean(true, |_| true)?;
        let measuring = mean(true, |phase| phase == Phase::Measuring)?;
        let predicted = screening + (MEASURING_AT_FULL_SIZE - 1.0) * measuring;
        let full_size = mean(false, |_| true).unwrap_or(predicted);
        Some(Self { screening, full_size, shortest_full_size: full_size.min(screening) })
    }
}

fn held(trial: &Trial, counts: fn(Phase) -> bool) -> f64 {
    let times = trial.status.timeline.iter().filter(|time| time.holds_gpus && counts(time.phase));
    wall_seconds(times, Timestamp::MIN)
}

/// What screening may not spend. It is nothing without a budget.
pub fn kept_for_confirming(plan: &Plan, stored: &Trials) -> Cost {
    let Some((budget, tune)) = plan.spec.budget.zip(plan.spec.tune()) else {
        return Cost::default();
    };
    let most = Cost::of_budget(budget).times(MAX_KEPT_SHARE);
    let history = History::new(plan, stored);
    let Some(durations) = Durations::of(&history) else { return most.finite() };
    let rankings: usize = Goal::all(plan).iter().map(|goal| goal.rankings.len()).sum();
    let of_trials = |count: usize, seconds: f64| {
        Cost::of_gpus(plan.spec.gpus, seconds).side_by_side(count, plan.parallelism())
    };
    let confirmed = history
        .entries
        .iter()
        .filter(|it| !it.is_screening() && it.trial.status.phase == Phase::Succeeded);
    let all = (rankings * tune.finalists() * plan.spec.repeats as usize)
        .saturating_sub(confirmed.count());
    of_trials(all, durations.full_size).min(most).max(of_trials(rankings, durations.full_size))
}
