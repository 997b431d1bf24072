//! Traces: how `plan` reads them, their shared prefixes, and the search for their speed.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::support::{machine::Machine, served::*, *};

fn lines(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

/// Three chats take turns. Each has a system prompt of one block, then two blocks of its own, and
/// grows by a block a turn. llama.cpp saves a prompt only if the next shares under half of it.
fn three_chats(block_tokens: u32) -> String {
    let row = |nth: u32| {
        let (chat, turn) = (nth % 3, nth / 3);
        let ids =
            Vec::from_iter([0].into_iter().chain((0..turn + 2).map(|own| 1 + 10 * chat + own)));
        let tokens = block_tokens * ids.len() as u32;
        json!({"timestamp": 200 * nth, "input_length": tokens, "output_length": 1, "hash_ids": ids})
    };
    lines((0..9).map(row))
}

/// The share of its blocks that repeat: all but one of the system prompt, and four of each chat.
const REPEATED_SHARE: f64 = 23.0 / 36.0;

#[test]
fn on_real_llama_cpp_the_hit_rate_is_what_the_hash_ids_imply() {
    let served = Served::llama("--parallel 1");
    served.write("trace.jsonl", three_chats(16));
    let point = served.bench("--api completions --trace trace.jsonl --warmup-requests 0 --seed 1");
    assert_eq!(point["inputTokens"], 36 * 16);
    let hit_rate = number(&point["cachedTokens"]) / number(&point["inputTokens"]);
    println!("hit rate {hit_rate:.3}, where the file implies {REPEATED_SHARE:.3}");
    assert!((hit_rate - REPEATED_SHARE).abs() < 0.1, "{point}");
    assert_eq!(warning(&point, "CacheHit"), "");
}

#[test]
fn the_cache_check_allows_the_hits_that_hash_ids_imply_and_no_more() {
    let served = Served::simulated("");
    served.write("trace.jsonl", three_chats(64));
    let flags =
        "--api completions --trace trace.jsonl --trace-speed 4 --warmup-requests 0 --seed 1";
    let first = served.bench(flags);
    assert!(
        number(&first["cachedTokens"]) > 0.0 && warning(&first, "CacheHit").is_empty(),
        "{first}"
    );
    assert_mentions(&warning(&served.bench(flags), "CacheHit"), &["hash_ids ask for 64%"]);
}

#[test]
fn plan_says_how_it_read_each_file_and_what_to_set_if_it_cannot() {
    let machine = Machine::new();
    fs::write(machine.path("chats.jsonl"), three_chats(16)).unwrap();
    fs::write(machine.path("log.csv"), "sent,isl,tenant\n0,5,a\n2.5,7,b\n").unwrap();
    let plan = |options: &str, flags: &[&str]| {
        machine.write(&sweep(&format!(
            "{{workload: {{inputTokens: null, concurrencyPerReplica: null, requests: null, scenarios: [{{name: a, trace: chats.jsonl}},
              {{name: b, trace: log.csv, {options}}}, {{name: c, dataset: /data/in-a-pod.csv}}]}}}}"
        )));
        let output = machine.gpusweep().args(["plan", "sweep.yaml"]).args(flags).output().unwrap();
        (output.status.code(), text(&output.stdout), text(&output.stderr))
    };
    let (code, _, error) = plan("", &[]);
    assert_eq!(code, Some(2));
    assert_mentions(
        &error,
        &["log.csv:2:", "`isl`, `sent`, `tenant`", "workload.columns.timestamp"],
    );
    assert_mentions(
        &plan("columns: {timestamp: sent}", &[]).2,
        &["from 0 to 2.5", "workload.traceTimeUnit"],
    );

    let options = "columns: {timestamp: sent}, traceTimeUnit: s";
    let (code, printed, _) = plan(options, &[]);
    assert_eq!(code, Some(0));
    assert_mentions(
        &printed,
        &[
            "Trace chats.jsonl: JSON Lines in Mooncake form, 9 row(s)",
            "in blocks of 16 tokens",
            "prompt tokens: p50 64, p90 80, p99 80, max 80",
            "span: 1.60 s, with a mean rate of 5.00",
            "repeated prefixes: 64%",
            "times from `sent` (seconds)\n  not used: `tenant`",
            "Dataset /data/in-a-pod.csv is not on this machine",
        ],
    );
    let printed: Value = serde_json::from_str(&plan(options, &["--json"]).1).unwrap();
    assert_eq!(each(&printed["files"], "/arrivals/spanSeconds"), json!([1.6, 2.5, null]));
}

