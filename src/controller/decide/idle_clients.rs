//! Puts off the removal of a successful trial's clients until the next trial's servers have started.
//!
//! A kubelet that has those pods to delete is slower to end and start the pods that have the GPUs.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    api::status::{Ending, Phase, TrialStatus, Trials},
    controller::{Observed, State, WaitReason, Worker, clock::elapsed},
};

/// How long a client may outlast its trial.
const MAX_DELAY: Duration = Duration::from_secs(10);

/// Whether this is a client that has nothing left to do, of a trial that is stopping in success.
pub fn stays_while_stopping(worker: &Worker, status: &TrialStatus, observed: &Observed) -> bool {
    status.progress.ending == Some(Ending::Succeed) && is_idle_pod(worker, observed)
}

/// The same, once its trial has ended.
pub fn stays_while_placing(
    worker: &Worker,
    trials: &Trials,
    observed: &Observed,
    now: Timestamp,
) -> bool {
    let has_just_succeeded = |status: &TrialStatus| {
        status.phase == Phase::Succeeded && elapsed(status.finished_at, now) < MAX_DELAY
    };
    // It may have the quota or the CPU that another pod is waiting for.
    let lacks_room = |other: &Worker| matches!(&other.state, State::Waiting(wait) if wait.reason == WaitReason::NoRoom);
    is_idle_pod(worker, observed)
        && trials.get(&worker.id.trial).is_some_and(|own| has_just_succeeded(&own.status))
        && trials.values().any(|trial| trial.status.phase == Phase::Placing)
        && observed.refusals.is_empty()
        && !observed.workers.iter().any(lacks_room)
}

/// On one machine a client ends at once.
fn is_idle_pod(worker: &Worker, observed: &Observed) -> bool {
    observed.site.only_node.is_none() && worker.client().is_some_and(|client| !client.is_busy())
}
