//! The search, early stopping and budgets, with real clients. `tests/simulation/study` tests their logic.

use serde_json::json;

use crate::support::{machine::Machine, *};

#[test]
fn a_search_brackets_the_rate_at_which_a_queue_forms() {
    // One clip at a time, in 100 ms: evenly spaced requests wait only above 10 a second.
    let run = Machine::new().run(&sweep(
        "{gpus: 1, server: {args: [--load-time=0s, --video-time=1s]},
          workload: {api: images, inputTokens: null, outputTokens: null, concurrencyPerReplica: null, requests: 40, arrival: constant},
          objective: {slo: {latency: 400ms, attainment: 0.9}, search: {precision: 0.25}, pricePerGpuHour: 3.6}}",
    ));
    let (points, answer) = (&run.trial()["points"], &run.results["recommendations"][0]);
    assert_eq!((&points[0]["search"], &points[1]["search"]), (&json!("probe"), &json!("bracket")));
    assert_eq!((&run.trial()["attempt"], &points[1]["routing"]), (&json!(1), &json!("leastOpen")));
    let found = number(&answer["load"]["rate"]);
    let above = items(points).iter().filter(|point| point["load"]["rate"].as_f64() > Some(found));
    let nearest = above
        .min_by(|a, b| number(&a["load"]["rate"]).total_cmp(&number(&b["load"]["rate"])))
        .unwrap();
    // A busy test machine can only lower it.
    assert!(found < 11.0 && number(&nearest["load"]["rate"]) < 1.26 * found, "{}", run.output);
    assert!(nearest["slo"]["met"] == false || nearest["valid"] == false);
    assert_eq!(answer["interval"]["basis"], "withinRun");
    assert!(
        (number(&answer["costPerRequest"]) * number(&answer["requestsPerSecond"]) - 0.001).abs()
            < 1e-7
    );
}

#[test]
fn a_point_that_has_failed_is_cut_short_and_the_nearest_miss_is_named() {
    // Whole, each point would take an hour.
    let run = Machine::new().run_undisturbed(&sweep(
        "{workload: {concurrencyPerReplica: null, requests: 36000},
          objective: {slo: {tpot: 1ms, attainment: 1}, search: {minRate: 10, maxRate: 10}}}",
    ));
    let point = &run.trial()["points"][1];
    assert_eq!(
        (&point["cutShort"]["reason"], &point["slo"]["attainment"]),
        (&json!("SloMissed"), &json!(0.0))
    );
    assert_eq!(run.results["recommendations"], json!([]));
    assert_mentions(
        &run.results["nearestMisses"][0]["message"],
        &["Nearest was tp1x2 at 10 requests/s", "p99 TPOT was", "against 1.00 ms"],
    );
    assert_mentions(&run.output, &["No candidate met the SLO"]);
}

#[test]
fn every_client_ends_a_point_that_is_precise_enough() {
    let run = Machine::new().run_undisturbed(&sweep(
        "{workload: {requests: 1000000}, objective: {earlyStop: {precision: 0.2}}}",
    ));
    let point = run.point();
    assert_eq!(
        (&point["cutShort"]["reason"], items(&point["replicas"]).len()),
        (&json!("PreciseEnough"), 2)
    );
    let (interval, figure) =
        (&point["throughputInterval"], number(&point["outputTokensPerSecond"]));
    assert!(number(&interval["low"]) < figure && figure < number(&interval["high"]), "{point}");
}

#[test]
fn a_sweep_that_would_take_hours_ends_within_its_budget_with_a_report() {
    let machine = Machine::new();
    let run = machine.run(&sweep(
        "{layouts: [{tp: 2}, {tp: 1}], workload: {requests: null, duration: 1h}, budget: {wallTime: 15s}}",
    ));
    assert_eq!(
        each(run.trials(), "/points/0/cutShort/reason"),
        json!(["Budget", "Budget"]),
        "{}",
        run.output
    );
    let hours = &run.results["gpuHours"];
    let measured: f64 =
        items(&each(run.trials(), "/points/0/durationSeconds")).iter().map(number).sum();
    assert!((number(&hours["measuring"]) * 3600.0 / 2.0 - measured).abs() < 0.01, "{hours}");
    assert!(
        number(&hours["loading"]) > 0.0 && number(&hours["total"]) > number(&hours["measuring"])
    );
    assert_mentions(&machine.read("out/report.html"), &["its share of the budget"]);
}
