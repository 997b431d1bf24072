//! Moves an active trial on by one observation. Each phase has a file of its own.

use super::{attempt::Attempt, gpu_hours, other_trials::OtherTrials};
use crate::{
    api::status::{Ending, Failure, Phase, TrialStatus},
    controller::{Intent, Note, Severity},
    plan::{Candidate, TrialPlan},
};

impl Attempt<'_> {
    /// `planned` is none if the trial is no longer in the sweep.
    pub fn advance(
        mut self,
        planned: Option<&TrialPlan>,
        other_trials: &OtherTrials<'_>,
    ) -> (TrialStatus, Vec<Note>) {
        self.record_replicas();
        self.record_inputs();
        if let Some(planned) = planned.filter(|_| self.was_left_idle()) {
            let limit = planned.candidate.common.spec.server.stop.idle_timeout.0;
            let gpus = self.trial.spec.layout.gpus();
            // Nothing else in this pass, whose budget still counts the controller's whole absence.
            if gpu_hours::close_after(&mut self.status, gpus, limit, self.now) {
                return (self.status, self.notes);
            }
        }
        match planned {
            _ if self.status.phase == Phase::Stopping => self.stopping(),
            None => self.stop(Ending::Pause, "the sweep was edited"),
            Some(planned) => {
                self.proceed(&planned.candidate, other_trials);
                self.add_log_location(&planned.candidate);
            }
        }
        self.accounted()
    }

    fn proceed(&mut self, candidate: &Candidate, other_trials: &OtherTrials<'_>) {
        let fault = self.fault(candidate);
        // A point that is finished is stored before anything can end the attempt.
        if self.status.phase == Phase::Measuring && self.collect_point(candidate, fault.as_ref()) {
            return;
        }
        if self.was_left_idle() {
            let message = Failure::left_idle().message;
            self.note(Severity::Normal, "LeftIdle", format!("will start again: {message}"));
            return self.stop(Ending::Pause, &message);
        }
        let pausing = matches!(self.workers.observed.intent, Intent::Pause | Intent::Kill);
        // A service manager signals the workers together with `gpusweep run`, which is no eviction.
        if let Some(fault) = fault.filter(|fault| !(pausing && fault.transient)) {
            if pausing || self.is_root_cause(&fault) {
                self.handle_fault(fault);
            }
            return;
        }
        let spent = self.early_stop.and_then(|early_stop| early_stop.budget.as_ref()?.exhausted());
        let changed = self.status.inputs.as_ref().and_then(|inputs| inputs.changed.clone());
        let held_back = self.status.quality_verdict.clone().filter(|it| it.outcome.holds_back());
        match self.status.phase {
            _ if pausing => self.stop(Ending::Pause, "the sweep was suspended"),
            _ if let Some(why) = spent => self.stop(Ending::Pause, &why),
            _ if let Some(file) = changed => {
                self.stop(Ending::Pause, &format!("{file} has changed"))
            }
            _ if let Some(verdict) = held_back => self.stop(Ending::Pause, &verdict.message),
            Phase::Placing => self.placing(candidate, other_trials),
            Phase::Starting => self.starting(candidate),
            Phase::WarmingUp => self.warming_up(candidate),
            _ => self.measuring(candidate),
        }
    }
}
