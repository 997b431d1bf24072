//! `api: command`: the user's own benchmark program.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use crate::support::{machine::Machine, served::warning, *};

fn with_script(script: &str, changes: &str) -> Value {
    let mut sweep = sweep(
        "{workload: {api: command, inputTokens: null, outputTokens: null, requests: 7, concurrencyPerReplica: [3]}}",
    );
    sweep["spec"]["workload"]["command"] = json!(["sh", "-c", script]);
    json_patch::merge(&mut sweep["spec"]["workload"], &yaml(changes));
    sweep
}

fn csv_row(machine: &Machine) -> HashMap<String, String> {
    let text = machine.read("out/results.csv");
    csv::Reader::from_reader(text.as_bytes()).deserialize().next().unwrap().unwrap()
}

#[test]
fn a_command_runs_once_per_replica_with_its_address_and_share_and_is_timed() {
    let machine = Machine::new();
    let script = "echo $(SWEEP_URL) $(SWEEP_REQUESTS) $SWEEP_CONCURRENCY $(SWEEP_PORT) >> ran-$(SWEEP_REPLICA); sleep 3600 & sleep 1";
    let run = machine.run(&with_script(script, "{}"));
    let line = |port: u16, requests: u32| format!("http://127.0.0.1:{port} {requests} 3 {port}\n");
    assert_eq!(
        [machine.read("ran-0"), machine.read("ran-1")],
        [line(machine.port, 4), line(machine.port + 10, 3)]
    );
    let point = run.point();
    assert!(number(&point["durationSeconds"]) >= 1.0 && point["latencyMs"].is_null());
    assert_eq!(
        (&point["requests"], &point["valid"]),
        (&json!({"ok": 0, "failed": 0, "assumed": 7}), &json!(true))
    );
    let rate = number(&point["requestsPerSecond"]);
    assert!((rate * number(&point["durationSeconds"]) - 7.0).abs() < 0.01, "{point}");
    let row = csv_row(&machine);
    assert_eq!([&row["requests.ok"], &row["requests.assumed"]], ["", "7"]);
    assert_mentions(&machine.read("out/report.html"), &["not counted", "(assumed)"]);
    assert_mentions(&warning(point, "CountsAssumed"), &["no result file"]);

    let uncounted = Machine::new().run(&with_script("true", "{requests: null}"));
    assert_eq!(
        (&uncounted.point()["requestsPerSecond"], &uncounted.point()["valid"]),
        (&json!(null), &json!(false))
    );
}

#[test]
fn a_result_file_is_read_and_its_percentiles_are_not_averaged() {
    let script = r#"echo '{"duration": 100, "completed": $(SWEEP_REQUESTS), "failed": 0, "total_input_tokens": 50, "total_output_tokens": 1000,
        "mean_ttft_ms": 1$(SWEEP_REPLICA), "median_ttft_ms": 9, "p99_ttft_ms": 30}' > $(SWEEP_RESULT_FILE)"#;
    let run = Machine::new().run(&with_script(script, "{}"));
    let point = run.point();
    assert_eq!(
        (&point["outputTokens"], &point["ttftMs"]),
        (&json!(2000), &json!({"mean": 10.4286}))
    );
    assert_eq!(point["replicas"][1]["ttftMs"], json!({"mean": 11.0, "p50": 9.0, "p99": 30.0}));
    assert!((number(&point["outputTokensPerSecond"]) - 20.0).abs() < 1.0, "{point}");

    let few = Machine::new().run(&with_script(
        r#"echo '{"duration": 1, "completed": 1, "num_prompts": 2}' > $(SWEEP_RESULT_FILE)"#,
        "{}",
    ));
    assert_eq!(
        (&few.point()["requests"]["failed"], &few.point()["valid"]),
        (&json!(2), &json!(false))
    );
    assert_mentions(&warning(few.point(), "LoadNotDelivered"), &["reports 4 requests"]);
}

#[test]
fn without_a_result_file_the_engines_counts_are_taken() {
    let sending = |requests: &str| {
        let script = format!(
            "{} bench --url $(SWEEP_URL) --requests {requests} --input-tokens 10 --output-tokens 4 --warmup-requests 0",
            binary().display()
        );
        Machine::new().run(&with_script(&script, "{}")).point().clone()
    };
    let all = sending("$(SWEEP_REQUESTS)");
    assert_eq!(
        json!([all["requests"], all["inputTokens"], all["outputTokens"], all["warnings"]]),
        json!([{"ok": 7, "failed": 0}, 70, 28, []])
    );
    let few = sending("1");
    assert_eq!((&few["requests"]["ok"], &few["valid"]), (&json!(2), &json!(false)));
    assert_mentions(&warning(&few, "LoadNotDelivered"), &["the engine reports 2 requests"]);
}

#[test]
fn a_result_in_which_one_replica_made_no_tokens_is_not_valid() {
    let script = r#"echo '{"duration": 1, "completed": $(SWEEP_REQUESTS), "total_output_tokens": $(SWEEP_REPLICA)e3}' > $(SWEEP_RESULT_FILE)"#;
    let run = Machine::new().run(&with_script(script, "{}"));
    assert_eq!(
        (&run.point()["valid"], &run.results["recommendations"]),
        (&json!(false), &json!([]))
    );
    assert_mentions(&warning(run.point(), "TokenCountsOff"), &["replica 0 made 0 output tokens"]);
}

#[test]
fn an_slo_is_refused_since_a_commands_requests_cannot_be_judged() {
    let mut sweep = with_script("true", "{}");
    sweep["spec"]["objective"] = json!({"slo": {"latency": "1h"}});
    let run = Machine::new().run(&sweep);
    assert_eq!(run.code, Some(2));
    assert_mentions(&run.output, &["objective.slo", "cannot be judged for a command"]);
}

#[test]
fn the_seed_differs_by_replica_point_and_repeat_but_not_by_layout() {
    let machine = Machine::new();
    let mut sweep = with_script(
        "echo $(SWEEP_SEED) >> seeds-$(SWEEP_TP)-$(SWEEP_REPLICA)",
        "{concurrencyPerReplica: [1, 2]}",
    );
    sweep["spec"]["layouts"] = json!([{"tp": 1}, {"tp": 2}]);
    sweep["spec"]["repeats"] = json!(2);
    machine.run(&sweep).trial();
    assert_eq!(machine.read("seeds-1-0"), machine.read("seeds-2-0"));
    let seeds = machine.read("seeds-1-0") + &machine.read("seeds-1-1");
    let seeds = BTreeSet::from_iter(seeds.lines().map(|seed| seed.parse::<i32>().unwrap()));
    assert!(seeds.len() == 8 && seeds.iter().all(|seed| *seed >= 0), "{seeds:?}");
}

#[test]
fn a_commands_failure_is_the_trials() {
    let run = Machine::new().run(&with_script(
        "[ $(SWEEP_REPLICA) = 0 ] && sleep 3600; echo no such dataset; exit 3",
        "{}",
    ));
    let failure = run.failure("ClientFailed");
    assert_eq!(
        [&failure["replica"], &failure["exitCode"], &failure["logTail"]],
        [&json!(1), &json!(3), &json!("no such dataset")]
    );
    assert_eq!(run.trials()[0]["attempt"], 1);

    assert_mentions(
        &Machine::new().run(&with_script("sleep 3600", "{timeout: 500ms}")).failure("Stalled")["message"],
        &["did not end within"],
    );
    assert_mentions(
        &Machine::new()
            .run(&with_script("echo {} > $(SWEEP_RESULT_FILE)", "{}"))
            .failure("ClientFailed")["message"],
        &["needs `completed`"],
    );
}
