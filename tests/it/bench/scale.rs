//! A sweep and then one of ten times the trials, through the real operator, API server and scheduler.

use std::time::Instant;

use serde_json::json;

use super::{peak_mebibytes, stand_ins};
use crate::support::{cluster::*, *};

/// How much more a trial of the larger sweep may cost.
const MAX_GROWTH_RATIO: f64 = 1.25;

/// The API server's own count of writes to what a sweep touches. It includes the scheduler's and
/// the stand-ins', which are the same for every pod.
fn writes() -> f64 {
    let metrics = succeed(&mut kubectl("default", "get --raw /metrics"));
    let has_any = |line: &str, label: &str, values: &[&str]| {
        values.iter().any(|value| line.contains(&format!(",{label}=\"{value}\"")))
    };
    let counted = metrics.lines().filter(|line| {
        line.starts_with("apiserver_request_total{")
            && has_any(line, "verb", &["POST", "PUT", "PATCH", "DELETE"])
            && has_any(line, "resource", &["inferencesweeps", "inferencetrials", "pods", "events"])
    });
    counted.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

#[test]
#[ignore = "a benchmark, on a cluster"]
fn a_thousand_trials_cost_no_more_each_than_a_hundred() {
    compare(100, 64, 150.0);
}

#[test]
#[ignore = "a benchmark, on a cluster"]
fn ten_thousand_trials_cost_no_more_each_than_a_thousand() {
    compare(1000, 512, 300.0);
}

fn compare(fewer: usize, nodes: usize, max_mebibytes: f64) {
    assert!(can_break_the_cluster("the benchmark of scale"));
    let namespace = Namespace::exclusive("scale");
    let _stand_ins = stand_ins::start(nodes, &namespace.name, &namespace.resource());
    let costs = [fewer, 10 * fewer].map(|trials: usize| {
        let template = stand_ins::pod_template();
        let mut sweep = sweep(&format!(
            "{{gpus: 8, layouts: [{{tp: 8}}], parallelism: {nodes}, placement: {{shareNodes: false}}, matrix: [{{flag: --max-batch, values: {:?}}}],
              server: {{podTemplate: {template}}}, workload: {{podTemplate: {template}}}}}",
            Vec::from_iter(1..=trials)
        ));
        let name = format!("of-{trials}");
        sweep["metadata"]["name"] = json!(name);
        let (before, started) = (writes(), Instant::now());
        namespace.apply(&sweep);
        namespace.kubectl(&format!("wait sweep/{name} --for=condition=Complete --timeout=90m"));
        let (seconds, writes) = (started.elapsed().as_secs_f64() / trials as f64, (writes() - before) / trials as f64);
        assert_eq!(namespace.sweep(&name)["status"]["trials"]["succeeded"], trials);
        println!("{trials} trials: {:.0} ms and {writes:.1} API writes each", seconds * 1e3);
        (seconds, writes)
    });
    let objects = namespace.get("gpusweep --show-managed-fields");
    let largest =
        items(&objects["items"]).iter().map(|object| object.to_string().len()).max().unwrap();
    let (operator, _) =
        pod_processes().into_iter().find(|(_, line)| line.contains("gpusweep operator")).unwrap();
    let memory = peak_mebibytes(operator.pid);
    let (time, writes) = (costs[1].0 / costs[0].0, costs[1].1 / costs[0].1);
    println!(
        "Per trial, the larger against the smaller, on {nodes} nodes: time {time:.2}, API writes {writes:.2} (targets: at most {MAX_GROWTH_RATIO})"
    );
    println!(
        "Operator's peak memory: {memory:.1} MiB (target: under {max_mebibytes}). Largest object: {} KiB (target: under 256)",
        largest >> 10
    );
    assert!(
        time <= MAX_GROWTH_RATIO
            && writes <= MAX_GROWTH_RATIO
            && memory < max_mebibytes
            && largest < 256 << 10
    );
}