#[test]
fn bench_takes_the_same_choices_as_flags() {
    let served = Served::simulated("");
    served.write("log.csv", "sent,size,reply,blocks\n0,30,2,\"[1, 2]\"\n0.05,30,3,\"[1, 3]\"\n");
    let flags = "--trace log.csv --columns timestamp=sent,inputTokens=size,outputTokens=reply,hashIds=blocks";
    let (code, error) = served.refused(flags);
    assert_eq!(code, Some(2));
    assert_mentions(&error, &["set --trace-time-unit"]);
    let point = served.bench(&format!(
        "{flags} --trace-time-unit s --trace-block-tokens 20 --warmup-requests 0 --seed 1"
    ));
    assert_eq!([&point["inputTokens"], &point["outputTokens"]], [60, 5]);
    let sent = served.requests();
    let [a, b] =
        [0, 1].map(|nth| sent[nth]["body"]["messages"][0]["content"].as_str().unwrap().split(' '));
    // The next word may be the same by chance.
    assert!((20..22).contains(&a.zip(b).take_while(|(a, b)| a == b).count()));
}

#[test]
fn each_replay_of_a_trial_has_prompts_that_no_cache_has_seen() {
    let machine = Machine::new();
    let rows = [
        json!({"timestamp": 0, "prompt": "a"}),
        json!({"timestamp": 50, "messages": [{"role": "user", "content": "b"}]}),
    ];
    fs::write(machine.path("trace.jsonl"), lines(rows)).unwrap();
    let run = machine.run(&sweep(
        "{gpus: 1, server: {args: [--load-time=0s, --request-log=sent]},
          workload: {trace: trace.jsonl, traceSpeed: [1, 2], inputTokens: null, concurrencyPerReplica: null, requests: null, warmupRequests: 0}}",
    ));
    assert_mentions(&run.output, &["read trace.jsonl as JSON Lines", "`timestamp` (milliseconds)"]);
    let sent = each(&json_lines(&machine.read("sent")), "/body/messages/0/content");
    let sent = BTreeSet::from_iter(items(&sent).iter().filter_map(Value::as_str));
    assert_eq!(sent, ["a", "b", "1. a", "1. b"].into());
}

#[test]
fn a_search_finds_how_many_times_its_trace_a_layout_takes() {
    // One image at a time, in 100 ms. The trace has one every 250 ms, so a queue forms above speed 2.5.
    let machine = Machine::new();
    let rows = (0..16).map(|nth| json!({"timestamp": 250 * nth, "prompt": "A kite"}));
    fs::write(machine.path("trace.jsonl"), lines(rows)).unwrap();
    let run = machine.run_undisturbed(&sweep(
        "{gpus: 1, server: {args: [--load-time=0s, --video-time=1s]},
          workload: {api: images, trace: trace.jsonl, inputTokens: null, outputTokens: null, concurrencyPerReplica: null, requests: null},
          objective: {slo: {latency: 400ms, attainment: 0.9}, search: {precision: 1}}}",
    ));
    let points = &run.trial()["points"];
    assert_eq!(each(points, "/load/traceSpeed"), json!([1.0, 2.0, 4.0]), "{}", run.output);
    assert_eq!(each(points, "/slo/met"), json!([true, true, false]));
    assert_eq!(run.results["recommendations"][0]["load"], json!({"traceSpeed": 2.0}));
    assert_mentions(&run.output, &["within the SLO at trace speed 2"]);
}
