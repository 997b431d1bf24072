//! Whether each class of a mix was served as asked. A rare class's faults would be lost in the
//! point's totals, so each is checked alone.

use super::{
    tokens,
    warnings::{TOLERANCE, Verdict},
};
use crate::{
    analysis::measurement::Measurement,
    api::status::{ClassPoint, CutReason, Point, ReplicaPoint, WarningReason},
    protocol::LaneResult,
};

/// Classes often share a fault, and every warning is stored.
const MAX_WARNINGS: usize = 4;

pub(super) fn judge(point: &Point, measurement: &Measurement<'_>, verdict: &mut Verdict) {
    let (mut warnings, mut explained_hits) = (Vec::new(), Some(0.0));
    for (class, (shape, lanes)) in point.classes.iter().zip(measurement.classes()) {
        let mut own = Verdict::default();
        judge_requests(point, class, &lanes, measurement.scenario().max_failed_share, &mut own);
        let alone = Point { figures: class.figures.clone(), ..point.clone() };
        let explained = tokens::judge(&alone, shape, &lanes, &mut own);
        // All of a file's prompt may be cached, and each further choice reads a prompt again.
        let tokens = class.figures.input_tokens.map(|tokens| tokens as f64);
        let choices = shape.body.0.get("n").and_then(|n| n.as_f64()).unwrap_or(1.0).max(1.0);
        let explained = tokens.map(|all| explained.unwrap_or(all) + (choices - 1.0) * all);
        explained_hits = explained_hits.zip(explained).map(|(sum, own)| sum + own);
        verdict.invalid |= own.invalid;
        warnings.extend(own.warnings.into_iter().map(|warning| (own.invalid, class, warning)));
    }
    let by_usage = warnings.iter().any(|(.., warning)| warning.reason == WarningReason::CacheHit);
    // The conversations that led in and out may have had longer histories than the measured ones.
    let is_comparable = !measurement.lanes.iter().any(|lane| lane.leads_out);
    if let Some(explained) = explained_hits.filter(|_| is_comparable && !by_usage) {
        judge_cache_metrics(point, explained, verdict);
    }
    warnings.sort_by_key(|(invalid, ..)| !invalid);
    for (_, class, warning) in warnings.into_iter().take(MAX_WARNINGS) {
        verdict.warn(warning.reason, format!("class {}: {}", class.name, warning.message));
    }
    let rarest = point.classes.iter().min_by_key(|class| class.figures.requests.ok);
    if let Some(ClassPoint { name, figures, .. }) = rarest
        && let ok @ 1..100 = figures.requests.ok
    {
        let message = format!("class {name}: with {ok} requests, p99 is only the slowest one");
        verdict.warn(WarningReason::FewSamples, message);
    }
}

/// An engine's metrics do not say whose prompts were cached, so they are held against all classes.
fn judge_cache_metrics(point: &Point, explained: f64, verdict: &mut Verdict) {
    let Some(hits) = point.figures.engine.and_then(|engine| engine.prefix_cache_hits) else {
        return;
    };
    // They count the requests that led into the measured ones too.
    let requests = point.figures.requests.ok as f64;
    let hits = hits as f64 * requests / (requests + point.warmup_requests.unwrap_or(0) as f64);
    if let Some(tokens) = point.figures.input_tokens.filter(|_| hits > explained) {
        let message = format!(
            "{:.0}% of the prompt tokens came from the prefix cache, where the classes explain at most {:.0}%",
            100.0 * hits / tokens as f64,
            100.0 * explained / tokens as f64
        );
        verdict.reject(WarningReason::CacheHit, message);
    }
}

fn judge_requests(
    point: &Point,
    class: &ClassPoint,
    lanes: &[&LaneResult],
    max_failed_share: f64,
    verdict: &mut Verdict,
) {
    let failed = class.figures.requests.failed;
    let sent = class.figures.requests.ok + failed;
    // A point that has already missed the SLO needs nothing more to show it.
    if sent == 0 && !point.was_cut_for(CutReason::SloMissed) {
        let message = "it got no request; make the point longer, or raise its weight";
        verdict.reject(WarningReason::LoadNotDelivered, message.into());
    } else if failed > 0 && (failed == sent || failed as f64 / sent as f64 > max_failed_share) {
        let first = lanes.iter().find_map(|lane| lane.first_error.as_ref());
        let first = first.map(|error| format!(", the first with: {error}")).unwrap_or_default();
        let message = format!("{failed} of {sent} requests failed{first}");
        verdict.reject(WarningReason::RequestsFailed, message);
    }
}

/// Whether some replicas of a mix happened to get more of its long requests than others.
pub(super) fn replicas_got_different_work(point: &Point) -> bool {
    let differ = |tokens: fn(&ReplicaPoint) -> Option<u64>| {
        let means = point.replicas.iter().filter_map(|replica| {
            Some(tokens(replica)? as f64 / replica.figures.requests.ok.max(1) as f64)
        });
        let least = means.clone().fold(f64::INFINITY, f64::min);
        means.fold(0.0, f64::max) > (1.0 + TOLERANCE) * least
    };
    !point.classes.is_empty()
        && (differ(|own| own.figures.input_tokens) || differ(|own| own.figures.output_tokens))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn hits_in_the_engines_metrics_count_without_those_of_the_lead_in() {
        let is_rejected = |hits: u64| {
            let point = json!({
                "scenario": "s", "api": "chat", "load": {"rate": 1}, "attempt": 1, "valid": true,
                "startedAt": "2026-01-01T00:00:00Z", "durationSeconds": 1, "warmupRequests": 10,
                "requests": {"ok": 40, "failed": 0}, "inputTokens": 4000, "engine": {"prefixCacheHits": hits},
            });
            let mut verdict = Verdict::default();
            judge_cache_metrics(&serde_json::from_value(point).unwrap(), 1000.0, &mut verdict);
            verdict.invalid
        };
        assert_eq!([1250, 1260].map(is_rejected), [false, true]);
    }
}
