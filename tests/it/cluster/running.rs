//! Sweeps that go well.

use serde_json::{Value, json};

use crate::support::{cluster::*, *};

#[test]
#[ignore = "needs a cluster"]
fn the_reference_run_finishes_and_leaves_no_pod() {
    let namespace = Namespace::long("reference");
    namespace.apply(&example("reference-simulated.yaml"));
    namespace.kubectl("wait inferencesweep/reference --for=condition=Complete --timeout=10m");

    assert_reference_run(&namespace.trials());
    namespace.has_no_pod_left();
    let table = namespace.kubectl("get inferencetrials");
    println!("{table}");
    assert_eq!(table.matches("clips/h (simulated)").count(), 6, "{table}");
    assert_mentions(
        &namespace.kubectl("get sweeps"),
        &["Succeeded", "6/6", "FL2VA/tp2x4, Ref2VA/tp2x4 (simulated)"],
    );
    assert_mentions(
        &namespace.kubectl("get events"),
        &["replica 3 still has processes; escalating to SIGTERM", "Measured"],
    );

    // Nothing changes, so nothing is written.
    let versions = || each(&namespace.get("gpusweep")["items"], "/metadata/resourceVersion");
    let before = versions();
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(versions(), before);
}

#[test]
#[ignore = "needs a cluster"]
fn real_llama_cpp_is_swept_in_pods_of_an_unmodified_image() {
    // Exclusive, since it asks for a node's real cores.
    let namespace = Namespace::exclusive("llama");
    let mut sweep = example("llama-cpp-cpu.yaml");
    // Small batches keep it away from the BLAS libraries, which the test image leaves out.
    let changes = format!(
        "{{metadata: {{name: test}}, spec: {{server: {{image: '{ENGINE_IMAGE}', model: /models/model.gguf, args: [--ubatch-size, 16]}},
          workload: {{concurrency: [2], requests: 4, outputTokens: 8}}}}}}"
    );
    json_patch::merge(&mut sweep, &yaml(&changes));
    namespace.apply(&sweep);
    let trials = namespace.ends("Succeeded");
    assert_eq!(each(&trials, "/candidate"), json!(["tp2x1", "tp1x2"]));
    assert_eq!(
        (each(&trials, "/points/0/outputTokens"), each(&trials, "/simulated")),
        (json!([32, 32]), json!([false, false]))
    );
    assert_eq!(each(&trials[1]["replicas"], "/stoppedBy"), json!(["SIGINT", "SIGINT"]));
}

#[test]
#[ignore = "needs a cluster"]
fn pods_report_their_own_gpus_through_nvml() {
    let namespace = Namespace::new("nvml");
    namespace.apply(&namespace.with_test_nvml(
        sweep("{gpus: 4, layouts: [{tp: 2}], workload: {outputTokens: 200}}"),
        "linger=2",
    ));
    let trial = &namespace.ends("Succeeded")[0];
    assert_eq!(
        each(&trial["replicas"], "/gpus"),
        json!([["GPU-test-0", "GPU-test-1"], ["GPU-test-2", "GPU-test-3"]])
    );
    assert_eq!(
        each(&trial["points"][0]["gpus"], "/utilizationPercent/peak"),
        json!([95, 95, 95, 95])
    );
    assert!(
        number(&trial["points"][0]["energyJoules"]) > 1000.0
            && number(&trial["replicas"][1]["releaseSeconds"]) >= 1.5,
        "{trial}"
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_secret_reaches_the_server_and_nothing_else() {
    let namespace = Namespace::new("secret");
    namespace.kubectl("create secret generic keys --from-literal=token=hunter2-$(SWEEP_TP)");
    // The engine refuses the flag, and so prints its value.
    namespace.apply(&sweep(
        "{gpus: 1, server: {args: ['--speed=$(MIXED) $$(SWEEP_TP)'],
          env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: keys, key: token}}}, {name: MIXED, value: '$(TOKEN) $(SWEEP_PORT) $$(SWEEP_PP)'}]}}",
    ));
    assert_mentions(
        &namespace.ends("Failed")[0]["failure"]["logTail"],
        &["'[secret] 30010 $(SWEEP_PP) $(SWEEP_TP)'"],
    );
    assert!(!namespace.kubectl("get gpusweep,events -o json").contains("hunter2"));
}

