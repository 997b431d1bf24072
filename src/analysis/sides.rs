//! How busy each side of a disaggregated layout was, and which one limited a point.

use super::{
    format::{duration, number},
    routed,
};
use crate::api::{
    spec::{PercentileLimit, Slo, Time},
    status::{Bottleneck, EngineFigures, Limits, Point, ServerRole, SideUsage, rounded},
    topology::{ServerGroup, Topology},
};

/// A side that is busy for this share of the time has no room for a burst of requests.
const SATURATED: f64 = 0.85;
/// A side that is busy for no more than this has room.
const UNSATURATED: f64 = 0.7;
/// A time that reaches this share of its limit is what keeps the load from rising.
const NEAR_LIMIT: f64 = 0.9;
const FULL_KV_CACHE: f64 = 0.95;

pub fn usage(point: &Point, topology: &Topology) -> Vec<SideUsage> {
    let sides = topology.groups().iter().filter(|group| !group.role.is_both());
    sides.map(|group| usage_of(point, topology, group)).collect()
}

fn usage_of(point: &Point, topology: &Topology, group: &ServerGroup) -> SideUsage {
    let engine = routed::of_role(&point.replicas, |role| role == group.role).unwrap_or_default();
    let gpus = point.gpus.iter().filter(|gpu| topology.leader(gpu.replica).role == group.role);
    let percents = Vec::from_iter(gpus.filter_map(|gpu| Some(gpu.utilization_percent?.mean)));
    let has_gauges = gauges_are_current(&engine, group, point.duration_seconds);
    let served = engine.request_seconds.zip(engine.requests.filter(|requests| *requests > 0));
    SideUsage {
        role: group.role,
        busy_share: engine.busy_share.filter(|_| has_gauges),
        gpu_utilization_percent: (!percents.is_empty())
            .then(|| rounded(percents.iter().sum::<f64>() / percents.len() as f64)),
        latency_ms: served.map(|(seconds, requests)| rounded(1e3 * seconds / requests as f64)),
        running_requests: engine
            .running_requests
            .filter(|_| has_gauges)
            .map(|running| running.mean),
        queue_depth: engine.queue_depth.map(|queue| queue.mean),
        kv_cache_usage: engine.kv_cache_usage.map(|usage| usage.mean),
    }
}

/// vLLM sets its gauges at the end of a step, when a prefill server's requests have just left. They
/// then show far fewer requests than the time that requests spent there implies.
fn gauges_are_current(engine: &EngineFigures, group: &ServerGroup, seconds: f64) -> bool {
    let shown = [engine.running_requests, engine.queue_depth].into_iter().flatten();
    let shown: f64 = shown.map(|gauge| gauge.mean).sum();
    let implied = engine.request_seconds.unwrap_or(0.0) / seconds / f64::from(group.replicas);
    shown >= 0.5 * implied
}

