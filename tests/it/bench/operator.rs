//! The dead time between trials, beside a bare `kubectl` loop over the same pods.
//!
//! Both are timed by the same signs, read from `/proc`: the last simulated server of one round
//! ending, and the last of the next round starting.
//!
//! The kubelet checks its containers once a second, so a gap depends on where in that second a round
//! ends. The rounds of both therefore have lengths that are spread evenly over a second, and the
//! figure is the mean.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::peak_mebibytes;
use crate::support::{cluster::*, *};

const REPLICAS: usize = 4;
const ROUNDS: usize = 41;

/// What is added to a round's length. Each step of the second comes once, in a scattered order.
fn jitter(round: usize) -> Duration {
    Duration::from_millis((round * 17 % ROUNDS * 1000 / ROUNDS) as u64)
}

/// The mean, and its standard error.
fn mean(gaps: &[f64]) -> (f64, f64) {
    let count = gaps.len() as f64;
    let mean = gaps.iter().sum::<f64>() / count;
    let variance = gaps.iter().map(|gap| (gap - mean).powi(2)).sum::<f64>() / (count - 1.0);
    (mean, (variance / count).sqrt())
}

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
            let has = |file: &str, part: &str| {
                std::fs::read(format!("/proc/{pid}/{file}"))
                    .is_ok_and(|all| text(&all).contains(part))
            };
            has("cmdline", "simulate\0--tp") && has("cgroup", "kubepods")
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
    // Loading outlasts the start of the clients, so the jitter reaches the end of the trial.
    let load_times = (0..ROUNDS).map(|round| format!("{}ms", 2000 + jitter(round).as_millis()));
    let sweep = sweep(&format!(
        "{{gpus: 8, resource: {}, layouts: [{{tp: 2}}], server: {{args: []}}, placement: {{shareNodes: false}},
          matrix: [{{flag: --load-time, values: {}}}]}}",
        namespace.resource(),
        json!(Vec::from_iter(load_times))
    ));

    let pods = bare_pods(&sweep).to_string();
    let bare = std::thread::scope(|scope| {
        let watcher = scope.spawn(dead_times);
        for round in 0..ROUNDS {
            piped(&mut kubectl("bench", "create --validate=false -f -"), &pods).unwrap();
            namespace.kubectl("wait pods -l bare --for=condition=Ready --timeout=2m");
            // As long as a trial of the sweep lives, so that the kubelet is as settled.
            std::thread::sleep(Duration::from_secs(2) + jitter(round));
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
    let ((bare, bare_error), (ours, our_error)) = (mean(&bare), mean(&ours));
    println!(
        "Mean dead time: gpusweep {ours:.2} ± {our_error:.2} s, kubectl loop {bare:.2} ± {bare_error:.2} s, ratio {:.2} (target: at most 1.0)",
        ours / bare
    );
    println!("Operator's peak memory: {memory:.1} MiB (target: under 50)");
    assert!(ours <= bare && memory < 50.0);
}
