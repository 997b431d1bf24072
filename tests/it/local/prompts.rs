//! What is sent: synthetic prompts, datasets and traces.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::{machine::Machine, served::*, *};

fn prompts(requests: &Value) -> Vec<String> {
    let prompt = |request: &Value| {
        request["body"]["prompt"]
            .as_str()
            .or(request["body"]["messages"][0]["content"].as_str())
            .unwrap()
            .into()
    };
    items(requests).iter().map(prompt).collect()
}

fn first_words(prompt: &str, count: usize) -> String {
    prompt.split(' ').take(count).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_layout_gets_the_same_prompts_and_no_prefix_repeats_within_a_trial() {
    let machine = Machine::new();
    let run = machine.run(&sweep(
        "{gpus: 4, layouts: [{tp: 4}, {tp: 1}], server: {args: [--load-time=0s, '--request-log=sent-$(SWEEP_TP)']},
          workload: {inputTokens: {min: 8, max: 40}, concurrencyPerReplica: null, concurrency: [4, 8], requests: 16, warmupRequests: 1,
                     scenarios: [{name: a}, {name: b, api: completions, rate: [100]}]}}",
    ));
    let [one, four] = ["sent-4", "sent-1"].map(|log| prompts(&json_lines(&machine.read(log))));
    assert_eq!(
        (one.len(), four.len()),
        (48 + 2, 48 + 8),
        "with a warm-up of each scenario on each replica"
    );
    assert_eq!(BTreeSet::from_iter(&one[2..]), BTreeSet::from_iter(&four[8..]));
    assert_eq!(
        four.iter().map(|prompt| first_words(prompt, 4)).collect::<BTreeSet<_>>().len(),
        four.len()
    );

    let trial = &run.trials()[1];
    assert_eq!(
        each(&trial["points"], "/routing"),
        json!(["equalShares", "equalShares", "leastOpen"])
    );
    let records = |client: u32| {
        json_lines(&machine.read(&format!(
            "out/requests/{}/attempt-1-client-{client}.jsonl",
            trial["name"].as_str().unwrap()
        )))
    };
    assert_eq!([0, 3].map(|client| items(&records(client)).len()), [8 + 16, 8]);
}

#[test]
fn a_trial_that_is_measured_afresh_has_only_its_new_lines() {
    let (machine, sweep) = (Machine::new(), sweep("{}"));
    let name = machine.run(&sweep).trial()["name"].as_str().unwrap().to_owned();
    let file = format!("out/requests/{name}/attempt-1-client-0.jsonl");
    let before = json_lines(&machine.read(&file));
    std::fs::remove_file(machine.path(&format!("out/trials/{name}.json"))).unwrap();
    let again = machine.run(&sweep);
    let after = json_lines(&machine.read(&file));
    assert_eq!(items(&after).len(), again.point()["replicas"][0]["requests"]["ok"]);
    assert_ne!(after[0]["dueAt"], before[0]["dueAt"]);
}

#[test]
fn a_shared_prefix_is_as_long_as_asked() {
    let served = Served::simulated("");
    served.bench("--requests 8 --input-tokens 40 --output-tokens 1 --shared-prefix 0.5 --warmup-requests 0 --seed 1");
    let distinct = |words| {
        prompts(&served.requests())
            .iter()
            .map(|prompt| first_words(prompt, words))
            .collect::<BTreeSet<_>>()
            .len()
    };
    assert_eq!((distinct(20), distinct(22)), (1, 8));

    served.bench("--requests 30 --input-tokens 40 --output-tokens 1 --shared-prefix 0.5 --shared-prefix-count 3 --warmup-requests 0 --seed 2");
    assert_eq!((distinct(20), distinct(24)), (1 + 3, 8 + 30));
}

