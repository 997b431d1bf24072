//! The dead time between trials, beside a bare `kubectl` loop over the same pods.
//!
//! Both are timed by the same signs, read from `/proc`: the last simulated server of one round
//! ending, and the last of the next round starting.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{median, peak_mebibytes};
use crate::support::{cluster::*, *};

const REPLICAS: usize = 4;
const ROUNDS: usize = 12;

/// Watches the servers until `ROUNDS` sets have started, and returns the gaps between them.
fn dead_times() -> Vec<f64> {
    let (mut others, mut gaps) = (BTreeSet::new(), Vec::new());
    let (mut emptied, mut was_full): (Option<Instant>, bool) = (None, false);
    let deadline = Instant::now() + Duration::from_secs(900);
    while gaps.len() + 1 < ROUNDS {
        assert!(Instant::now() < deadline, "the rounds stopped");
        let pids = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
        let pids: BTreeSet<i32> = pids.collect();
        // What was there before the first round is no server, and need not be read again.
        if others.is_empty() {
            others.clone_from(&pids);
        }
        let is_server = |pid: &&i32| {
            std::fs::read(format!("/proc/{pid}/cmdline"))
                .is_ok_and(|line| text(&line).contains("simulate\0--tp"))
        };
        match pids.difference(&others).filter(is_server).count() {
            0 if was_full => (emptied, was_full) = (Some(Instant::now()), false),
            REPLICAS if !was_full => {
                gaps.extend(emptied.map(|at| at.elapsed().as_secs_f64()));
                was_full = true;
            }
            _ => {}
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    gaps
}

/// A trial's server pods as the operator makes them, but with the server in the agent's place,
/// since nobody would tell an agent to start it.
fn bare_pods(sweep: &Value) -> Value {
    let mut plan = std::process::Command::new(binary());
    let pods = piped(
        plan.args(["plan", "--pods", "--image=localhost/gpusweep:test", "-"]),
        &sweep.to_string(),
    )
    .unwrap();
    let servers = pods
        .split("---\n")
        .map(yaml)
        .filter(|pod| pod["metadata"]["labels"]["gpusweep.dev/role"] == "server");
    let bare = |mut pod: Value| {
        pod["metadata"]["labels"] = json!({"bare": "true"});
        pod["spec"]["affinity"] = Value::Null;
        pod["spec"]["containers"][0]["command"][1] = "simulate".into();
        pod["spec"]["containers"][0]["args"] = json!(["--tp", "2"]);
        pod
    };
    json!({"apiVersion": "v1", "kind": "List", "items": servers.take(REPLICAS).map(bare).collect::<Vec<_>>()})
}

#[test]
#[ignore = "a benchmark, on a cluster"]
fn dead_time_and_memory() {
    assert!(can_break_the_cluster("the operator benchmark"));
    let namespace = Namespace::exclusive("bench");
    let sweep = sweep(&format!(
        "{{gpus: 8, resource: {}, layouts: [{{tp: 2}}], repeats: {ROUNDS}, placement: {{shareNodes: false}}}}",
        namespace.resource()
    ));

    let pods = bare_pods(&sweep).to_string();
    let bare = std::thread::scope(|scope| {
        let watcher = scope.spawn(dead_times);
        for _ in 0..ROUNDS {
            piped(&mut kubectl("bench", "create --validate=false -f -"), &pods).unwrap();
            namespace.kubectl("wait pods -l bare --for=condition=Ready --timeout=2m");
            // As long as a trial of the sweep lives, so that the kubelet is as settled.
            std::thread::sleep(Duration::from_secs(3));
            namespace.kubectl("delete pods -l bare");
        }
        watcher.join().unwrap()
    });
    namespace.apply(&sweep);
    let ours = dead_times();
    namespace.ends("Succeeded");
    let (operator, _) =
        pod_processes().into_iter().find(|(_, line)| line.contains("gpusweep operator")).unwrap();
    let memory = peak_mebibytes(operator.pid);

    println!("kubectl loop: {bare:.2?}\ngpusweep:     {ours:.2?}");
    let (bare, ours) = (median(bare), median(ours));
    println!(
        "Median dead time: gpusweep {ours:.2} s, kubectl loop {bare:.2} s, ratio {:.2} (target: at most 1.25)",
        ours / bare
    );
    println!("Operator's peak memory: {memory:.1} MiB (target: under 50)");
    assert!(ours <= 1.25 * bare && memory < 50.0);
}
