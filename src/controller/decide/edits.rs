//! Follows an edit of the sweep: drops the trials that it no longer has, and runs failed ones again.

use std::sync::Arc;

use super::{
    pass::Pass,
    transitions::{finish, reopened},
};
use crate::{
    api::status::{Phase, Trial, TrialStatus},
    controller::{Note, Severity},
    strategy::WantedTrials,
};

impl Pass {
    pub fn follow_edits(&mut self, wanted: &WantedTrials<'_>) {
        let is_dropped = |trial: &&Arc<Trial>| {
            wanted.get(&trial.name).is_none()
                && !trial.status.phase.is_active()
                && !trial.status.superseded
        };
        for trial in self.trials.values().filter(is_dropped).cloned().collect::<Vec<_>>() {
            let mut status = TrialStatus { superseded: true, ..trial.status.clone() };
            if status.points.is_empty() && status.quality.is_none() && status.phase != Phase::Failed
            {
                self.trials.remove(&trial.name);
                self.decision.discard.push(trial.name.clone());
                continue;
            }
            if status.phase == Phase::Pending {
                finish(
                    &mut status,
                    Phase::Skipped,
                    "the sweep was edited before this trial finished".into(),
                    self.now,
                );
            }
            self.change(
                &trial,
                status,
                vec![Note::new(
                    Severity::Normal,
                    "Superseded",
                    "no longer in the sweep; its results are kept",
                )],
            );
        }
        for planned in wanted.iter() {
            let Some(trial) = self.trials.get(&planned.name).cloned() else { continue };
            if trial.status.progress.retry_key != planned.candidate.retry_key
                && trial.status.is_worth_retrying()
            {
                let note = Note::new(
                    Severity::Normal,
                    "Reopened",
                    "will run again, on request or under new limits",
                );
                self.change(&trial, reopened(&trial.status), vec![note]);
            } else if trial.status.superseded {
                self.change(
                    &trial,
                    TrialStatus { superseded: false, ..trial.status.clone() },
                    Vec::new(),
                );
            }
        }
    }
}
