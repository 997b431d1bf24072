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
    let mut warnings = Vec::new();
    for (class, (shape, lanes)) in point.classes.iter().zip(measurement.classes()) {
        let mut own = Verdict::default();
        judge_requests(point, class, &lanes, measurement.scenario().max_failed_share, &mut own);
        let alone = Point { figures: class.figures.clone(), ..point.clone() };
        tokens::judge(&alone, shape, &lanes, &mut own);
        verdict.invalid |= own.invalid;
        warnings.extend(own.warnings.into_iter().map(|warning| (own.invalid, class, warning)));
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
