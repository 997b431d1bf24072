use serde_json::{Value, json};

use super::conclude;
use crate::api::{
    spec::SweepSpec,
    status::{CutReason, Failure, Phase, Reason, Recommendation, Shortfall, Trial},
};

/// A trial of one repeat whose points are `points`, each merged over a valid one.
pub(super) fn trial(candidate: &str, gpus: u32, points: Value) -> Trial {
    let point = |changes: &Value| {
        let mut point = json!({
            "scenario": "s", "api": "video", "load": {"concurrency": 1}, "attempt": 1, "startedAt": "2026-01-01T00:00:00Z",
            "durationSeconds": 10, "requests": {"ok": 10, "failed": 0}, "valid": true,
        });
        json_patch::merge(&mut point, changes);
        point
    };
    let trial = json!({
        "name": format!("{candidate}{points}"), "candidate": candidate, "variant": candidate.split('/').next(), "repeat": 0,
        "layout": {"name": candidate, "tp": gpus, "pp": 1, "replicas": 1, "gpusPerReplica": gpus, "nodes": 1},
        "phase": "Succeeded", "failure": null, "points": Vec::from_iter(points.as_array().unwrap().iter().map(point)),
    });
    serde_json::from_value(trial).unwrap()
}

pub(super) fn answers(trials: &[Trial], objective: Value) -> Vec<Recommendation> {
    conclude(&Vec::from_iter(trials), &serde_json::from_value(objective).unwrap()).0
}

fn excluded(answer: &Recommendation) -> Vec<(&str, &str)> {
    answer
        .excluded
        .iter()
        .map(|exclusion| (exclusion.candidate.as_str(), exclusion.reason.as_str()))
        .collect()
}

#[test]
fn the_winner_depends_on_what_work_is_divided_by() {
    let trials = [
        trial("v/fast", 2, json!([{"requestsPerSecond": 10, "energyJoules": 10_000}])),
        trial(
            "v/frugal",
            2,
            json!([{"requestsPerSecond": 8, "energyJoules": 4000}, {"load": {"concurrency": 2}, "requestsPerSecond": 99, "valid": false}]),
        ),
        trial("w/other", 1, json!([{"requestsPerSecond": 6}])),
    ];
    let first = |objective| {
        let answer = answers(&trials, objective).remove(0);
        json!([
            answer.candidate,
            answer.score,
            answer.runner_up,
            answer.margin,
            answer.cost_per_request
        ])
    };
    assert_eq!(first(json!({})), json!(["v/fast", 5.0, "v/frugal", 0.25, null]));
    assert_eq!(first(json!({"rankBy": "energy"})), json!(["v/frugal", 0.02, "v/fast", 1.0, null]));
    assert_eq!(
        first(json!({"rankBy": "cost", "pricePerGpuHour": 1.8})),
        json!(["v/fast", 10_000.0, "v/frugal", 0.25, 0.0001])
    );
    assert_eq!(
        first(json!({"acrossVariants": true})),
        json!(["w/other", 6.0, "v/fast", 0.2, null])
    );
    assert_eq!(answers(&trials, json!({"tieMargin": 0.2}))[0].tied_with, ["v/frugal"]);
    assert_eq!(
        answers(&trials, json!({"rankBy": "energy"}))[1].caveats,
        ["No energy was measured, so the ranking is per GPU."]
    );
}

#[test]
fn a_load_that_one_repeat_missed_is_no_answer() {
    let point = |concurrency: u32, met: bool| json!({"load": {"concurrency": concurrency}, "requestsPerSecond": concurrency, "goodputPerSecond": concurrency, "slo": {"attainment": 1, "met": met}});
    let repeats = [true, false].map(|met| trial("v/a", 1, json!([point(1, true), point(2, met)])));
    assert_eq!(answers(&repeats, json!({}))[0].load.concurrency, Some(1));
}

#[test]
fn a_better_point_that_is_not_valid_and_a_candidate_that_never_passed_are_named() {
    let point = |rate: u32, met: bool, valid: bool| json!([{"requestsPerSecond": rate, "goodputPerSecond": rate, "slo": {"attainment": 1, "met": met}, "valid": valid}]);
    let trials = [
        trial("v/a", 1, point(5, true, true)),
        trial("v/noisy", 1, point(9, true, false)),
        trial("v/slow", 1, point(9, false, true)),
    ];
    let answer = answers(&trials, json!({})).remove(0);
    assert!(answer.caveats[0].starts_with("A point of v/noisy"), "{answer:?}");
    assert_eq!(excluded(&answer), [("v/noisy", "NoValidPoint"), ("v/slow", "SloMissed")]);
}

