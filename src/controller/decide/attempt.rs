//! One active trial during one call of `decide`. The other files each add the methods for one job.

use std::time::Duration;

use jiff::Timestamp;

use super::{gpu_hours, trial_workers::TrialWorkers};
use crate::{
    api::{
        status::{Ending, Phase, Trial, TrialStatus, shorten},
        topology::Topology,
    },
    controller::{NodePool, Note, Observed, Severity, clock::elapsed},
    strategy::EarlyStopPolicy,
};

pub struct Attempt<'a> {
    /// As it was stored.
    pub trial: &'a Trial,
    pub status: TrialStatus,
    pub topology: Topology,
    pub early_stop: Option<&'a EarlyStopPolicy<'a>>,
    pub workers: TrialWorkers<'a>,
    pub pool: &'a NodePool,
    pub now: Timestamp,
    pub notes: Vec<Note>,
}

impl<'a> Attempt<'a> {
    pub fn new(
        trial: &'a Trial,
        observed: &'a Observed,
        early_stop: Option<&'a EarlyStopPolicy<'a>>,
        now: Timestamp,
    ) -> Self {
        let workers = TrialWorkers { observed, trial: &trial.name, attempt: trial.status.attempt };
        Self {
            trial,
            pool: observed.site.pool(&trial.spec.variant),
            topology: trial.spec.layout.topology(),
            status: trial.status.clone(),
            early_stop,
            workers,
            now,
            notes: Vec::new(),
        }
    }

    /// Brings the GPU-hours up to date, and returns the new status with what to announce.
    pub fn accounted(mut self) -> (TrialStatus, Vec<Note>) {
        let has_node =
            self.workers.all().any(|worker| worker.may_hold_gpus() && worker.node.is_some());
        let new_points = self.status.points.iter().skip(self.trial.status.points.len());
        let measured = new_points.map(|point| point.duration_seconds).sum();
        gpu_hours::update(
            &mut self.status,
            self.trial.spec.layout.gpus(),
            has_node,
            measured,
            self.now,
        );
        (self.status, self.notes)
    }

    pub fn stop(&mut self, ending: Ending, why: &str) {
        if ending != Ending::Replace {
            self.status.progress.end_placement();
        }
        self.status.progress.failing_since = None;
        if self.status.phase != Phase::Placing {
            self.note(
                Severity::Normal,
                "Stopping",
                format!("stopping {} replica(s)", self.topology.replica_count()),
            );
        }
        self.status.progress.ending = Some(ending);
        self.enter(Phase::Stopping, format!("stopping: {why}"));
    }

    pub fn enter(&mut self, phase: Phase, message: String) {
        self.status.phase = phase;
        self.status.progress.since = Some(self.now);
        self.set_message(message);
    }

    pub fn set_message(&mut self, message: String) {
        self.status.message = shorten(&message, 1000);
    }

    pub fn note(&mut self, severity: Severity, reason: impl ToString, message: String) {
        self.notes.push(Note::new(severity, reason, message));
    }

    /// The time in this phase.
    pub fn waited(&self) -> Duration {
        elapsed(self.status.progress.since, self.now)
    }
}
