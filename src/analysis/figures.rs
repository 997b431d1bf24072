//! Adds up lanes. Percentiles come from merged histograms, and are never averaged.

use std::ops::Range;

use jiff::Timestamp;

use super::statistics;
use crate::{
    api::{
        spec::Api,
        status::{EngineFigures, Figures, MeanAndPeak, Percentiles, Requests, Steady, rounded},
    },
    protocol::{CommandResult, LaneResult, RequestShape, Samples, Window},
};

/// A steady window that is a smaller part of the time in which requests were sent says too little.
const MIN_STEADY_SHARE: f64 = 0.2;

pub fn merged(lanes: &[&LaneResult], samples: fn(&LaneResult) -> &Samples) -> Option<Percentiles> {
    let mut all = Samples::default();
    lanes.iter().for_each(|lane| all.merge(samples(lane)));
    all.milliseconds()
}

pub fn whole(lanes: &[&LaneResult], shape: &RequestShape, window: Window) -> Figures {
    let total = |count: fn(&LaneResult) -> u64| lanes.iter().map(|lane| count(lane)).sum::<u64>();
    let mut requests = Requests { ok: total(|lane| lane.ok), ..Requests::default() };
    for (kind, count) in lanes.iter().flat_map(|lane| &lane.failed) {
        requests.failed += count;
        *requests.failed_by_kind.entry(*kind).or_default() += count;
    }
    requests.assumed = lanes.iter().filter_map(|lane| lane.assumed).reduce(u64::saturating_add);
    let taken_as_served = requests.ok + requests.assumed.unwrap_or(0);
    let served = taken_as_served > 0;
    let (requests_factor, tokens_factor) = served_over_measured(lanes, window);
    let per_second = |count: u64, factor: f64| {
        (served && window.seconds() > 0.0)
            .then(|| rounded(factor * count as f64 / window.seconds()))
    };
    let counts_tokens = shape.api.counts_tokens()
        || (shape.api.descriptor().runs_program && lanes.iter().all(|lane| lane.output_tokens > 0));
    let output_tokens = (served && counts_tokens).then(|| total(|lane| lane.output_tokens));
    let inputs = (served && shape.api.counts_inputs()).then(|| total(|lane| lane.inputs));
    let input_tokens = (output_tokens.or(inputs))
        .filter(|_| total(|lane| lane.without_usage) == 0)
        .map(|_| total(|lane| lane.input_tokens))
        .filter(|tokens| *tokens > 0);
    let reported = |figure: fn(&CommandResult) -> Option<Percentiles>| from_commands(lanes, figure);
    let engine = engines(&Vec::from_iter(lanes.iter().filter_map(|lane| lane.engine)));
    let reasoned = lanes.iter().any(|lane| lane.reasoned);
    Figures {
        requests_per_second: per_second(taken_as_served, requests_factor),
        goodput_per_second: shape
            .slo
            .and_then(|_| per_second(total(|lane| lane.good), requests_factor)),
        inputs,
        inputs_per_second: inputs.and_then(|inputs| per_second(inputs, tokens_factor)),
        input_tokens,
        input_tokens_per_second: inputs
            .and(input_tokens)
            .and_then(|tokens| per_second(tokens, tokens_factor)),
        template_tokens: lanes
            .iter()
            .filter_map(|lane| lane.template_tokens)
            .max()
            .filter(|tokens| *tokens > 0),
        image_tokens: lanes.iter().filter_map(|lane| lane.image_tokens).max(),
        cached_tokens: lanes
            .iter()
            .filter_map(|lane| lane.cached_tokens)
            .reduce(u64::saturating_add),
        output_tokens,
        output_tokens_per_second: output_tokens
            .and_then(|tokens| per_second(tokens, tokens_factor)),
        ttft_ms: merged(lanes, |lane| &lane.all.ttft).or_else(|| reported(|command| command.ttft)),
        first_answer_ms: merged(lanes, |lane| &lane.first_answer).filter(|_| reasoned),
        tpot_ms: merged(lanes, |lane| &lane.all.tpot).or_else(|| reported(|command| command.tpot)),
        itl_ms: merged(lanes, |lane| &lane.itl).or_else(|| reported(|command| command.itl)),
        latency_ms: merged(lanes, |lane| &lane.all.latency)
            .or_else(|| reported(|command| command.latency)),
        queue_ms: merged(lanes, |lane| &lane.queue),
        generation_ms: merged(lanes, |lane| &lane.generation),
        download_ms: merged(lanes, |lane| &lane.download),
        draft_acceptance_rate: accepted_in_replies(lanes).or_else(|| engine?.draft_acceptance_rate),
        engine,
        requests,
    }
}

/// How many times the measured requests, and their tokens, were served in the window.
///
/// Conversations that lead in and out can be a third of the work there. A rate or an energy that
/// left them out would be that far off.
pub fn served_over_measured(lanes: &[&LaneResult], window: Window) -> (f64, f64) {
    if !lanes.iter().any(|lane| lane.leads_out) {
        return (1.0, 1.0);
    }
    let (requests, tokens) = work(lanes, window.from, 0.0..window.seconds());
    let over = |served: f64, measured: u64| (served / measured.max(1) as f64).max(1.0);
    (
        over(requests, lanes.iter().map(|lane| lane.ok).sum()),
        over(tokens, lanes.iter().map(|lane| lane.units()).sum()),
    )
}

