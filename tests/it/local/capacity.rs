//! What a score is made of, with real clients. `tests/simulation/study` tests the logic.

use std::sync::{
    Mutex,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use serde_json::{Value, json};

use crate::support::{machine::Machine, served::*, *};

#[test]
fn replies_that_come_in_one_chunk_are_not_served_faster_in_the_steady_part() {
    let served = Served::scripted(|call| {
        call.wait_until(400);
        call.answer(call.prompt_words(), call.limit());
    });
    for length in ["", "--requests 100"] {
        let point = served.bench(&format!(
            "--model m --concurrency 20 --output-tokens 8 --input-tokens 16 {length}"
        ));
        // 20 slots of 8 tokens in 0.4 s. A busy test machine can only lower it.
        assert!(number(&point["steady"]["outputTokensPerSecond"]) <= 404.0, "{point}");
    }
}

#[test]
fn a_compile_at_the_first_batch_is_over_before_anything_is_measured() {
    for length in ["", "--requests 24"] {
        let (open, compiled) = (AtomicU64::new(0), Mutex::new(false));
        let served = Served::scripted(move |call| {
            open.fetch_add(1, Relaxed);
            call.wait_until(100);
            let mut compiled = compiled.lock().unwrap();
            if open.load(Relaxed) > 1 && !std::mem::replace(&mut *compiled, true) {
                call.wait_until(3000);
            }
            drop(compiled);
            open.fetch_sub(1, Relaxed);
            call.answer(call.prompt_words(), call.limit());
        });
        let point = served.bench(&format!(
            "--model m --concurrency 8 --output-tokens 4 --input-tokens 16 {length}"
        ));
        assert!(number(&point["latencyMs"]["p99"]) < 2500.0, "{point}");
        assert_eq!(point["requests"]["ok"], if length.is_empty() { 40 } else { 24 });
    }
}

fn write_conversations(machine: &Machine, count: u32, turns: u32) {
    let conversation = |number: u32| {
        let turn = |turn: u32| {
            let question = format!("question {turn} of conversation {number}");
            [json!({"from": "human", "value": question}), json!({"from": "gpt", "value": "yes"})]
        };
        json!({"conversations": Vec::from_iter((0..turns).flat_map(turn))}).to_string() + "\n"
    };
    std::fs::write(machine.path("chats.jsonl"), String::from_iter((0..count).map(conversation)))
        .unwrap();
}

#[test]
fn conversations_in_a_search_are_scored_at_what_was_served() {
    let machine = Machine::new();
    write_conversations(&machine, 100, 6);
    // Four requests at a time, each in four steps of at least 25 ms: at most 40 a second.
    let run = machine.run(&sweep(
        "{gpus: 1, server: {args: [--load-time=0s, --max-batch=4, --step-time=25ms]},
          workload: {dataset: chats.jsonl, inputTokens: null, outputTokens: 4, concurrencyPerReplica: null, requests: 180, arrival: constant},
          objective: {slo: {latency: 1h}, search: {minRate: 56, maxRate: 56}}}",
    ));
    let point = &run.trial()["points"][1];
    assert_eq!((&point["load"]["rate"], &point["slo"]["attainment"]), (&json!(56.0), &json!(1.0)));
    assert!(number(&point["steady"]["goodputPerSecond"]) < 42.0, "{point}");
}

#[test]
fn a_concurrency_ladder_works_with_a_small_file_and_says_that_capacity_was_not_reached() {
    let machine = Machine::new();
    write_conversations(&machine, 60, 1);
    let run = machine.run_undisturbed(&sweep(
        "{gpus: 1, server: {args: [--load-time=0s, --step-time=40ms]},
          workload: {dataset: chats.jsonl, inputTokens: null, outputTokens: 4, concurrencyPerReplica: null, requests: null}}",
    ));
    let last = items(&run.trial()["points"]).last().unwrap();
    assert!(last["purpose"] == "confirm" && number(&last["promptsUsed"]) <= 60.0, "{last}");
    assert_mentions(
        &run.results["recommendations"][0]["caveats"],
        &["Capacity was not reached by tp1x1", "The dataset was too small"],
    );
}

#[test]
fn an_early_point_leaves_enough_of_a_small_file_for_the_later_ones() {
    let machine = Machine::new();
    write_conversations(&machine, 3 * (2 + 4 + 16), 1);
    let run = machine.run(&sweep(
        "{gpus: 1, server: {args: [--load-time=0s]},
          workload: {dataset: chats.jsonl, inputTokens: null, outputTokens: 4, requests: null,
                     scenarios: [{name: a, concurrency: [2, 4]}, {name: b, concurrency: [16]}]}}",
    ));
    assert_eq!(each(&run.trial()["points"], "/requests/ok"), json!([6, 12, 48]));
}

#[test]
fn a_search_stops_within_two_points_where_no_lower_rate_would_help_and_says_why() {
    let run = Machine::new().run_undisturbed(&sweep(
        "{gpus: 1, server: {args: [--load-time=0s, --fault=short-replies=2]},
          workload: {concurrencyPerReplica: null, requests: 40}, objective: {slo: {ttft: 1s}, search: {}}}",
    ));
    assert_eq!(each(&run.trial()["points"], "/valid"), json!([false, false]));
    assert_mentions(&run.results["message"], &["tp1x1, scenario default", "8.00 were asked for"]);
}

#[test]
fn a_candidate_that_dies_in_a_second_scenario_is_listed_as_excluded_from_the_first() {
    let machine = Machine::new();
    let run = machine.run_undisturbed(&sweep(
        "{layouts: [{tp: 1}, {tp: 2}], server: {args: [--load-time=0s, '--fault=exit-after=14,tp=2']},
          workload: {scenarios: [{name: first}, {name: second, requests: 20}]}}",
    ));
    let died = items(run.trials()).iter().find(|trial| trial["candidate"] == "tp2x1").unwrap();
    assert_eq!(each(&died["points"], "/scenario"), json!(["first"]));
    for answer in items(&run.results["recommendations"]) {
        let excluded: [Value; 2] =
            ["/candidate", "/reason"].map(|key| each(&answer["excluded"], key));
        assert_eq!(excluded, [json!(["tp2x1"]), json!(["ServerExited"])]);
    }
    assert_eq!(each(&run.results["recommendations"], "/scenario"), json!(["first", "second"]));
    assert_mentions(&run.output, &["EXCLUDED"]);
    assert_mentions(&machine.read("out/report.html"), &[">Excluded<"]);
    assert_mentions(&machine.read("out/summary.md"), &["| tp2x1 | ServerExited |"]);
}