#[test]
fn cache_hits_are_in_the_report_and_the_csv() {
    let machine = Machine::new();
    let run = machine.run(&sweep(
        "{server: {args: [--load-time=0s, --fault=cache-hits]}, workload: {sharedPrefix: 1}}",
    ));
    assert_eq!(run.point()["cachedTokens"], 64);
    let text = machine.read("out/results.csv");
    let row: BTreeMap<String, String> =
        csv::Reader::from_reader(text.as_bytes()).deserialize().next().unwrap().unwrap();
    assert_eq!([&row["cachedTokens"], &row["cacheHitShare"]], ["64", "1.0"]);
    assert_mentions(&machine.read("out/report.html"), &["Cache hits"]);
}

#[test]
fn lengths_are_exact_by_tokenize_and_else_calibrated_from_usage() {
    let flags = "--requests 10 --input-tokens 1000 --output-tokens 1 --seed 1";
    let exact = Served::simulated("--fault split-words=5").bench(flags);
    assert_eq!((&exact["promptSizing"], &exact["inputTokens"]), (&json!("server"), &json!(10_000)));

    let no_nvml = Served::simulated("--fault split-words=5 --fault no-tokenize");
    let calibrated = no_nvml.bench(flags);
    assert!(
        calibrated["promptSizing"] == "usage"
            && (number(&calibrated["inputTokens"]) - 10_000.0).abs() < 500.0,
        "{calibrated}"
    );
    // With no warm-up allowed, nothing is sent to calibrate, and a warning says what came of that.
    let guessed = no_nvml.bench(&format!("{flags} --warmup-requests 0"));
    assert_eq!((&guessed["promptSizing"], &guessed["valid"]), (&json!("words"), &json!(false)));
    assert_mentions(&warning(&guessed, "TokenCountsOff"), &["where 1000 were asked for"]);
}

#[test]
fn against_real_llama_cpp_our_counts_are_the_servers_own() {
    let served = Served::llama("");
    let counter = |name: &str| {
        served
            .get("/metrics")
            .lines()
            .find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok())
            .unwrap()
    };
    let counters =
        || [counter("llamacpp:prompt_tokens_total"), counter("llamacpp:tokens_predicted_total")];
    let tokenizer = format!("--tokenizer {}", tools("model").join("source").display());
    for (seed, sizing, flags) in [(1, "server", ""), (2, "tokenizer", tokenizer.as_str())] {
        let before = counters();
        let point = served.bench(&format!("--api completions --concurrency 2 --requests 4 --input-tokens 30 --output-tokens 7 --warmup-requests 0 --seed {seed} {flags}"));
        let after = counters();
        assert_eq!(
            [&point["promptSizing"], &point["inputTokens"], &point["outputTokens"]],
            [&json!(sizing), &json!(120), &json!(28)]
        );
        assert_eq!(
            [after[0] - before[0] + number(&point["cachedTokens"]), after[1] - before[1]],
            [120.0, 28.0]
        );
        assert!(point["engine"].is_object() && warning(&point, "CacheHit").is_empty(), "{point}");
    }
    // The same seed again is the mistake that makes a server look faster than it is.
    let repeat = "--api completions --requests 1 --input-tokens 60 --output-tokens 2 --warmup-requests 0 --seed 3";
    served.bench(repeat);
    assert_mentions(&warning(&served.bench(repeat), "CacheHit"), &["came from the prefix cache"]);
}

#[test]
fn a_conversation_is_sent_turn_by_turn_with_its_recorded_history() {
    let served = Served::simulated("");
    let turns =
        [("human", "q1"), ("gpt", "a reply of 20 bytes."), ("human", "q2"), ("gpt", "short")]
            .map(|(from, value)| json!({"from": from, "value": value}));
    served.write("sharegpt.json", format!("{:#}", json!([{"id": "x", "conversations": turns}])));
    assert_eq!(
        served.bench("--dataset sharegpt.json --requests 2 --warmup-requests 0")["outputTokens"],
        5 + 2
    );
    let sent = served.requests();
    assert_eq!(each(&sent[0]["body"]["messages"], "/content"), json!(["q1"]));
    assert_eq!(each(&sent[1]["body"]["messages"], "/role"), json!(["user", "assistant", "user"]));
}