#[test]
fn the_frontier_has_only_what_nothing_beats_on_both_counts() {
    let point = |concurrency: u32, rate: u32, latency: u32| json!({"load": {"concurrency": concurrency}, "requestsPerSecond": rate, "latencyMs": {"mean": latency, "p50": latency}});
    let trials = [
        trial("v/big", 2, json!([point(1, 2, 10), point(8, 8, 30)])),
        trial("v/small", 1, json!([point(1, 1, 20), point(8, 5, 25), point(64, 5, 90)])),
    ];
    let frontier = answers(&trials, json!({})).remove(0).frontier;
    let places: Vec<_> =
        frontier.iter().map(|point| (point.candidate.as_str(), point.latency_ms)).collect();
    assert_eq!(places, [("v/big", 10.0), ("v/small", 25.0)]);
}

#[test]
fn different_gpu_models_and_a_slow_node_are_named() {
    let on = |candidate: &str, node: &str, model: &str, rate: u32| {
        trial(
            candidate,
            1,
            json!([{"node": node, "gpuModels": [model], "requestsPerSecond": rate}]),
        )
    };
    let trials = [
        on("v/a", "n1", "H100", 10),
        on("v/a", "n2", "A100", 7),
        on("v/b", "n1", "H100", 5),
        on("v/b", "n3", "H100", 5),
    ];
    let caveats = answers(&trials, json!({})).remove(0).caveats;
    assert!(
        caveats[0].starts_with("Different GPU models")
            && caveats[0].ends_with("v/a on A100; v/a, v/b on H100."),
        "{caveats:?}"
    );
    assert_eq!(caveats[1], "Repeats on n2 were 30% slower than on other nodes.");
}

#[test]
fn variants_on_their_own_hardware_compete_by_cost_and_only_unmeant_models_are_named() {
    let on = |candidate: &str, model: &str, rate: f64, latency: u32| {
        let interval = json!({"low": 0.99 * rate, "high": 1.01 * rate, "basis": "withinRun"});
        let point = json!({"gpuModels": [model], "requestsPerSecond": rate, "throughputInterval": interval, "latencyMs": {"mean": latency, "p50": latency}});
        trial(candidate, 1, json!([point]))
    };
    let objective = |written: Value, prices: [Option<f64>; 2]| {
        let variants = ["big", "small"].into_iter().zip(prices).map(
            |(name, price)| json!({"name": name, "podTemplate": {}, "pricePerGpuHour": price}),
        );
        let spec = json!({"gpus": 1, "variants": Vec::from_iter(variants), "objective": written});
        serde_json::from_value::<SweepSpec>(spec).unwrap().objective()
    };
    let priced = objective(json!({}), [Some(3.6), Some(0.9)]);
    let (big, small) = (on("big/a", "H100", 10.0, 5), on("small/a", "L40S", 5.0, 9));
    let [answer] = &conclude(&[&big, &small], &priced).0[..] else { panic!() };
    assert_eq!(
        json!([answer.candidate, answer.margin, answer.cost_per_request, answer.caveats]),
        json!(["small/a", 1.0, 0.00005, []])
    );
    assert_eq!(answer.frontier.len(), 2);

    // The same work loses on the dear GPU, and wins on the cheap one.
    let ranking = super::rankings(&[&big, &small], &priced).remove(0);
    let loses = |trial: &Trial| {
        ranking.beats(ranking.score_of_work(6.0, &trial.spec, &priced).unwrap(), &priced).is_some()
    };
    assert_eq!([loses(&big), loses(&small)], [true, false]);

    let unpriced = objective(json!({"acrossVariants": true}), [None; 2]);
    let same_price = json!({"acrossVariants": true, "rankBy": "cost", "pricePerGpuHour": 1});
    let (stray, misplaced) = (on("small/b", "A10", 1.0, 9), on("small/a", "H100", 5.0, 9));
    for (trials, objective, caveat) in [
        (vec![&big, &small], &unpriced, "The score counts different GPU models as equal"),
        (vec![&big, &small], &objective(same_price, [None; 2]), "The score counts different"),
        (vec![&big, &small, &stray], &priced, "nodeSelector: small/b on A10; small/a on L40S."),
        (vec![&big, &misplaced], &priced, "big, small have different prices, but each ran on H100"),
    ] {
        let caveats = conclude(&trials, objective).0.remove(0).caveats;
        assert!(caveats.len() == 1 && caveats[0].contains(caveat), "{caveats:?}");
    }
}

#[test]
fn a_load_whose_requests_failed_in_one_repeat_is_no_answer_unless_the_client_was_at_fault() {
    for (reason, best) in [("RequestsFailed", 4), ("ClientBehind", 16)] {
        let invalid = json!({"load": {"concurrency": 16}, "requestsPerSecond": 3, "valid": false, "warnings": [{"reason": reason, "message": ""}]});
        let at = |concurrency: u32| json!({"load": {"concurrency": concurrency}, "requestsPerSecond": concurrency});
        let repeats =
            [trial("v/a", 1, json!([at(4), at(16)])), trial("v/a", 1, json!([at(4), invalid]))];
        assert_eq!(answers(&repeats, json!({}))[0].load.concurrency, Some(best));
    }
}

