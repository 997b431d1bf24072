//! Keeps each trial's timeline and GPU-hours.

use std::time::Duration;

use jiff::Timestamp;

use super::attempt::{after, elapsed};
use crate::api::status::{GpuHours, Phase, PhaseTime, TrialStatus};

const KEPT_PHASE_TIMES: usize = 64;

/// Brings the accounts up to date, if the phase has changed or a point has been `measured` (in seconds).
pub fn update(status: &mut TrialStatus, gpus: u32, has_node: bool, measured: f64, now: Timestamp) {
    let open = status.timeline.last().filter(|stint| stint.to.is_none()).copied();
    let holds_gpus = has_node || open.is_some_and(|stint| stint.holds_gpus);
    // Giving up on a node that was never had is part of waiting for one.
    let phase = if holds_gpus { status.phase } else { Phase::Placing };
    let next = status.phase.is_active().then_some((phase, holds_gpus));
    let unchanged = next == open.map(|stint| (stint.phase, stint.holds_gpus));
    if unchanged && measured == 0.0 {
        return;
    }
    status.gpu_hours =
        Some(status.gpu_hours.unwrap_or_default() + owed(status, gpus, measured, now));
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

/// Ends the open stint `limit` after the last thing that was stored, if that is in the past, and
/// returns whether it did. The rest of a controller's absence held no GPUs.
pub fn close_after(status: &mut TrialStatus, gpus: u32, limit: Duration, now: Timestamp) -> bool {
    let end = status.progress.accounted_until.map(|since| after(since, limit));
    let Some(end) = end.filter(|end| *end < now) else { return false };
    status.gpu_hours = Some(status.gpu_hours.unwrap_or_default() + owed(status, gpus, 0.0, end));
    status.progress.accounted_until = None;
    close(status, end);
    true
}

pub fn close(status: &mut TrialStatus, at: Timestamp) {
    status.timeline.last_mut().map(|stint| stint.to.get_or_insert(at));
}

/// What the open stint has used since the accounts were last brought up to date.
fn owed(status: &TrialStatus, gpus: u32, measured: f64, now: Timestamp) -> GpuHours {
    let Some(open) = status.timeline.last().filter(|stint| stint.to.is_none() && stint.holds_gpus)
    else {
        return GpuHours::default();
    };
    let hours = |seconds: f64| seconds * f64::from(gpus) / 3600.0;
    let since = status.progress.accounted_until.unwrap_or(open.from);
    let total = hours(elapsed(Some(since), now).as_secs_f64());
    let mut owed = GpuHours { total, measuring: hours(measured).min(total), ..GpuHours::default() };
    *match open.phase {
        Phase::Starting => &mut owed.loading,
        Phase::WarmingUp => &mut owed.warmup,
        Phase::Stopping => &mut owed.stopping,
        _ => &mut owed.idle,
    } = total - owed.measuring;
    owed
}

/// A trial's GPU-hours up to this instant.
pub fn spent(status: &TrialStatus, gpus: u32, now: Timestamp) -> f64 {
    status.gpu_hours.unwrap_or_default().total + owed(status, gpus, 0.0, now).total
}

/// The seconds in which any of these stints lasted.
pub fn wall_seconds<'a>(stints: impl IntoIterator<Item = &'a PhaseTime>, now: Timestamp) -> f64 {
    let mut stints = Vec::from_iter(stints);
    stints.sort_by_key(|stint| stint.from);
    let (mut seconds, mut counted_until) = (0.0, Timestamp::MIN);
    for stint in stints {
        seconds += PhaseTime { from: stint.from.max(counted_until), ..*stint }.seconds(now);
        counted_until = counted_until.max(stint.to.unwrap_or(now));
    }
    seconds
}
