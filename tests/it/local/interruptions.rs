//! Ctrl-C, `kill -9`, and trouble with the output folder.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{machine::Machine, *};

/// A quick point, and then one whose streams stay open for three seconds.
fn two_points(server: &str) -> Value {
    sweep(&format!(
        "{{server: {server}, workload: {{warmupRequests: 0, scenarios: [{{name: quick}}, {{name: slow, outputTokens: 300, requests: 2}}]}}}}"
    ))
}

#[test]
fn ctrl_c_stops_by_the_ladder_and_the_next_run_resumes() {
    let machine = Machine::new();
    let sweep = two_points("{}");
    let mut running = machine.start(&sweep, &[]);
    running.wait_for("measuring slow");
    running.signal(Signal::INT);
    let stopped = running.finish();
    let trial = &stopped.trials()[0];
    assert_eq!(
        (stopped.code, &stopped.results["phase"], &trial["phase"]),
        (Some(130), &json!("Suspended"), &json!("Pending"))
    );
    assert_eq!(each(&trial["replicas"], "/stoppedBy"), json!(["SIGINT", "SIGINT"]));

    let resumed = machine.run(&sweep);
    assert_eq!(resumed.point(), &trial["points"][0]);
    assert_eq!(each(&resumed.trial()["points"], "/attempt"), json!([1, 2]));
}

#[test]
fn a_second_ctrl_c_skips_the_waits() {
    let machine = Machine::new();
    let mut running = machine.start(
        &two_points(
            "{args: [--fault=ignore-sigint, --fault=ignore-sigterm], stop: {interruptGrace: 1h}}",
        ),
        &[],
    );
    running.wait_for("measuring slow");
    running.signal(Signal::INT);
    running.wait_for("stopping 2 replica(s)");
    running.signal(Signal::INT);
    let run = running.finish();
    assert_eq!(
        (run.code, each(&run.trials()[0]["replicas"], "/stoppedBy")),
        (Some(130), json!(["SIGKILL", "SIGKILL"]))
    );
}

#[test]
fn after_kill_9_the_servers_stop_by_themselves() {
    let machine = Machine::new();
    let mut running = machine.start(&two_points("{}"), &[]);
    running.wait_for("measuring slow");
    running.kill();
    eventually("every process to end", || machine.processes().is_empty().then_some(()));
}

#[test]
fn after_kill_9_the_next_run_waits_for_the_old_servers_and_resumes() {
    let machine = Machine::new();
    let sweep = two_points("{args: [--fault=ignore-sigint], stop: {interruptGrace: 4s}}");
    let mut running = machine.start(&sweep, &[]);
    running.wait_for("measuring slow");
    running.kill();
    let run = machine.run(&sweep);
    assert_mentions(&run.output, &["waiting for the servers of an earlier run"]);
    assert_eq!(
        (each(&run.trial()["points"], "/attempt"), &run.trial()["incidents"]),
        (json!([1, 2]), &json!(null))
    );
}

#[test]
fn two_runs_cannot_share_a_folder() {
    let machine = Machine::new();
    let mut running = machine.start(&sweep("{workload: {requests: null, duration: 1h}}"), &[]);
    running.wait_for("placing");
    let second = machine.gpusweep().args(["run", "sweep.yaml", "--out", "out"]).output().unwrap();
    assert_eq!(second.status.code(), Some(2));
    assert_mentions(&text(&second.stderr), &["another gpusweep run is using out"]);
    running.signal(Signal::TERM);
    assert_eq!(running.finish().code, Some(130));
}

#[test]
fn a_folder_that_is_not_ours_is_left_as_it_is() {
    let machine = Machine::new();
    let first = machine.run(&sweep("{}"));
    let mut other = sweep("{}");
    other["metadata"]["name"] = "other".into();
    let refused = machine.run(&other);
    assert_eq!((refused.code, &refused.results), (Some(2), &first.results));
    assert_mentions(&refused.output, &["holds the results of sweep `test`"]);

    let record =
        machine.path(&format!("out/trials/{}.json", first.trial()["name"].as_str().unwrap()));
    for (content, complaint) in [
        ("{\"formatVersion\": 2, \"sweep\": \"test\"}", "newer gpusweep"),
        ("{\"format", "move it away"),
    ] {
        fs::write(&record, content).unwrap();
        let refused = machine.run(&sweep("{}"));
        assert_eq!((refused.code, &refused.results), (Some(2), &first.results));
        assert_mentions(&refused.output, &[complaint]);
    }
    fs::remove_dir_all(machine.path("out/trials")).unwrap();
    assert_eq!(
        machine.run(&sweep("{}")).results,
        first.results,
        "results.json alone is enough to resume"
    );
}

#[test]
fn a_full_disk_is_named_and_harms_no_earlier_result() {
    let machine = Machine::new();
    let first = machine.run(&sweep("{}"));
    let more = sweep("{repeats: 2}");
    // Every write to this device fails as one to a full disk does.
    std::os::unix::fs::symlink("/dev/full", machine.path("out/results.tmp")).unwrap();
    let failed = machine.run(&more);
    assert_eq!((failed.code, &failed.results), (Some(1), &first.results));
    assert_mentions(&failed.output, &["cannot write out/results.json", "No space left on device"]);
    assert_eq!(machine.run(&more).trial(), first.trial());
}