#[test]
#[ignore = "needs a cluster"]
fn two_sweeps_that_each_need_the_whole_node_finish_in_turn() {
    let namespace = Namespace::long("in-turn");
    for name in ["one", "two"] {
        let mut sweep = sweep("{gpus: 8, layouts: [{tp: 4}, {tp: 8}]}");
        sweep["metadata"]["name"] = name.into();
        namespace.apply(&sweep);
    }
    for name in ["one", "two"] {
        assert_eq!(namespace.reaches(name, "Succeeded")["trials"]["succeeded"], 2);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn without_a_scout_servers_still_keep_to_their_nodes() {
    let Some((_lock, others)) = other_nodes("placing without a scout") else { return };
    let namespace = Namespace::long("no-scout");
    others.iter().for_each(|node| namespace.offer(node, &namespace.resource(), 8));
    namespace.apply(&sweep("{gpus: 4, layouts: [{pp: 2, nodes: 2}], placement: {scout: false}}"));
    let trial = &namespace.ends("Succeeded")[0];
    let (leaders, followers) = (&trial["nodes"][0], &trial["nodes"][1]);
    assert_ne!(leaders, followers);
    assert_eq!(each(&trial["replicas"], "/node"), json!([leaders, followers, leaders, followers]));
    assert!(!namespace.kubectl("get events").contains("scout-0"));
}

#[test]
#[ignore = "needs a cluster"]
fn edits_run_only_what_changed_and_a_typo_loses_nothing() {
    let namespace = Namespace::new("edits");
    let variants = |edited: &str| {
        sweep(&format!("{{gpus: 1, variants: [{{name: kept}}, {{name: edited, {edited}}}]}}"))
    };
    // The second trial would measure for an hour.
    namespace.apply(&variants("workload: {duration: 1h}"));
    eventually("the second trial to measure", || {
        (namespace.trials()[1]["phase"] == "Measuring").then_some(())
    });
    let kept = namespace.trials()[0].clone();

    namespace.apply(&variants("args: ['$(SWEEP_TYPO)']"));
    assert_mentions(
        &namespace.reaches("test", "Failed"),
        &["InvalidSpec", "spec.variants[1].args[0]"],
    );
    assert_eq!(namespace.trials()[1]["phase"], "Measuring");

    namespace.apply(&variants("args: [--max-batch, 2]"));
    let trials = namespace.ends("Succeeded");
    assert_eq!((&trials[0], each(&trials, "/phase")), (&kept, json!(["Succeeded", "Succeeded"])));
}

#[test]
#[ignore = "needs a cluster"]
fn suspending_and_deleting_stop_the_servers_by_the_stop_sequence() {
    let namespace = Namespace::new("suspend");
    namespace.apply(&sweep(
        "{gpus: 1, server: {args: [--fault=ignore-sigint], stop: {interruptGrace: 1s}},
          workload: {scenarios: [{name: quick}, {name: endless, duration: 1h}]}}",
    ));
    namespace.trial_shows("measuring endless");
    namespace.kubectl(r#"patch sweep test --type=merge -p {"spec":{"suspend":true}}"#);
    let paused = namespace.ends("Suspended")[0].clone();
    assert_eq!(
        (&paused["phase"], &paused["replicas"][0]["stoppedBy"]),
        (&json!("Pending"), &json!("SIGTERM"))
    );

    namespace.kubectl(r#"patch sweep test --type=merge -p {"spec":{"suspend":false}}"#);
    assert_eq!(namespace.trial_shows("measuring endless")["points"], paused["points"]);
    let mut follow =
        kubectl(&namespace.name, &format!("logs --follow {}", namespace.pods("server")[0]));
    let mut follower = follow.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut lines =
        std::io::BufRead::lines(std::io::BufReader::new(follower.stdout.take().unwrap()));
    lines.next().unwrap().unwrap();
    namespace.kubectl("delete sweep test");
    let log: String = lines.map(Result::unwrap).collect();
    follower.wait().unwrap();
    assert_mentions(
        &log,
        &["SIGINT to the server", "SIGTERM to its process group", "every process is gone"],
    );
    eventually("the pods to go", || namespace.pods("").is_empty().then_some(()));
}

#[test]
#[ignore = "needs a cluster"]
fn a_recreated_sweep_adopts_the_trials_that_were_left_to_it() {
    let namespace = Namespace::new("orphans");
    namespace.apply(&sweep("{gpus: 1}"));
    let before = namespace.ends("Succeeded");
    namespace.kubectl("delete sweep test --cascade=orphan");
    namespace.apply(&sweep("{gpus: 1}"));
    assert_eq!(namespace.ends("Succeeded"), before);
}

#[test]
#[ignore = "needs a cluster"]
fn clients_get_their_key_from_a_secret_and_keep_records_on_the_volume() {
    let namespace = Namespace::new("client-inputs");
    namespace.kubectl("create secret generic keys --from-literal=api=open-sesame");
    namespace
        .kubectl(r#"create configmap prompts --from-literal=p.jsonl=["one","two","three","four"]"#);
    namespace.apply(&sweep(&format!(
        "{{server: {{image: '{ENGINE_IMAGE}', args: [--api-key=open-sesame]}},
          output: {{volume: {{hostPath: {{path: /var/lib/test-records, type: DirectoryOrCreate}}}}}},
          workload: {{inputTokens: null, concurrencyPerReplica: null, rate: [20], dataset: /data/p.jsonl, apiKey: {{secretKeyRef: {{name: keys, key: api}}}},
            podTemplate: {{spec: {{volumes: [{{name: data, configMap: {{name: prompts}}}}],
              containers: [{{name: client, volumeMounts: [{{name: data, mountPath: /data}}], securityContext: {{runAsUser: 0, runAsNonRoot: false}}}}]}}}}}}}}"
    )));
    let trial = &namespace.ends("Succeeded")[0];
    assert_eq!(
        [&trial["points"][0]["routing"], &trial["points"][0]["inputTokens"]],
        [&json!("leastOpen"), &json!(4)]
    );
    if let Some(records) =
        read_from_node(trial, "/var/lib/test-records/requests", "attempt-1-client-0.jsonl")
    {
        assert_eq!(records.lines().count(), 4);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_command_runs_in_the_users_image_against_its_own_replica() {
    let namespace = Namespace::new("command");
    namespace.apply(&sweep(&format!(
        "{{server: {{args: [--load-time=0s, '--fault=exit-after=2']}},
          workload: {{api: command, image: '{ENGINE_IMAGE}', inputTokens: null, outputTokens: null,
            command: [gpusweep, bench, --url=$(SWEEP_URL), --requests=$(SWEEP_REQUESTS), --output-tokens=4, --warmup-requests=0]}}}}"
    )));
    // A replica would exit at a third request, so each got its own two.
    assert_eq!(
        each(&namespace.ends("Succeeded")[0]["points"][0]["replicas"], "/requests/ok"),
        json!([2, 2])
    );
}

#[test]
#[ignore = "needs a cluster"]
fn an_edited_dataset_is_noticed_at_the_next_edit_or_retry_request() {
    let namespace = Namespace::long("edited-dataset");
    let write = |prompts: Value| {
        let data = json!({"p.jsonl": prompts.to_string()});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "prompts"}, "data": data});
        namespace.try_apply(&map).unwrap();
    };
    let with = |port: u16| {
        sweep(&format!(
            "{{gpus: 1, server: {{port: {port}}}, workload: {{inputTokens: null, api: completions, dataset: /data/p.jsonl,
              podTemplate: {{spec: {{volumes: [{{name: data, configMap: {{name: prompts}}}}],
                containers: [{{name: client, volumeMounts: [{{name: data, mountPath: /data}}]}}]}}}}}}}}"
        ))
    };
    let tokens = || {
        namespace.reaches("test", "Succeeded");
        eventually("the pods to go", || namespace.pods("").is_empty().then_some(()));
        let trial = &namespace.trials()[0];
        json!([trial["attempt"], each(&trial["points"], "/inputTokens")])
    };
    write(json!(["a", "b", "c", "d"]));
    namespace.apply(&with(8001));
    // An edit would also run a trial again that has no valid point.
    namespace.recommends(|answers| !items(answers).is_empty());
    assert_eq!(tokens(), json!([1, [4]]));
    namespace.apply(&with(8002));
    assert_eq!(tokens(), json!([1, [4]]));
    write(json!(["a a", "b b", "c c", "d d"]));
    namespace.apply(&with(8003));
    assert_eq!(tokens(), json!([2, [8]]));
    write(json!(["a a a", "b b b", "c c c", "d d d"]));
    namespace.kubectl("annotate sweep test gpusweep.dev/retry=1");
    namespace.trial_shows("\"inputTokens\":12");
    assert_eq!(tokens(), json!([3, [12]]));
}

