//! Generated conversations and pictures, and speculative decoding.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::{machine::Machine, served::*, *};

fn distinct<'a>(values: impl IntoIterator<Item = &'a Value>) -> usize {
    BTreeSet::from_iter(values.into_iter().map(Value::to_string)).len()
}

/// The messages of each request, by the conversation that its header names.
fn by_session(requests: &Value) -> BTreeMap<&str, Vec<&[Value]>> {
    let mut sessions: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for request in items(requests) {
        if let Some(id) = request["headers"]["x-session-id"].as_str() {
            sessions.entry(id).or_default().push(items(&request["body"]["messages"]));
        }
    }
    sessions
}

#[test]
fn a_conversation_grows_by_the_servers_replies_and_has_figures_by_turn() {
    let served = Served::simulated("--speed 10");
    let point = served.bench(
        "--turns 3 --think-time 50ms --concurrency 2 --requests 12 --input-tokens 40 --output-tokens 8 --warmup-requests 1 --records records",
    );
    let requests = served.requests();
    let sessions = by_session(&requests);
    assert_eq!(sessions.len(), 4);
    for turns in sessions.values() {
        let [first, second, third] = turns[..] else { panic!("{turns:?}") };
        assert!(first == &third[..1] && second == &third[..3]);
        assert_eq!(third[3], json!({"role": "assistant", "content": " word".repeat(8)}));
        assert_eq!(distinct(third.iter().step_by(2)), 3);
    }
    assert_eq!(each(&point["turns"], "/inputTokens"), json!([4 * 40, 4 * 88, 4 * 136]));
    // The earlier turns but for their last token, in whole blocks of 16.
    assert_eq!(each(&point["turns"], "/cachedTokens"), json!([0, 4 * 32, 4 * 80]));
    for reason in ["CacheHit", "TokenCountsOff", "LoadNotDelivered"] {
        assert_eq!(warning(&point, reason), "");
    }

    let records = json_lines(&served.machine.read("records"));
    let first = Vec::from_iter(items(&records).iter().filter(|record| record["prompt"] == 0));
    let due = |turn: usize| first[turn]["dueAt"].as_str().unwrap().parse::<jiff::Timestamp>();
    let gap = due(1).unwrap().duration_since(due(0).unwrap()).as_secs_f64() * 1e3;
    assert!(gap >= number(&first[0]["latencyMs"]) + 50.0, "{first:?}");
}

#[test]
fn a_failed_turn_keeps_its_conversation_going_and_a_short_rate_says_so() {
    let served = Served::simulated("--speed 10 --fault error-every=2");
    let point = served.bench(
        "--turns 3 --think-time 200ms --rate 1000 --requests 6 --input-tokens 5 --output-tokens 4 --warmup-requests 0 --header X-Session-Id:mine",
    );
    assert_eq!((&point["requests"]["ok"], &point["requests"]["failed"]), (&json!(3), &json!(3)));
    assert_mentions(&warning(&point, "LoadNotSteady"), &["never came at the full rate"]);
    let requests = served.requests();
    assert_eq!(by_session(&requests)["mine"].len(), 6);
    let words = |message: &Value| message["content"].as_str().unwrap().split_whitespace().count();
    let last = items(&requests[5]["body"]["messages"]);
    assert_eq!(Vec::from_iter(last.iter().map(words)), [5, 4, 5, 4, 5]);
}

#[test]
fn later_turns_hit_the_prompt_cache_of_llama_cpp() {
    let served = Served::llama(
        "--ctx-size 1024 --parallel 1 --spec-type ngram-simple --spec-ngram-simple-size-n 1 --spec-ngram-simple-size-m 2",
    );
    let point =
        served.bench("--turns 3 --requests 6 --input-tokens 48 --output-tokens 12 --seed 1");
    for turns in items(&point["turns"]).windows(2) {
        // More than the earlier prompt is cached only if the history has the reply that it made.
        assert!(number(&turns[1]["cachedTokens"]) > number(&turns[0]["inputTokens"]), "{point}");
    }
    assert_eq!(each(&point["turns"], "/requests/ok"), json!([2, 2, 2]));
    assert_eq!(warning(&point, "CacheHit") + &warning(&point, "TokenCountsOff"), "");
    assert!((0.0..=1.0).contains(&number(&point["draftAcceptanceRate"])), "{point}");
    assert_mentions(&warning(&point, "SpeculationOnRandomPrompts"), &["workload.dataset"]);
}

#[test]
fn each_message_has_new_pictures_whose_tokens_do_not_trip_the_length_check() {
    let served = Served::simulated("--speed 10");
    let flags = r#"--images {"count":2,"width":280,"height":140} --turns 2 --requests 4 --input-tokens 20 --output-tokens 4"#;
    let point = served.bench(flags);
    assert_eq!(point["imageTokens"], 2 * 10 * 5);
    assert_eq!(each(&point["turns"], "/inputTokens"), json!([2 * 120, 2 * 244]));
    let requests = served.requests();
    let mut pictures = Vec::new();
    for turns in by_session(&requests).values() {
        assert_eq!(turns[0][0], turns[1][0], "the history keeps its pictures");
        pictures.extend([0, 2].into_iter().flat_map(|at| &items(&turns[1][at]["content"])[1..]));
    }
    assert_eq!((pictures.len(), distinct(pictures)), (8, 8));
    for point in [point, served.bench(&format!("{flags} --warmup-requests 0"))] {
        assert_eq!(warning(&point, "CacheHit") + &warning(&point, "TokenCountsOff"), "");
    }
}

#[test]
fn a_search_keeps_up_its_conversations_rate_and_each_on_one_replica() {
    let machine = Machine::new();
    let run = machine.run_undisturbed(&sweep(
        "{server: {args: [--load-time=0s, --speed=5, --draft-tokens=2, --draft-acceptance=0.5]},
          workload: {turns: 3, thinkTime: 400ms, concurrencyPerReplica: null, requests: 90, arrival: constant},
          objective: {slo: {latency: 1h}, search: {minRate: 60, maxRate: 60}}}",
    ));
    let point = &run.trial()["points"][1];
    assert_eq!(each(&point["turns"], "/requests/ok"), json!([30, 30, 30]), "{point}");
    // Conversations last at least 0.8 s, and those of that time lead in.
    assert!(number(&point["warmupRequests"]) >= 0.8 * 60.0, "{point}");
    let served = number(&point["requestsPerSecond"]) * number(&point["durationSeconds"]);
    assert!(
        served > 100.0,
        "the rate leaves out the conversations around the measured ones: {point}"
    );
    assert!(point["slo"]["met"] == true && point["steady"].is_object(), "{point}");

    assert!((number(&point["draftAcceptanceRate"]) - 0.5).abs() < 0.01, "{point}");
    assert_mentions(&run.results["recommendations"][0]["caveats"], &["used speculative decoding"]);

    let name = run.trial()["name"].as_str().unwrap();
    let records = machine.read(&format!("out/requests/{name}/attempt-1-client-0.jsonl"));
    let records = json_lines(&records);
    let of_point = items(&records).iter().filter(|record| record["point"] == 1);
    let places =
        Vec::from_iter(of_point.map(|record| json!([record["prompt"], record["replica"]])));
    assert_eq!((distinct(&places), distinct(places.iter().map(|place| &place[1]))), (30, 2));

    assert_mentions(&machine.read("out/results.csv"), &["turns.3.ttftMs.p99"]);
    assert_mentions(
        &machine.read("out/report.html"),
        &["the rate counts every turn, so 20.0 begin"],
    );
}
