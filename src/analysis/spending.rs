//! The GPU-hours and wall time that trials have used so far.

use jiff::Timestamp;

use crate::api::status::{GpuHours, Phase, PhaseTime, TrialStatus};

pub fn seconds_since(since: Timestamp, now: Timestamp) -> f64 {
    now.duration_since(since).as_secs_f64().max(0.0)
}

/// What the current phase has used since `status.gpu_hours` was last brought up to date.
///
/// `measured` is how many of those seconds went to a point that was stored.
pub fn unaccounted_gpu_hours(
    status: &TrialStatus,
    gpus: u32,
    measured: f64,
    now: Timestamp,
) -> GpuHours {
    let Some(open) = status.timeline.last().filter(|phase| phase.to.is_none() && phase.holds_gpus)
    else {
        return GpuHours::default();
    };
    let hours = |seconds: f64| seconds * f64::from(gpus) / 3600.0;
    let since = status.progress.accounted_until.unwrap_or(open.from);
    let total = hours(seconds_since(since, now));
    let mut used = GpuHours { total, measuring: hours(measured).min(total), ..GpuHours::default() };
    *match open.phase {
        Phase::Starting => &mut used.loading,
        Phase::WarmingUp => &mut used.warmup,
        Phase::Stopping => &mut used.stopping,
        _ => &mut used.idle,
    } = total - used.measuring;
    used
}

/// A trial's GPU-hours up to this instant.
pub fn gpu_hours_spent(status: &TrialStatus, gpus: u32, now: Timestamp) -> f64 {
    status.gpu_hours.unwrap_or_default().total + unaccounted_gpu_hours(status, gpus, 0.0, now).total
}

/// The seconds in which any of these phases lasted.
pub fn wall_seconds<'a>(phases: impl IntoIterator<Item = &'a PhaseTime>, now: Timestamp) -> f64 {
    let mut phases = Vec::from_iter(phases);
    phases.sort_by_key(|phase| phase.from);
    let (mut seconds, mut counted_until) = (0.0, Timestamp::MIN);
    for phase in phases {
        seconds += PhaseTime { from: phase.from.max(counted_until), ..*phase }.seconds(now);
        counted_until = counted_until.max(phase.to.unwrap_or(now));
    }
    seconds
}
