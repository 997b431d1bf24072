//! Which trials a sweep wants, given those that it has.

use std::{cell::OnceCell, collections::HashMap, sync::Arc};

use super::{grid, tuning};
use crate::{
    api::status::{Trial, Trials},
    plan::{Plan, TrialPlan},
};

/// Asks the sweep's strategy for its trials.
///
/// The back ends create the trials that are missing, and the state machine runs them in this order.
/// The sweep ends when all have finished. A stored trial that is left out is stopped and superseded,
/// so a strategy also lists the finished trials that still count.
pub fn wanted_trials<'a>(plan: &'a Plan, stored: &Trials) -> WantedTrials<'a> {
    let is_tuned = plan.spec.tune().is_some();
    let in_order = if is_tuned { tuning::trials(plan, stored) } else { grid::trials(plan) };
    WantedTrials { plan, in_order, by_name: OnceCell::new() }
}

/// The trials that belong to a sweep at one moment, finished or not.
pub struct WantedTrials<'a> {
    pub plan: &'a Plan,
    in_order: Vec<&'a TrialPlan>,
    by_name: OnceCell<HashMap<&'a str, &'a TrialPlan>>,
}

impl<'a> WantedTrials<'a> {
    /// In the order that they run.
    pub fn iter(&self) -> impl Iterator<Item = &'a TrialPlan> {
        self.in_order.iter().copied()
    }

    pub fn count(&self) -> usize {
        self.in_order.len()
    }

    pub fn get(&self, name: &str) -> Option<&'a TrialPlan> {
        let index = || self.iter().map(|planned| (planned.name.as_str(), planned)).collect();
        self.by_name.get_or_init(index).get(name).copied()
    }

    /// Each that is stored, with its stored state, in order.
    pub fn with_stored<'t>(
        &self,
        trials: &'t Trials,
    ) -> impl Iterator<Item = (&'a TrialPlan, &'t Arc<Trial>)> {
        self.iter().filter_map(|planned| Some((planned, trials.get(&planned.name)?)))
    }

    /// The stored state of each that is stored, in order.
    pub fn stored<'t>(&self, trials: &'t Trials) -> Vec<&'t Trial> {
        self.with_stored(trials).map(|(_, trial)| &**trial).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::planned;

    #[test]
    fn the_grid_runs_every_candidate_before_any_repeat() {
        let plan = planned("gpus: 2, repeats: 2, server: {engine: simulated}").unwrap();
        let wanted = wanted_trials(&plan, &Trials::new());
        let order = wanted.iter().map(|trial| (trial.candidate.name.as_str(), trial.repeat));
        assert_eq!(Vec::from_iter(order), [("tp2x1", 0), ("tp1x2", 0), ("tp2x1", 1), ("tp1x2", 1)]);
        assert!(wanted.get("another-trial").is_none());
    }

    #[test]
    fn a_trial_is_named_once_however_often_it_is_wanted() {
        let plan = planned("gpus: 2, repeats: 2, server: {engine: simulated}").unwrap();
        let [first, again] = [(); 2].map(|()| wanted_trials(&plan, &Trials::new()));
        for trial in first.iter() {
            assert!(std::ptr::eq(trial, again.get(&trial.name).unwrap()));
        }
    }
}
