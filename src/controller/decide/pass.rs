//! What one call of `decide` changes.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    api::status::{Trial, TrialStatus, Trials},
    controller::{Action, Note},
};

#[derive(Debug, Default)]
pub struct Decision {
    /// To store, in this order: a trial ends before the next begins.
    pub changes: Vec<Change>,
    /// Trials that left the sweep with nothing worth keeping.
    pub discard: Vec<String>,
    pub actions: Vec<Action>,
    /// Whether a check of the workload's files is still going on.
    pub checks_inputs: bool,
}

#[derive(Debug)]
pub struct Change {
    pub trial: Arc<Trial>,
    /// To announce once the trial is stored.
    pub notes: Vec<Note>,
}

/// The trials as one call of `decide` has changed them so far.
pub struct Pass {
    pub trials: Trials,
    pub decision: Decision,
    pub now: Timestamp,
}

impl Pass {
    pub fn change(&mut self, trial: &Trial, status: TrialStatus, notes: Vec<Note>) {
        if status != trial.status {
            let trial =
                Arc::new(Trial { name: trial.name.clone(), spec: trial.spec.clone(), status });
            self.trials.insert(trial.name.clone(), trial.clone());
            self.decision.changes.push(Change { trial, notes });
        }
    }
}
