//! The real nvml-wrapper path, against the test library in `tests/nvml`.

use serde_json::{Value, json};

use crate::support::{machine::Machine, *};

/// Two GPUs in one replica, kept busy for the whole point.
fn busy_pair(changes: &str) -> Value {
    let mut sweep = sweep(
        "{layouts: [{tp: 2}], server: {stop: {releaseTimeout: 10s}}, workload: {outputTokens: 400, requests: 2, concurrencyPerReplica: [2], warmupRequests: 0}}",
    );
    json_patch::merge(&mut sweep["spec"], &yaml(changes));
    sweep
}

#[test]
fn a_point_has_the_energy_and_readings_of_its_window() {
    let run = Machine::with_gpus("").run(&busy_pair("{}"));
    let (point, replica) = (run.point(), &run.trial()["replicas"][0]);
    let watts = number(&point["energyJoules"]) / number(&point["durationSeconds"]);
    assert!(
        (600.0..805.0).contains(&watts),
        "two busy GPUs draw 800 W and two idle ones 120 W, not {watts}"
    );
    assert!(
        (number(&point["energyPerTokenJoules"]) * 800.0 / number(&point["energyJoules"]) - 1.0)
            .abs()
            < 1e-4
    );
    assert!(
        (number(&point["energyPerRequestJoules"]) * 2.0 / number(&point["energyJoules"]) - 1.0)
            .abs()
            < 1e-4
    );
    let peaks = [
        "utilizationPercent",
        "powerWatts",
        "temperatureCelsius",
        "smClockMhz",
        "memoryClockMhz",
        "processes",
    ]
    .map(|name| number(&point["gpus"][1][name]["peak"]));
    assert_eq!(peaks, [95.0, 400.0, 70.0, 1900.0, 2600.0, 1.0]);
    assert_eq!(
        (&point["gpus"][1]["throttledSeconds"], &point["gpus"][1]["throttleReasons"]),
        (&json!(0.0), &json!(["PowerCap"]))
    );

    let device = json!({"uuid": "GPU-test-1", "model": "Simulated GPU", "driver": "999.0.test", "powerLimitWatts": 700.0, "memoryBytes": 80_u64 << 30});
    assert_eq!(replica["devices"][1], device);
    assert_eq!(
        [&replica["gpusWereFree"], &replica["gpusReleased"], &replica["gpuNote"]],
        [&json!(true), &json!(true), &json!(null)]
    );
}

#[test]
fn figures_follow_the_uuid_when_nvml_and_cuda_disagree_on_order() {
    let machine = Machine::with_gpus("reversed").env("CUDA_VISIBLE_DEVICES", "1,GPU-test-2,4");
    let run = machine.run(&busy_pair("{}"));
    assert_eq!(run.trial()["replicas"][0]["gpus"], json!(["GPU-test-6", "GPU-test-2"]));
    assert_eq!(each(&run.point()["gpus"], "/utilizationPercent/peak"), json!([95.0, 95.0]));

    let outside = machine.start(&busy_pair("{}"), &["--devices", "0,1"]).finish();
    assert_eq!(outside.code, Some(2));
    assert_mentions(&outside.output, &["GPU 0 is not in CUDA_VISIBLE_DEVICES"]);
}

#[test]
fn heat_and_an_idle_gpu_are_warned_of() {
    let run = Machine::with_gpus("hot=0 idle=1").run(&busy_pair("{}"));
    let warning = |reason: &str| {
        items(&run.point()["warnings"])
            .iter()
            .find(|warning| warning["reason"] == reason)
            .unwrap()
            .clone()
    };
    assert_mentions(&warning("Throttled"), &["1 GPU(s)", "GPU-test-0"]);
    assert_mentions(&warning("IdleGpu"), &["1 GPU(s)", "GPU-test-1"]);
    assert!(number(&run.point()["gpus"][0]["throttledSeconds"]) > 2.0);
}