#[test]
fn a_line_may_be_a_whole_request_with_its_own_file() {
    let served = Served::simulated("--video-time 10ms");
    std::fs::create_dir(served.machine.path("data")).unwrap();
    served.write("data/key.png", "frame");
    served.write(
        "data/clips.jsonl",
        r#"{"prompt": "A kite", "seconds": 5, "files": {"input_reference": "key.png"}}"#,
    );
    served.bench(r#"--api video --dialect multipart --dataset data/clips.jsonl --requests 1 --poll-interval 10ms --body {"prompt":"x","seconds":1,"fps":8}"#);
    let file = json!({"name": "key.png", "type": "image/png", "bytes": 5});
    assert_eq!(
        served.requests()[1]["body"],
        json!({"prompt": "A kite", "seconds": "5", "fps": "8", "model": "simulated", "input_reference": file})
    );
}

#[test]
fn a_datasets_prompts_are_not_repeated_across_points_unless_asked() {
    let machine = Machine::new();
    std::fs::write(
        machine.path("prompts.jsonl"),
        (0..10).map(|n| format!("{{\"prompt\": \"question {n}\"}}\r\n")).collect::<String>(),
    )
    .unwrap();
    let with = |more: &str| {
        sweep(&format!(
            "{{server: {{args: [--load-time=0s, --request-log=sent]}}, workload: {{inputTokens: null, dataset: prompts.jsonl, concurrencyPerReplica: null, concurrency: [1, 2, 3], {more}}}}}"
        ))
    };
    let refused = machine.run(&with(""));
    assert_eq!((refused.code, machine.read("sent")), (Some(2), String::new()));
    assert_mentions(
        &refused.output,
        &["has 10 distinct request(s), and a trial needs at least 12"],
    );
    machine.run(&with("requests: 3")).trial();
    let asked: Vec<String> = prompts(&json_lines(&machine.read("sent")))
        .into_iter()
        .filter(|prompt| prompt.starts_with("question ") && prompt.len() == 10)
        .collect();
    assert_eq!((asked.len(), BTreeSet::from_iter(&asked).len()), (9, 9));
    assert_eq!(items(&machine.run(&with("reusePrompts: true")).trial()["points"]).len(), 3);

    std::fs::write(machine.path("prompts.jsonl"), "\"fine\"\n\n{oops}\n").unwrap();
    let refused = machine.run(&with(""));
    assert_eq!(refused.code, Some(2));
    assert_mentions(&refused.output, &["prompts.jsonl:3: key must be a string"]);
}

#[test]
fn a_trace_is_replayed_at_its_times_with_its_lengths() {
    let served = Served::simulated("");
    let line = |(millis, input): (u32, u32)| {
        format!(
            "{}\n",
            json!({"timestamp": millis, "input_length": input, "output_length": 3, "hash_ids": [1]})
        )
    };
    served.write("trace.jsonl", [(5000, 10), (5400, 20), (6000, 30)].map(line).concat());
    let point = served.bench("--trace trace.jsonl --trace-speed 2 --records records");
    assert_eq!(
        [&point["load"], &point["inputTokens"], &point["outputTokens"]],
        [&json!({"traceSpeed": 2.0}), &json!(60), &json!(9)]
    );
    let due = each(&json_lines(&served.machine.read("records")), "/dueAt");
    let mut due: Vec<i64> = items(&due)
        .iter()
        .map(|due| due.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond())
        .collect();
    due.sort_unstable();
    assert_eq!([due[1] - due[0], due[2] - due[0]], [200, 500]);
    assert_eq!(served.requests()[1]["body"]["hash_ids"], json!(null));
}
