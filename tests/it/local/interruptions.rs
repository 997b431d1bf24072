//! Ctrl-C, `kill -9`, and trouble with the output folder.

use std::{fs, path::PathBuf};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{
    machine::{Machine, signal},
    *,
};

/// A quick point, and then one whose streams stay open for three seconds.
fn two_points(server: &str) -> Value {
    sweep(&format!(
        "{{server: {server}, workload: {{warmupRequests: 0, scenarios: [{{name: quick}}, {{name: slow, outputTokens: 300, requests: 2}}]}}}}"
    ))
}

#[test]
fn ctrl_c_stops_by_the_stop_sequence_and_the_next_run_resumes() {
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
    for (content, error) in [
        ("{\"formatVersion\": 2, \"sweep\": \"test\"}", "newer gpusweep"),
        ("{\"format", "move it away"),
    ] {
        fs::write(&record, content).unwrap();
        let refused = machine.run(&sweep("{}"));
        assert_eq!((refused.code, &refused.results), (Some(2), &first.results));
        assert_mentions(&refused.output, &[error]);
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

#[test]
fn no_file_of_the_users_is_overwritten() {
    let machine = Machine::new();
    machine.run(&sweep("{gpus: 1}"));
    for name in ["results.csv", "summary.md", "report.html", "results.tmp"] {
        let (folder, own) = (format!("with-{name}"), format!("with-{name}/{name}"));
        fs::create_dir(machine.path(&folder)).unwrap();
        fs::write(machine.path(&own), "# Sweep notes\n\nmine").unwrap();
        // `report` writes no results.json, and so no draft of it.
        let commands = [["run", "sweep.yaml"], ["report", "out"]];
        for command in &commands[..if name == "results.tmp" { 1 } else { 2 }] {
            let refused =
                machine.gpusweep().args(command).args(["--out", &folder]).output().unwrap();
            assert_eq!(refused.status.code(), Some(2));
            assert_mentions(&text(&refused.stderr), &[&own, "was not written by gpusweep"]);
            assert_eq!(machine.read(&own), "# Sweep notes\n\nmine");
            assert_eq!(fs::read_dir(machine.path(&folder)).unwrap().count(), 1);
        }
    }
    for _ in 0..2 {
        succeed(machine.gpusweep().args(["report", "out", "--out", "copy"]));
    }
}

/// Files in `/dev/shm` that are named after a machine, and go when its test ends.
struct SharedFiles([PathBuf; 3]);

impl SharedFiles {
    fn of(machine: &Machine) -> Self {
        let path = |name| format!("/dev/shm/gpusweep-test-{}-{name}", machine.port).into();
        Self(["servers", "earlier", "unrelated"].map(path))
    }

    fn exist(&self) -> [bool; 3] {
        self.0.each_ref().map(|path| path.exists())
    }
}

impl Drop for SharedFiles {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

/// A server that ignores SIGTERM, with a worker that has a session and an environment of its own.
/// The worker makes the first of the files, and opens the second.
fn with_a_worker(files: &SharedFiles) -> Value {
    let mut sweep = two_points("{args: null}");
    let script = r#"(env -i GPUSWEEP_TEST_FOLDER="$GPUSWEEP_TEST_FOLDER" setsid sleep 3600 >/dev/null 2>&1 3>"$1" 4<"$2" &)
        exec "$0" simulate --port $(SWEEP_PORT) --load-time 500ms --fault ignore-sigterm"#;
    sweep["spec"]["gpus"] = 1.into();
    sweep["spec"]["workload"]["scenarios"][1]["requests"] = 1.into();
    sweep["spec"]["server"]["command"] =
        json!(["sh", "-c", script, binary(), files.0[0], files.0[1]]);
    fs::write(&files.0[1], "").unwrap();
    sweep
}

#[test]
fn only_what_a_killed_server_made_is_removed_from_shared_memory() {
    for target in ["simulate --port", "gpusweep agent"] {
        let machine = Machine::new();
        let files = SharedFiles::of(&machine);
        let mut running = machine.start(&with_a_worker(&files), &[]);
        running.wait_for("measuring quick");
        fs::write(&files.0[2], "").unwrap();
        running.wait_for("measuring slow");
        assert_eq!(files.exist(), [true; 3]);
        signal(machine.process(target), Signal::KILL);
        running.finish().failure("ServerExited");
        assert_eq!(files.exist(), [false, true, true], "{target}");
    }
}

#[test]
fn after_kill_9_of_the_agents_too_the_next_run_stops_the_old_servers() {
    let machine = Machine::new();
    let files = SharedFiles::of(&machine);
    let sweep = with_a_worker(&files);
    let mut running = machine.start(&sweep, &[]);
    running.wait_for("measuring slow");
    // Stopped first, so that it cannot clear up after its agent.
    running.signal(Signal::STOP);
    signal(machine.process("gpusweep agent"), Signal::KILL);
    running.kill();
    let run = machine.run(&sweep);
    assert_eq!(
        (each(&run.trial()["points"], "/attempt"), &run.trial()["incidents"]),
        (json!([1, 2]), &json!(null))
    );
    assert_eq!((files.exist()[0], machine.path("out/.servers").exists()), (false, false));
}

#[test]
fn a_server_ends_with_its_agent() {
    let machine = Machine::new();
    let mut running =
        machine.start(&sweep("{gpus: 1, workload: {requests: null, duration: 1h}}"), &[]);
    running.wait_for("measuring");
    running.signal(Signal::STOP);
    signal(machine.process("gpusweep agent"), Signal::KILL);
    running.kill();
    eventually("every process to end", || machine.processes().is_empty().then_some(()));
}

#[test]
fn without_its_controller_a_server_stops_once_idle_and_the_sweep_later_goes_on() {
    let machine = Machine::new();
    let mut running = machine.start(
        &sweep(
            "{gpus: 1, server: {stop: {idleTimeout: 5s}},
              workload: {api: command, inputTokens: null, outputTokens: null, warmupRequests: 0, scenarios: [{name: a}, {name: b}],
                command: [sh, -c, 'touch busy; until [ -e done ]; do sleep 0.1; done']}}",
        ),
        &[],
    );
    eventually("the load", || machine.path("busy").exists().then_some(()));
    running.signal(Signal::STOP);
    let runs = |name| machine.processes().iter().any(|(_, line)| line.contains(name));
    // Longer than the timeout, but the server has load.
    std::thread::sleep(std::time::Duration::from_secs(8));
    assert!(runs("simulate"));
    fs::write(machine.path("done"), "").unwrap();
    eventually("the agent to exit", || {
        (!runs("simulate") && !runs("gpusweep agent")).then_some(())
    });

    running.signal(Signal::CONT);
    running.wait_for("server.stop.idleTimeout");
    let run = running.finish();
    assert_eq!(
        (each(&run.trial()["points"], "/attempt"), &run.trial()["incidents"]),
        (json!([1, 2]), &json!(null))
    );
}
