//! Pods that fail, or cannot be placed.

use serde_json::json;

use crate::support::{cluster::*, *};

#[test]
#[ignore = "needs a cluster"]
fn a_crash_is_named_with_its_log_and_can_be_run_again() {
    let namespace = Namespace::new("crash");
    let mut sweep = sweep("{server: {args: ['--fault=exit-loading=3,replica=1']}}");
    sweep["spec"]["output"] = json!({"volume": {"hostPath": {"path": "/var/lib/test-output", "type": "DirectoryOrCreate"}}});
    sweep["spec"]["server"]["image"] = ENGINE_IMAGE.into();
    namespace.apply(&sweep);
    let trial = namespace.ends("Failed")[0].clone();
    let failure = &trial["failure"];
    assert_eq!(
        (&failure["reason"], &failure["replica"], &failure["exitCode"]),
        (&json!("ServerExited"), &json!(1), &json!(3))
    );
    assert_mentions(&failure["logTail"], &["loading shard 2/4", "simulated crash"]);
    assert_mentions(&namespace.kubectl("get trials"), &["Failed", "ServerExited"]);
    namespace.kubectl("wait sweep/test --for=condition=Failed --timeout=1m");
    namespace.kubectl("wait sweeps,trials --all --for=condition=Finished --timeout=1m");
    if let Some(log) = read_from_node(&trial, "/var/lib/test-output/logs", "attempt-1-server-1.log")
    {
        assert_mentions(&log, &["simulated engine listening", "simulated crash"]);
    }

    namespace.kubectl("annotate sweep test gpusweep.dev/retry=1");
    eventually("a second failure", || {
        let trial = &namespace.trials()[0];
        (trial["attempt"] == 2 && trial["phase"] == "Failed").then_some(())
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_host_oom_kill_is_told_from_a_crash() {
    let namespace = Namespace::new("oom");
    namespace.apply(&sweep(
        "{gpus: 1, server: {args: [--fault=fill-memory=2048], resourcesPerGpu: {memory: 128Mi}}}",
    ));
    let failure = &namespace.ends("Failed")[0]["failure"];
    assert_eq!((&failure["reason"], &failure["exitCode"]), (&json!("OutOfMemory"), &json!(137)));
    assert_mentions(&failure["message"], &["host memory"]);
}

#[test]
#[ignore = "needs a cluster"]
fn an_agent_that_is_oom_killed_itself_leaves_the_cause_in_its_pod() {
    let namespace = Namespace::new("oom-agent");
    let mut sweep =
        sweep("{gpus: 1, server: {args: [--load-time=1h], resourcesPerGpu: {memory: 48Mi}}}");
    sweep["spec"]["server"]["image"] = ENGINE_IMAGE.into();
    namespace.apply(&sweep);
    namespace.trial_shows("is loading: loading shard 1/4");
    if !can_break_the_cluster("choosing what the OOM killer ends") {
        return;
    }
    let agent = agent_process(&namespace.pod_objects("server")[0]);
    let group = agent
        .cgroups()
        .unwrap()
        .0
        .into_iter()
        .find(|group| group.controllers == ["memory"])
        .unwrap()
        .pathname;
    std::fs::write(format!("/proc/{}/oom_score_adj", agent.pid), "1000").unwrap();
    // As cgroup v2 does, end the whole container. Shared memory is charged to its cgroup but to no
    // process, so the kernel picks the agent.
    let filler = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    let script = format!(
        "echo $$ > /sys/fs/cgroup/memory{group}/cgroup.procs && exec head -c 64M /dev/zero"
    );
    std::process::Command::new("sh")
        .args(["-c", &script])
        .stdout(filler.reopen().unwrap())
        .status()
        .unwrap();
    let failure = &namespace.ends("Failed")[0]["failure"];
    assert_eq!(failure["reason"], "OutOfMemory");
    assert_mentions(failure, &["host memory", "loading shard 1/4"]);
}

#[test]
#[ignore = "needs a cluster"]
fn an_evicted_replica_is_retried_and_finished_points_are_kept() {
    let namespace = Namespace::new("evicted");
    namespace.apply(&sweep("{workload: {scenarios: [{name: quick}, {name: slow, duration: 8s}]}}"));
    namespace.trial_shows("measuring slow");
    evict(&namespace.name, &namespace.pods("server")[1]).unwrap();
    let trial = &namespace.ends("Succeeded")[0];
    assert_eq!(
        (each(&trial["incidents"], "/reason"), each(&trial["points"], "/attempt")),
        (json!(["Evicted"]), json!([1, 2]))
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_bad_image_is_retried_a_few_times_and_then_ends_the_sweep() {
    let namespace = Namespace::long("bad-image");
    namespace.apply(&sweep(
        "{layouts: null, server: {image: 'localhost/absent:test', podTemplate: {spec: {containers: [{name: server, imagePullPolicy: Never}]}}}}",
    ));
    let trials = namespace.ends("Failed");
    assert_eq!(
        (each(&trials, "/phase"), &trials[0]["attempt"]),
        (json!(["Failed", "Skipped"]), &json!(4))
    );
    assert_mentions(
        &namespace.sweep("test")["status"]["message"],
        &["ImagePullFailed", "localhost/absent:test"],
    );

    // Four attempts met one error, which the trial's Events and log lines give once.
    let name = trials[0]["name"].as_str().unwrap();
    let events = eventually("the trial's last Event", || {
        let events = namespace.get(&format!("events --field-selector involvedObject.name={name}"));
        Some(each(&events["items"], "/message").to_string()).filter(|all| all.contains("failed: "))
    });
    let log = operator_log();
    let is_of_a_trial = |line: &&str| line.contains(r#"namespace="bad-image" name="test-"#);
    let logged: String = log.lines().filter(is_of_a_trial).collect();
    assert_eq!(events.matches("is not present").count(), 1, "{events}");
    // And once more, as the reason for skipping the other trial.
    assert_eq!(logged.matches("is not present").count(), 2, "{logged}");
}

#[test]
#[ignore = "needs a cluster"]
fn work_waits_for_a_node_with_the_schedulers_reason_but_not_for_ever() {
    let namespace = Namespace::new("no-room");
    namespace.apply(&sweep("{gpus: 16, layouts: [{tp: 16}], placement: {timeout: 8s}}"));
    assert_mentions(
        &namespace.ends("Failed")[0]["failure"],
        &["Unschedulable", "Insufficient test.gpusweep.dev/no-room"],
    );

    namespace.apply(&sweep("{gpus: 16, layouts: [{tp: 16}]}"));
    namespace.trial_shows("\"phase\":\"Placing\"");
    namespace.trial_shows("Insufficient");
    namespace.offer(&nodes()[0], &namespace.resource(), 16);
    namespace.ends("Succeeded");
}

#[test]
#[ignore = "needs a cluster"]
fn a_node_that_keeps_gpu_memory_is_set_aside() {
    let namespace = Namespace::new("set-aside");
    let nodes = nodes();
    namespace.apply(&namespace.with_test_nvml(
        sweep("{gpus: 1, repeats: 2, server: {stop: {releaseTimeout: 1s}}}"),
        "linger=9999",
    ));
    assert_mentions(
        &namespace.trial_shows("\"phase\":\"Failed\"")["failure"],
        &["GpuNotReleased", "GPU-test-0"],
    );
    eventually("the second trial to wait", || {
        namespace.trials()[1]["message"].as_str()?.contains("didn't match").then_some(())
    });
    assert_eq!(namespace.sweep("test")["status"]["nodesSetAside"], json!([nodes[0]]));
    if let Some(other) = nodes.get(1) {
        namespace.offer(other, &namespace.resource(), 8);
        assert_eq!(namespace.ends("Failed")[1]["node"], json!(other));
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_sidecar_that_never_ends_holds_nothing_up() {
    let namespace = Namespace::new("sidecar");
    let sidecar = "{spec: {containers: [{name: proxy, image: 'localhost/gpusweep:test', args: [simulate, --port=1999]}]}}";
    namespace.apply(&sweep(&format!(
        "{{gpus: 1, server: {{podTemplate: {sidecar}}}, workload: {{podTemplate: {sidecar}}}}}"
    )));
    namespace.ends("Succeeded");
}

#[test]
#[ignore = "needs a cluster"]
fn a_trace_whose_unit_is_in_doubt_fails_the_trial_before_its_server_starts() {
    let namespace = Namespace::new("doubtful-trace");
    let rows = r#"[{"timestamp":0,"input_length":5},{"timestamp":0.5,"input_length":5}]"#;
    namespace.kubectl(&format!("create configmap trace --from-literal=t={rows}"));
    namespace.apply(&sweep(
        "{gpus: 1, server: {args: [--no-such-flag]}, workload: {concurrencyPerReplica: null, trace: /data/t,
          podTemplate: {spec: {volumes: [{name: data, configMap: {name: trace}}],
            containers: [{name: client, volumeMounts: [{name: data, mountPath: /data}]}]}}}}",
    ));
    let failure = &namespace.ends("Failed")[0]["failure"];
    assert_mentions(&failure["message"], &["/data/t", "set workload.traceTimeUnit"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_dataset_that_is_too_small_fails_the_trial_before_its_server_starts() {
    let namespace = Namespace::new("small-dataset");
    namespace.kubectl(r#"create configmap prompts --from-literal=p.jsonl=["one","two","three"]"#);
    // A server that was started would exit at once, and be named as the cause.
    namespace.apply(&sweep(
        "{gpus: 1, server: {args: [--no-such-flag]}, workload: {inputTokens: null, dataset: /data/p.jsonl,
          podTemplate: {spec: {volumes: [{name: data, configMap: {name: prompts}}],
            containers: [{name: client, volumeMounts: [{name: data, mountPath: /data}]}]}}}}",
    ));
    let failure = &namespace.ends("Failed")[0]["failure"];
    assert_eq!(failure["reason"], "Misconfigured");
    assert_mentions(&failure["message"], &["has 3 distinct request(s)", "needs at least 4"]);
}
