//! What the tests share.

pub mod browser;
pub mod cluster;
pub mod finished;
pub mod kueue;
pub mod machine;
pub mod prometheus;
mod queue;
pub mod scripted;
pub mod served;
mod stored;

use std::{
    path::{Path, PathBuf},
    process::{Command, Output},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

/// Generous, since it only bounds a test that is failing anyway.
const WAIT_TIMEOUT: Duration = Duration::from_secs(480);

/// The binary under test: the portable one if `make` has named it.
pub fn binary() -> PathBuf {
    std::env::var_os("GPUSWEEP_TEST_BINARY")
        .map_or(env!("CARGO_BIN_EXE_gpusweep").into(), Into::into)
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn test_nvml() -> PathBuf {
    let library =
        Path::new(env!("CARGO_BIN_EXE_gpusweep")).with_file_name("examples/libtest_nvml.so");
    assert!(library.exists(), "run `cargo build --example test_nvml` first");
    library
}

/// The folder of a group of `scripts/tools`, installed on first use.
pub fn tools(group: &str) -> PathBuf {
    succeed(Command::new(repository("scripts/tools")).arg(group)).trim().into()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?} failed: {}{}", text(&stdout), text(&stderr));
    text(&stdout)
}

#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(started.elapsed() < WAIT_TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_millis(500)),
        );
    }
}

pub fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

/// A quick simulated sweep of one trial with two replicas, with `changes` merged over its spec.
pub fn sweep(changes: &str) -> Value {
    let mut spec = yaml(
        "{gpus: 2, layouts: [{tp: 1}], server: {engine: simulated, args: [--load-time=100ms]},
          workload: {inputTokens: 16, outputTokens: 8, concurrencyPerReplica: [1], requests: 4}}",
    );
    json_patch::merge(&mut spec, &yaml(changes));
    json!({"apiVersion": "gpusweep.dev/v1alpha1", "kind": "InferenceSweep", "metadata": {"name": "test"}, "spec": spec})
}

pub fn example(name: &str) -> Value {
    yaml(&std::fs::read_to_string(repository("manifests/examples").join(name)).unwrap())
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The field at a JSON pointer, of each item of a list.
pub fn each(list: &Value, pointer: &str) -> Value {
    items(list).iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn assert_mentions(text: &(impl ToString + ?Sized), parts: &[&str]) {
    let text = text.to_string();
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in: {text}"));
}

/// Checks trials, as `results.json` lists them, against the reference run.
pub fn assert_reference_run(trials: &Value) {
    let order = [
        "FL2VA/tp8x1",
        "Ref2VA/tp8x1",
        "FL2VA/tp4x2",
        "Ref2VA/tp4x2",
        "FL2VA/tp2x4",
        "Ref2VA/tp2x4",
    ];
    assert_eq!(each(trials, "/candidate"), json!(order));
    let clips_per_hour = [27.4, 16.4, 23.2, 15.0, 37.0, 23.6];
    for (index, (trial, real)) in items(trials).iter().zip(clips_per_hour).enumerate() {
        let replicas = items(&trial["replicas"]).len();
        let point = &trial["points"][0];
        assert_eq!(
            (&trial["phase"], &trial["simulated"], replicas),
            (&json!("Succeeded"), &json!(true), 1 << (index / 2))
        );
        assert_eq!(point["requests"], json!({"ok": 32, "failed": 0}));
        assert_eq!(each(&point["replicas"], "/requests/ok"), json!(vec![32 / replicas; replicas]));
        // A busy test machine can only slow it down.
        let share = number(&point["requestsPerSecond"]) * 3600.0 / 400.0 / real;
        assert!(
            (0.5..1.01).contains(&share),
            "{} reached {share} of its real throughput",
            order[index]
        );
        let mut signals = vec!["SIGINT"; replicas];
        if index == 4 {
            signals[3] = "SIGTERM";
        }
        assert_eq!(each(&trial["replicas"], "/stoppedBy"), json!(signals));
    }
}

/// A quick tuned sweep of 16 candidates on four GPUs. The smallest `--prefill-time` is best by far.
/// Its replies are one token, so that a busy machine cannot make them look buffered.
pub fn tuned_sweep() -> Value {
    sweep(
        "{gpus: 4, layouts: [{tp: 1}, {tp: 2}], objective: {tune: {}}, workload: {outputTokens: 1, requests: 8},
          matrix: [{flag: --prefill-time, values: [5ms, 20ms]}, {flag: --max-batch, values: [4, 8, 16, 32]}]}",
    )
}
