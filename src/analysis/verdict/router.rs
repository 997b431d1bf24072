//! Whether a router held a point's load back, or left replicas without any.

use super::warnings::Verdict;
use crate::{
    analysis::{
        format::{duration, number},
        measurement::Measurement,
    },
    api::status::{Point, ReplicaPoint, ServerRole, WarningReason, server_name},
};

/// A thread that is running or waiting for a core this much of the time has a queue of work.
const SATURATED: f64 = 0.9;
/// Requests were held up if they spent this share of their time outside the engines, and at least
/// this many milliseconds.
const MAX_SHARE_OUTSIDE: f64 = 0.4;
const MAX_MS_OUTSIDE: f64 = 250.0;
/// A gauge is read about once a second, so its mean over a shorter point says little.
const MIN_SECONDS_FOR_GAUGES: f64 = 10.0;

pub fn judge(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    if let Some(usage) = point.router.filter(|usage| usage.busiest_thread >= SATURATED) {
        let message = format!(
            "the router was short of CPU, so its own delays are in the figures: it used {} core(s), and one thread was running or waiting for a core {:.0}% of the time; give it more CPU or threads",
            number(usage.cores),
            100.0 * usage.busiest_thread
        );
        verdict.reject(WarningReason::RouterBehind, message);
    } else if let Some((outside, latency)) = time_outside_engines(point, measurement)
        && outside > MAX_MS_OUTSIDE.max(MAX_SHARE_OUTSIDE * latency)
    {
        let message = format!(
            "requests spent {} of their {} outside the engines, so the router held them back; remove its limits on rate and concurrency",
            duration(outside),
            duration(latency)
        );
        verdict.reject(WarningReason::RouterBehind, message);
    }
    let is_idle = |replica: &&ReplicaPoint| {
        replica.figures.engine.is_some_and(|engine| engine.requests == Some(0))
    };
    let idle = point.replicas.iter().filter(is_idle);
    let idle = Vec::from_iter(idle.map(|replica| server_name(replica.role, replica.index, None)));
    if let [first, others @ ..] = &idle[..] {
        let others = if others.is_empty() {
            String::new()
        } else {
            format!(" or {} other(s)", others.len())
        };
        verdict.warn(
            WarningReason::IdleReplica,
            format!("the router sent nothing to {first}{others}"),
        );
    }
}

/// The mean milliseconds of a request outside any engine, and in all. The engines' times include the
/// warm-up, and SGLang's two sides overlap, so it is never too high.
fn time_outside_engines(point: &Point, measurement: &Measurement<'_>) -> Option<(f64, f64)> {
    let (latency, requests) = (point.figures.latency_ms?.mean, &point.figures.requests);
    // An engine does not count a request that failed.
    let is_complete = point.replicas.len()
        == measurement.candidate.topology.replica_count() as usize
        && requests.failed == 0
        && point.api.descriptor().has_token_prompts;
    let seconds_in = |replica: &ReplicaPoint| {
        let engine = replica.figures.engine?;
        let by_gauges = || {
            let open = engine.running_requests?.mean + engine.queue_depth?.mean;
            let is_known = replica.role == ServerRole::Both
                && point.duration_seconds >= MIN_SECONDS_FOR_GAUGES;
            is_known.then_some(open * point.duration_seconds)
        };
        engine.request_seconds.or_else(by_gauges)
    };
    let inside: f64 =
        point.replicas.iter().map(seconds_in).sum::<Option<f64>>().filter(|_| is_complete)?;
    Some((latency - 1e3 * inside / requests.ok as f64, latency))
}
