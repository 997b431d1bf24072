//! Limits on percentiles, stored results under another SLO, and loads that are added later.

use serde_json::json;

use super::{Model, plan, sweep::Sweep, text};
use crate::{
    analysis,
    api::{
        spec::{Objective, Slo},
        status::{CutReason, Point, Results, WarningReason},
    },
    output::report,
    plan::{Candidate, Plan},
};

const LENGTHS: &str = "inputTokens: {min: 100, max: 900}, outputTokens: {min: 8, max: 40}";

/// TP 2 is quicker for each request, and TP 1 serves more.
fn model(candidate: &Candidate) -> Model {
    text(if candidate.layout.tp == Some(2) { 1.6 } else { 1.0 }, 64)
}

fn results(plan: &Plan, sweep: &Sweep) -> Results {
    report::results(plan, &sweep.trials, sweep.status.clone())
}

fn run(spec: &str) -> Results {
    let plan = plan(spec);
    results(&plan, &Sweep::with_times(0).run(&plan, &model))
}

fn under(results: &Results, slo: &str) -> Results {
    let own = results.spec.as_ref().unwrap().objective();
    analysis::rejudged(results, &Objective { slo: Some(slo.parse().unwrap()), ..own })
}

fn points(results: &Results) -> Vec<&Point> {
    results.trials.iter().flat_map(|trial| &trial.status.points).collect()
}

#[test]
fn a_stored_sweep_under_another_slo_has_the_winner_of_a_sweep_with_that_slo() {
    let sweep = |slo: &str| {
        let slo = json!(slo.parse::<Slo>().unwrap());
        run(&format!(
            "gpus: 2, workload: {{{LENGTHS}, concurrency: [2, 8, 32], requests: 416}}, objective: {{slo: {slo}}}"
        ))
    };
    let stored = sweep("ttft=1h");
    let mut answers = Vec::new();
    for slo in [
        "ttft=5s,tpot=200ms",
        "ttft=300ms,tpot=28ms,attainment=0.9",
        "ttft=200ms,tpot=50ms,latency=1.6s,attainment=0.9",
        "ttft.p99=400ms,tpot.p50=45ms",
        "ttft=1s,latency.mean=600ms",
        "ttft=1ms",
    ] {
        let (asked, measured) = (under(&stored, slo), sweep(slo));
        let winner = |results: &Results| {
            results
                .recommendations
                .first()
                .map(|best| (best.candidate.clone(), best.load.concurrency))
        };
        assert_eq!(winner(&asked), winner(&measured), "{slo}");
        for (asked, measured) in points(&asked).into_iter().zip(points(&measured)) {
            let ((a, b), load) = (asked.slo.zip(measured.slo).unwrap(), asked.load);
            assert!(
                a.met == b.met && (a.attainment - b.attainment).abs() < 0.005,
                "{slo}, {load}: {a:?} {b:?}"
            );
            assert!(
                (asked.goodput().unwrap() - measured.goodput().unwrap()).abs() < 0.1,
                "{slo}, {load}"
            );
        }
        answers.extend(Some(winner(&asked)).filter(|winner| !answers.contains(winner)));
    }
    assert!(answers.len() >= 4, "the SLOs must lead to different answers: {answers:?}");
}

#[test]
fn what_the_stored_points_cannot_answer_is_said_with_the_load_to_measure() {
    let stored =
        run(&format!("gpus: 1, workload: {{{LENGTHS}, concurrency: [8, 32], requests: 64}}"));
    let message = |results: &Results| results.nearest_misses[0].message.clone();
    assert!(
        message(&under(&stored, "tpot=33ms")).contains("Measure tp1x1 at concurrency 4 (every")
    );
    let short = under(&stored, "latency.p99=1h");
    assert!(message(&short).contains("Measure tp1x1 at concurrency 32 (its point could not"));
    assert!(analysis::cannot_answer(&short).unwrap().contains("Run the sweep with this SLO"));
    assert!(message(&short).starts_with("No candidate was shown to meet"));
    assert_eq!(short.nearest_misses[0].excluded[0].reason, "SloNotJudged");
    assert!(points(&short).iter().all(|point| point.warns_of(WarningReason::SloNotJudged)));

    let mut old = stored.clone();
    old.trials[0].status.points[1].request_times = None;
    let partly = under(&old, "latency=1h").recommendations.remove(0);
    assert_eq!(partly.load.concurrency, Some(8));
    assert!(partly.caveats.join(" ").contains("tp1x1 at concurrency 32 (its point"), "{partly:?}");
    old.trials[0].status.points[0].request_times = None;
    let why = analysis::cannot_answer(&under(&old, "latency=1h")).unwrap();
    assert!(why.contains("not stored") && why.contains("concurrency 32"), "{why}");
    assert_eq!(under(&old, "latency.p90=1h").recommendations[0].load.concurrency, Some(32));
}

