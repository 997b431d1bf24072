//! Servers that fail, and what the sweep does next.

use std::{io::ErrorKind, net::TcpListener};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    machine::{Machine, signal},
    *,
};

#[test]
fn a_replica_that_dies_while_its_siblings_load_fails_the_trial_and_the_sweep_goes_on() {
    // The siblings would load for an hour, so this ends only if the crash is noticed at once.
    let machine = Machine::new();
    let mut running = machine.start(&sweep("{gpus: 4, layouts: [{tp: 1, args: [--load-time=1h]}, {tp: 4}], server: {health: {timeout: 2h}}}"), &[]);
    running.wait_for("replica 3 starting");
    let target = machine.process(&format!("--port {}", machine.port + 20));
    eventually("the server's first words", || {
        let trial = std::fs::read_dir(machine.path("out/logs")).ok()?.next()?.ok()?.path();
        std::fs::read_to_string(trial.join("attempt-1-server-2.log"))
            .ok()?
            .contains("loading shard 1/4")
            .then_some(())
    });
    signal(target, Signal::KILL);
    let run = running.finish();

    let failure = run.failure("ServerExited");
    assert_eq!(
        (&failure["replica"], &failure["exitCode"], &failure["signal"]),
        (&json!(2), &json!(137), &json!("SIGKILL"))
    );
    assert_mentions(&failure["logTail"], &["loading shard 1/4"]);
    assert_eq!(
        each(&run.trials()[0]["replicas"], "/stoppedBy"),
        json!(["SIGINT", "SIGINT", null, "SIGINT"])
    );
    assert_eq!(
        (run.code, each(run.trials(), "/phase"), each(run.trials(), "/attempt")),
        (Some(0), json!(["Failed", "Succeeded"]), json!([1, 1]))
    );
}

#[test]
fn each_way_of_failing_gets_its_reason() {
    for (server, workload, reason, words) in [
        ("{args: [--fault=cuda-oom]}", "{}", "OutOfMemory", "GPU memory"),
        (
            "{args: [--fault=never-healthy], health: {timeout: 3s}}",
            "{}",
            "StartupTimeout",
            "HTTP 503",
        ),
        ("{args: [--fault=hang-after=2]}", "{stallTimeout: 2s}", "Stalled", "no progress"),
        (
            "{args: [--fault=hang-after=1]}",
            "{timeout: 500ms, requests: 2}",
            "Stalled",
            "no complete reply",
        ),
        ("{args: [--fault=unhealthy-after=2]}", "{}", "Stalled", "503"),
        ("{args: [--served-model-name=other]}", "{body: {model: wanted}}", "WrongModel", "wanted"),
        ("{args: []}", "{body: {max_tokens: many}}", "ClientFailed", "HTTP 422"),
        ("{command: [no-such-program]}", "{}", "LaunchFailed", "no-such-program"),
        ("{command: ['true']}", "{}", "ServerExited", "exit code 0"),
    ] {
        let run = Machine::new()
            .run(&sweep(&format!("{{gpus: 1, server: {server}, workload: {workload}}}")));
        assert_mentions(&run.failure(reason)["message"], &[words]);
        assert_eq!((run.code, &run.results["phase"]), (Some(1), &json!("Failed")));
    }
}

#[test]
fn a_failed_trial_keeps_its_finished_points_and_goes_on_from_them_on_request() {
    let machine = Machine::new();
    // One warm-up and four requests pass; the second point kills the server.
    let sweep = sweep(
        "{gpus: 1, server: {args: [--load-time=0s, --fault=exit-after=6]}, workload: {concurrencyPerReplica: [1, 2], warmupRequests: 1}}",
    );
    let failed = machine.run_undisturbed(&sweep);
    failed.failure("ServerExited");
    assert_eq!(each(&failed.trials()[0]["points"], "/requests/ok"), json!([4]));
    assert_eq!(
        machine.run(&sweep).trials(),
        failed.trials(),
        "a server's own failure is not retried"
    );

    let retried = machine.start(&sweep, &["--retry-failed"]).finish();
    assert_eq!(retried.point(), &failed.trials()[0]["points"][0]);
    assert_eq!(each(&retried.trial()["points"], "/attempt"), json!([1, 2]));
    assert_eq!(each(&retried.trial()["earlierFailures"], "/reason"), json!(["ServerExited"]));
}

#[test]
fn a_candidate_that_crashed_in_one_repeat_is_not_recommended() {
    let mut sweep = sweep("{gpus: 1, repeats: 2}");
    let script = "mkdir first || exit 139; exec \"$0\" simulate --port $(SWEEP_PORT)";
    sweep["spec"]["server"]["command"] = json!(["sh", "-c", script, binary()]);
    let run = Machine::new().run(&sweep);
    assert_eq!(
        (each(run.trials(), "/phase"), &run.results["recommendations"]),
        (json!(["Succeeded", "Failed"]), &json!([]))
    );
    assert_mentions(&run.output, &["tp1x1 repeat 1 failed"]);
}

#[test]
fn a_secret_that_the_server_quotes_in_an_error_is_redacted() {
    let machine = Machine::new().env("TOKEN", "hunter2");
    let run = machine.run(&sweep(
        "{server: {args: [--served-model-name=m], env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}]}, workload: {body: {model: hunter2}}}",
    ));
    assert_mentions(&run.failure("WrongModel")["message"], &["`[secret]` does not exist"]);
    // The results' copy of the spec has it only because this test wrote it there, as a model's name.
    assert!(!run.output.contains("hunter2") && !run.trials().to_string().contains("hunter2"));
    assert_eq!(run.results.to_string().matches("hunter2").count(), 1);
}

