//! A dataset, trace or upload that is edited under the same name.

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{machine::Machine, *};

/// Twenty prompts with this many words each, which the simulated engine counts as tokens.
fn write_prompts(machine: &Machine, words: usize) {
    let line = |n| format!("{}\n", json!({"prompt": format!("{n}{}", " word".repeat(words - 1))}));
    fs::write(machine.path("prompts.jsonl"), (0..20).map(line).collect::<String>()).unwrap();
}

fn with_dataset(changes: &str) -> Value {
    let mut sweep = sweep(changes);
    let dataset = json!({"gpus": 1, "workload": {"inputTokens": null, "api": "completions", "dataset": "prompts.jsonl"}});
    json_patch::merge(&mut sweep["spec"], &dataset);
    sweep
}

#[test]
fn an_edited_dataset_reruns_the_trials_that_read_it() {
    let machine = Machine::new();
    fs::write(machine.path("other.jsonl"), r#"["a", "b", "c", "d"]"#).unwrap();
    let sweep =
        with_dataset("{variants: [{name: a}, {name: b, workload: {dataset: other.jsonl}}]}");
    write_prompts(&machine, 3);
    let first = machine.run(&sweep);
    let digest = format!("sha256:{:x}", Sha256::digest(machine.read("prompts.jsonl")));
    assert_eq!(first.trial()["inputs"]["digests"], json!({"prompts.jsonl": digest}));
    assert_mentions(&machine.read("out/report.html"), &[&digest]);

    write_prompts(&machine, 3);
    assert_eq!(machine.run(&sweep).trials(), first.trials());

    write_prompts(&machine, 5);
    let second = machine.run(&sweep);
    assert_mentions(&second.output, &["prompts.jsonl has changed"]);
    assert_eq!(each(second.trials(), "/name"), each(first.trials(), "/name"));
    assert_eq!(first.point()["inputTokens"], 12);
    assert_eq!(each(&second.trial()["points"], "/inputTokens"), json!([20]));
    assert_eq!(second.trials()[1], first.trials()[1]);
}

#[test]
fn a_trial_that_was_stored_without_digests_is_not_rerun() {
    let (machine, sweep) = (Machine::new(), with_dataset("{}"));
    write_prompts(&machine, 3);
    let first = machine.run(&sweep);
    let record = format!("out/trials/{}.json", first.trial()["name"].as_str().unwrap());
    let mut stored = yaml(&machine.read(&record));
    stored.as_object_mut().unwrap().remove("inputs").unwrap();
    fs::write(machine.path(&record), stored.to_string()).unwrap();
    write_prompts(&machine, 5);
    assert_eq!(machine.run(&sweep).trial()["points"], first.trial()["points"]);
}

#[test]
fn an_edit_in_mid_sweep_reruns_the_trials_before_it() {
    let machine = Machine::new();
    write_prompts(&machine, 5);
    fs::rename(machine.path("prompts.jsonl"), machine.path("next")).unwrap();
    write_prompts(&machine, 3);
    let mut sweep = with_dataset("{repeats: 2}");
    // The edit is made as the first server stops.
    let script = "trap : INT; \"$0\" simulate --port $(SWEEP_PORT) --load-time 0s & wait; kill $!; cp next prompts.jsonl";
    sweep["spec"]["server"]["command"] = json!(["sh", "-c", script, binary()]);
    let run = machine.run(&sweep);
    assert_eq!(each(run.trials(), "/attempt"), json!([2, 1]));
    assert_eq!(each(run.trials(), "/points/0/inputTokens"), json!([20, 20]));
}

#[test]
fn a_file_that_keeps_changing_does_not_keep_the_sweep_running() {
    let machine = Machine::new();
    write_prompts(&machine, 3);
    let mut sweep = with_dataset("{repeats: 2}");
    let script = "trap : INT; \"$0\" simulate --port $(SWEEP_PORT) --load-time 0s & wait; kill $!; echo >>prompts.jsonl";
    sweep["spec"]["server"]["command"] = json!(["sh", "-c", script, binary()]);
    let run = machine.run(&sweep);
    assert_eq!(each(run.trials(), "/attempt"), json!([3, 3]));
    assert_mentions(&run.trial()["message"], &["prompts.jsonl keeps changing"]);
}

#[test]
fn an_edited_trace_or_upload_reruns_its_trial() {
    let machine = Machine::new();
    let write = |name, text: &str| fs::write(machine.path(name), text).unwrap();
    let trace = |length: u32| {
        format!(r#"{{"timestamp": 0, "inputTokens": {length}}}{}{{"timestamp": 0.1}}"#, "\n")
    };
    write("trace.jsonl", &trace(8));
    write("clips.jsonl", r#"{"prompt": "A kite", "files": {"input_reference": "named.png"}}"#);
    ["named.png", "listed.png"].into_iter().for_each(|name| write(name, "one"));
    let video = "api: video, dialect: multipart, pollInterval: 10ms, concurrency: [1], requests: 1, warmupRequests: 0";
    let sweep = sweep(&format!(
        "{{gpus: 1, server: {{args: [--load-time=0s, --video-time=10ms]}}, workload: null, variants: [
          {{name: trace, workload: {{trace: trace.jsonl, inputTokens: 8, outputTokens: 2}}}},
          {{name: named, workload: {{{video}, dataset: clips.jsonl}}}},
          {{name: listed, workload: {{{video}, body: {{prompt: x}}, files: [{{field: input_reference, path: listed.png}}]}}}}]}}"
    ));
    let attempts = || each(machine.run(&sweep).trials(), "/attempt");
    assert_eq!(attempts(), json!([1, 1, 1]));
    write("named.png", "two");
    assert_eq!(attempts(), json!([1, 2, 1]));
    write("listed.png", "two");
    write("trace.jsonl", &trace(9));
    assert_eq!(attempts(), json!([2, 2, 2]));
}

#[test]
fn an_edited_tokenizer_reruns_its_trial() {
    let machine = Machine::new();
    let original = fs::read_to_string(tools("model").join("source/tokenizer.json")).unwrap();
    let sweep = sweep("{gpus: 1, workload: {tokenizer: .}}");
    for (attempt, text) in [(1, original.clone()), (2, original + "\n")] {
        fs::write(machine.path("tokenizer.json"), text).unwrap();
        assert_eq!(machine.run(&sweep).trial()["attempt"], attempt);
    }
}
