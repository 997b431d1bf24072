//! Merges the clients' lanes and the agents' readings into one point.

use super::verdict;
use crate::{
    plan::{Candidate, NextPoint},
    protocol::{LaneResult, Samples, Window},
    results::{Figures, GpuUsage, Point, ReplicaPoint, Requests, rounded},
    spec::Api,
};

pub struct Measurement<'a> {
    pub candidate: &'a Candidate,
    pub planned: &'a NextPoint,
    pub attempt: u32,
    pub window: Window,
    pub lanes: &'a [&'a LaneResult],
    /// For each replica, its GPUs over the window; none if its agent did not answer.
    pub usage: &'a [Option<&'a [GpuUsage]>],
}

pub fn point(measurement: &Measurement<'_>) -> Point {
    let Measurement { candidate, planned, window, lanes, usage, .. } = *measurement;
    let scenario = &candidate.variant.scenarios[planned.scenario];
    let api = scenario.shape.api;
    let replica = |index| {
        let own: Vec<&LaneResult> =
            lanes.iter().copied().filter(|lane| lane.replica == index).collect();
        let window = Window::over(own.iter().copied())?;
        Some(ReplicaPoint {
            index,
            duration_seconds: rounded(window.seconds()),
            figures: figures(&own, api, window),
        })
    };
    let figures = figures(lanes, api, window);
    let gpus: Vec<GpuUsage> =
        usage.iter().flatten().flat_map(|gpus| gpus.iter().cloned()).collect();
    // A sum over some of the GPUs would pass for the whole.
    let every_gpu = gpus.len() == candidate.layout.gpus() as usize;
    let energy =
        gpus.iter().map(|gpu| gpu.energy_joules).sum::<Option<f64>>().filter(|_| every_gpu);
    let energy_per =
        |count: u64| energy.filter(|_| count > 0).map(|joules| rounded(joules / count as f64));
    let mut point = Point {
        scenario: scenario.name.clone(),
        api,
        load: planned.load,
        attempt: measurement.attempt,
        started_at: window.from,
        duration_seconds: rounded(window.seconds()),
        energy_joules: energy.map(rounded),
        energy_per_request_joules: energy_per(figures.requests.ok),
        energy_per_token_joules: figures.output_tokens.and_then(energy_per),
        figures,
        valid: true,
        warnings: Vec::new(),
        replicas: (0..candidate.layout.replicas).filter_map(replica).collect(),
        gpus,
    };
    (point.valid, point.warnings) = verdict::judge(&point, measurement);
    point
}

fn figures(lanes: &[&LaneResult], api: Api, window: Window) -> Figures {
    let total = |count: fn(&LaneResult) -> u64| lanes.iter().map(|lane| count(lane)).sum::<u64>();
    let merged = |samples: fn(&LaneResult) -> &Samples| {
        let mut all = Samples::default();
        lanes.iter().for_each(|lane| all.merge(samples(lane)));
        all.milliseconds()
    };
    let mut requests = Requests { ok: total(|lane| lane.ok), ..Requests::default() };
    for (kind, count) in lanes.iter().flat_map(|lane| &lane.failed) {
        requests.failed += count;
        *requests.failed_by_kind.entry(*kind).or_default() += count;
    }
    let served = requests.ok > 0;
    let per_second = |count: u64| {
        (served && window.seconds() > 0.0).then(|| rounded(count as f64 / window.seconds()))
    };
    let output_tokens = (served && api.is_text()).then(|| total(|lane| lane.output_tokens));
    Figures {
        requests_per_second: per_second(requests.ok),
        input_tokens: output_tokens
            .filter(|_| total(|lane| lane.without_usage) == 0)
            .map(|_| total(|lane| lane.input_tokens)),
        output_tokens,
        output_tokens_per_second: output_tokens.and_then(per_second),
        ttft_ms: merged(|lane| &lane.ttft),
        tpot_ms: merged(|lane| &lane.tpot),
        itl_ms: merged(|lane| &lane.itl),
        latency_ms: merged(|lane| &lane.latency),
        requests,
    }
}