#[test]
fn raising_a_limit_reruns_the_trial_that_it_failed() {
    let machine = Machine::new();
    let with_timeout = |timeout: &str| {
        sweep(&format!("{{server: {{args: [--load-time=2s], health: {{timeout: {timeout}}}}}}}"))
    };
    machine.run(&with_timeout("100ms")).failure("StartupTimeout");
    assert_eq!(machine.run(&with_timeout("5m")).trial()["attempt"], 2);
}

#[test]
fn a_leftover_server_on_the_port_gets_no_load() {
    let machine = Machine::new();
    let leftover = TcpListener::bind(("127.0.0.1", machine.port + 10)).unwrap();
    leftover.set_nonblocking(true).unwrap();
    let run = machine.run(&sweep("{}"));
    assert_eq!(run.failure("PortInUse")["replica"], 1);
    assert_eq!(leftover.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn another_process_that_takes_the_port_during_loading_is_not_measured_or_signalled() {
    let (machine, elsewhere) = (Machine::new(), Machine::new());
    let running =
        machine.start(&sweep("{gpus: 1, server: {command: [sleep, '3600'], args: null}}"), &[]);
    machine.process("sleep 3600");
    let other = elsewhere.spawn(elsewhere.gpusweep().args([
        "simulate",
        "--load-time=0s",
        "--port",
        &machine.port.to_string(),
    ]));
    running.finish().failure("PortInUse");
    assert_eq!(elsewhere.processes().len(), 1);
    other.kill();
}

#[test]
fn a_sweep_whose_trials_all_fail_the_same_way_stops_early() {
    let script = "echo 'GatedRepoError: 401 Client Error'; exit 1";
    let run = Machine::new().run(&sweep(&format!(
        "{{gpus: 8, layouts: null, server: {{command: [sh, -c, \"{script}\"]}}}}"
    )));
    assert_eq!(
        (run.code, each(run.trials(), "/phase")),
        (Some(1), json!(["Failed", "Failed", "Skipped", "Skipped"]))
    );
    assert_mentions(&run.results["message"], &["AccessDenied", "GatedRepoError"]);
    assert_mentions(&run.trials()[3]["message"], &["AccessDenied"]);
}

#[test]
fn a_killed_client_is_a_fault_of_the_infrastructure_and_is_retried() {
    let machine = Machine::new();
    let mut running =
        machine.start(&sweep("{gpus: 1, workload: {requests: null, duration: 3s}}"), &[]);
    running.wait_for("measuring");
    signal(machine.process("gpusweep client"), Signal::KILL);
    let run = running.finish();
    assert_eq!(each(&run.trial()["incidents"], "/reason"), json!(["ClientFailed"]));
    assert_eq!(each(&run.trial()["points"], "/attempt"), json!([2]));
}

#[test]
fn the_server_of_a_killed_agent_does_not_survive() {
    let machine = Machine::new();
    let mut running =
        machine.start(&sweep("{gpus: 1, workload: {requests: null, duration: 1h}}"), &[]);
    running.wait_for("measuring");
    signal(machine.process("gpusweep agent"), Signal::KILL);
    assert_mentions(&running.finish().failure("ServerExited")["logTail"], &["model loaded"]);
}

#[test]
fn a_crash_is_reported_by_its_first_error_and_says_where_the_log_is() {
    let machine = Machine::new();
    let mut sweep = sweep("{gpus: 1}");
    // vLLM's leader exits with 0 when a worker is killed.
    let log = repository("tests/logs/vllm-worker-killed.log");
    sweep["spec"]["server"]["command"] = json!(["sh", "-c", "cat \"$0\"; seq 3000", log]);
    let run = machine.run(&sweep);
    let file = format!("logs/{}/attempt-1-server-0.log", run.trials()[0]["name"].as_str().unwrap());
    assert_mentions(
        &run.failure("ServerExited")["message"],
        &["(exit code 0): Worker proc VllmWorker-1 died unexpectedly"],
    );
    assert_mentions(&run.output, &[&file]);
    assert_mentions(&machine.read(&format!("out/{file}")), &["died unexpectedly"]);
}

#[test]
fn a_server_that_hangs_after_an_error_is_reported_with_it() {
    let mut sweep = sweep("{gpus: 1, server: {health: {timeout: 1s}}}");
    let script = "echo 'RuntimeError: no kernel image'; seq 100; exec sleep 3600";
    sweep["spec"]["server"]["command"] = json!(["sh", "-c", script]);
    assert_mentions(
        &Machine::new().run(&sweep).failure("StartupTimeout")["message"],
        &["its log says: RuntimeError: no kernel image"],
    );
}

#[test]
fn a_gpu_that_the_engine_finds_partly_taken_is_tried_again() {
    let mut sweep = sweep("{gpus: 1}");
    let script = "mkdir tried && echo 'ValueError: Free memory is less than desired GPU memory utilization' && exit 1
        exec \"$0\" simulate --port $(SWEEP_PORT) --load-time 0s";
    sweep["spec"]["server"]["command"] = json!(["sh", "-c", script, binary()]);
    assert_eq!(
        each(&Machine::new().run(&sweep).trial()["incidents"], "/reason"),
        json!(["GpuBusy"])
    );
}