#[test]
fn missing_readings_are_named_and_never_zero() {
    let run = Machine::with_gpus("no-energy no-memory").run(&busy_pair("{}"));
    let replica = &run.trial()["replicas"][0];
    assert!(number(&run.point()["energyJoules"]) > 1000.0);
    assert_eq!(
        (&run.point()["gpus"][0]["energyFromPower"], &run.point()["gpus"][0]["memoryBytes"]),
        (&json!(true), &json!(null))
    );
    assert_eq!(
        (&replica["gpusWereFree"], &replica["gpusReleased"]),
        (&json!(null), &json!(null)),
        "unknown is not free"
    );
    assert_eq!(replica["gpuNote"], "NVML did not give: energy, memory");
}

#[test]
fn nvml_failing_mid_run_leaves_the_latencies() {
    let machine = Machine::with_gpus("");
    let mut running = machine.start(&busy_pair("{}"), &[]);
    running.wait_for("measuring");
    machine.set_quirks("broken");
    let run = running.finish();
    assert_eq!(
        (&run.point()["energyJoules"], &run.point()["requests"]["ok"]),
        (&json!(null), &json!(2))
    );
    assert_mentions(&run.point()["warnings"], &["GpuReadingsMissing"]);
}

#[test]
fn the_next_trial_waits_for_memory_and_the_wait_is_recorded() {
    let run = Machine::with_gpus("linger=2").run(&sweep("{repeats: 2}"));
    assert!(number(&run.trial()["replicas"][0]["releaseSeconds"]) >= 1.5);
    assert_eq!(
        (&run.trials()[1]["phase"], &run.trials()[1]["attempt"]),
        (&json!("Succeeded"), &json!(1))
    );
}

#[test]
fn memory_that_is_never_freed_sets_the_machine_aside() {
    let run = Machine::with_gpus("linger=9999")
        .run(&sweep("{gpus: 1, repeats: 2, server: {stop: {releaseTimeout: 1s}}}"));
    assert_mentions(&run.failure("GpuNotReleased")["message"], &["GPU-test-0", "61440 MiB"]);
    assert_eq!(
        (items(&run.trials()[0]["points"]).len(), &run.trials()[0]["replicas"][0]["gpusReleased"]),
        (1, &json!(false))
    );
    assert_mentions(&run.trials()[1], &["Skipped", "set aside"]);
}

#[test]
fn a_busy_gpu_starts_no_server_and_its_process_gets_no_signal() {
    let elsewhere = Machine::new();
    let bystander = elsewhere.spawn(elsewhere.command("sleep").arg("3600"));
    for quirk in ["occupied=1".into(), format!("process={}", elsewhere.process("sleep"))] {
        let machine = Machine::with_gpus(&quirk);
        let mut running = machine.start(&sweep("{server: {stop: {releaseTimeout: 200ms}}}"), &[]);
        running.wait_for("retry 1 of 3");
        assert!(!machine.read("output").contains("starting"));
        machine.set_quirks("");
        assert_eq!(running.finish().trial()["incidents"][0]["reason"], "GpuBusy");
    }
    assert_eq!(elsewhere.processes().len(), 1);
    bystander.kill();
}

#[test]
fn a_parallel_trial_leaves_a_busy_gpu_for_a_free_one() {
    let sweep =
        sweep("{gpus: 1, parallelism: 2, repeats: 2, server: {stop: {releaseTimeout: 200ms}}}");
    let run = Machine::with_gpus("occupied=1").run(&sweep);
    assert_eq!(each(run.trials(), "/replicas/0/gpus/0"), json!(["GPU-test-0", "GPU-test-0"]));
    assert_eq!(each(run.trials(), "/phase"), json!(["Succeeded", "Succeeded"]));
    assert_eq!(each(&run.trials()[1]["incidents"], "/reason"), json!(["GpuBusy"]));
}

