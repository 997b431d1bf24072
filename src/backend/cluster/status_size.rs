//! Keeps statuses small enough for the API server, by dropping detail but never a headline figure.

use crate::{
    analysis,
    api::status::{
        ClassPoint, Figures, Point, Pruned, SweepStatus, TrialStatus, Tuning, Warning,
        WarningReason, shorten,
    },
};

/// Leaves room within 256 KiB for the metadata and the spec.
const MAX_STATUS_BYTES: usize = 200 << 10;
const MAX_TUNING_BYTES: usize = MAX_STATUS_BYTES / 8;
const MAX_PRUNING_CAUSES: usize = 8;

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
    status.tuning.iter_mut().for_each(fit_tuning);
}

/// The counts are always kept. `gpusweep results` works out the rest again from the trials.
fn fit_tuning(tuning: &mut Tuning) {
    let steps: [fn(&mut Tuning); 4] = [
        |tuning| {
            let others = tuning.pruned.split_off(tuning.pruned.len().min(MAX_PRUNING_CAUSES));
            let counts = others.iter().map(|other| other.candidates);
            let message = format!("{} other cause(s)", others.len());
            let rest =
                counts.reduce(u32::saturating_add).map(|candidates| Pruned { candidates, message });
            tuning.pruned.iter_mut().for_each(|own| own.message = shorten(&own.message, 500));
            tuning.pruned.extend(rest);
        },
        |tuning| tuning.untried.iter_mut().for_each(|untried| untried.values.truncate(2)),
        |tuning| {
            for search in &mut tuning.searches {
                let best = [search.best_screened().cloned(), search.best_confirmed().cloned()];
                search.progress.retain(|step| best.iter().flatten().any(|best| best == step));
            }
        },
        |tuning| tuning.searches.iter_mut().for_each(|search| search.effects.truncate(3)),
    ];
    for step in steps {
        if bytes(tuning) > MAX_TUNING_BYTES {
            step(tuning);
        }
    }
    while bytes(tuning) > MAX_TUNING_BYTES {
        let has_dropped = tuning.searches.pop().is_some() || tuning.untried.pop().is_some();
        if !has_dropped {
            break;
        }
    }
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
    fn the_largest_tuning_keeps_its_counts_and_its_first_best_scores_and_fits() {
        let long = "n".repeat(100);
        let step = |number: u32| {
            let stage = if number < 20 { "refine" } else { "confirm" };
            json!({"candidate": long.repeat(16), "stage": stage, "score": number, "gpuHours": number})
        };
        let search = json!({
            "scenario": "s", "api": "chat", "rankedBy": "gpu", "underSlo": false, "progress": Vec::from_iter((0..24).map(step)),
            "effects": vec![json!({"axis": long, "best": long, "worst": long, "estimatedLoss": 0.5}); 18],
        });
        let tuning = json!({
            "candidates": 100_000, "tried": 400, "confirmed": 9, "searches": vec![search; 32],
            "pruned": vec![json!({"candidates": 3, "message": long.repeat(10)}); 500],
            "untried": vec![json!({"axis": long, "count": 99, "values": vec![&long; 16]}); 18],
        });
        let mut status = SweepStatus {
            tuning: serde_json::from_value(tuning).unwrap(),
            ..SweepStatus::default()
        };
        fit_sweep(&mut status);
        let kept = status.tuning.unwrap();
        assert!(bytes(&kept) <= MAX_TUNING_BYTES, "it takes {} bytes", bytes(&kept));
        assert_eq!((kept.pruned_candidates(), kept.untried_candidates()), (1500, 98_100));
        let scores = kept.searches[0].progress.iter().map(|step| step.score);
        assert_eq!(Vec::from_iter(scores), [19.0, 23.0]);
    }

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
