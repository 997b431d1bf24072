//! Whether a point can be trusted, and what else to know about it.

use super::Measurement;
use crate::results::{GpuUsage, Point, Warning, WarningReason, shorten};

const MOST_FAILED: f64 = 0.01;
/// A GPU whose kernels ran for less of the time than this, while a sibling worked, sat idle.
const IDLE_PERCENT: f64 = 1.0;

#[derive(Default)]
struct Verdict {
    doubted: bool,
    warnings: Vec<Warning>,
}

impl Verdict {
    fn warn(&mut self, reason: WarningReason, message: String) {
        self.warnings.push(Warning { reason, message: shorten(&message, 300) });
    }

    fn reject(&mut self, reason: WarningReason, message: String) {
        self.doubted = true;
        self.warn(reason, message);
    }
}

/// Whether the point is valid, and its warnings.
pub fn judge(point: &Point, measurement: &Measurement<'_>) -> (bool, Vec<Warning>) {
    let mut verdict = Verdict::default();
    judge_requests(point, measurement, &mut verdict);
    judge_load(point, measurement, &mut verdict);
    judge_gpus(point, measurement, &mut verdict);
    (!verdict.doubted, verdict.warnings)
}

fn judge_requests(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    let (ok, failed) = (point.figures.requests.ok, point.figures.requests.failed);
    if failed > 0 {
        let first = measurement
            .lanes
            .iter()
            .find_map(|lane| lane.first_error.as_deref())
            .unwrap_or_default();
        let message =
            format!("{failed} of {} requests failed, the first with: {first}", ok + failed);
        verdict.warn(WarningReason::RequestsFailed, message);
        verdict.doubted |= failed as f64 > MOST_FAILED * (ok + failed) as f64;
    }
    let estimated: u64 = measurement.lanes.iter().map(|lane| lane.without_usage).sum();
    if estimated > 0 {
        let message = format!(
            "{estimated} replies had no usage, so their token counts are estimates of one per chunk"
        );
        verdict.warn(WarningReason::TokensEstimated, message);
    }
}

fn judge_load(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    let open: u32 = measurement.lanes.iter().map(|lane| lane.peak_open).sum();
    if open < point.load.concurrency {
        verdict.reject(
            WarningReason::LoadNotDelivered,
            format!("at most {open} requests were in flight, not {}", point.load.concurrency),
        );
    }
    let last_start = measurement
        .lanes
        .iter()
        .filter_map(|lane| Some(lane.window?.from))
        .max()
        .unwrap_or(point.started_at);
    let spread = last_start.duration_since(point.started_at).as_secs_f64();
    if spread > f64::max(0.25, 0.02 * point.duration_seconds) {
        verdict.reject(
            WarningReason::ClientsOutOfStep,
            format!(
                "the clients started {spread:.1} s apart, so the replicas were not loaded together"
            ),
        );
    }
    let replicas = measurement.candidate.layout.replicas as usize;
    if point.replicas.len() < replicas {
        verdict.warn(
            WarningReason::IdleReplica,
            format!("this load reaches only {} of the {replicas} replicas", point.replicas.len()),
        );
    }
}

fn judge_gpus(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    let mut warn_of = |reason, what: &str, affected: &dyn Fn(&GpuUsage) -> bool| {
        let uuids: Vec<&str> =
            point.gpus.iter().filter(|gpu| affected(gpu)).map(|gpu| gpu.uuid.as_str()).collect();
        if !uuids.is_empty() {
            verdict.warn(reason, format!("{} GPU(s) {what}: {}", uuids.len(), uuids.join(", ")));
        }
    };
    let busy = |gpu: &GpuUsage| gpu.utilization_percent.map(|percent| percent.mean);
    let sat_idle = |gpu: &GpuUsage| {
        let sibling_worked = point
            .gpus
            .iter()
            .any(|other| other.replica == gpu.replica && busy(other) > Some(10.0 * IDLE_PERCENT));
        busy(gpu).is_some_and(|percent| percent < IDLE_PERCENT) && sibling_worked
    };
    warn_of(WarningReason::Throttled, "were slowed by heat or a power brake", &|gpu| {
        gpu.throttled_seconds > Some(0.0)
    });
    warn_of(
        WarningReason::IdleGpu,
        "sat idle while their replica worked; check its parallelism flags",
        &sat_idle,
    );
    warn_of(WarningReason::GpuErrors, "had ECC errors or XID events", &|gpu| {
        gpu.ecc_errors > Some(0) || !gpu.xids.is_empty()
    });
    warn_of(
        WarningReason::GpuReadingsMissing,
        "gave neither energy nor power for the whole point",
        &|gpu| gpu.energy_joules.is_none(),
    );
    if measurement.usage.contains(&None) {
        verdict.warn(
            WarningReason::GpuReadingsMissing,
            "an agent ended before it gave its GPU readings".into(),
        );
    }
}
