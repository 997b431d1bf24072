//! Merges the clients' lanes and the agents' readings into one point.

use super::{
    classes, figures, intervals, measurement::Measurement, request_times, routed, sides, turns,
    verdict,
};
use crate::{
    api::status::{CutReason, GpuUsage, Point, ReplicaPoint, ServerRole, rounded},
    protocol::{GPU_SAMPLE_INTERVAL, LaneResult, LengthSpread, Window},
};

pub fn point(measurement: &Measurement<'_>) -> Point {
    let Measurement { candidate, planned, window, lanes, usage, .. } = *measurement;
    let scenario = measurement.scenario();
    let api = scenario.shape.api;
    let replica = |index| {
        let replica_lanes: Vec<&LaneResult> =
            lanes.iter().copied().filter(|lane| lane.replica == index).collect();
        let window = Window::over(replica_lanes.iter().copied())?;
        Some(ReplicaPoint {
            index,
            role: ServerRole::Both,
            duration_seconds: rounded(window.seconds()),
            figures: figures::whole(&replica_lanes, &scenario.shape, window),
        })
    };
    let figures = figures::whole(lanes, &scenario.shape, window);
    // A shorter window has no reading inside it.
    let gpus: Vec<GpuUsage> = usage
        .iter()
        .flatten()
        .flat_map(|gpus| gpus.iter().cloned())
        .filter(|_| window.seconds() >= GPU_SAMPLE_INTERVAL.as_secs_f64())
        .collect();
    // A sum over some of the GPUs would pass for the whole.
    let every_gpu = gpus.len() == candidate.layout.gpus() as usize;
    let energy =
        gpus.iter().map(|gpu| gpu.energy_joules).sum::<Option<f64>>().filter(|_| every_gpu);
    let (requests_factor, tokens_factor) = figures::served_over_measured(lanes, window);
    let energy_per = |count: u64, factor: f64| {
        energy.filter(|_| count > 0).map(|joules| rounded(joules / (factor * count as f64)))
    };
    // Only the whole point has its rate. A part of it has more or less, by the bursts that fall in it.
    let is_bursty =
        planned.load.rate.is_some() && scenario.shape.burstiness.is_some_and(|shape| shape < 1.0);
    let mut point = Point {
        scenario: scenario.name.clone(),
        api,
        load: planned.load,
        routing: scenario.routing,
        steady: figures::steady(lanes, api, window).filter(|_| !is_bursty),
        slo: None,
        request_times: (scenario.shape.mix.is_empty() && !api.descriptor().runs_program)
            .then(|| request_times::of_lanes(lanes, 1))
            .flatten(),
        throughput_interval: None,
        goodput_interval: None,
        search: planned.search,
        purpose: planned.purpose,
        rate_error: None,
        warmup_requests: Some(lanes.iter().map(|lane| lane.warmup_requests).sum())
            .filter(|requests| *requests > 0),
        length_spread: (lanes.iter().map(|lane| lane.length_spread).reduce(LengthSpread::merged))
            .and_then(LengthSpread::relative)
            .map(rounded),
        prompts_left: lanes.iter().filter_map(|lane| lane.prompts_left).min(),
        cut_short: lanes.iter().find_map(|lane| lane.cut.clone()),
        prompt_sizing: lanes.iter().filter_map(|lane| lane.sizing).max(),
        prompts_used: lanes.iter().filter_map(|lane| lane.prompts_used).max(),
        send_lag_ms: figures::merged(lanes, |lane| &lane.send_lag),
        client_cpu: lanes.iter().filter_map(|lane| lane.client_cpu).reduce(f64::max).map(rounded),
        attempt: measurement.attempt,
        measured_in: None,
        node: measurement.node.map(Into::into),
        started_at: window.from,
        duration_seconds: rounded(window.seconds()),
        energy_joules: energy.map(rounded),
        energy_per_request_joules: energy_per(figures.requests.ok, requests_factor),
        energy_per_token_joules: figures
            .output_tokens
            .or(figures.inputs.and(figures.input_tokens))
            .and_then(|tokens| energy_per(tokens, tokens_factor)),
        figures,
        valid: true,
        warnings: Vec::new(),
        turns: turns::turns(measurement),
        classes: classes::classes(measurement),
        replicas: (0..candidate.topology.replica_count()).filter_map(replica).collect(),
        sides: Vec::new(),
        limited_by: None,
        router: measurement.router,
        gpus,
        gpu_models: measurement.gpu_models(),
    };
    if candidate.topology.entry.is_router {
        point.replicas = routed::replicas(measurement);
        point.figures.engine = routed::engine_figures(&point.replicas);
        let by_metrics = point.figures.engine.and_then(|engine| engine.draft_acceptance_rate);
        point.figures.draft_acceptance_rate = point.figures.draft_acceptance_rate.or(by_metrics);
        point.sides = sides::usage(&point, &candidate.topology);
    }
    // The first few of many random arrivals can come at quite another rate than all of them.
    if point.was_cut_for(CutReason::Budget) && point.load.rate.is_some() {
        point.load.rate = measurement.arrival_rate(&point).or(point.load.rate);
    }
    point.slo =
        measurement.slo_outcome(&point).map(|slo| classes::with_classes(slo, &point.classes));
    let goodput = point.steady_goodput();
    point.steady.iter_mut().for_each(|steady| steady.goodput_per_second = goodput);
    point.rate_error = intervals::rate_error(&point, &scenario.shape, measurement.arrivals(&point));
    intervals::add(&mut point, lanes, window, candidate.common.spec.objective().precision());
    (point.valid, point.warnings) = verdict::judge(&point, measurement);
    point.limited_by = sides::bottleneck(&point, &candidate.topology, scenario.shape.slo);
    point
}
