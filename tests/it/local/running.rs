//! Sweeps that go well.

use serde_json::json;

use crate::support::{machine::Machine, *};

#[test]
fn the_reference_run_has_the_gpus_ports_and_shares_of_its_script() {
    let machine = Machine::new();
    let run = machine.run(&example("reference-simulated.yaml"));
    assert_eq!(
        (run.code, &run.results["phase"], &run.results["formatVersion"]),
        (Some(0), &json!("Succeeded"), &json!(1))
    );
    assert_reference_run(run.trials());

    let gpus =
        |trial: usize| each(&run.trials()[trial]["replicas"], "/gpus").to_string().replace('"', "");
    assert_eq!(
        [gpus(0), gpus(2), gpus(4)],
        ["[[0,1,2,3,4,5,6,7]]", "[[0,1,2,3],[4,5,6,7]]", "[[0,1],[2,3],[4,5],[6,7]]"]
    );
    assert_eq!(
        each(&run.trials()[4]["replicas"], "/port"),
        json!([0, 10, 20, 30].map(|step| machine.port + step))
    );
    assert_eq!(
        each(&run.results["recommendations"], "/candidate"),
        json!(["FL2VA/tp2x4", "Ref2VA/tp2x4"])
    );
    assert_mentions(
        &run.output,
        &[
            &format!("Z [FL2VA/tp2x4] replica 3 starting: GPUs 6,7, port {}", machine.port + 30),
            "[FL2VA/tp2x4] replica 3 healthy after",
            "[FL2VA/tp2x4] client 3 started for replica 3",
            "[FL2VA/tp2x4] client 3 sends replica 3 8 requests",
            "[FL2VA/tp2x4] stopping 4 replica(s)",
            "[FL2VA/tp2x4] replica 3 still has processes; escalating to SIGTERM",
            "(simulated: these are not measurements",
            "1  FL2VA/tp2x4",
        ],
    );
}

#[test]
fn real_llama_cpp_is_measured_on_its_own_cores() {
    let path = format!("{}/bin:{}", tools("llama").display(), std::env::var("PATH").unwrap());
    let machine = Machine::new().env("PATH", path);
    let mut sweep = example("llama-cpp-cpu.yaml");
    sweep["spec"]["server"]["model"] = json!(tools("model").join("model.gguf"));
    sweep["spec"]["layouts"] = json!([{"tp": 1}]);
    sweep["spec"]["workload"] = yaml(
        "{body: {temperature: 0}, inputTokens: 24, outputTokens: 6, requests: 4, concurrency: [2], scenarios: [{name: chat}, {name: raw, api: completions}]}",
    );
    let mut running = machine.start(&sweep, &[]);
    running.wait_for("all 2 replica(s) healthy");
    let second =
        procfs::process::Process::new(machine.process(&format!("--port {}", machine.port + 10)))
            .unwrap();
    let cores = second.status().unwrap().cpus_allowed_list.unwrap();
    let run = running.finish();

    let trial = run.trial();
    assert_eq!(cores, [(cores[0].0, cores[0].0)]);
    assert_eq!(trial["replicas"][1]["gpus"], json!([cores[0].0.to_string()]));
    assert_eq!(
        (&trial["simulated"], each(&trial["replicas"], "/stoppedBy")),
        (&json!(false), json!(["SIGINT", "SIGINT"]))
    );
    assert_eq!(each(&trial["points"], "/outputTokens"), json!([24, 24]));
    assert_eq!(trial["points"][1]["inputTokens"], 4 * 24);
    assert_mentions(&run.output, &["note: one machine ignores image", "tokens/s per core"]);
}