#[test]
#[ignore = "needs a cluster"]
fn secrets_from_env_from_and_the_api_key_reach_no_status_event_or_log() {
    let namespace = Namespace::new("redaction");
    namespace.kubectl("create secret generic whole --from-literal=PLAIN=madeup-whole");
    namespace.kubectl("create secret generic key --from-literal=api=madeup-key");
    // The simulated engine quotes a key that it refuses, and its parser a value that it cannot read.
    namespace.apply(&sweep(
        "{gpus: 1, server: {podTemplate: {spec: {containers: [{name: server, envFrom: [{secretRef: {name: whole}}]}]}}},
          workload: {apiKey: {secretKeyRef: {name: key, key: api}}},
          variants: [{name: prints, args: [--max-batch=$(PLAIN)]}, {name: replies, args: [--api-key=other-key]}]}",
    ));
    let trials = namespace.ends("Failed");
    items(&trials)
        .iter()
        .for_each(|trial| assert_mentions(&trial["failure"]["message"], &["[secret]"]));
    let stored = namespace.kubectl("get sweeps,trials,events -o json") + &operator_log();
    assert!(!stored.contains("madeup"), "{stored}");
}

#[test]
#[ignore = "needs a cluster"]
fn a_mix_and_embeddings_are_stored_with_their_classes() {
    let namespace = Namespace::new("mix");
    namespace.apply(&sweep(
        "{gpus: 1,
          workload: {mix: [{name: short, weight: 3, slo: {latency: 1m}}, {name: long, inputTokens: 100, batchSize: 5}],
                     scenarios: [{name: text}, {name: vectors, api: embeddings}]}}",
    ));
    let points = &namespace.ends("Succeeded")[0]["points"];
    assert_eq!(each(&points[0]["classes"], "/inputTokens"), json!([3 * 16, 100]));
    assert_eq!(each(&points[0]["classes"], "/limits/latencyMs"), json!([60_000, null]));
    assert_eq!(each(&points[1]["classes"], "/inputs"), json!([3, 5]));
    assert_eq!(each(points, "/slo/met"), json!([true, true]));
}