#[test]
fn a_ladder_and_a_search_under_a_looser_slo_use_their_short_points_and_say_so() {
    for search in ["", "search: {}"] {
        let stored = run(&format!(
            "gpus: 1, workload: {{{LENGTHS}}}, objective: {{slo: {{tpot: 45ms, attainment: 0.9}}, {search}}}"
        ));
        let (own, looser) = (&stored.recommendations[0], under(&stored, "tpot=1s,attainment=0.9"));
        let best = &looser.recommendations[0];
        assert!(best.score.unwrap() > 1.1 * own.score.unwrap(), "{own:?} {best:?}");
        assert!(best.caveats.join(" ").contains("Measure tp1x1 at"), "{best:?}");
    }
}

#[test]
fn the_ladder_and_the_search_end_near_a_limit_on_a_percentile() {
    for (limit, ms, search) in [
        ("tpot: {p50: 50ms}", 50.0, ""),
        ("latency: {p99: 2500ms}", 2500.0, ""),
        ("ttft: {p95: 200ms}", 200.0, "search: {}"),
        ("tpot: {mean: 60ms}", 60.0, "search: {}"),
    ] {
        let slo = format!("slo: {{percentiles: {{{limit}}}}}");
        let results =
            run(&format!("gpus: 1, workload: {{{LENGTHS}}}, objective: {{{slo}, {search}}}"));
        let (answer, points) = (&results.recommendations[0], points(&results));
        let best = points.iter().rfind(|point| point.load == answer.load).unwrap();
        let percentile = best.slo.unwrap().percentile.unwrap();
        assert!((0.85 * ms..=ms).contains(&percentile.measured_ms), "{limit}: {percentile:?}");
        assert!(!best.explores() && best.sent() >= percentile.statistic.requests_to_judge());
        assert!(answer.interval.is_some_and(|range| range.high.is_finite()), "{answer:?}");
        let mut cut =
            points.iter().filter(|point| point.was_cut_for(CutReason::SloMissed)).peekable();
        assert!(search.is_empty() || cut.peek().is_some(), "{limit}");
        assert!(cut.all(|point| point.slo.unwrap().percentile.unwrap().is_broken()));
    }
}

#[test]
fn a_point_too_short_for_its_percentile_is_made_longer() {
    for (load, objective, tries) in [
        ("concurrency: [2], requests: 8", "", 1),
        ("concurrency: [2]", "earlyStop: {precision: 0.5}", 1),
        ("concurrency: [2], duration: 5s", "", 2),
        ("rate: [2], duration: 5s", "", 1),
        ("rate: [2]", "", 2),
    ] {
        let slo = "slo: {percentiles: {latency: {p99: 1h}}}";
        let results = run(&format!(
            "gpus: 1, workload: {{outputTokens: 16, {load}}}, objective: {{{slo}, {objective}}}"
        ));
        let points = points(&results);
        let (last, earlier) = points.split_last().unwrap();
        assert!(
            points.len() == tries && last.sent() >= 300 && last.score().is_some(),
            "{load}: {points:?}"
        );
        assert!(
            earlier.iter().all(|point| point.score().is_none() && point.slo.unwrap().undecided)
        );
    }
}

#[test]
fn an_edit_of_the_listed_loads_measures_only_the_new_ones() {
    let edit = |sweep: Sweep, workload: &str| {
        let plan =
            plan(&format!("gpus: 2, repeats: 2, workload: {{outputTokens: 16, {workload}}}"));
        let sweep = sweep.run(&plan, &model);
        let results = results(&plan, &sweep);
        let loads = |trial: &crate::api::status::Trial| {
            let each = trial.status.points.iter();
            Vec::from_iter(
                each.map(|point| (point.load.concurrency.unwrap(), point.measured_in.is_some())),
            )
        };
        let each = Vec::from_iter(results.trials.iter().map(loads));
        assert!(each.len() == 4 && each.iter().all(|own| *own == each[0]), "{each:?}");
        assert_eq!(sweep.status.trials.succeeded, 4);
        (sweep, each[0].clone())
    };
    let (sweep, loads) = edit(Sweep::new(0), "concurrency: [2, 16]");
    assert_eq!(loads, [(2, false), (16, false)]);
    let (sweep, loads) = edit(sweep, "concurrency: [2, 8, 16]");
    assert_eq!(loads, [(2, true), (16, true), (8, false)]);
    let spent = sweep.gpu_hours();
    let (sweep, loads) = edit(sweep, "concurrency: [8, 16]");
    assert_eq!((loads, sweep.gpu_hours()), (vec![(16, true), (8, true)], spent));
    assert_eq!(edit(sweep, "concurrency: [8, 16], inputTokens: 9").1, [(8, false), (16, false)]);
}
