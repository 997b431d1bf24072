//! Data-parallel and disaggregated layouts, from a sweep to a deployment.

use serde_json::json;

use super::exporting::{ask, deploy};
use crate::support::{cluster::*, machine::Machine, *};

/// Steps are long, so that a busy machine's delays decide little. At 16 long prompts, prefill holds up
/// half or more of the replies in its batch to about 1.4 times the limit, where decode alone takes
/// under 0.4 of it. With no more prompts than DP ranks, the ranks would prefill in step and
/// interrupt nothing. A pod that requests no CPU would get almost none beside other tests.
const SWEEP: &str = "{
    gpus: 8, parallelism: 2,
    layouts: [
        {name: tp, tp: 8},
        {name: dp, dp: 8, ep: true},
        {name: even, prefill: {tp: 2, replicas: 2}, decode: {tp: 4, replicas: 1}},
        {name: more-prefill, prefill: {dp: 3, replicas: 2}, decode: {tp: 2, replicas: 1}}],
    server: {
        args: [--load-time=0s, --tp-scaling=0.5, --step-time=200ms, --prefill-time=6ms,
            --max-prefill-tokens=250, --served-model-name=m],
        podTemplate: {spec: {containers: [{name: server, resources: {requests: {cpu: 30m}}}]}}},
    workload: {
        concurrencyPerReplica: null, requests: null, warmupRequests: 0, duration: 1s,
        scenarios: [
            {name: short, inputTokens: 4, outputTokens: 24, concurrency: [6]},
            {name: long, inputTokens: 250, outputTokens: 4, concurrency: [1, 16]}]},
    objective: {slo: {tpot: 400ms, attainment: 0.75}}}";

#[test]
#[ignore = "needs a cluster"]
fn disaggregation_wins_on_long_prompts_only_and_its_export_serves() {
    if !can_break_the_cluster("reaching a Service") {
        return;
    }
    let (namespace, machine) = (Namespace::long("layouts"), Machine::new());
    namespace.offer(&nodes()[0], &namespace.resource(), 16);
    let gpusweep = |line: &str| {
        let mut command = machine.gpusweep();
        command.env("KUBECONFIG", kubeconfig()).args(line.split(' '));
        command
    };
    let mut sweep = sweep(SWEEP);
    sweep["spec"]["resource"] = namespace.resource().into();
    machine.write(&sweep);
    assert_mentions(
        &succeed(&mut gpusweep("plan sweep.yaml --check --namespace layouts")),
        &[
            "even, more-prefill: the servers request no RDMA",
            "tp, dp, even, more-prefill: the pods fit",
        ],
    );

    namespace.apply(&sweep);
    let trials = namespace.recommends(|answers| {
        let wins = |scenario: &str, layouts: [&str; 2]| {
            let mut answers = items(answers).iter().filter(|best| best["scenario"] == scenario);
            answers.any(|best| layouts.iter().any(|name| best["layout"] == *name))
        };
        wins("short", ["tp", "dp"]) && wins("long", ["even", "more-prefill"])
    });
    assert_eq!(each(&trials, "/phase"), json!(vec!["Succeeded"; 4]), "{trials}");
    for trial in items(&trials).iter().filter(|trial| trial["layout"]["prefill"].is_null()) {
        assert_eq!(trial["points"][2]["slo"]["met"], false, "{trial}");
    }

    succeed(&mut gpusweep("results test --namespace layouts --out out"));
    deploy(&namespace, &mut gpusweep("export out --scenario long --image localhost/gpusweep:test"));
    let serves = || {
        let (status, reply) = ask(&namespace, "none");
        (status == 200 && reply.contains("[DONE]")).then_some(())
    };
    // The router can be ready before kube-proxy routes to each replica.
    eventually("the router to serve", serves);
    let pods = namespace.get("pods");
    let names = each(&pods["items"], "/metadata/labels/app.kubernetes.io~1instance");
    let mut names = Vec::from_iter(items(&names).iter().map(|name| name.as_str().unwrap()));
    names.sort();
    assert_eq!(names, ["test", "test-decode-0", "test-prefill-0", "test-prefill-1"]);

    // Every request needs the one decode replica, which now gets another address.
    namespace.kubectl("delete pods -l app.kubernetes.io/instance=test-decode-0");
    eventually("the router to reach the new pod", serves);
}
