//! What the GPUs' readings say about a point.

use std::collections::BTreeSet;

use super::warnings::Verdict;
use crate::{
    analysis::measurement::Measurement,
    api::status::{GpuUsage, Point, WarningReason},
    protocol::GPU_SAMPLE_INTERVAL,
};

/// A GPU whose kernels ran for less of the time than this, while a sibling worked, sat idle.
const MAX_IDLE_PERCENT: f64 = 1.0;

pub fn judge(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    let mut warn_of = |reason, what: &str, affected: &dyn Fn(&GpuUsage) -> bool| {
        let uuids: Vec<&str> =
            point.gpus.iter().filter(|gpu| affected(gpu)).map(|gpu| gpu.uuid.as_str()).collect();
        if !uuids.is_empty() {
            verdict.warn(reason, format!("{} GPU(s) {what}: {}", uuids.len(), uuids.join(", ")));
        }
    };
    let busy = |gpu: &GpuUsage| gpu.utilization_percent.map(|percent| percent.mean);
    let sat_idle = |gpu: &GpuUsage| {
        let sibling_worked = point.gpus.iter().any(|other| {
            other.replica == gpu.replica && busy(other) > Some(10.0 * MAX_IDLE_PERCENT)
        });
        busy(gpu).is_some_and(|percent| percent < MAX_IDLE_PERCENT) && sibling_worked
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
    judge_idle_replicas(point, measurement, verdict);
    let watched = measurement.usage.iter().flatten().any(|gpus| !gpus.is_empty());
    if watched && point.duration_seconds < 5.0 * GPU_SAMPLE_INTERVAL.as_secs_f64() {
        verdict.warn(
            WarningReason::GpuReadingsMissing,
            "the point is too short for its GPU readings to mean much".into(),
        );
    }
    let uuids =
        |point: &Point| point.gpus.iter().map(|gpu| gpu.uuid.clone()).collect::<BTreeSet<_>>();
    let other_gpus = |earlier: &Point| {
        !earlier.gpus.is_empty() && !point.gpus.is_empty() && uuids(earlier) != uuids(point)
    };
    if measurement.earlier.is_some_and(|earlier| earlier.node != point.node || other_gpus(earlier))
    {
        verdict.warn(
            WarningReason::HardwareChanged,
            "the trial's earlier points were measured on another node or other GPUs".into(),
        );
    }
    // Slices of one GPU show as the same GPU in several servers.
    let listed: Vec<&String> = measurement
        .servers
        .iter()
        .flat_map(|server| &server.devices)
        .map(|device| &device.uuid)
        .collect();
    if measurement.servers.iter().any(|server| server.gpus_shared)
        || measurement.candidate.devices().name().ends_with(".shared")
        || BTreeSet::from_iter(&listed).len() < listed.len()
    {
        verdict.warn(
            WarningReason::GpuShared,
            "its GPUs were time-sliced or shared, so its figures are not those of whole GPUs"
                .into(),
        );
    }
    if measurement.usage.contains(&None) {
        verdict.warn(
            WarningReason::GpuReadingsMissing,
            "an agent ended before it gave its GPU readings".into(),
        );
    }
}

/// An engine that cannot use its GPUs may go on without a word, on the CPU.
fn judge_idle_replicas(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    let candidate = measurement.candidate;
    let served = point.replicas.iter().filter(|replica| replica.figures.requests.ok > 0);
    for index in served.map(|replica| replica.index) {
        let own = Vec::from_iter(point.gpus.iter().filter(|gpu| gpu.replica == index));
        let all =
            |holds: &dyn Fn(&GpuUsage) -> bool| !own.is_empty() && own.iter().all(|gpu| holds(gpu));
        let was_idle =
            all(&|gpu| gpu.utilization_percent.is_some_and(|it| it.peak < MAX_IDLE_PERCENT));
        let limit = candidate.hardware().idle_gpu_bytes as f64;
        let was_unused = all(&|gpu| {
            gpu.memory_bytes.is_some_and(|it| it.peak <= limit)
                && gpu.processes.is_none_or(|it| it.peak == 0.0)
        });
        let said = format!("replica {index} served requests while all of its GPUs sat idle");
        if was_idle && was_unused && !candidate.variant.engine.descriptor().is_simulated {
            return verdict.reject(
                WarningReason::IdleGpu,
                format!("{said} and empty, so it ran on the CPU; check its image and its log"),
            );
        } else if was_idle && point.duration_seconds >= 5.0 * GPU_SAMPLE_INTERVAL.as_secs_f64() {
            return verdict
                .warn(WarningReason::IdleGpu, format!("{said}; it may have run on the CPU"));
        }
    }
}
