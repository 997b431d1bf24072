//! The one state machine, shared by the operator and `gpusweep run`. Pure.
//!
//! [`decide`] maps the stored trials and what the workers report to new trial states and to
//! actions. The caller stores the states first and acts second. Actions follow from the stored
//! state alone and are idempotent, so a crash at any point only repeats some.

mod accounts;
mod actions;
mod attempt;
mod checking;
mod faults;
mod forecast;
mod inputs;
mod measuring;
mod nodes;
mod observed;
mod placing;
mod queue;
mod skipping;
mod starting;
mod stopping;
mod summary;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use actions::{Action, Launch, Placement};
use attempt::Attempt;
use jiff::Timestamp;
use nodes::Nodes;
#[cfg(test)]
pub use observed::TrialWorkers;
pub use observed::{Intent, Node, Observed, Refusal, Report, Role, Site, State, Worker, WorkerId};
use placing::Siblings;
pub use summary::{refuse, summarize};

use crate::{
    api::status::{
        Ending, Failure, Incident, Phase, Progress, Trial, TrialStatus, Trials, set_condition,
        shorten,
    },
    plan::Plan,
    strategy::{self, EarlyStopPolicy, WantedTrials},
};

const KEPT_FAILURES: usize = 5;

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

/// A step that a trial took.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub severity: Severity,
    /// In CamelCase, as an Event's reason.
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    /// Only for the log.
    Detail,
    Normal,
    Warning,
}

impl Note {
    pub fn new(severity: Severity, reason: impl ToString, message: impl Into<String>) -> Self {
        Self { severity, reason: reason.to_string(), message: message.into() }
    }
}

/// Without a `plan` (the spec is not valid) a running trial is stopped and nothing else changes.
pub fn decide(
    plan: Option<&Plan>,
    stored: &Trials,
    observed: &Observed,
    now: Timestamp,
) -> Decision {
    let mut pass = Pass { trials: stored.clone(), decision: Decision::default(), now };
    let wanted = plan.map(|plan| strategy::wanted_trials(plan, stored));
    let wanted = wanted.as_ref();
    let early_stop = wanted.map(|wanted| EarlyStopPolicy::new(wanted, stored, now));
    let nodes = wanted.map(|wanted| Nodes::new(wanted, stored)).unwrap_or_default();
    let active: Vec<&Trial> = stored
        .values()
        .map(|trial| &**trial)
        .filter(|trial| trial.status.phase.is_active())
        .collect();
    let all_set_aside: Vec<&str> = nodes.set_aside.keys().copied().collect();
    for trial in &active {
        let others = active
            .iter()
            .filter(|other| trial.status.phase == Phase::Placing && other.name != trial.name);
        let settled = others
            .clone()
            .filter(|other| other.status.phase == Phase::Placing && other.status.node.is_some());
        let claimed: Vec<&String> = settled.flat_map(|other| &other.status.nodes).collect();
        let siblings = Siblings {
            claimed: &claimed,
            hold_nodes: others.clone().any(|other| !other.status.nodes.is_empty()),
            one_gathers: others.into_iter().any(|other| placing::gathers_before(other, trial)),
            all_set_aside: &all_set_aside,
            set_aside: nodes.set_aside.values().next().copied(),
        };
        let planned = wanted.and_then(|wanted| wanted.get(&trial.name));
        let (status, notes) =
            Attempt::new(trial, observed, early_stop.as_ref(), now).advance(planned, siblings);
        pass.change(trial, status, notes);
    }
    let mut check = None;
    if let Some(wanted) = wanted.filter(|_| observed.intent != Intent::Drain) {
        pass.follow_edits(wanted);
        if observed.intent == Intent::Run {
            check = pass.check_inputs(wanted, observed);
            pass.follow_inputs(wanted);
        }
        pass.skip_and_restore(wanted, &observed.site);
        if observed.intent == Intent::Run {
            pass.start_next(wanted, observed);
        }
    }
    // A trial that has just ended may have set a node aside.
    let nodes = match wanted {
        Some(wanted) if !pass.decision.changes.is_empty() => Nodes::new(wanted, &pass.trials),
        _ => nodes,
    };
    let (checks_inputs, check) = (check.is_some(), check.unwrap_or_default());
    let mut actions = actions::wanted(
        wanted,
        &pass.trials,
        observed,
        &nodes,
        early_stop.as_ref(),
        &check.clients,
        now,
    );
    actions.extend(check.launches);
    Decision { actions, checks_inputs, ..pass.decision }
}

