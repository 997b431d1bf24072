//! `gpusweep report` under another SLO, and a load that is added to a finished sweep.

use std::fs;

use serde_json::{Value, json};

use crate::support::{machine::Machine, *};

#[test]
fn a_stored_mix_is_judged_by_another_slo_and_its_folder_stays_as_it_is() {
    let machine = Machine::new();
    let run = machine.run_undisturbed(&sweep(
        "{gpus: 1, objective: {slo: {latency: 1ms}}, workload: {concurrencyPerReplica: [4],
          mix: [{name: own, slo: {percentiles: {itl: {p50: 1m}}}}, {name: shared}]}}",
    ));
    // The four requests that were asked for are too few to judge a median.
    assert!(number(&run.point()["classes"][0]["requests"]["ok"]) >= 10.0, "{}", run.point());
    assert_eq!(each(&run.point()["classes"], "/slo/met"), json!([true, false]));
    let files = || {
        ["results.json", "results.csv", "summary.md", "report.html"]
            .map(|name| machine.read(&format!("out/{name}")))
    };
    let before = files();
    let report = |flags: &str| {
        machine.gpusweep().args(["report", "out"]).args(flags.split(' ')).output().unwrap()
    };
    let asked = |flags: &str| serde_json::from_slice::<Value>(&report(flags).stdout).unwrap();

    assert_eq!(asked("--format json"), run.results);
    let looser = asked("--slo ttft=1m,latency=2m --target-rate 800 --format json");
    assert_eq!(looser["spec"]["objective"]["slo"], json!({"ttft": "1m", "latency": "2m"}));
    assert_eq!(each(&looser["recommendations"], "/candidate"), json!(["tp1x1"]));
    assert!(number(&looser["recommendations"][0]["sizing"]["replicas"]) > 1.0);
    let point = &looser["trials"][0]["points"][0];
    assert_eq!(point["goodputPerSecond"], point["requestsPerSecond"]);
    assert_eq!(point["classes"][0]["limits"], run.point()["classes"][0]["limits"]);
    assert_mentions(
        &text(&report("--slo ttft.p50=0.001ms").stdout),
        &["p50 TTFT of class shared was", "Measure tp1x1 at concurrency 2"],
    );
    assert!(report("--slo latency=2m --out other").status.success());
    assert_mentions(&machine.read("other/report.html"), &["SLO: latency ≤ 2m"]);
    for (flags, cause) in
        [("--slo latency=2m --out out/.", "another folder"), ("--slo ttfb=1s", "`ttft`?")]
    {
        let refused = report(flags);
        assert_eq!(refused.status.code(), Some(2));
        assert_mentions(&text(&refused.stderr), &[cause]);
    }
    assert!(files() == before);
}

#[test]
fn an_added_load_is_measured_alone_with_unused_prompts_unless_the_file_has_changed() {
    let machine = Machine::new();
    let write_prompts = |word: &str| {
        let line = |n| format!("{}\n", json!({"prompt": format!("{n} {word}")}));
        fs::write(machine.path("prompts.jsonl"), (0..40).map(line).collect::<String>()).unwrap();
    };
    let run = |loads: &str| {
        machine.run(&sweep(&format!(
            "{{gpus: 1, workload: {{inputTokens: null, dataset: prompts.jsonl, concurrencyPerReplica: {loads}}}}}"
        )))
    };
    write_prompts("one");
    let first = run("[2]");
    let second = run("[1, 2]");
    let points = &second.trial()["points"];
    // A point whose client was slow is measured again.
    if first.point()["valid"] == true {
        assert_eq!(each(points, "/load/concurrency"), json!([2, 1]));
        assert_eq!(
            (&points[0]["measuredIn"], &points[0]["startedAt"]),
            (&first.trial()["name"], &first.point()["startedAt"])
        );
    }
    assert!(number(&points[1]["promptsUsed"]) >= number(&points[0]["promptsUsed"]) + 4.0);

    write_prompts("two");
    let third = run("[1, 2, 4]");
    assert_eq!(each(&third.trial()["points"], "/load/concurrency"), json!([1, 2, 4]));
    assert!(items(&third.trial()["points"]).iter().all(|point| point["measuredIn"].is_null()));
}
