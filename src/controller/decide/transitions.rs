//! Changes of a trial's status that need no workers: finishing it, and opening it again.

use jiff::Timestamp;

use super::gpu_hours;
use crate::api::status::{
    Ending, Failure, Incident, Phase, Progress, TrialStatus, set_condition, shorten,
};

const MAX_EARLIER_FAILURES: usize = 5;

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
        .skip(status.earlier_failures.len().saturating_sub(MAX_EARLIER_FAILURES - 1))
        .cloned();
    TrialStatus {
        earlier_failures: older.chain(status.failure.iter().map(incident)).collect(),
        attempt: status.attempt,
        simulated: status.simulated,
        started_at: status.started_at,
        engine: status.engine.clone(),
        inputs: status.inputs.clone(),
        quality: status.quality.clone().filter(|_| !status.lacks_answers()),
        setup_key: status.setup_key.clone(),
        points: status.points[..kept].to_vec(),
        summary: status.summary.clone(),
        gpu_hours: status.gpu_hours,
        timeline: status.timeline.clone(),
        ..TrialStatus::default()
    }
}

/// An active trial whose workers ended with their controller, as a killed `gpusweep run` leaves it.
/// That does not count as a retry.
pub fn abandoned(status: &TrialStatus, now: Timestamp) -> TrialStatus {
    let mut status = TrialStatus { phase: Phase::Stopping, ..status.clone() };
    // It is not known how long its servers ran after the last stored status.
    let last_known = status.progress.accounted_until.take().unwrap_or(now);
    gpu_hours::close(&mut status, last_known);
    status.progress.end_placement();
    status.progress.since = Some(now);
    status.progress.ending.get_or_insert(Ending::Pause);
    status
}

pub fn finish(status: &mut TrialStatus, phase: Phase, message: String, now: Timestamp) {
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
        queue_without_topology: status.progress.queue_without_topology.take(),
        accounted_until: status.progress.accounted_until,
        ..Progress::default()
    };
}
