//! The stop sequence. `finish` checks in every test that no process is left.

use serde_json::{Value, json};

use crate::support::{machine::Machine, *};

/// A sweep whose server is `script`, and then the simulated engine with `faults`.
fn scripted(script: &str, faults: &str, changes: &str) -> Value {
    let mut sweep = sweep(changes);
    sweep["spec"]["gpus"] = 1.into();
    let script =
        format!("{script}\nexec \"$0\" simulate --port $(SWEEP_PORT) --load-time 0s {faults}");
    sweep["spec"]["server"]["command"] = json!(["sh", "-c", script, binary()]);
    sweep
}

#[test]
fn a_server_that_ignores_both_signals_is_killed() {
    let sweep = scripted(
        "",
        "--fault ignore-sigint --fault ignore-sigterm",
        "{server: {stop: {interruptGrace: 300ms, terminateGrace: 200ms}}}",
    );
    let run = Machine::new().run(&sweep);
    let replica = &run.trial()["replicas"][0];
    assert_eq!(replica["stoppedBy"], "SIGKILL");
    assert!(number(&replica["stopSeconds"]) >= 0.5, "{replica}");
}

#[test]
fn leftover_workers_are_stopped_without_waiting_out_the_grace_periods() {
    let long_waits = "{server: {stop: {interruptGrace: 1h, terminateGrace: 1h}}}";
    for (worker, signal) in [("sleep 3600 &", "SIGTERM"), ("(setsid sleep 3600 &)", "SIGKILL")] {
        assert_eq!(
            Machine::new().run(&scripted(worker, "", long_waits)).trial()["replicas"][0]["stoppedBy"],
            signal
        );
    }
}

#[test]
fn the_server_gets_default_signals_even_from_a_background_job() {
    let machine = Machine::new();
    machine.write(&scripted("grep SigIgn /proc/$$$$/status > ignored", "", "{}"));
    let script = "trap '' INT HUP QUIT; exec \"$0\" run sweep.yaml --out out";
    machine.spawn(machine.command("sh").args(["-c", script]).arg(binary())).finish().trial();
    let mask =
        u64::from_str_radix(machine.read("ignored").trim_start_matches("SigIgn:").trim(), 16)
            .unwrap();
    // The signals above 31 are glibc's own.
    assert_eq!(mask & 0x7fff_ffff, 0);
}

#[test]
fn fifty_cycles_leave_no_zombie() {
    let machine = Machine::new();
    let quick = "{repeats: 50, server: {stop: {interruptGrace: 0s, terminateGrace: 0s}}, workload: {warmupRequests: 0, requests: 1, outputTokens: 1}}";
    let mut running = machine.start(
        &scripted("(setsid sleep 3600 &)", "--fault ignore-sigint --fault ignore-sigterm", quick),
        &[],
    );
    running.wait_for("repeat 48] placing");
    let run_pid = machine.process("run sweep.yaml");
    let stats = procfs::process::all_processes()
        .unwrap()
        .flatten()
        .filter_map(|process| process.stat().ok());
    // An agent and a client at most, alive or about to be reaped.
    assert!(stats.filter(|stat| stat.ppid == run_pid).count() <= 2);
    assert_eq!(
        each(running.finish().trials(), "/replicas/0/stoppedBy"),
        json!(vec!["SIGKILL"; 50])
    );
}
