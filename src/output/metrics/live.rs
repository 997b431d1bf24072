//! The load and the GPUs of the trials that are running. Pure.

use std::collections::BTreeMap;

use super::page::{Labels, Page};
use crate::{
    api::status::Trials,
    controller::{Role, Worker},
    protocol::{GpuReading, JobId, LiveTotals},
};

/// Sums the clients' counts over an attempt. They restart from zero at each point, and Prometheus
/// would miss that reset if a counter passed its old value between two scrapes.
#[derive(Clone, Default)]
pub struct LiveCounters(BTreeMap<String, Attempt>);

#[derive(Clone, Default)]
struct Attempt {
    number: u32,
    /// The latest report of each client, by its index.
    reported: BTreeMap<u32, (JobId, BTreeMap<u32, LiveTotals>)>,
    /// By replica, over the earlier points.
    earlier: BTreeMap<u32, LiveTotals>,
    /// Each with its replica and node.
    gpus: Vec<(u32, String, GpuReading)>,
}

fn add_to(totals: &mut BTreeMap<u32, LiveTotals>, parts: &BTreeMap<u32, LiveTotals>) {
    for (replica, part) in parts {
        let total = totals.entry(*replica).or_default();
        total.open = total.open.saturating_add(part.open);
        total.ok = total.ok.saturating_add(part.ok);
        total.failed = total.failed.saturating_add(part.failed);
        total.good = total.good.saturating_add(part.good);
        total.output_tokens = total.output_tokens.saturating_add(part.output_tokens);
        total.latency_seconds += part.latency_seconds;
        total.ttft_seconds += part.ttft_seconds;
    }
}

impl LiveCounters {
    /// Returns whether a request has ended since the last reading.
    pub fn read(&mut self, trials: &Trials, workers: &[Worker]) -> bool {
        let is_running = |name: &String, attempt: u32| {
            trials.get(name).is_some_and(|trial| {
                trial.status.phase.is_active() && trial.status.attempt == attempt
            })
        };
        self.0.retain(|name, attempt| is_running(name, attempt.number));
        for attempt in self.0.values_mut() {
            // Gauges are not kept for a worker that has gone or is silent.
            attempt.gpus.clear();
            let replicas = attempt.reported.values_mut().flat_map(|(_, live)| live.values_mut());
            replicas.for_each(|live| live.open = 0);
        }
        let mut served = false;
        for worker in
            workers.iter().filter(|worker| is_running(&worker.id.trial, worker.id.attempt))
        {
            let attempt = self.0.entry(worker.id.trial.clone()).or_default();
            attempt.number = worker.id.attempt;
            if let Some(agent) = worker.agent().filter(|_| worker.id.role == Role::Server) {
                let node = worker.node.clone().unwrap_or_default();
                let placed = |gpu: &GpuReading| (agent.replica.index, node.clone(), gpu.clone());
                attempt.gpus.extend(agent.readings.iter().map(placed));
            }
            let job = worker.client().and_then(|client| client.job.as_ref());
            let Some(job) = job.filter(|job| job.id != JobId::Warmup) else { continue };
            let ended = |replicas: &BTreeMap<u32, LiveTotals>| {
                replicas
                    .values()
                    .map(|live| u128::from(live.ok) + u128::from(live.failed))
                    .sum::<u128>()
            };
            match attempt.reported.insert(worker.id.index, (job.id, job.live.clone())) {
                Some((id, before)) if id == job.id => served |= ended(&job.live) > ended(&before),
                Some((_, before)) => add_to(&mut attempt.earlier, &before),
                None => {}
            }
        }
        served
    }

    pub fn write(&self, page: &mut Page, labels: &Labels, trial: &str, has_slo: bool) {
        let Some(attempt) = self.0.get(trial) else { return };
        let mut totals = attempt.earlier.clone();
        attempt.reported.values().for_each(|(_, replicas)| add_to(&mut totals, replicas));
        for (replica, live) in totals {
            write_replica(page, &labels.with("replica", replica), live, has_slo);
        }
        for (replica, node, gpu) in &attempt.gpus {
            let labels = labels.with("replica", replica).with("node", node).with("gpu", &gpu.uuid);
            write_gpu(page, &labels, gpu);
        }
    }
}

fn write_replica(page: &mut Page, labels: &Labels, live: LiveTotals, has_slo: bool) {
    for (outcome, count) in [("ok", live.ok), ("failed", live.failed)] {
        page.add(
            ("gpusweep_replica_requests_total", "Measured requests that have ended."),
            &labels.with("outcome", outcome),
            count as f64,
        );
    }
    // A clip or an image has no tokens.
    let of_text = |sum: f64| (sum > 0.0).then_some(sum);
    for (metric, value) in [
        (("gpusweep_replica_open_requests", "Requests in flight."), Some(f64::from(live.open))),
        (
            ("gpusweep_replica_good_requests_total", "Requests that met every limit of the SLO."),
            // The SLO may be that of a class.
            (has_slo || live.good > 0).then_some(live.good as f64),
        ),
        (
            ("gpusweep_replica_output_tokens_total", "Reply tokens of the successful requests."),
            of_text(live.output_tokens as f64),
        ),
        (
            (
                "gpusweep_replica_latency_seconds_total",
                "The sum of the successful requests' latencies.",
            ),
            Some(live.latency_seconds),
        ),
        (
            (
                "gpusweep_replica_ttft_seconds_total",
                "The sum of the successful requests' times to the first token.",
            ),
            of_text(live.ttft_seconds),
        ),
    ] {
        page.add(metric, labels, value);
    }
}

fn write_gpu(page: &mut Page, labels: &Labels, gpu: &GpuReading) {
    for (metric, value) in [
        (
            ("gpusweep_gpu_utilization_ratio", "The share of time in which any kernel ran."),
            gpu.utilization_percent.map(|percent| f64::from(percent) / 100.0),
        ),
        (
            ("gpusweep_gpu_memory_used_bytes", "Memory in use."),
            gpu.memory_bytes.map(|bytes| bytes as f64),
        ),
        (("gpusweep_gpu_power_watts", "Power drawn."), gpu.power_watts),
        (
            ("gpusweep_gpu_temperature_celsius", "The temperature of the die."),
            gpu.temperature_celsius.map(f64::from),
        ),
        (
            ("gpusweep_gpu_sm_clock_hertz", "The clock of the streaming multiprocessors."),
            gpu.sm_clock_mhz.map(|mhz| f64::from(mhz) * 1e6),
        ),
        (
            (
                "gpusweep_gpu_throttled",
                "1 while slowed by heat or by the hardware's power brake, else 0.",
            ),
            gpu.throttled.map(f64::from),
        ),
        (
            (
                "gpusweep_gpu_power_capped",
                "1 while held at the power limit, which is normal under full load, else 0.",
            ),
            gpu.power_capped.map(f64::from),
        ),
    ] {
        page.add(metric, labels, value);
    }
}
