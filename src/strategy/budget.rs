//! Divides `spec.budget` equally among the candidates, so that each is measured once before any repeats.

use jiff::Timestamp;

use super::{
    cost::{ALLOCATED_SHARE, Cost},
    tuning,
    wanted_trials::WantedTrials,
};
use crate::{
    analysis::number,
    api::{
        spec::Budget,
        status::{Trial, Trials},
    },
};

pub struct RemainingBudget {
    budget: Budget,
    total: Cost,
    left: Cost,
    /// What each unfinished first repeat may have spent by its end.
    share: Cost,
    /// What screening trials must leave to the finalists.
    kept: Cost,
    now: Timestamp,
}

impl RemainingBudget {
    /// None without a budget. Trials that an edit has superseded count as spent too.
    pub fn new(wanted: &WantedTrials<'_>, trials: &Trials, now: Timestamp) -> Option<Self> {
        let budget = wanted.plan.spec.budget?;
        let total = Cost::of_budget(budget);
        let left = total - Cost::of_all(trials, now);
        let is_screening = wanted.iter().any(|planned| {
            planned.candidate.is_screening()
                && trials.get(&planned.name).is_none_or(|trial| !trial.status.phase.is_finished())
        });
        let kept = if is_screening {
            tuning::kept_for_confirming(wanted.plan, trials)
        } else {
            Cost::default()
        };
        let unfinished: Vec<Cost> = wanted
            .iter()
            .filter(|planned| planned.repeat == 0)
            .map(|planned| trials.get(&planned.name))
            .filter(|trial| trial.is_none_or(|trial| !trial.status.phase.is_finished()))
            .map(|trial| trial.map(|trial| Cost::of(trial, now)).unwrap_or_default())
            .collect();
        let share = |part: fn(&Cost) -> f64, at_once: usize| {
            let free = part(&(left - kept)).min(f64::MAX)
                - (1.0 - ALLOCATED_SHARE) * part(&total).min(f64::MAX);
            (free * at_once as f64 + unfinished.iter().map(part).sum::<f64>())
                / unfinished.len().max(1) as f64
        };
        let share = Cost {
            gpu_hours: share(|cost| cost.gpu_hours, 1),
            seconds: share(
                |cost| cost.seconds,
                unfinished
                    .len()
                    .clamp(1, if is_screening { usize::MAX } else { wanted.plan.parallelism() }),
            ),
        };
        Some(Self { budget, total, left, share, kept, now })
    }

    /// Why nothing more can run, if the budget is spent.
    pub fn exhausted(&self) -> Option<String> {
        (self.left.gpu_hours <= 0.0 || self.left.seconds <= 0.0)
            .then(|| format!("{} is spent", self.name(self.left.gpu_hours <= 0.0)))
    }

    /// Why a repeat should not start, if less is left than the `first` one used.
    pub fn cannot_repeat(&self, first: &Trial) -> Option<String> {
        let needed = Cost::of(first, self.now);
        let short_of_gpu_hours = needed.gpu_hours > self.left.gpu_hours;
        (short_of_gpu_hours || needed.seconds > self.left.seconds).then(|| {
            format!("too little of {} is left for a repeat", self.name(short_of_gpu_hours))
        })
    }

    /// How much longer a running trial may measure.
    pub fn seconds_for(&self, trial: &Trial) -> f64 {
        let kept_for_it = if trial.spec.is_screening() { Cost::default() } else { self.kept };
        let spent = Cost::of(trial, self.now) - kept_for_it;
        let share_left = Cost {
            gpu_hours: self.share.gpu_hours - spent.gpu_hours,
            seconds: self.share.seconds - spent.seconds,
        };
        if trial.spec.repeat == 0 {
            share_left.seconds_on(trial)
        } else {
            self.left.seconds_on(trial)
        }
    }

    /// How long until it is spent, with this many GPUs in use.
    pub fn seconds_left(&self, gpus: u32) -> f64 {
        self.left.seconds.min(self.left.gpu_hours * 3600.0 / f64::from(gpus.max(1))).max(0.0)
    }

    fn name(&self, in_gpu_hours: bool) -> String {
        match self.budget.wall_time {
            Some(time) if !in_gpu_hours => format!("the budget of {time}"),
            _ => format!("the budget of {} GPU-hours", number(self.total.gpu_hours)),
        }
    }
}