/// The first of these that holds: TPOT or ITL is at its limit, decode is out of room, prefill is saturated,
/// TTFT or latency is at its limit, or a closed loop's requests wait for decode alone.
pub fn bottleneck(point: &Point, topology: &Topology, slo: Option<Slo>) -> Option<Bottleneck> {
    let ([prefill, decode], [prefill_group, decode_group]) = (&point.sides[..], topology.groups())
    else {
        return None;
    };
    if !point.valid {
        return None;
    }
    let of = |role, message: String| Some(Bottleneck { role, is_transfer: false, message });
    let by_transfer =
        |message: String| Some(Bottleneck { role: ServerRole::Decode, is_transfer: true, message });
    // Decode is busy while one request runs, so only prefill's share shows saturation.
    let busy = |side: &SideUsage| {
        side.gpu_utilization_percent.map(|percent| percent / 100.0).or(side.busy_share)
    };
    let tpot = nearest_to_limit(point, slo, Time::Tpot, |limits| limits.tpot_ms);
    let itl = nearest_to_limit(point, slo, Time::Itl, |_| None);
    let ttft = nearest_to_limit(point, slo, Time::Ttft, |limits| limits.ttft_ms);
    let share = |time: Option<(f64, f64)>| time.map_or(0.0, |(tail, limit)| tail / limit);
    let near = |name: &str, time: Option<(f64, f64)>| {
        let (tail, limit) = time.filter(|_| share(time) >= NEAR_LIMIT)?;
        Some(format!("{name} reached {}, and its limit is {}", duration(tail), duration(limit)))
    };
    if let Some(message) = near("TPOT", tpot).filter(|_| share(tpot) >= share(ttft)) {
        return of(ServerRole::Decode, message);
    }
    if let Some(message) = near("ITL", itl).filter(|_| share(itl) >= share(ttft)) {
        return of(ServerRole::Decode, message);
    }

    let engine =
        routed::of_role(&point.replicas, |role| role == ServerRole::Decode).unwrap_or_default();
    if let Some(count @ 1..) = engine.preemptions {
        return of(
            ServerRole::Decode,
            format!("it preempted {count} request(s) for lack of KV cache"),
        );
    }
    if let Some(usage) = decode.kv_cache_usage.filter(|usage| *usage >= FULL_KV_CACHE) {
        return of(ServerRole::Decode, format!("its KV cache was {:.0}% full", 100.0 * usage));
    }
    let waiting = |side: &SideUsage, group: &ServerGroup| {
        let depth = side.queue_depth.filter(|depth| *depth >= f64::from(group.dp));
        depth.map_or(0.0, |depth| depth * f64::from(group.replicas))
    };
    let (at_prefill, at_decode) = (waiting(prefill, prefill_group), waiting(decode, decode_group));
    if at_decode > at_prefill && busy(decode).is_some_and(|share| share <= UNSATURATED) {
        return by_transfer(format!(
            "{} requests were waiting at decode while it had room",
            number(at_decode)
        ));
    }
    if at_decode > at_prefill {
        let message = format!(
            "{} requests were waiting there, for room or for their KV cache",
            number(at_decode)
        );
        return of(ServerRole::Decode, message);
    }
    if at_prefill > 0.0 {
        return of(
            ServerRole::Prefill,
            format!("{} requests were waiting there", number(at_prefill)),
        );
    }
    let was_busy = |share: f64| format!("busy {:.0}% of the time", 100.0 * share);
    if let Some(share) = busy(prefill).filter(|share| *share >= SATURATED) {
        return of(ServerRole::Prefill, format!("it was {}", was_busy(share)));
    }
    if let Some(message) = near("TTFT", ttft) {
        let times = prefill.latency_ms.zip(point.figures.ttft_ms);
        return match times.filter(|(reading, first)| *reading < 0.5 * first.mean) {
            Some((reading, _)) => {
                by_transfer(format!("{message}, though prefill took only {}", duration(reading)))
            }
            None => of(ServerRole::Prefill, message),
        };
    }
    let latency = nearest_to_limit(point, slo, Time::Latency, |limits| limits.latency_ms);
    if let Some((message, (first, second))) =
        near("latency", latency).zip(prefill.latency_ms.zip(decode.latency_ms))
    {
        let role = if first > second { ServerRole::Prefill } else { ServerRole::Decode };
        return of(role, format!("{message}, and {role} took {}", duration(first.max(second))));
    }
    let spare = busy(prefill).filter(|share| *share <= UNSATURATED)?;
    let is_held = point.load.concurrency.is_some() && busy(decode)? >= SATURATED;
    of(ServerRole::Decode, format!("prefill was {}, and waited for it", was_busy(spare)))
        .filter(|_| is_held)
}

