//! Checks that the GPUs are free, before the server starts and after it stops.
//!
//! A GPU that cannot be read is reported as unknown, never as free.

use std::time::{Duration, Instant};

use super::state::{Agent, seconds};
use crate::{
    api::status::{Failure, Reason},
    system::gpu::{Reading, Snapshot},
};

/// Used memory varies a little even on an idle GPU.
const BASELINE_TOLERANCE: u64 = 64 << 20;

enum Outcome {
    Free(Snapshot),
    /// Some GPU's memory cannot be read, and the others are free.
    Unknown(Option<Snapshot>),
    Held(String),
}

/// Waits up to the release timeout for each GPU to be within the limit that its index gives.
async fn wait_until_free(agent: &Agent, limit: impl Fn(usize) -> u64) -> Outcome {
    let started = Instant::now();
    loop {
        // On a shared GPU, the memory and the processes may be a neighbour's.
        let snapshot = agent.gpus.fresh().await.filter(|_| !agent.config.gpus_are_shared);
        let Some(snapshot) = snapshot else { return Outcome::Unknown(None) };
        let states: Vec<(&(String, Reading), Option<bool>)> = snapshot
            .iter()
            .enumerate()
            .map(|(index, gpu)| (gpu, gpu.1.is_free(limit(index))))
            .collect();
        let held = states.iter().filter(|(_, free)| *free == Some(false));
        let held = held
            .map(|((uuid, reading), _)| format!("{uuid} has {}", reading.occupancy()))
            .collect::<Vec<_>>()
            .join("; ");
        agent.update(|report| {
            report.waiting = (!held.is_empty()).then(|| format!("waiting for GPU memory: {held}"))
        });
        if held.is_empty() {
            let known = states.iter().all(|(_, free)| free.is_some());
            return if known { Outcome::Free(snapshot) } else { Outcome::Unknown(Some(snapshot)) };
        }
        if started.elapsed() >= agent.config.stop.release_timeout.0 {
            return Outcome::Held(held);
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Returns the baseline that the GPUs must go back to.
pub async fn await_free(agent: &Agent) -> Result<Option<Snapshot>, Failure> {
    let outcome = wait_until_free(agent, |_| agent.config.idle_gpu_bytes).await;
    if let Some(failure) = agent.gpus.fault() {
        return Err(failure);
    }
    let (were_free, baseline) = match outcome {
        Outcome::Free(baseline) => (Some(true), Some(baseline)),
        Outcome::Unknown(baseline) => (None, baseline),
        Outcome::Held(held) => {
            return Err(Failure::new(
                Reason::GpuBusy,
                format!("after {}, {held}", agent.config.stop.release_timeout),
            ));
        }
    };
    let devices = agent.gpus.devices();
    agent.update(|report| {
        report.replica.gpus_were_free = were_free;
        if !devices.is_empty() {
            report.replica.gpus = devices.iter().map(|device| device.uuid.clone()).collect();
            report.replica.devices = devices;
        }
    });
    Ok(baseline)
}

pub async fn await_release(agent: &Agent, baseline: Option<Snapshot>) {
    let started = Instant::now();
    let limit = |index: usize| {
        let before = baseline.as_ref().and_then(|baseline| baseline.get(index)?.1.memory_bytes);
        before.map_or(agent.config.idle_gpu_bytes, |bytes| bytes.saturating_add(BASELINE_TOLERANCE))
    };
    let outcome = wait_until_free(agent, limit).await;
    agent.update(|report| match outcome {
        Outcome::Free(_) => {
            (report.replica.gpus_released, report.replica.release_seconds) =
                (Some(true), Some(seconds(started.elapsed())))
        }
        Outcome::Unknown(_) => {}
        Outcome::Held(held) => {
            report.replica.gpus_released = Some(false);
            let message = format!(
                "{} after the last process ended, {held}",
                agent.config.stop.release_timeout
            );
            report.stop_failure = Some(Failure::new(Reason::GpuNotReleased, message));
        }
    });
}
