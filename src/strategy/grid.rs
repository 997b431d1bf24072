//! The grid: every candidate, `spec.repeats` times, whatever has been measured.

use crate::plan::{Plan, TrialPlan};

/// Every candidate runs once before any runs again, so that slow drift in the machines favours none.
pub fn trials(plan: &Plan) -> Vec<&TrialPlan> {
    (0..plan.spec.repeats).flat_map(|repeat| plan.trials_of_repeat(repeat)).collect()
}
