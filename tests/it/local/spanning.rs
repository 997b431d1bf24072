//! Replicas of several servers, and parallel trials, on one machine.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    machine::{Machine, signal},
    *,
};

#[test]
fn every_request_passes_through_every_stage_of_its_own_replica() {
    let machine = Machine::with_gpus("");
    let run = machine
        .run(&sweep("{gpus: 6, layouts: [{pp: 3, nodes: 3}], workload: {outputTokens: 100}}"));
    let trial = run.trial();
    assert_eq!(
        (each(&trial["replicas"], "/index"), each(&trial["replicas"], "/rank")),
        (json!([0, 0, 0, 1, 1, 1]), json!([0, 1, 2, 0, 1, 2]))
    );
    assert_eq!(each(&run.point()["gpus"], "/replica"), json!([0, 0, 0, 1, 1, 1]));
    for server in [1, 2, 4, 5] {
        let log = machine.read(&format!(
            "out/logs/{}/attempt-1-server-{server}.log",
            trial["name"].as_str().unwrap()
        ));
        // One to warm up, and the replica's half of the point.
        assert_eq!(log.matches("passed request").count(), 3, "{log}");
    }
}

#[test]
fn plan_shows_a_followers_command_too() {
    let machine = Machine::new();
    machine.write(&sweep("{layouts: [{pp: 2, nodes: 2}], server: {engine: vllm, model: m}}"));
    let printed = succeed(machine.gpusweep().args(["plan", "sweep.yaml"]));
    let ranks = printed.lines().filter(|line| line.starts_with("  rank "));
    assert_eq!(Vec::from_iter(ranks.map(|line| line.contains("--headless"))), [false, true]);
}

#[test]
fn a_stage_that_hangs_stalls_its_replica() {
    let run = Machine::new().run(&sweep(
        "{layouts: [{pp: 2, nodes: 2}], server: {args: [--load-time=0s, '--fault=hang-after=1,rank=1'], stop: {interruptGrace: 1s}}, workload: {stallTimeout: 3s}}",
    ));
    assert_eq!(run.failure("Stalled")["replica"], 0);
}

#[test]
fn a_killed_stage_is_named_and_not_the_siblings_that_died_of_it() {
    let machine = Machine::new();
    let mut running = machine.start(
        &sweep("{gpus: 3, layouts: [{pp: 3, nodes: 3}], workload: {requests: null, duration: 1h}}"),
        &[],
    );
    running.wait_for("measuring");
    signal(machine.process("--node-rank 1"), Signal::KILL);
    let run = running.finish();
    let failure = run.failure("ServerExited");
    assert_eq!((&failure["rank"], &failure["exitCode"]), (&json!(1), &json!(137)));
    assert_eq!(run.trials()[0]["points"], json!([]));
}

#[test]
fn a_follower_does_not_start_without_its_own_leader() {
    let machine = Machine::new();
    let agent = |port: u16, rank: u32, token: &str| {
        let stop = json!({"interruptGrace": "1s", "terminateGrace": "1s", "releaseTimeout": "1s"});
        let config = json!({
            "replica": 0, "member": {"rank": rank, "patience": "300ms"}, "command": ["touch", "started"], "searchAlso": [],
            "variables": {}, "declared": [], "allDeclared": false, "port": machine.port, "healthPath": "/", "stop": stop,
            "gpus": {"cores": []}, "idleGpuBytes": 0,
        });
        let mut command = machine.gpusweep();
        command.args(["agent", &format!("--listen=127.0.0.1:{port}")]);
        machine
            .spawn(command.env("GPUSWEEP_CONFIG", config.to_string()).env("GPUSWEEP_TOKEN", token))
    };
    let http = served::http();
    let status = |port: u16, token: &str| -> Option<serde_json::Value> {
        http.get(format!("http://127.0.0.1:{port}/status"))
            .bearer_auth(token)
            .send()
            .ok()?
            .json()
            .ok()
    };
    let (later_leader, nobody) = (machine.port + 1, machine.port + 2);
    let _leader = agent(later_leader, 0, "of-a-later-attempt");
    eventually("the leader", || status(later_leader, "of-a-later-attempt"));
    for (port, leader, why) in [
        (machine.port + 3, nobody, "no connection"),
        (machine.port + 4, later_leader, "another pod has that address"),
    ] {
        let _follower = agent(port, 1, "own");
        eventually("the follower", || status(port, "own"));
        let introduction = json!({"own": "127.0.0.7", "leader": format!("127.0.0.1:{leader}"), "token": "of-this-attempt"});
        for order in ["leader", "start"] {
            http.post(format!("http://127.0.0.1:{port}/{order}"))
                .bearer_auth("own")
                .json(&introduction)
                .send()
                .unwrap();
        }
        let failure = eventually("a failure", || {
            status(port, "own")
                .map(|mut report| report["failure"].take())
                .filter(|failure| failure.is_object())
        });
        assert_eq!(
            failure["message"],
            format!("127.0.0.7 cannot reach its leader at 127.0.0.1:{leader}: {why}")
        );
    }
    assert!(!machine.path("started").exists());
}

#[test]
fn parallel_trials_have_devices_and_ports_of_their_own() {
    let machine = Machine::new();
    let mut running = machine.start(
        &sweep("{parallelism: 4, layouts: [{tp: 2}, {tp: 1}], repeats: 2, workload: {scenarios: [{name: quick}, {name: endless, duration: 1h}]}}"),
        &["--devices", "0,1,2,3,4,5,6"],
    );
    for trial in ["tp2x1", "tp1x2", "tp2x1 repeat 1"] {
        running.wait_for(&format!("[{trial}] measuring endless"));
    }
    running.signal(Signal::INT);
    let run = running.finish();
    let of_servers = |field: &str| -> Vec<_> {
        items(run.trials()).iter().map(|trial| each(&trial["replicas"], field)).collect()
    };
    assert_eq!(json!(of_servers("/gpus")), json!([[["0", "1"]], [["2"], ["3"]], [["4", "5"]], []]));
    assert_eq!(
        json!(of_servers("/port")),
        json!([[machine.port], [machine.port + 20, machine.port + 30], [machine.port + 40], []])
    );
    assert_mentions(&run.output, &["there are devices for 3 trial(s) at once, not 4"]);
}