#[test]
fn a_hardware_fault_fails_the_trial_and_an_applications_xid_does_not() {
    let struck_by = |quirk: &str| {
        let machine = Machine::with_gpus("");
        let mut running = machine.start(&busy_pair("{workload: {outputTokens: 800}}"), &[]);
        running.wait_for("measuring");
        eventually("the GPUs to work", || {
            text(&machine.gpusweep().arg("doctor").output().unwrap().stdout)
                .contains("95%")
                .then_some(())
        });
        machine.set_quirks(quirk);
        running.finish()
    };
    for (quirk, words) in
        [("xid=79", "GPU-test-0 reported XID 79"), ("lost=1", "GPU-test-1 is lost")]
    {
        let run = struck_by(quirk);
        assert_mentions(&run.failure("GpuFault")["message"], &[words]);
        assert_eq!(run.trials()[0]["points"], json!([]));
    }
    assert_eq!(struck_by("xid=31").point()["gpus"][0]["xids"], json!([31]));
}

#[test]
fn a_corrected_error_only_warns_and_one_that_needs_a_restart_is_retried() {
    let run = Machine::with_gpus("xid=92").run(&sweep("{}"));
    assert_eq!((&run.trial()["phase"], &run.trial()["attempt"]), (&json!("Succeeded"), &json!(1)));

    let machine = Machine::with_gpus("xid=94");
    let mut running = machine.start(&sweep("{}"), &[]);
    running.wait_for("retry 1 of 3");
    machine.set_quirks("");
    let run = running.finish();
    assert_eq!(
        [&run.trial()["phase"], &run.trial()["incidents"][0]["reason"]],
        ["Succeeded", "GpuError"]
    );

    let run = Machine::with_gpus("xid=109").run(&sweep("{}"));
    assert_mentions(&run.failure("GpuFault")["message"], &["XID 109"]);
}

#[test]
fn on_grace_the_processes_say_whether_a_gpu_is_free() {
    let run = Machine::with_gpus("numa linger=9999")
        .run(&sweep("{repeats: 2, server: {stop: {releaseTimeout: 1s}}}"));
    assert_eq!(each(run.trials(), "/replicas/0/gpusReleased"), json!([true, true]));
    assert_eq!(run.trials()[1]["replicas"][0]["gpuNote"], "NVML did not give: memory");
}

#[test]
fn a_server_that_never_touches_its_gpus_is_not_ranked() {
    let mut sweep = busy_pair("{server: {engine: custom}}");
    sweep["spec"]["server"]["command"] =
        json!(["env", "-u", "GPUSWEEP_GPU_LEDGER", binary(), "simulate", "--port=$(SWEEP_PORT)"]);
    let run = Machine::with_gpus("").run(&sweep);
    assert_mentions(&run.point()["warnings"], &["IdleGpu", "it ran on the CPU"]);
    assert_eq!(
        (&run.point()["valid"], items(&run.results["recommendations"])),
        (&json!(false), &[][..])
    );
}

#[test]
fn without_nvml_a_sweep_runs_on_named_devices_and_says_what_is_missing() {
    let machine = Machine::new();
    let mut sweep = sweep("{server: {engine: custom}}");
    sweep["spec"]["server"]["command"] = json!([binary(), "simulate", "--port=$(SWEEP_PORT)"]);
    let unnamed = machine.run(&sweep);
    assert_eq!(unnamed.code, Some(2));
    assert_mentions(&unnamed.output, &["NVML is not available", "--devices"]);
    let run = machine.start(&sweep, &["--devices", "0,1"]).finish();
    assert_mentions(&run.trial()["replicas"][0]["gpuNote"], &["NVML is not available"]);
    assert_eq!(run.trial()["replicas"][0]["gpusWereFree"], json!(null));
}

#[test]
fn doctor_prints_what_nvml_sees() {
    let seen = succeed(Machine::with_gpus("occupied=3 no-ecc").gpusweep().arg("doctor"));
    assert_mentions(
        &seen,
        &[
            "Driver 999.0.test, 8 GPU(s)",
            "(GPU-test-2), free",
            "(GPU-test-3), busy",
            "71680 MiB used",
            "ECC errors        not available",
        ],
    );
    let no_nvml = Machine::new().gpusweep().arg("doctor").output().unwrap();
    assert_eq!(no_nvml.status.code(), Some(1));
    assert_mentions(&text(&no_nvml.stderr), &["NVML is not available"]);
}
