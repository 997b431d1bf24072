//! Whether a point can be trusted, and what else to know about it.

mod classes;
mod gpus;
mod router;
mod tokens;
mod warnings;

use std::time::Duration;

use warnings::{TOLERANCE, Verdict};

use super::{
    format::{duration, number},
    measurement::Measurement,
    slo,
};
use crate::{
    api::{
        spec::Routing,
        status::{Point, Purpose, ReplicaPoint, Warning, WarningReason},
    },
    plan::Scenario,
    protocol::{LaneResult, Length, Samples},
};

/// A replica this much slower than the median is a straggler.
const STRAGGLER_RATIO: f64 = 1.25;
/// Whether the point is valid, and its warnings.
pub fn judge(point: &Point, measurement: &Measurement<'_>) -> (bool, Vec<Warning>) {
    let mut verdict = Verdict::default();
    judge_requests(point, measurement, &mut verdict);
    if point.api.descriptor().runs_program {
        judge_command(point, measurement, &mut verdict);
    } else {
        judge_load(point, measurement, &mut verdict);
        judge_conversations(point, measurement, &mut verdict);
        judge_client(point, measurement, &mut verdict);
        tokens::judge_speculation(point, &mut verdict);
        if point.classes.is_empty() {
            tokens::judge(point, &measurement.scenario().shape, measurement.lanes, &mut verdict);
        } else {
            classes::judge(point, measurement, &mut verdict);
        }
    }
    if measurement.candidate.topology.entry.is_router {
        router::judge(point, measurement, &mut verdict);
    } else {
        judge_replicas(point, measurement, &mut verdict);
    }
    let slos = measurement.scenario().shape.classes().iter().map(|class| class.slo);
    // A point that only explores is short on purpose.
    if let Some(why) = slo::why_point_is_undecided(point, slos)
        && !point.explores()
        && !point.is_probe()
    {
        verdict.warn(WarningReason::SloNotJudged, why);
    }
    gpus::judge(point, measurement, &mut verdict);
    (!verdict.invalid, verdict.warnings)
}

/// Whether a larger share of its requests, or of one class's, failed than `maxFailedShare` allows.
pub fn too_many_failed(scenario: &Scenario, point: &Point) -> bool {
    point.judged().any(|judged| judged.failed_share() > scenario.max_failed_share)
}

fn judge_requests(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    let (ok, failed) = (point.figures.requests.ok, point.figures.requests.failed);
    if failed > 0 {
        let first = measurement.lanes.iter().find_map(|lane| lane.first_error.as_ref());
        let first = first.map(|error| format!(", the first with: {error}")).unwrap_or_default();
        verdict.warn(
            WarningReason::RequestsFailed,
            format!("{failed} of {} requests failed{first}", ok + failed),
        );
        verdict.invalid |= ok == 0 || too_many_failed(measurement.scenario(), point);
    }
    if point.figures.latency_ms.is_some() && ok < 100 {
        let which = if ok < 10 { "p90 and p99 are" } else { "p99 is" };
        verdict.warn(
            WarningReason::FewSamples,
            format!("with {ok} requests, {which} only the slowest one"),
        );
    }
    if let Some(error) = measurement.lanes.iter().find_map(|lane| lane.records_error.as_ref()) {
        verdict.warn(
            WarningReason::RecordsIncomplete,
            format!("the file of requests is incomplete: {error}"),
        );
    }
}

fn judge_command(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    let requests = &point.figures.requests;
    if let Some(lane) = measurement.lanes.iter().find(|lane| lane.made_no_tokens) {
        let message = format!(
            "the command's requests to replica {} made {} output tokens, so the engine did not serve them; read the server's log",
            lane.replica, lane.output_tokens
        );
        verdict.reject(WarningReason::TokenCountsOff, message);
    }
    if requests.assumed.is_some() {
        let uncounted =
            "the command wrote no result file and the engine's metrics count no requests";
        if measurement.scenario().shape.requests_are_set {
            let message =
                format!("{uncounted}, so the rate assumes that workload.requests were served");
            verdict.warn(WarningReason::CountsAssumed, message);
        } else {
            let message =
                format!("{uncounted}, and workload.requests is not set, so only its time is known");
            verdict.reject(WarningReason::CountsAssumed, message);
        }
        return;
    }
    let sent = requests.ok + requests.failed;
    let asked = measurement.scenario().length.and_then(Length::requests).unwrap_or(1);
    if (sent as f64) < (1.0 - TOLERANCE) * f64::from(asked) {
        let has_files = measurement.lanes.iter().all(|lane| lane.command.is_some());
        let source = if has_files { "command" } else { "engine" };
        verdict.reject(
            WarningReason::LoadNotDelivered,
            format!("the {source} reports {sent} requests, where at least {asked} were expected"),
        );
    }
}