/// Makes a failed trial pending again. It goes on from its last valid point.
pub fn reopened(status: &TrialStatus) -> TrialStatus {
    let kept = status.points.iter().rposition(|point| point.valid).map_or(0, |last| last + 1);
    let incident = |failure: &Failure| Incident {
        attempt: status.attempt,
        reason: failure.reason,
        message: shorten(&failure.message, 300),
        at: status.finished_at,
        node: status.node.clone(),
    };
    let older = status
        .earlier_failures
        .iter()
        .skip(status.earlier_failures.len().saturating_sub(KEPT_FAILURES - 1))
        .cloned();
    TrialStatus {
        earlier_failures: older.chain(status.failure.iter().map(incident)).collect(),
        attempt: status.attempt,
        simulated: status.simulated,
        started_at: status.started_at,
        engine: status.engine.clone(),
        inputs: status.inputs.clone(),
        points: status.points[..kept].to_vec(),
        summary: status.summary.clone(),
        gpu_hours: status.gpu_hours,
        timeline: status.timeline.clone(),
        ..TrialStatus::default()
    }
}

/// An active trial whose workers ended with their controller, as a killed `gpusweep run` leaves it.
/// That is nobody's fault, so it costs no retry.
pub fn abandoned(status: &TrialStatus, now: Timestamp) -> TrialStatus {
    let mut status = TrialStatus { phase: Phase::Stopping, ..status.clone() };
    // Nobody knows how long its servers outlived the last thing that was stored.
    let last_known = status.progress.accounted_until.take().unwrap_or(now);
    accounts::close(&mut status, last_known);
    status.progress.leave_the_queue();
    status.progress.since = Some(now);
    status.progress.ending.get_or_insert(Ending::Pause);
    status
}

fn finish(status: &mut TrialStatus, phase: Phase, message: String, now: Timestamp) {
    let reason =
        status.failure.as_ref().map_or(phase.to_string(), |failure| failure.reason.to_string());
    set_condition(&mut status.conditions, "Complete", phase == Phase::Succeeded, &reason, "", now);
    set_condition(&mut status.conditions, "Failed", phase == Phase::Failed, &reason, "", now);
    set_condition(&mut status.conditions, "Finished", true, &reason, "", now);
    status.phase = phase;
    status.message = message;
    status.finished_at = Some(now);
    status.progress = Progress {
        retry_key: std::mem::take(&mut status.progress.retry_key),
        budget: status.progress.budget,
        gpus_per_node: status.progress.gpus_per_node,
        accounted_until: status.progress.accounted_until,
        ..Progress::default()
    };
}

/// The trials as one call of `decide` has changed them so far.
struct Pass {
    trials: Trials,
    decision: Decision,
    now: Timestamp,
}

impl Pass {
    fn change(&mut self, trial: &Trial, status: TrialStatus, notes: Vec<Note>) {
        if status != trial.status {
            let trial =
                Arc::new(Trial { name: trial.name.clone(), spec: trial.spec.clone(), status });
            self.trials.insert(trial.name.clone(), trial.clone());
            self.decision.changes.push(Change { trial, notes });
        }
    }

    fn follow_edits(&mut self, wanted: &WantedTrials<'_>) {
        let left = |trial: &&Arc<Trial>| {
            wanted.get(&trial.name).is_none()
                && !trial.status.phase.is_active()
                && !trial.status.superseded
        };
        for trial in self.trials.values().filter(left).cloned().collect::<Vec<_>>() {
            let mut status = TrialStatus { superseded: true, ..trial.status.clone() };
            if status.points.is_empty() && status.phase != Phase::Failed {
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
