//! Tuning: screens candidates on few GPUs, in rounds, and confirms the best at full size.
//!
//! Every stored trial that the plan still has stays wanted. Only when all of those have finished does
//! `round` choose more, from all that they measured. So nothing but the trials is stored, and it does
//! not matter in which order, or under which version of the sweep, they were made.
//!
//! - `history` finds the stored trials in the plan's space, and `goals` lists the rankings that need a winner.
//! - `encoding` turns candidates and trials into the inputs of `model`.
//! - `first_round`, `refining` and `finalists` choose for one ranking, from a `pool` of candidates.
//! - `pruning` says what cannot run, and `spending` what a budget allows.
//! - `summary` is what the sweep's status says, and `estimate` what `gpusweep plan` expects.

mod encoding;
mod estimate;
mod finalists;
mod first_round;
mod goals;
mod history;
mod model;
mod pool;
mod pruning;
mod refining;
mod round;
mod search;
mod spending;
mod summary;
#[cfg(test)]
mod tests;

pub use estimate::{Effort, Estimate, TrialTimes, estimate};
use history::History;
pub use history::first_slots;
pub use spending::kept_for_confirming;
pub use summary::summary;

use crate::{
    api::status::Trials,
    plan::{Plan, TrialPlan},
};

pub fn trials<'a>(plan: &'a Plan, stored: &Trials) -> Vec<&'a TrialPlan> {
    let history = History::new(plan, stored);
    let mut wanted = Vec::from_iter(history.entries.iter().map(|entry| entry.planned));
    if history.is_finished() {
        let next = round::next(&history);
        wanted.extend(next.trials.iter().map(|(id, stage)| plan.space.first_trial(*id, *stage)));
        // Every finalist runs once before any runs again.
        if next.trials.is_empty() {
            wanted.extend(history.missing_repeats());
        }
    }
    wanted
}