#[test]
fn too_little_data_is_said_as_such_and_is_not_a_tie() {
    let within = |rate: f64| json!([{"requestsPerSecond": rate, "throughputInterval": {"low": rate / 2.0, "high": rate * 1.5, "basis": "withinRun"}}]);
    let trials = [("v/a", 100.0), ("v/near", 95.0), ("v/far", 58.0), ("v/out", 20.0)];
    let answer =
        answers(&trials.map(|(name, rate)| trial(name, 1, within(rate))), json!({})).remove(0);
    assert_eq!((answer.tied_with, answer.undecided), (vec!["v/near".into()], vec!["v/far".into()]));
    assert_eq!(
        answer.caveats,
        ["Too little was measured to rule out v/far; add requests or repeats."]
    );
}

#[test]
fn every_candidate_that_does_not_compete_is_excluded_with_its_reason() {
    let served = json!([{"requestsPerSecond": 5}]);
    let ended = |name: &str, phase: Phase, reason: Option<Reason>| {
        let mut trial = trial(name, 1, served.clone());
        (trial.status.phase, trial.status.failure) =
            (phase, reason.map(|reason| Failure::new(reason, "x")));
        trial
    };
    let mut over_budget =
        trial("v/late", 1, json!([{"scenario": "first", "requestsPerSecond": 5}]));
    let cut = Shortfall { scenario: "s".into(), reason: CutReason::Budget, message: String::new() };
    over_budget.status.cut_short.push(cut);
    let trials = [
        trial("v/a", 1, served.clone()),
        ended("v/running", Phase::Measuring, None),
        ended("v/died-in-the-second-scenario", Phase::Failed, Some(Reason::ServerExited)),
        trial("v/once", 1, served.clone()),
        ended("v/once", Phase::Failed, Some(Reason::OutOfMemory)),
        ended("v/no-node", Phase::Failed, Some(Reason::Unschedulable)),
        ended("v/skipped", Phase::Skipped, None),
        over_budget,
        ended("w/other", Phase::Failed, Some(Reason::Stalled)),
    ];
    let expected = [
        ("v/died-in-the-second-scenario", "ServerExited"),
        ("v/once", "OutOfMemory"),
        ("v/no-node", "Unschedulable"),
        ("v/skipped", "Skipped"),
        ("v/late", "NotMeasured"),
        ("v/running", "NotFinished"),
    ];
    assert_eq!(excluded(&answers(&trials, json!({}))[0]), expected);
}

#[test]
fn a_growing_queue_is_named_as_the_cause_and_an_interval_has_one_unit() {
    let growing = json!([{"requestsPerSecond": 1, "slo": {"attainment": 1, "met": false}, "warnings": [{"reason": "QueueGrowing", "message": ""}]}]);
    let described = super::describe(&trial("v/a", 1, growing).status.points[0], false);
    assert!(described.contains("missed because the queue was growing"), "{described}");

    let slow = trial("v/a", 1, json!([{"api": "images", "requestsPerSecond": 0.2}]));
    let ranking = super::rankings(&[&slow], &Default::default()).remove(0);
    let ends = [0.0, 0.409].map(|end| super::score(&ranking, end));
    assert_eq!(ends, ["0 requests/s per GPU", "0.409 requests/s per GPU"]);
}

#[test]
fn a_disqualified_candidate_is_not_the_leader_that_others_lose_to() {
    let at = |name: &str, rate: f64| {
        let interval = json!({"low": 0.99 * rate, "high": 1.01 * rate, "basis": "withinRun"});
        trial(name, 1, json!([{"requestsPerSecond": rate, "throughputInterval": interval}]))
    };
    let (fast, slow, mut crashed) = (at("v/fast", 10.0), at("v/slow", 5.0), at("v/fast", 10.0));
    crashed.status.phase = Phase::Failed;
    crashed.status.failure = Some(Failure::new(Reason::OutOfMemory, "x"));
    let slow_has_lost = |trials: &[&Trial]| {
        let objective = Default::default();
        let ranking = super::rankings(trials, &objective).remove(0);
        [ranking.leader_clearly_ahead_of("v/slow", &objective), ranking.beats(5.0, &objective)]
            .map(|leader| leader.is_some())
    };
    assert_eq!(slow_has_lost(&[&fast, &slow]), [true; 2]);
    assert_eq!(slow_has_lost(&[&fast, &slow, &crashed]), [false; 2]);
}
