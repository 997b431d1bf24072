//! Merges the clients' lanes and the agents' readings into one point.

use std::collections::BTreeSet;

use super::{figures, intervals, verdict};
use crate::{
    api::status::{CutReason, GpuUsage, Point, Replica, ReplicaPoint, SloOutcome, rounded},
    plan::{Candidate, NextPoint, Scenario},
    protocol::{GPU_PERIOD, LaneResult, LengthSpread, Window},
};

pub struct Measurement<'a> {
    pub candidate: &'a Candidate,
    pub planned: &'a NextPoint,
    pub attempt: u32,
    pub node: Option<&'a str>,
    /// The trial's previous point.
    pub earlier: Option<&'a Point>,
    /// The servers, as their agents describe them.
    pub servers: &'a [Replica],
    pub window: Window,
    pub lanes: &'a [&'a LaneResult],
    /// For each server, its GPUs over the window; none if its agent did not answer.
    pub usage: &'a [Option<&'a [GpuUsage]>],
}

pub fn point(measurement: &Measurement<'_>) -> Point {
    let Measurement { candidate, planned, window, lanes, usage, .. } = *measurement;
    let scenario = measurement.scenario();
    let api = scenario.shape.api;
    let replica = |index| {
        let own: Vec<&LaneResult> =
            lanes.iter().copied().filter(|lane| lane.replica == index).collect();
        let window = Window::over(own.iter().copied())?;
        Some(ReplicaPoint {
            index,
            duration_seconds: rounded(window.seconds()),
            figures: figures::whole(&own, &scenario.shape, window),
        })
    };
    let figures = figures::whole(lanes, &scenario.shape, window);
    // A shorter window has no reading inside it.
    let gpus: Vec<GpuUsage> = usage
        .iter()
        .flatten()
        .flat_map(|gpus| gpus.iter().cloned())
        .filter(|_| window.seconds() >= GPU_PERIOD.as_secs_f64())
        .collect();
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
        routing: scenario.routing,
        steady: figures::steady(lanes, api, window),
        slo: None,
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
        node: measurement.node.map(Into::into),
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
        gpu_models: measurement.gpu_models(),
    };
    // The first few of many random arrivals can come at quite another rate than all of them.
    if point.was_cut_for(CutReason::Budget) && point.load.rate.is_some() {
        point.load.rate = measurement.arrival_rate(&point).or(point.load.rate);
    }
    point.slo = measurement.slo_outcome(&point);
    let goodput = measurement.steady_goodput(&point);
    point.steady.iter_mut().for_each(|steady| steady.goodput_per_second = goodput);
    point.rate_error = intervals::rate_error(&point, &scenario.shape, measurement.arrivals(&point));
    intervals::add(&mut point, lanes, window, candidate.common.spec.objective().precision());
    (point.valid, point.warnings) = verdict::judge(&point, measurement);
    point
}

impl Measurement<'_> {
    pub fn scenario(&self) -> &Scenario {
        &self.candidate.variant.scenarios[self.planned.scenario]
    }

    fn gpu_models(&self) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(
            self.servers.iter().filter_map(|server| server.gpu_model.clone()),
        ))
    }

    /// The requests that were sent at a time of their own, and not after another's reply.
    pub fn arrivals(&self, point: &Point) -> u64 {
        point.sent().saturating_sub(self.lanes.iter().map(|lane| lane.later_turns).sum())
    }

    fn steady_goodput(&self, point: &Point) -> Option<f64> {
        let served = point.steady.as_ref()?.requests_per_second / (1.0 - point.failed_share());
        // A backlog that is still filling, or later turns that wait for replies, make a search's
        // rate more than what was served.
        let rate = point.search.and(point.load.rate).map_or(served, |offered| offered.min(served));
        Some(rounded(rate * point.slo?.attainment)).filter(|goodput| goodput.is_finite())
    }

    fn arrival_rate(&self, point: &Point) -> Option<f64> {
        let last_sent = self.lanes.iter().filter_map(|lane| lane.steady_until).max()?;
        let gaps = point.sent().saturating_sub(1);
        let rate = gaps as f64 / Window { from: self.window.from, to: last_sent }.seconds();
        Some(rounded(rate)).filter(|rate| rate.is_normal())
    }

    /// The rates at which requests came and were served, if an open loop's queue was growing.
    ///
    /// It was if the last requests waited much longer than the first, by a share of the whole point.
    pub fn backlog(&self, point: &Point) -> Option<(f64, f64)> {
        let last_sent = self
            .lanes
            .iter()
            .filter_map(|lane| lane.steady_until)
            .max()
            .filter(|_| point.load.concurrency.is_none())?;
        let arrivals = Window { from: self.window.from, to: last_sent }.seconds();
        let trends: Vec<(f64, f64)> =
            self.lanes.iter().filter_map(|lane| lane.timeline.wait_trend()).collect();
        let (first, last) =
            trends.iter().fold((0.0, 0.0), |sums, trend| (sums.0 + trend.0, sums.1 + trend.1));
        let growth = (last - first) / trends.len().max(1) as f64;
        let requests = point.sent() as f64;
        (last > 1.5 * first && growth > 0.05 * arrivals && requests >= 20.0)
            .then(|| (requests / arrivals, requests / (arrivals + growth)))
    }

    fn slo_outcome(&self, point: &Point) -> Option<SloOutcome> {
        let wanted = self.scenario().shape.slo?.attainment();
        let good: u64 = self.lanes.iter().map(|lane| lane.good).sum();
        let attainment = good as f64 / point.sent().max(1) as f64;
        Some(SloOutcome {
            attainment: rounded(attainment),
            needed: Some(wanted),
            interval: None,
            met: attainment >= wanted && self.backlog(point).is_none(),
        })
    }
}
