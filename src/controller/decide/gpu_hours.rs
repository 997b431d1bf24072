//! Keeps each trial's timeline and GPU-hours.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    analysis::unaccounted_gpu_hours,
    api::status::{Phase, PhaseTime, TrialStatus},
    controller::clock::after,
};

const KEPT_PHASE_TIMES: usize = 64;

/// Brings both up to date, if the phase has changed or a point has been `measured` (in seconds).
pub fn update(status: &mut TrialStatus, gpus: u32, has_node: bool, measured: f64, now: Timestamp) {
    let open = status.timeline.last().filter(|time| time.to.is_none()).copied();
    let holds_gpus = has_node || open.is_some_and(|time| time.holds_gpus);
    // Giving up on a node that was never had is part of waiting for one.
    let phase = if holds_gpus { status.phase } else { Phase::Placing };
    let next = status.phase.is_active().then_some((phase, holds_gpus));
    let unchanged = next == open.map(|time| (time.phase, time.holds_gpus));
    if unchanged && measured == 0.0 {
        return;
    }
    status.gpu_hours = Some(
        status.gpu_hours.unwrap_or_default() + unaccounted_gpu_hours(status, gpus, measured, now),
    );
    status.progress.accounted_until = next.map(|_| now);
    if unchanged {
        return;
    }
    close(status, now);
    if let Some((phase, holds_gpus)) = next {
        status.timeline.push(PhaseTime { phase, from: now, to: None, holds_gpus });
        status.timeline.drain(..status.timeline.len().saturating_sub(KEPT_PHASE_TIMES));
    }
}

/// Ends the open time `limit` after the last thing that was stored, if that is in the past, and
/// returns whether it did. The rest of a controller's absence held no GPUs.
pub fn close_after(status: &mut TrialStatus, gpus: u32, limit: Duration, now: Timestamp) -> bool {
    let end = status.progress.accounted_until.map(|since| after(since, limit));
    let Some(end) = end.filter(|end| *end < now) else { return false };
    status.gpu_hours =
        Some(status.gpu_hours.unwrap_or_default() + unaccounted_gpu_hours(status, gpus, 0.0, end));
    status.progress.accounted_until = None;
    close(status, end);
    true
}

pub fn close(status: &mut TrialStatus, at: Timestamp) {
    status.timeline.last_mut().map(|time| time.to.get_or_insert(at));
}
