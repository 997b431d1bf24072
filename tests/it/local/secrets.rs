//! Secrets stay out of everything that is stored or shown.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{
    machine::{Finished, Machine},
    *,
};

/// A sweep of one server, which is `script` with `changes`' arguments.
fn scripted(script: &str, changes: &str) -> Value {
    let mut sweep = sweep(changes);
    sweep["spec"]["gpus"] = 1.into();
    sweep["spec"]["server"]["command"] = json!(["sh", "-c", script, binary()]);
    sweep
}

/// Every secret of these tests starts with `madeup`.
#[track_caller]
fn assert_no_secret(machine: &Machine, run: &Finished) {
    fn search(path: &Path) {
        match fs::read_dir(path) {
            Ok(entries) => entries.for_each(|entry| search(&entry.unwrap().path())),
            Err(_) => {
                let content = text(&fs::read(path).unwrap());
                assert!(!content.contains("madeup"), "{}: {content}", path.display());
            }
        }
    }
    search(&machine.path("out"));
    assert!(!run.output.contains("madeup"), "{}", run.output);
}

#[test]
fn a_secret_that_the_server_prints_is_stored_nowhere() {
    let machine = Machine::new()
        .env("PLAIN", "madeup-key")
        .env("HF_TOKEN", "madeup-inherited")
        .env("REFERRED", "madeup-referred")
        .env("STORE", "s3://me:madeup-password@store");
    let run = machine.run(&scripted(
        r#": --api-key "$REFERRED"; echo "Error: $PLAIN $HF_TOKEN $REFERRED $STORE $*"; env; exit 1"#,
        "{server: {args: [--api-key, madeup-flag]}, matrix: [{env: HUB_TOKEN, values: [madeup-axis]}],
          workload: {apiKey: {env: PLAIN}, headers: {X-Api-Key: madeup-header}}}",
    ));
    assert_mentions(
        &run.failure("ServerExited")["message"],
        &["Error: [secret] [secret] [secret] s3://me:[secret]@store --api-key [secret]"],
    );
    assert_eq!(run.trials()[0]["candidate"], "tp1x1/HUB_TOKEN=[secret 1]");
    assert_no_secret(&machine, &run);
}

#[test]
fn a_secret_that_the_server_replies_with_is_stored_nowhere() {
    let machine = Machine::new();
    // The simulated engine quotes a key that it refuses.
    let run = machine.run(&sweep(
        "{gpus: 1, server: {args: [--api-key=madeup-right]},
          workload: {warmupRequests: 0, headers: {Authorization: Bearer madeup-wrong}}}",
    ));
    assert_mentions(&run.trials()[0]["failure"]["message"], &["incorrect API key: [secret]"]);
    assert_no_secret(&machine, &run);
}

#[test]
fn a_secret_stays_redacted_once_it_has_left_the_spec() {
    let machine = Machine::new();
    let script = "echo \"$*\"; exit 1";
    machine.run(&scripted(
        script,
        "{server: {args: [--api-key, madeup-flag]}, matrix: [{env: HUB_TOKEN, values: [madeup-axis]}]}",
    ));
    let run = machine.run(&scripted(script, "{}"));
    assert_eq!(run.results["supersededTrials"][0]["failure"]["logTail"], "--api-key [secret]");
    assert_no_secret(&machine, &run);
}

#[test]
fn a_secret_that_an_earlier_release_stored_is_redacted_on_resuming() {
    let machine = Machine::new().env("HF_TOKEN", "madeup-inherited");
    let sweep = scripted("echo $HF_TOKEN; exit 1", "{}");
    let first = machine.run(&sweep);
    let record = format!("out/trials/{}.json", first.trials()[0]["name"].as_str().unwrap());
    let leaky = machine.read(&record).replace("[secret]", "madeup-inherited");
    fs::write(machine.path(&record), leaky).unwrap();
    let run = machine.run(&sweep);
    assert_eq!(run.trials(), first.trials());
    assert_no_secret(&machine, &run);
}

#[test]
fn the_engines_version_and_variables_are_recorded_without_secrets() {
    let machine = Machine::new()
        .env("VLLM_ATTENTION_BACKEND", "inherited")
        .env("VLLM_API_KEY", "madeup-key")
        .env("UNRELATED", "1");
    // Its health route and its version are files. It cannot answer a request.
    fs::write(machine.path("health"), "").unwrap();
    fs::write(machine.path("version"), r#"{"version": "9.8.7"}"#).unwrap();
    let run = machine.run(&scripted(
        "exec python3 -m http.server --bind 127.0.0.1 $(SWEEP_PORT)",
        "{resource: cpu, server: {engine: custom, image: 'engine:1.0', args: null, env: [{name: OMP_NUM_THREADS, value: $(SWEEP_GPUS)}]},
          workload: {warmupRequests: 0}}",
    ));
    let engine = &run.trials()[0]["engine"];
    assert_eq!(engine["version"], "9.8.7");
    assert_eq!(
        ["VLLM_ATTENTION_BACKEND", "VLLM_API_KEY", "OMP_NUM_THREADS", "UNRELATED"]
            .map(|name| engine["variables"][name].as_str()),
        [Some("inherited"), Some("[secret]"), Some("1"), None]
    );
    assert_mentions(
        &machine.read("out/report.html"),
        &["9.8.7", "VLLM_ATTENTION_BACKEND=inherited", "Its image was not used"],
    );
    assert_no_secret(&machine, &run);
}

#[test]
fn the_export_has_the_version_and_the_variables_that_ran() {
    let machine = Machine::new()
        .env("VLLM_ATTENTION_BACKEND", "inherited")
        .env("VLLM_HOST_IP", "127.0.0.1")
        .env("VLLM_API_KEY", "madeup-key");
    let script = "exec \"$0\" simulate --port $(SWEEP_PORT) --load-time 0s";
    let mut results =
        machine.run(&scripted(script, "{server: {image: 'vllm/vllm-openai:v0.11.0'}}")).results;
    results["trials"][0]["engine"]["version"] = "0.32.0+cpu".into();
    fs::write(machine.path("out/results.json"), results.to_string()).unwrap();
    let exported = succeed(machine.gpusweep().args(["export", "out"]));
    assert_mentions(
        &exported,
        &[
            "# Engine version 0.32.0+cpu.",
            "vllm/vllm-openai:v0.32.0",
            "name: VLLM_ATTENTION_BACKEND",
            "value: inherited",
            "VLLM_API_KEY, VLLM_HOST_IP",
        ],
    );
    for absent in ["v0.11.0", "madeup", "name: VLLM_HOST_IP", "name: VLLM_API_KEY"] {
        assert!(!exported.contains(absent), "{absent}: {exported}");
    }
}
