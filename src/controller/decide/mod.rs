//! The one state machine, shared by the operator and `gpusweep run`. Pure.
//!
//! [`decide`] maps the stored trials and what the workers report to new trial states and to
//! actions. The caller stores the states first and acts second. Actions follow from the stored
//! state alone and are idempotent, so a crash at any point only repeats some.

mod actions;
mod admission;
mod advance;
mod attempt;
mod edits;
mod faults;
mod gpu_hours;
mod idle_clients;
mod input_files;
mod measuring;
mod next_trials;
mod other_trials;
mod pass;
mod placement_deadline;
mod placing;
mod quality;
mod readiness;
mod recording;
mod retries;
mod room;
mod skipping;
mod starting;
mod stopping;
mod takeover;
#[cfg(test)]
mod tests;
mod transitions;
mod trial_workers;

use attempt::Attempt;
use jiff::Timestamp;
pub use measuring::served_nothing;
use other_trials::OtherTrials;
#[cfg(test)]
pub use pass::Change;
pub use pass::Decision;
use pass::Pass;
pub use transitions::{abandoned, reopened};
#[cfg(test)]
pub use trial_workers::TrialWorkers;

use crate::{
    api::status::{Trial, Trials},
    controller::{Intent, Observed, node_history::NodeHistory},
    plan::Plan,
    strategy::{self, EarlyStopPolicy},
};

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
    let nodes = wanted.map(|wanted| NodeHistory::new(wanted, stored)).unwrap_or_default();
    let active: Vec<&Trial> = stored
        .values()
        .map(|trial| &**trial)
        .filter(|trial| trial.status.phase.is_active())
        .collect();
    for trial in &active {
        let other_trials = OtherTrials::new(trial, &active, &nodes);
        let planned = wanted.and_then(|wanted| wanted.get(&trial.name));
        let (status, notes) =
            Attempt::new(trial, observed, early_stop.as_ref(), now).advance(planned, &other_trials);
        pass.change(trial, status, notes);
    }
    let mut check = None;
    if let Some(wanted) = wanted.filter(|_| observed.intent != Intent::Drain) {
        pass.follow_edits(wanted);
        pass.take_over_points(wanted);
        if observed.intent == Intent::Run {
            check = pass.check_inputs(wanted, observed);
            pass.follow_inputs(wanted);
        }
        pass.skip_and_restore(wanted, &observed.site);
        if observed.intent == Intent::Run {
            pass.start_next(wanted, observed);
        }
    }
    wanted.into_iter().for_each(|wanted| pass.store_quality_verdicts(wanted));
    // A trial that has just ended may have set a node aside.
    let nodes = match wanted {
        Some(wanted) if !pass.decision.changes.is_empty() => NodeHistory::new(wanted, &pass.trials),
        _ => nodes,
    };
    let (checks_inputs, check) = (check.is_some(), check.unwrap_or_default());
    let mut actions = actions::needed(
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
