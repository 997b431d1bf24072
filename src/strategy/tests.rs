//! The strategies for loads, against made-up points. `tests/simulation/study` has modelled engines.

use serde_json::{Value, json};

use super::{
    next_point,
    outcome::{FailedShare, Outcome},
};
use crate::{
    api::status::{Point, TrialStatus},
    plan::{Candidate, NextPoint, Plan, tests::planned},
    protocol::Length,
};

const SEARCH: &str = "objective: {slo: {latency: 1s}, search: {}}";

fn plan(rest: &str) -> Plan {
    planned(&format!("gpus: 1, server: {{engine: simulated}}, {rest}")).unwrap()
}

/// A valid point of 100 requests, with these changes.
fn point(changes: Value) -> Point {
    let mut point = json!({
        "scenario": "default", "api": "chat", "load": {"concurrency": 1}, "attempt": 1, "valid": true,
        "startedAt": "2026-01-01T00:00:00Z", "durationSeconds": 1, "requests": {"ok": 100, "failed": 0},
    });
    json_patch::merge(&mut point, &changes);
    serde_json::from_value(point).unwrap()
}

/// Measures a whole trial on servers whose throughput grows with the load.
fn measure(candidate: &Candidate, mut changes: impl FnMut(&NextPoint) -> Value) -> Vec<Point> {
    let mut status = TrialStatus::default();
    while let Some(next) = next_point(candidate, &status) {
        let scenario = &candidate.variant.scenarios[next.scenario];
        let mut measured = json!({
            "scenario": scenario.name, "load": {"concurrency": next.load.concurrency, "rate": next.load.rate, "traceSpeed": next.load.trace_speed},
            "purpose": next.purpose, "search": next.search,
            "requestsPerSecond": next.load.level(), "outputTokensPerSecond": 10.0 * next.load.level(),
            "slo": scenario.shape.slo.map(|_| json!({"attainment": 1, "met": true})),
        });
        json_patch::merge(&mut measured, &changes(&next));
        status.points.push(point(measured));
    }
    status.points
}

/// The requests that a point has however small its dataset is.
fn min_requests(next: &NextPoint) -> Option<u32> {
    let written = next.size.length.and_then(Length::requests);
    next.size.default_length.map(|length| length.least).or(written)
}

#[test]
fn invalid_points_end_the_concurrency_ladder_only_if_no_load_was_valid() {
    let loads = |highest_valid: u32| {
        let points = measure(
            &plan("").trial(0, 0).candidate,
            |next| json!({"valid": next.load.concurrency <= Some(highest_valid)}),
        );
        Vec::from_iter(points.iter().filter_map(|point| point.load.concurrency))
    };
    assert_eq!(loads(15), [1, 2, 4, 8, 16, 32, 12, 14, 15, 15]);
    assert_eq!(loads(0), [1, 2]);
}

#[test]
fn a_scenario_leaves_the_prompts_that_later_scenarios_need() {
    let workload = "workload: {dataset: f, scenarios: [{name: a}, {name: b, concurrency: [8], requests: 200}]}";
    for objective in ["", SEARCH] {
        let plan = plan(&format!("{workload}, {objective}"));
        let candidate = &plan.trial(0, 0).candidate;
        let needed: u64 = candidate
            .variant
            .scenarios
            .iter()
            .flat_map(|scenario| candidate.min_requests(scenario))
            .sum();
        for prompts in needed..needed + 300 {
            let mut left = prompts;
            let points = measure(candidate, |next| {
                let taken = u64::from(min_requests(next).unwrap());
                assert!(taken <= left, "{prompts} prompts ran out at {next:?}");
                left -= taken;
                json!({"promptsLeft": left})
            });
            assert!(points.iter().any(|point| point.scenario == "a" && !point.is_probe()));
        }
    }
}

#[test]
fn the_plan_knows_the_fewest_requests_of_the_points_that_are_chosen() {
    for (workload, objective) in [
        ("", ""),
        ("", SEARCH),
        ("concurrency: [2, 5],", ""),
        ("concurrency: [2, 5], api: video,", ""),
        ("rate: [1, 2],", ""),
    ] {
        for length in ["", "requests: 2", "requests: 70"] {
            let plan = plan(&format!("workload: {{{workload} {length}}}, {objective}"));
            let (candidate, mut chosen) = (&plan.trial(0, 0).candidate, Vec::new());
            measure(candidate, |next| {
                chosen.push(u64::from(min_requests(next).unwrap_or(1)));
                json!({})
            });
            let planned = candidate.min_requests(&candidate.variant.scenarios[0]);
            assert_eq!(planned, chosen[..planned.len()], "{workload} {length} {objective}");
        }
    }
}

#[test]
fn a_point_is_a_clear_failure_only_beyond_sampling_error() {
    use {FailedShare::*, Outcome::*};
    let plan = plan("objective: {slo: {latency: 1s}}");
    let scenario = &plan.trial(0, 0).candidate.variant.scenarios[0];
    for (failed, late, valid, expected) in [
        (0, 0, true, (MayPass, Allowed)),
        (0, 3, true, (MayPass, Allowed)),
        (0, 30, true, (ClearFailure, Allowed)),
        (0, 0, false, (ClearFailure, Allowed)),
        (1, 0, true, (FewFailedRequests, Allowed)),
        (3, 0, false, (FewFailedRequests, SlightlyOver)),
        (3, 30, false, (ClearFailure, SlightlyOver)),
        (30, 0, false, (ClearFailure, ClearlyOver)),
    ] {
        let point = point(json!({
            "requests": {"ok": 100 - failed, "failed": failed}, "valid": valid,
            "slo": {"attainment": f64::from(100 - failed - late) / 100.0, "met": failed + late <= 1},
        }));
        let judged = (Outcome::of(scenario, &point), FailedShare::of(scenario, &point));
        assert_eq!(judged, expected, "{failed} failed and {late} were late");
    }
}

#[test]
fn a_traces_speed_is_searched_from_that_of_its_recording() {
    let speeds = |search: &str, limit: f64| {
        let plan = plan(&format!(
            "workload: {{trace: f}}, objective: {{slo: {{latency: 1s}}, search: {{{search}}}}}"
        ));
        let points = measure(
            &plan.trial(0, 0).candidate,
            |next| json!({"slo": {"met": next.load.level() <= limit}, "goodputPerSecond": 1}),
        );
        Vec::from_iter(points.iter().map(|point| point.load.trace_speed.unwrap()))
    };
    for limit in [0.3, 1.0, 3.3, 700.0] {
        let tried = speeds("", limit);
        let found = tried.iter().copied().filter(|speed| *speed <= limit).fold(0.0, f64::max);
        assert!(tried[0] == 1.0 && found * 1.051 > limit && tried.len() <= 13, "{tried:?}");
    }
    assert_eq!(speeds("precision: 1", 0.0), [1.0, 0.5, 0.25]);
    assert_eq!(speeds("precision: 1, minTraceSpeed: 2, maxTraceSpeed: 6", 100.0), [2.0, 4.0, 6.0]);
}
