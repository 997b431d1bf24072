//! Keeps statuses small enough for the API server, by dropping detail but never a headline figure.

use crate::{
    analysis,
    api::status::{
        ClassPoint, Figures, Point, SweepStatus, TrialStatus, Warning, WarningReason, shorten,
    },
};

/// Leaves room within 256 KiB for the metadata and the spec.
const MAX_STATUS_BYTES: usize = 200 << 10;

fn bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

pub fn fit_trial(status: &mut TrialStatus) {
    let steps: [fn(&mut Point); 11] = [
        |point| point.gpus.clear(),
        |point| point.replicas.clear(),
        |point| {
            if point.explores() || point.is_probe() {
                point.turns.clear()
            }
        },
        |point| point.turns.clear(),
        analysis::shorten_request_times,
        |point| {
            point
                .warnings
                .iter_mut()
                .for_each(|warning| warning.message = shorten(&warning.message, 40))
        },
        |point| {
            point.sides.clear();
            if let Some(steady) = &mut point.steady {
                (steady.ttft_ms, steady.tpot_ms, steady.latency_ms) = (None, None, None);
            }
        },
        |point| {
            for ClassPoint { figures, steady, .. } in &mut point.classes {
                (*steady, figures.itl_ms, figures.first_answer_ms) = (None, None, None);
            }
        },
        |point| {
            point.request_times = None;
            point.classes.iter_mut().for_each(|class| class.request_times = None);
        },
        |point| point.warnings.iter_mut().for_each(|warning| warning.message.clear()),
        // Enough for the strategy to go on, and to say which class missed.
        |point| {
            for ClassPoint { figures, .. } in &mut point.classes {
                *figures = Figures {
                    requests: figures.requests.clone(),
                    requests_per_second: figures.requests_per_second,
                    ..Figures::default()
                };
            }
        },
    ];
    if bytes(status) > MAX_STATUS_BYTES {
        status.quality.iter_mut().for_each(|quality| quality.mistakes.truncate(4));
    }
    let mut size = bytes(status);
    for step in steps {
        for point in &mut status.points {
            if size <= MAX_STATUS_BYTES {
                return;
            }
            let before = bytes(point);
            step(point);
            if bytes(point) < before && !point.warns_of(WarningReason::DetailDropped) {
                point.warnings.push(Warning {
                    reason: WarningReason::DetailDropped,
                    message: "detail was dropped to fit the status".into(),
                });
            }
            size = size + bytes(point) - before;
        }
    }
}

/// The trials still hold everything that the recommendations are made from.
pub fn fit_sweep(status: &mut SweepStatus) {
    for recommendation in &mut status.recommendations {
        recommendation.tied_with.truncate(20);
        recommendation.undecided.truncate(20);
        recommendation.frontier.truncate(20);
    }
    status.nearest_misses.truncate(50);
    let sections = status.recommendations.len() + status.nearest_misses.len();
    let recommended = status.recommendations.iter_mut().map(|best| &mut best.excluded);
    let missed = status.nearest_misses.iter_mut().map(|miss| &mut miss.excluded);
    for excluded in recommended.chain(missed) {
        let mut size = 0;
        excluded.retain(|exclusion| {
            size += bytes(exclusion);
            size <= MAX_STATUS_BYTES / 8 / sections
        });
    }
    let mut size = 0;
    status.recommendations.retain(|recommendation| {
        size += bytes(recommendation);
        size <= MAX_STATUS_BYTES / 2
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::spec::MAX_CLASSES,
        plan::{CLASSES_PER_POINT, MAX_DOUBLINGS, MAX_POINTS},
        strategy::MAX_LADDER_POINTS,
    };

    /// The default limit of etcd, and so of the API server, on one object.
    const MAX_OBJECT_BYTES: usize = 1536 << 10;

    #[test]
    fn the_largest_trial_keeps_every_headline_figure_and_fits() {
        let spread = json!({"mean": 1234.56, "p50": 1234.56, "p90": 1234.56, "p95": 1234.56, "p99": 1234.56});
        let mut point = json!({
            "index": 0, "durationSeconds": 1234.56, "requests": {"ok": 100_000, "failed": 100_000}, "requestsPerSecond": 1234.56,
            "outputTokensPerSecond": 1234.56, "ttftMs": spread, "tpotMs": spread, "itlMs": spread, "latencyMs": spread,
        });
        let rest = json!({
            "scenario": "s".repeat(63), "api": "chat", "load": {"concurrency": 1}, "attempt": 1, "sendLagMs": spread, "firstAnswerMs": spread,
            "steady": {"durationSeconds": 1234.56, "requestsPerSecond": 1234.56, "ttftMs": spread, "tpotMs": spread, "latencyMs": spread},
            "startedAt": "2026-01-01T00:00:00Z", "requestTimes": "A".repeat(4096), "valid": false,
            "warnings": vec![json!({"reason": "GpuReadingsMissing", "message": "e".repeat(300)}); 12],
            "turns": vec![json!({"turn": 1, "requests": point["requests"], "ttftMs": spread}); 12],
            "replicas": vec![point.clone(); 16], "gpus": vec![json!({"uuid": "u".repeat(400)}); 16],
        });
        let mut class = point.clone();
        let own = json!({
            "name": "c".repeat(63), "steady": rest["steady"], "promptsUsed": 100_000, "requestTimes": "A".repeat(512),
            "slo": {"attainment": 0.123456, "needed": 0.99, "met": false, "interval": {"low": 0.123456, "high": 0.123456, "basis": "withinRun"}},
            "limits": {"ttftMs": 1234.5, "tpotMs": 1234.5, "latencyMs": 1234.5},
        });
        json_patch::merge(&mut class, &own);
        let class: ClassPoint = serde_json::from_value(class).unwrap();
        json_patch::merge(&mut point, &rest);
        let point: Point = serde_json::from_value(point).unwrap();
        // The plan counts only a ladder's doublings. No other kind of scenario can outgrow its count as much.
        let with_full_ladders = MAX_POINTS * MAX_LADDER_POINTS / MAX_DOUBLINGS;
        let with_classes = |points| points / (1 + MAX_CLASSES / CLASSES_PER_POINT);
        for (points, classes, limit) in [
            (MAX_POINTS, 0, MAX_STATUS_BYTES),
            (with_full_ladders, 0, MAX_OBJECT_BYTES / 3),
            (with_classes(MAX_POINTS), MAX_CLASSES, MAX_STATUS_BYTES),
            (MAX_POINTS / 2, CLASSES_PER_POINT, MAX_STATUS_BYTES),
            (with_classes(with_full_ladders), MAX_CLASSES, MAX_OBJECT_BYTES / 3),
        ] {
            let point = Point { classes: vec![class.clone(); classes], ..point.clone() };
            let mut status =
                TrialStatus { points: vec![point.clone(); points], ..TrialStatus::default() };
            fit_trial(&mut status);
            assert!(bytes(&status) <= limit, "{points} points take {} bytes", bytes(&status));
            assert!(
                status.points.len() == points
                    && status.points.iter().all(|kept| kept.figures == point.figures)
            );
            let kept = status.points.iter().flat_map(|point| &point.classes);
            assert_eq!(kept.filter(|kept| kept.slo == class.slo).count(), points * classes);
        }
    }
}