fn judge_load(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    let lanes = measurement.lanes;
    let open: u32 = lanes.iter().map(|lane| lane.peak_open).sum();
    if let Some(asked) = point.load.concurrency.filter(|asked| open < *asked) {
        verdict.reject(
            WarningReason::LoadNotDelivered,
            format!("at most {open} requests were in flight, not {asked}"),
        );
    }
    if lanes.iter().any(|lane| lane.ran_out_of_prompts) {
        verdict.reject(
            WarningReason::LoadNotDelivered,
            "the dataset ran out; use a larger one, or set reusePrompts".into(),
        );
    }
    let (size, prompts) = (measurement.planned.size, measurement.arrivals(point));
    let chosen = size.default_length.and(point.prompts_left).and(size.length);
    let is_ladder_step = point.purpose == Some(Purpose::Explore) && point.search.is_none();
    if let Some(planned) = chosen.and_then(Length::requests).filter(|all| prompts < (*all).into())
        && point.cut_short.is_none()
        && !is_ladder_step
    {
        let message =
            format!("the dataset could supply only {prompts} of the {planned} prompts planned");
        verdict.warn(WarningReason::FewPrompts, message);
    }
    let starts = || lanes.iter().filter_map(|lane| lane.started);
    let spread = starts()
        .max()
        .zip(starts().min())
        .map_or(0.0, |(last, first)| last.duration_since(first).as_secs_f64());
    if spread > f64::max(0.25, 0.02 * point.duration_seconds) {
        verdict.reject(
            WarningReason::ClientsOutOfStep,
            format!(
                "the clients started {spread:.1} s apart, so the replicas were not loaded together"
            ),
        );
    }
    if let Some((offered, served)) = measurement.backlog(point) {
        let message = format!(
            "requests came at {}/s and were served at {}/s, so latency would go on growing",
            number(offered),
            number(served)
        );
        verdict.warn(WarningReason::QueueGrowing, message);
    }
}

/// Until the first conversations end, too few later turns arrive to make up the rate.
fn judge_conversations(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    let has_later_turns = measurement.arrivals(point) < point.sent();
    let is_led_in = measurement.planned.size.warmup.overlapping > 0;
    if point.load.rate.is_some()
        && has_later_turns
        && !is_led_in
        && point.steady.is_none()
        && point.cut_short.is_none()
    {
        let message = "the point was too short for its conversations, so their turns never came at the full rate; raise workload.requests or duration, or leave both out";
        verdict.warn(WarningReason::LoadNotSteady, message.into());
        // A search would take the rate for one that the servers can keep up.
        verdict.invalid |= point.search.is_some();
    }
}

fn judge_client(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    // A delay matters in proportion to the shortest thing that is being timed.
    let shortest = point
        .figures
        .ttft_ms
        .or(point.figures.latency_ms)
        .and_then(|times| times.p50)
        .unwrap_or(0.0);
    let tolerance = Duration::from_secs_f64(f64::max(20.0, 0.05 * shortest) / 1e3);
    let lost = |samples: fn(&LaneResult) -> &Samples| {
        measurement.lanes.iter().map(move |lane| samples(lane).total_over(tolerance).as_secs_f64())
    };
    let frozen = lost(|lane| &lane.wake_delay).fold(0.0, f64::max);
    let requests = point.sent().max(1);
    let queued = lost(|lane| &lane.send_lag).sum::<f64>() / requests as f64;
    let cause = if point.client_cpu > Some(0.9) {
        "a client used a whole core".into()
    } else if frozen > TOLERANCE * point.duration_seconds {
        format!("a client could not run for {} s", number(frozen))
    } else if queued > tolerance.as_secs_f64() {
        format!(
            "requests waited {} on average inside the client",
            duration(point.send_lag_ms.map_or(0.0, |lag| lag.mean))
        )
    } else {
        return;
    };
    verdict.reject(WarningReason::ClientBehind, format!("{cause}, so its own delays are in the figures; give it more CPU or open files, or raise workload.clients"));
}

fn judge_replicas(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    let replicas = measurement.candidate.topology.entry.replica_count() as usize;
    if point.replicas.len() < replicas {
        verdict.warn(
            WarningReason::IdleReplica,
            format!("this load reaches only {} of the {replicas} replicas", point.replicas.len()),
        );
    }
    // A short point's replicas differ by the lengths that they happened to get.
    if point.purpose == Some(Purpose::Explore) || classes::replicas_got_different_work(point) {
        return;
    }
    // Replicas that were given different concurrencies differ for that reason.
    if point.routing == Routing::EqualShares
        && point.load.concurrency.is_some_and(|total| !(total as usize).is_multiple_of(replicas))
    {
        return;
    }
    let mean_latency =
        |replica: &ReplicaPoint| Some((replica.figures.latency_ms?.mean, replica.index));
    let mut latencies: Vec<(f64, u32)> = point.replicas.iter().filter_map(mean_latency).collect();
    latencies.sort_by(|a, b| a.0.total_cmp(&b.0));
    if let [others @ .., (slowest, index)] = &latencies[..]
        && let Some((usual, _)) = others.get(others.len() / 2)
        && *slowest > STRAGGLER_RATIO * usual
    {
        verdict.warn(
            WarningReason::Straggler,
            format!(
                "replica {index} took {} per request, and the others about {}",
                duration(*slowest),
                duration(*usual)
            ),
        );
    }
}
