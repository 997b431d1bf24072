//! The quality check, on one machine.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{machine::Machine, *};

/// Each has markup, which must stay text in the report.
fn sums(count: u32) -> String {
    let row = |n| json!({"question": format!("<img src=x> {n} + 1?"), "answer": format!("so\n#### {}", n + 1)});
    (0..count).map(|n| format!("{}\n", row(n))).collect()
}

fn with_questions(count: u32) -> Machine {
    let machine = Machine::new();
    fs::write(machine.path("q.jsonl"), sums(count)).unwrap();
    machine
}

fn gated(changes: &str) -> Value {
    let mut gated = sweep(changes);
    let args = ["--load-time=0s", "--step-time=1ms", "--answers=q.jsonl", "--accuracy=0.9"];
    gated["spec"]["server"]["args"] = json!(args);
    gated
}

#[test]
fn a_worse_variant_and_a_broken_layout_are_excluded_before_any_point() {
    let machine = with_questions(150);
    let run = machine.run_ranked(&gated(
        "{layouts: [{tp: 1}, {tp: 2, args: [--accuracy=0.3]}], repeats: 2,
          variants: [{name: bad, args: [--accuracy=0.6]}, {name: base}], exclude: [{variant: bad, layout: tp2x1}],
          quality: {dataset: q.jsonl, samples: 101, baseline: base}}",
    ));
    let trials = run.trials();
    assert_eq!(
        each(trials, "/candidate").as_array().unwrap()[..3],
        ["base/tp1x2", "base/tp2x1", "bad/tp1x2"]
    );
    let (ran, out) = ("Succeeded", "Skipped");
    assert_eq!(each(trials, "/phase"), json!([ran, out, out, ran, out, out]), "{}", run.output);
    assert_eq!(each(trials, "/attempt"), json!([1, 1, 1, 1, 0, 0]));
    assert_eq!(each(trials, "/quality/samples"), json!([101, 101, 101, null, null, null]));
    assert_eq!(
        (&trials[2]["points"], &trials[0]["points"][0]["requests"]["ok"]),
        (&json!([]), &json!(4))
    );
    let score = |index: usize| number(&trials[index]["quality"]["score"]);
    assert!(score(0) > 0.8 && score(1) < 0.45 && (0.45..0.75).contains(&score(2)));

    assert_eq!(
        (run.code, each(&run.results["recommendations"], "/candidate")),
        (Some(0), json!(["base/tp1x2"]))
    );
    let excluded = &run.results["recommendations"][0]["excluded"];
    assert_eq!(each(excluded, "/candidate"), json!(["base/tp2x1", "bad/tp1x2"]));
    assert_eq!(each(excluded, "/reason"), json!(["QualityTooLow", "QualityTooLow"]));
    assert_mentions(&run.output, &["excluded (QualityTooLow)", "2 candidate(s) is too low"]);
    let page = machine.read("out/report.html");
    assert_mentions(
        &page,
        &["Quality against throughput", "got right and bad/tp1x2 did not", "No idea."],
    );
    assert!(page.contains("img src=x") && !page.contains("<img src=x"));
    assert_mentions(&machine.read("out/results.csv"), &["quality.score", "TooLow"]);
}

#[test]
fn edits_to_the_check_and_its_file_keep_every_point() {
    let machine = with_questions(60);
    let with = |quality: &str| {
        gated(&format!(
            "{{gpus: 1, variants: [{{name: base}}, {{name: bad, args: [--accuracy=0.5]}}], quality: {quality}}}"
        ))
    };
    let first = machine.run_ranked(&with("null"));
    let step = |quality: &str, attempts: [u32; 2], winners: usize| {
        let run = machine.run(&with(quality));
        assert_eq!(each(run.trials(), "/attempt"), json!(attempts), "{quality}: {}", run.output);
        assert_eq!(each(run.trials(), "/points"), each(first.trials(), "/points"));
        assert_eq!(items(&run.results["recommendations"]).len(), winners, "{}", run.output);
        run
    };
    step("{dataset: q.jsonl, maxDrop: 0.8}", [2, 2], 2);
    step("{dataset: q.jsonl, maxDrop: 0.02}", [2, 2], 1);
    step("{dataset: q.jsonl, minScore: 0.1}", [2, 2], 2);
    fs::write(machine.path("q.jsonl"), sums(50)).unwrap();
    let asked_again = step("{dataset: q.jsonl, minScore: 0.1}", [3, 3], 2);
    assert_eq!(each(asked_again.trials(), "/quality/samples"), json!([50, 50]));
    step("null", [3, 3], 2);
}