#[test]
fn variables_are_expanded_once_and_no_shell_reads_the_arguments() {
    let machine = Machine::new().env("FROM_OUTSIDE", "hunter2-secret").env("UNDECLARED", "leaked");
    let script = r#"printf '%s\n' "$@" "$CUDA_VISIBLE_DEVICES" "$SWEEP_VARIANT" "$${GPUSWEEP_TOKEN-none}" > "seen-$SWEEP_REPLICA"
        echo "token $FROM_OUTSIDE $HF_TOKEN"; exec "$0" simulate --port $(SWEEP_PORT) --load-time 0s"#;
    let mut sweep = sweep(
        r#"{gpus: 4, layouts: [{tp: 2}], variants: [{name: "a b"}], matrix: [{flag: --bare, values: [true]}, {env: AXIS, values: [0.5]}],
            server: {engine: custom, model: "$(SWEEP_TP)",
              env: [{name: FIRST, value: "r$(SWEEP_REPLICA)/$(LATER)"}, {name: HF_TOKEN, value: hunter2-written}, {name: LATER, value: "$(FIRST)!"},
                    {name: FROM_OUTSIDE, valueFrom: {secretKeyRef: {name: s, key: k}}}],
              args: ["$(SWEEP_GPUS)of$(SWEEP_REPLICAS)", "$$(SWEEP_TP)", "$(SWEEP_MODEL)", "$(LATER)", "$(UNDECLARED)", "; rm *", "$(AXIS)", 7]}}"#,
    );
    sweep["spec"]["server"]["command"] = json!(["sh", "-c", script, binary()]);
    let run = machine.start(&sweep, &["--devices", "4,5,6,7"]).finish();

    let expected = [
        "2of2",
        "$(SWEEP_TP)",
        "$(SWEEP_TP)",
        "r1/$(LATER)!",
        "$(UNDECLARED)",
        "; rm *",
        "0.5",
        "7",
        "--bare",
        "6,7",
        "a b",
        "none",
    ];
    assert_eq!(machine.read("seen-1").lines().collect::<Vec<_>>(), expected);
    assert_eq!(
        run.trial()["simulated"],
        true,
        "the engine's header marks it, whatever the spec says"
    );
    let log = machine.read(&format!(
        "out/logs/{}/attempt-1-server-0.log",
        run.trial()["name"].as_str().unwrap()
    ));
    assert!(log.contains("token [secret] [secret]") && !log.contains("hunter2"), "{log}");
}

#[test]
fn an_edit_runs_only_what_changed_and_loses_nothing() {
    let machine = Machine::new();
    let first = machine.run_undisturbed(&sweep("{variants: [{name: kept}, {name: edited}]}"));
    let second = machine.run(&sweep("{variants: [{name: kept}, {name: edited, args: [--max-batch, 2]}], server: {health: {timeout: 5m}}}"));
    assert_eq!(second.trial(), first.trial());
    assert_ne!(second.trials()[1]["name"], first.trials()[1]["name"]);
    assert_eq!(second.results["supersededTrials"][0]["points"], first.trials()[1]["points"]);

    let undone = machine.run(&sweep("{variants: [{name: kept}, {name: edited}]}"));
    assert_eq!(undone.trials(), first.trials());
}

#[test]
fn repeats_go_round_the_whole_list() {
    let run = Machine::new().run(&sweep("{layouts: [{tp: 2}, {tp: 1}], repeats: 2}"));
    assert_eq!(each(run.trials(), "/candidate"), json!(["tp2x1", "tp1x2", "tp2x1", "tp1x2"]));
    let starts = each(run.trials(), "/startedAt");
    assert!(
        items(&starts)
            .iter()
            .map(|start| start.as_str().unwrap().parse::<jiff::Timestamp>().unwrap())
            .is_sorted()
    );
}

#[test]
fn a_control_port_refuses_a_request_without_the_token() {
    let machine = Machine::new();
    let mut running = machine.start(&sweep("{workload: {requests: null, duration: 1h}}"), &[]);
    running.wait_for("measuring");
    let http = served::http();
    for (worker, order) in [("gpusweep agent", "stop"), ("gpusweep client", "job")] {
        let process = procfs::process::Process::new(machine.process(worker)).unwrap();
        let procfs::process::FDTarget::Socket(inode) = process.fd_from_fd(0).unwrap().target else {
            panic!("no socket")
        };
        let address = procfs::net::tcp()
            .unwrap()
            .into_iter()
            .find(|socket| socket.inode == inode)
            .unwrap()
            .local_address;
        let token = process.environ().unwrap()[std::ffi::OsStr::new("GPUSWEEP_TOKEN")]
            .clone()
            .into_string()
            .unwrap();
        let status = || http.get(format!("http://{address}/status"));
        assert_eq!(status().send().unwrap().status(), 401);
        assert_eq!(status().bearer_auth(&token[1..]).send().unwrap().status(), 401);
        assert_eq!(
            http.post(format!("http://{address}/{order}"))
                .json(&json!({"hurry": true}))
                .send()
                .unwrap()
                .status(),
            401
        );
        assert_eq!(status().bearer_auth(&token).send().unwrap().status(), 200);
    }
    running.signal(rustix::process::Signal::INT);
    assert_eq!(running.finish().trials()[0]["incidents"], json!(null));
}
