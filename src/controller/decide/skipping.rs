//! Leaves out the pending trials that are not worth running, and brings them back when that changes.

use std::collections::{HashMap, HashSet};

use super::{pass::Pass, reopened, transitions::finish};
use crate::{
    api::status::{Cut, CutReason, Phase, QualityOutcome, Shortfall, Trial, TrialStatus},
    controller::{Note, Severity, Site, node_history::NodeHistory},
    plan::Candidate,
    strategy::{self, EarlyStopPolicy, FailurePatterns, QualityGate, WantedTrials},
};

impl Pass {
    /// A skip follows from the other trials and the budget, and is undone when they change.
    pub fn skip_and_restore(&mut self, wanted: &WantedTrials<'_>, site: &Site) {
        let trials = self.trials.clone();
        let failures = FailurePatterns::new(wanted, &trials);
        let early_stop = EarlyStopPolicy::new(wanted, &trials, self.now);
        let machine_set_aside = site.only_node.as_ref().and_then(|node| {
            let incident = *NodeHistory::new(wanted, &trials).set_aside.get(node.as_str())?;
            Some(format!(
                "this machine was set aside after {}: {}",
                incident.reason, incident.message
            ))
        });
        let quality = QualityGate::new(wanted, &trials);
        let has_budget = early_stop.budget.as_ref().is_none_or(|it| it.exhausted().is_none());
        // The candidates that have a trial which can answer their questions.
        let mut answering: HashSet<&str> = wanted
            .with_stored(&trials)
            .filter(|(planned, trial)| {
                !trial.status.phase.is_finished()
                    && quality.verdict(&planned.candidate.name).is_some()
            })
            .map(|(planned, _)| planned.candidate.name.as_str())
            .collect();
        let mut firsts: HashMap<(&str, bool), &Trial> = HashMap::new();
        for (planned, trial) in wanted.with_stored(&trials) {
            let candidate = &planned.candidate;
            let first = *firsts.entry((&candidate.name, candidate.is_screening())).or_insert(trial);
            // Its points count for nothing without its answers, so it gets any budget that is left.
            let owes_answers = has_budget
                && !trial.status.points.is_empty()
                && quality.outcome(&candidate.name) == Some(QualityOutcome::Unanswered);
            let reasons = || {
                (
                    quality
                        .reason_to_skip(&candidate.name)
                        .or_else(|| machine_set_aside.clone())
                        .or_else(|| failures.reason_to_skip(candidate)),
                    early_stop
                        .reason_to_skip(trial, candidate, Some(first))
                        .filter(|_| !owes_answers),
                )
            };
            match trial.status.phase {
                Phase::Pending => match reasons() {
                    (Some(why), _) => self.skip(trial, trial.status.clone(), why),
                    (None, Some(cut)) => self.leave_out(trial, candidate, cut),
                    (None, None) => {}
                },
                Phase::Skipped if reasons() == (None, None) => self.restore(trial),
                Phase::Succeeded if can_resume(trial, candidate, &early_stop) => {
                    self.restore(trial)
                }
                Phase::Succeeded if owes_answers && answering.insert(&candidate.name) => {
                    self.restore_for_questions(trial)
                }
                _ => {}
            }
        }
    }

    fn skip(&mut self, trial: &Trial, mut status: TrialStatus, why: String) {
        // One failure can skip thousands of trials, and the log needs its message only once.
        let previous = self.decision.changes.last().map(|change| &change.trial.status);
        let is_repeated = previous
            .is_some_and(|previous| previous.phase == Phase::Skipped && previous.message == why);
        let message = if is_repeated {
            "skipped for the same reason".into()
        } else {
            format!("skipped: {why}")
        };
        let note = Note::new(Severity::Detail, "Skipped", message);
        finish(&mut status, Phase::Skipped, why, self.now);
        self.change(trial, status, vec![note]);
    }

    /// A trial that already has a score succeeds with the points that it has, so that it is ranked.
    fn leave_out(&mut self, trial: &Trial, candidate: &Candidate, Cut { reason, message }: Cut) {
        let mut status = trial.status.clone();
        while let Some(next) = strategy::next_point(candidate, &status) {
            let scenario = candidate.variant.scenarios[next.scenario].name.clone();
            status.cut_short.push(Shortfall { scenario, reason, message: message.clone() });
        }
        status.progress.budget = candidate.common.spec.budget;
        if !status.points.iter().any(|point| point.score().is_some()) {
            return self.skip(trial, status, message);
        }
        let message = format!("measured {} point(s); {message}", status.points.len());
        let note = Note::new(Severity::Normal, "Succeeded", format!("succeeded: {message}"));
        finish(&mut status, Phase::Succeeded, message, self.now);
        self.change(trial, status, vec![note]);
    }

    fn restore(&mut self, trial: &Trial) {
        self.change(trial, restored(&trial.status), Vec::new());
    }

    /// What cut it short still holds, so it measures no further point.
    fn restore_for_questions(&mut self, trial: &Trial) {
        let mut status = restored(&trial.status);
        status.cut_short.clone_from(&trial.status.cut_short);
        status.progress.budget = trial.status.progress.budget;
        let message = "will start again to answer the questions; its points are kept";
        self.change(trial, status, vec![Note::new(Severity::Normal, "Reopened", message)]);
    }
}

fn restored(status: &TrialStatus) -> TrialStatus {
    TrialStatus {
        points: status.points.clone(),
        quality: status.quality.clone(),
        ..reopened(status)
    }
}

/// Whether what cut a finished trial short no longer holds: the budget was changed, or its leader is gone.
fn can_resume(trial: &Trial, candidate: &Candidate, early_stop: &EarlyStopPolicy<'_>) -> bool {
    let status = &trial.status;
    let no_longer_applies = |cut: &Shortfall| match cut.reason {
        CutReason::Budget => status.progress.budget != candidate.common.spec.budget,
        _ if trial.spec.repeat > 0 => false,
        _ => candidate.variant.scenarios.iter().any(|scenario| {
            scenario.name == cut.scenario
                && early_stop.search_has_lost(trial, status, candidate, scenario).is_none()
        }),
    };
    status.cut_short.iter().any(no_longer_applies)
        && early_stop.budget.as_ref().is_none_or(|budget| budget.exhausted().is_none())
}