#[test]
fn a_failed_baseline_passes_nobody_and_a_looser_limit_resumes_a_trial() {
    let machine = with_questions(60);
    let with = |baseline: &str, max_drop: f64| {
        gated(&format!(
            "{{gpus: 1, variants: [{{name: base, args: [{baseline}]}}, {{name: bad, args: [--accuracy=0.5]}}],
              quality: {{dataset: q.jsonl, maxDrop: {max_drop}}}}}"
        ))
    };
    let run = machine.run(&with("--fault=exit-loading", 0.02));
    assert_eq!((run.code, each(run.trials(), "/phase")), (Some(1), json!(["Failed", "Skipped"])));
    assert_eq!(run.trials()[1]["attempt"], 0);
    assert_mentions(&run.trials()[1]["message"], &["no trial of base answered"]);

    let run = machine.run(&with("", 0.02));
    assert_eq!(each(run.trials(), "/qualityVerdict/outcome"), json!(["Passed", "TooLow"]));
    let looser = machine.run(&with("", 0.8));
    assert_eq!(each(looser.trials(), "/phase"), json!(["Succeeded", "Succeeded"]));
    assert_eq!(each(looser.trials(), "/quality"), each(run.trials(), "/quality"));
    assert!(!looser.output.contains("quality 0."), "{}", looser.output);
}

#[test]
fn questions_go_through_a_router_and_survive_an_interruption() {
    let machine = with_questions(40);
    let file = gated(
        "{layouts: [{tp: 1}, {prefill: {tp: 1, replicas: 1}, decode: {tp: 1, replicas: 1}}], router: {policy: round_robin},
          workload: {requests: null, duration: 1s}, quality: {dataset: q.jsonl, maxTokens: 1}}",
    );
    let mut running = machine.start(&file, &[]);
    running.wait_for("warmed up");
    running.signal(Signal::INT);
    running.finish();
    let run = machine.run(&file);
    assert_eq!(run.output.matches("quality 0.").count(), 1, "{}", run.output);
    let [first, second] = [0, 1].map(|index| &run.trials()[index]["quality"]);
    assert_eq!(first["marks"], second["marks"]);
    // The simulated engine's wrong reply has two words.
    let cut_off = number(&first["cutOff"]);
    assert!(cut_off > 0.0 && (number(&first["score"]) + cut_off / 40.0 - 1.0).abs() < 1e-6);
}

#[test]
fn a_command_gives_the_score_and_a_bad_one_fails_its_trial() {
    let script = r#"curl -sf "$SWEEP_URL/health" >/dev/null && echo "{\"score\": $SWEEP_VARIANT}" >"$(SWEEP_RESULT_FILE)""#;
    let mut file =
        sweep("{gpus: 1, variants: [{name: '0.93'}, {name: '0.92'}, {name: '0.8'}, {name: '93'}]}");
    file["spec"]["quality"] = json!({"command": ["sh", "-c", script]});
    let run = Machine::new().run(&file);
    assert_eq!(
        each(run.trials(), "/quality/score"),
        json!([0.93, 0.92, 0.8, null]),
        "{}",
        run.output
    );
    assert_eq!(
        each(run.trials(), "/phase"),
        json!(["Succeeded", "Succeeded", "Skipped", "Failed"])
    );
    assert_mentions(&run.trials()[3]["failure"], &["quality.command gave a score of 93"]);
}

#[test]
fn bad_questions_are_refused_and_a_server_that_hangs_on_them_fails() {
    let machine = with_questions(40);
    let mut file = gated("{gpus: 1, quality: {dataset: q.jsonl, timeout: 1s}}");
    file["spec"]["server"]["args"] = json!(["--load-time=0s", "--step-time=10s"]);
    file["spec"]["workload"]["warmupRequests"] = 0.into();
    let run = machine.run(&file);
    assert_mentions(&run.failure("Stalled")["message"], &["no question was answered"]);
    let plan = || machine.gpusweep().args(["plan", "sweep.yaml"]).output().unwrap();
    assert_mentions(&text(&plan().stdout), &["40 of the 40 question(s)", "2500 are advised"]);

    fs::write(machine.path("q.jsonl"), sums(2) + r#"{"question": "x"}"#).unwrap();
    let refused = machine.run(&file);
    assert_eq!((refused.code, plan().status.code()), (Some(2), Some(2)));
    assert_mentions(&refused.output, &["spec.quality.dataset", "q.jsonl:3: the row has no answer"]);
}

#[test]
fn worse_answers_after_an_upgrade_are_a_regression() {
    let machine = with_questions(60);
    for (folder, accuracy) in [("old", 0.9), ("new", 0.5)] {
        machine.run(&gated(&format!(
            "{{gpus: 1, layouts: [{{tp: 1, args: [--accuracy={accuracy}]}}], quality: {{dataset: q.jsonl}}}}"
        )));
        fs::rename(machine.path("out"), machine.path(folder)).unwrap();
    }
    let compare = |a: &str, b: &str| {
        let flags = ["--fail-on-regression", "--threshold", "99"];
        let ended = machine.gpusweep().args(["report", a, b]).args(flags).output().unwrap();
        (ended.status.code(), text(&ended.stdout))
    };
    let (code, printed) = compare("old", "new");
    assert_eq!(code, Some(1), "{printed}");
    assert_mentions(&printed, &["Quality", "on 60 question(s)", "WORSE"]);
    assert_eq!((compare("new", "old").0, compare("old", "old").0), (Some(0), Some(0)));
}
