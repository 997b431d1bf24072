//! What the client counts, against servers that misbehave.

use serde_json::json;

use crate::support::{machine::Machine, *};

fn with_fault(fault: &str, workload: &str) -> serde_json::Value {
    sweep(&format!(
        "{{gpus: 1, server: {{args: [--load-time=0s, --video-time=100ms, '--fault={fault}']}}, workload: {workload}}}"
    ))
}

#[test]
fn each_scenario_is_measured_at_each_load_on_the_same_servers() {
    let scenarios = "[{name: short, concurrency: [2, 6], requests: 12}, {name: long, api: completions, outputTokens: 20}]";
    let run = Machine::new()
        .run(&sweep(&format!("{{workload: {{clients: 3, scenarios: {scenarios}}}}}")));
    let points = &run.trial()["points"];
    assert_eq!(each(points, "/scenario"), json!(["short", "short", "long"]));
    assert_eq!(each(points, "/load/concurrency"), json!([2, 6, 2]));
    assert_eq!(each(points, "/outputTokens"), json!([96, 96, 80]));
    assert_eq!(each(points, "/inputTokens"), json!([192, 192, 64]));
    // Eight steps of 10 ms each.
    assert!(
        number(&points[0]["ttftMs"]["p50"]) >= 10.0
            && number(&points[0]["latencyMs"]["p50"]) >= 80.0,
        "{points}"
    );
    assert_eq!((&points[0]["energyJoules"], &run.trial()["attempt"]), (&json!(null), &json!(1)));
}

#[test]
fn with_no_load_given_the_concurrency_ladder_climbs_until_the_batch_is_full() {
    let run = Machine::new().run(&sweep(
        "{gpus: 1, server: {args: [--load-time=0s, --max-batch=2, --step-time=50ms]},
          workload: {concurrencyPerReplica: null, requests: null, outputTokens: 4}}",
    ));
    let points = &run.trial()["points"];
    let loads = each(points, "/load/concurrency");
    // A busy test machine can slow one step enough for the next to look like a gain.
    assert!(items(&loads).starts_with(&[1, 2, 4, 8].map(|load| json!(load))), "{loads}");
    assert!(items(&loads).iter().all(|load| number(load) <= 32.0), "{loads}");
    let (last, answer) = (items(points).last().unwrap(), &run.results["recommendations"][0]);
    assert_eq!((&last["purpose"], &last["load"]), (&json!("confirm"), &answer["load"]));
    // Two tokens in a step of at least 50 ms.
    assert!((20.0..40.5).contains(&number(&answer["score"])), "{answer}");
}

#[test]
fn broken_streams_are_failed_requests_and_invalidate_the_point() {
    for (fault, kind) in [("error-every=3", "errorEvent"), ("cut-every=3", "truncated")] {
        let run = Machine::new().run(&with_fault(fault, "{requests: 6}"));
        let point = run.point();
        assert_eq!(point["requests"], json!({"ok": 4, "failed": 2, "failedByKind": {kind: 2}}));
        assert_eq!((&point["valid"], &point["outputTokens"]), (&json!(false), &json!(32)));
        assert_eq!(run.results["recommendations"], json!([]));
        assert_mentions(&run.output, &["1 succeeded (1 with no valid point)", "--retry-failed"]);
    }
}

#[test]
fn counts_without_usage_are_marked_as_estimates() {
    let run = Machine::new().run(&with_fault("no-usage", "{}"));
    assert_eq!(
        (&run.point()["outputTokens"], &run.point()["inputTokens"]),
        (&json!(32), &json!(null))
    );
    assert_mentions(&run.point()["warnings"], &["TokensEstimated"]);
}

#[test]
fn a_failed_poll_is_retried_and_a_cut_clip_is_a_failure() {
    let video = "{api: video, pollInterval: 20ms, inputTokens: null, outputTokens: null}";
    assert_eq!(
        Machine::new().run(&with_fault("fail-poll-every=2", video)).point()["requests"],
        json!({"ok": 4, "failed": 0})
    );
    assert_eq!(
        Machine::new().run(&with_fault("cut-every=3", video)).point()["requests"]["failedByKind"],
        json!({"truncated": 1})
    );
}

#[test]
fn timing_starts_after_a_real_request_whatever_health_says() {
    let run = Machine::new().run(&sweep(
        "{server: {args: [--load-time=3s, --fault=early-health, --fault=slow-health=1500]}}",
    ));
    assert_eq!(run.point()["requests"], json!({"ok": 4, "failed": 0}));
}

#[test]
fn a_proxy_setting_and_a_missing_ca_bundle_change_nothing() {
    let mut machine = Machine::new()
        .env("SSL_CERT_FILE", "/no/such/file")
        .env("SSL_CERT_DIR", "/no/such/folder")
        .env("NO_PROXY", "");
    let nothing_listens = format!("http://127.0.0.1:{}", machine.port + 98);
    for name in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        machine = machine.env(name, &nothing_listens);
    }
    assert_eq!(machine.run(&sweep("{}")).point()["requests"]["ok"], 4);
}

#[test]
fn a_low_open_file_limit_is_raised_or_named() {
    let run_under = |limit: &str| {
        let machine = Machine::new();
        machine.write(&sweep("{gpus: 1, server: {args: [--max-batch=512]}, workload: {concurrencyPerReplica: [512], requests: 512}}"));
        let script = format!("ulimit {limit} && exec \"$0\" run sweep.yaml --out out");
        machine.spawn(machine.command("sh").args(["-c", &script]).arg(binary())).finish()
    };
    assert_eq!(run_under("-Sn 128").point()["requests"], json!({"ok": 512, "failed": 0}));
    assert_mentions(
        &run_under("-n 128").failure("ClientFailed")["message"],
        &["512 connections", "128 open files"],
    );
}