fn accepted_in_replies(lanes: &[&LaneResult]) -> Option<f64> {
    let drafted: f64 = lanes.iter().map(|lane| lane.draft_tokens as f64).sum();
    let accepted: f64 = lanes.iter().map(|lane| lane.accepted_draft_tokens as f64).sum();
    (drafted > 0.0).then(|| rounded(accepted / drafted))
}

/// Result files have no histograms, so of several only the mean can be had.
fn from_commands(
    lanes: &[&LaneResult],
    figure: fn(&CommandResult) -> Option<Percentiles>,
) -> Option<Percentiles> {
    let reported: Vec<(Percentiles, f64)> = lanes
        .iter()
        .map(|lane| Some((figure(lane.command.as_ref()?)?, lane.ok as f64)))
        .collect::<Option<_>>()?;
    if let [(only, _)] = reported[..] {
        return Some(only);
    }
    let requests: f64 = reported.iter().map(|(_, requests)| requests).sum();
    let sum: f64 = reported.iter().map(|(figure, requests)| figure.mean * requests).sum();
    (requests > 0.0).then(|| Percentiles {
        mean: rounded(sum / requests),
        p50: None,
        p90: None,
        p95: None,
        p99: None,
    })
}

pub fn engines(scraped: &[EngineFigures]) -> Option<EngineFigures> {
    scraped.first()?;
    let level = |gauge: fn(&EngineFigures) -> Option<MeanAndPeak>| {
        let each: Vec<MeanAndPeak> = scraped.iter().filter_map(gauge).collect();
        let peak = each.iter().map(|level| level.peak).reduce(f64::max)?;
        Some(MeanAndPeak {
            mean: rounded(each.iter().map(|level| level.mean).sum::<f64>() / each.len() as f64),
            peak,
        })
    };
    let total = |counter: fn(&EngineFigures) -> Option<u64>| {
        scraped.iter().map(counter).try_fold(0, |sum: u64, count| Some(sum.saturating_add(count?)))
    };
    let mean = |share: fn(&EngineFigures) -> Option<f64>| {
        statistics::mean(&Vec::from_iter(scraped.iter().filter_map(share))).map(rounded)
    };
    Some(EngineFigures {
        queue_depth: level(|engine| engine.queue_depth),
        running_requests: level(|engine| engine.running_requests),
        busy_share: mean(|engine| engine.busy_share),
        draft_acceptance_rate: mean(|engine| engine.draft_acceptance_rate),
        requests: total(|engine| engine.requests),
        request_seconds: scraped
            .iter()
            .map(|engine| engine.request_seconds)
            .sum::<Option<f64>>()
            .map(rounded),
        kv_cache_usage: level(|engine| engine.kv_cache_usage),
        preemptions: total(|engine| engine.preemptions),
        prefix_cache_hits: total(|engine| engine.prefix_cache_hits),
        prefix_cache_queries: total(|engine| engine.prefix_cache_queries),
    })
}

/// The point without its ramp and its drain: from the end of the last lane's ramp, until the first
/// lane has nothing more to send.
pub fn steady_window(lanes: &[&LaneResult], whole: Window) -> Option<Window> {
    let ends = || lanes.iter().filter_map(|lane| lane.steady_until);
    let from = lanes.iter().filter_map(|lane| lane.steady_from).max()?;
    let (window, sending) =
        (Window { from, to: ends().min()? }, Window { to: ends().max()?, ..whole });
    (window.seconds() > 0.0 && window.seconds() >= MIN_STEADY_SHARE * sending.seconds())
        .then_some(window)
}

/// The requests, and the output tokens or inputs, that were served in a span of seconds after `origin`.
pub fn work(lanes: &[&LaneResult], origin: Timestamp, span: Range<f64>) -> (f64, f64) {
    let work = lanes.iter().filter_map(|lane| {
        let offset = Window { from: lane.started?, to: origin }.seconds();
        Some(lane.timeline.work(offset + span.start, offset + span.end))
    });
    work.fold((0.0, 0.0), |sums, work| (sums.0 + work.0, sums.1 + work.1))
}

pub fn steady(lanes: &[&LaneResult], api: Api, whole: Window) -> Option<Steady> {
    let window = steady_window(lanes, whole)?;
    let seconds = window.seconds();
    let (requests, tokens) = work(lanes, window.from, 0.0..seconds);
    Some(Steady {
        duration_seconds: rounded(seconds),
        ranked: true,
        goodput_per_second: None,
        throughput_interval: None,
        goodput_interval: None,
        requests_per_second: rounded(requests / seconds),
        output_tokens_per_second: api.counts_tokens().then(|| rounded(tokens / seconds)),
        inputs_per_second: api.counts_inputs().then(|| rounded(tokens / seconds)),
        ttft_ms: merged(lanes, |lane| &lane.steady.ttft),
        tpot_ms: merged(lanes, |lane| &lane.steady.tpot),
        latency_ms: merged(lanes, |lane| &lane.steady.latency),
    })
}