/// The tail of one time and its limit, in the class where the two are closest.
fn nearest_to_limit(
    point: &Point,
    slo: Option<Slo>,
    time: Time,
    limit: fn(Limits) -> Option<f64>,
) -> Option<(f64, f64)> {
    let each = point.judged().filter_map(|part| {
        let (times, limits) = (part.figures.times(time)?, part.limits.or(slo.map(Limits::from))?);
        let needed = part.slo?.needed;
        let tail = needed.and_then(|needed| if needed > 0.95 { times.p99 } else { times.p90 });
        let of_all = move |own: PercentileLimit| Some((times.get(own.statistic)?, own.millis()));
        Some(limits.on_percentiles_of(time).filter_map(of_all).chain(tail.zip(limit(limits))))
    });
    each.flatten().max_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::tests::planned;

    /// A ten-second point of one prefill and one decode replica, whose engines gave these figures.
    fn judged(changes: Value, prefill: Value, decode: Value) -> Point {
        let plan = planned(
            "gpus: 2, layouts: [{prefill: {}, decode: {}}], server: {engine: simulated},
             objective: {slo: {ttft: 1s, tpot: 20ms, latency: 5s}}",
        );
        let candidate = plan.unwrap().trial(0, 0).candidate.clone();
        let replica = |index: u32, role: &str, engine: Value| json!({"index": index, "role": role, "durationSeconds": 10, "engine": engine});
        let mut point = json!({
            "scenario": "s", "api": "chat", "load": {"rate": 1}, "attempt": 1, "valid": true,
            "startedAt": "2026-01-01T00:00:00Z", "durationSeconds": 10,
            "slo": {"attainment": 1, "needed": 0.9, "met": true},
            "ttftMs": {"mean": 100, "p90": 100}, "tpotMs": {"mean": 10, "p90": 10},
            "replicas": [replica(0, "prefill", prefill), replica(1, "decode", decode)],
        });
        json_patch::merge(&mut point, &changes);
        let mut point: Point = serde_json::from_value(point).unwrap();
        point.sides = usage(&point, &candidate.topology);
        point.limited_by =
            bottleneck(&point, &candidate.topology, candidate.common.spec.objective().slo);
        point
    }

    #[test]
    fn the_side_at_its_limit_is_named() {
        let level = |mean: f64| json!({"mean": mean, "peak": mean});
        let (busy, slack) = (json!({"busyShare": 1}), json!({"busyShare": 0.3}));
        let took = |seconds: f64| json!({"requests": 1, "requestSeconds": seconds});
        let closed = json!({"load": {"rate": null, "concurrency": 8}});
        for (changes, prefill, decode, expected) in [
            (json!({}), slack.clone(), busy.clone(), ""),
            (json!({}), json!({}), json!({}), ""),
            (json!({"valid": false}), busy.clone(), busy.clone(), ""),
            (json!({}), busy.clone(), busy.clone(), "prefill: it was busy 100%"),
            (
                json!({}),
                json!({"queueDepth": level(5.0)}),
                json!({"queueDepth": level(2.0)}),
                "prefill: 5",
            ),
            (
                json!({}),
                json!({"queueDepth": level(2.0)}),
                json!({"queueDepth": level(5.0)}),
                "decode: 5",
            ),
            (json!({}), busy.clone(), json!({"preemptions": 3}), "decode: it preempted 3"),
            (
                json!({}),
                busy.clone(),
                json!({"kvCacheUsage": level(0.99)}),
                "decode: its KV cache was 99%",
            ),
            (json!({"tpotMs": {"p90": 19}}), busy.clone(), busy.clone(), "decode: TPOT reached 19"),
            (
                json!({"ttftMs": {"p90": 990}}),
                slack.clone(),
                busy.clone(),
                "prefill: TTFT reached 990",
            ),
            (
                json!({}),
                slack.clone(),
                json!({"busyShare": 0, "queueDepth": level(1.0)}),
                "transfer: 1",
            ),
            (
                json!({"ttftMs": {"mean": 900, "p90": 990}}),
                took(0.1),
                busy.clone(),
                "transfer: TTFT reached",
            ),
            (
                json!({"latencyMs": {"mean": 6000, "p90": 6000}}),
                took(0.1),
                took(5.9),
                "decode: latency reached",
            ),
            (closed, slack, busy, "decode: prefill was busy 30%"),
        ] {
            let found = judged(changes, prefill, decode).limited_by;
            let found = found
                .map(|side| {
                    format!(
                        "{}: {}",
                        if side.is_transfer { "transfer".into() } else { side.role.to_string() },
                        side.message
                    )
                })
                .unwrap_or_default();
            assert!(
                found.starts_with(expected) && found.is_empty() == expected.is_empty(),
                "{found} is not {expected}"
            );
        }
    }

    #[test]
    fn a_gauge_that_misses_most_requests_is_not_reported_as_idleness() {
        let none = json!({"mean": 0, "peak": 0});
        let prefill =
            json!({"busyShare": 0, "runningRequests": none, "requests": 20, "requestSeconds": 9});
        let side = judged(json!({}), prefill, json!({})).sides[0];
        assert_eq!(
            (side.busy_share, side.running_requests, side.latency_ms),
            (None, None, Some(450.0))
        );
    }
}