#[test]
#[ignore = "needs a cluster"]
fn the_next_trial_runs_while_the_last_ones_pods_are_deleted_and_the_sweep_ends_after_them() {
    let namespace = Namespace::new("overlap");
    // It has room for one trial.
    namespace.kubectl(&format!("create quota gpus --hard=requests.{}=1", namespace.resource()));
    namespace.apply(&sweep("{gpus: 1, repeats: 2, server: {args: [--load-time=3s]}}"));
    let first = eventually("a server", || namespace.pods("server").pop());
    let set_finalizers = |list: Value| {
        let patch = json!({"metadata": {"finalizers": list}});
        namespace.kubectl(&format!("patch pod {first} --type=merge -p {patch}"));
    };
    // This keeps the pod's object after its containers have exited.
    set_finalizers(json!(["test.gpusweep.dev/held"]));
    eventually("both trials to succeed", || {
        (each(&namespace.trials(), "/phase") == json!(["Succeeded", "Succeeded"])).then_some(())
    });
    eventually("the other pods to go", || (namespace.pods("") == [first.clone()]).then_some(()));
    assert_eq!(namespace.sweep("test")["status"]["phase"], "Running");
    set_finalizers(json!([]));
    namespace.ends("Succeeded");
}

#[test]
#[ignore = "needs a cluster"]
fn kernels_are_reused_on_a_claim_in_a_restricted_namespace() {
    let namespace = Namespace::long("caches");
    if !can_break_the_cluster("a volume on a node's own folder") {
        return;
    }
    let state = std::env::var("GPUSWEEP_CLUSTER_STATE").unwrap();
    let folder = std::path::PathBuf::from(format!("{state}/{}/fs/var/lib/test-caches", nodes()[0]));
    std::fs::create_dir_all(&folder).unwrap();
    std::os::unix::fs::chown(&folder, Some(65532), None).unwrap();
    namespace.kubectl("label namespace caches pod-security.kubernetes.io/enforce=restricted");
    let common = "accessModes: [ReadWriteOnce], storageClassName: ''";
    let objects = yaml(&format!(
        "{{apiVersion: v1, kind: List, items: [
          {{apiVersion: v1, kind: PersistentVolume, metadata: {{name: caches}},
            spec: {{{common}, capacity: {{storage: 1Gi}}, hostPath: {{path: /var/lib/test-caches}}}}}},
          {{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: caches}},
            spec: {{{common}, volumeName: caches, resources: {{requests: {{storage: 1Gi}}}}}}}}]}}"
    ));
    namespace.try_apply(&objects).unwrap();
    let claim = "{volume: {persistentVolumeClaim: {claimName: caches}}}";
    for (server, rest, used) in [
        (String::new(), format!("output: {claim}"), "gpusweep-cache/kernels"),
        (format!("cache: {claim}"), String::new(), "caches/kernels"),
    ] {
        namespace.apply(&sweep(&format!(
            "{{repeats: 2, server: {{args: [--load-time=0s, --compile-time=1s], {server}}}, {rest}}}"
        )));
        let trials = namespace.ends("Succeeded");
        let warm = items(&trials).iter().map(|trial| each(&trial["replicas"], "/warmStart"));
        assert_eq!(Value::from_iter(warm), json!([[false, false], [true, true]]));
        assert!(folder.join(used).is_dir(), "{used}");
        namespace.kubectl("delete sweep test --cascade=foreground");
    }
}
