//! Replicas across nodes, parallel trials, and nodes that come and go.

use serde_json::{Value, json};

use crate::support::{cluster::*, *};

fn instant(time: &Value) -> jiff::Timestamp {
    time.as_str().unwrap().parse().unwrap()
}

fn sorted(names: &Value) -> Vec<&str> {
    let mut names: Vec<&str> = items(names).iter().map(|name| name.as_str().unwrap()).collect();
    names.sort();
    names
}

/// From the start of a trial's servers until they were gone.
fn running(trial: &Value) -> std::ops::Range<jiff::Timestamp> {
    let loading = items(&trial["timeline"]).iter().rfind(|entry| entry["phase"] == "Starting");
    instant(&loading.unwrap()["from"])
        ..instant(&trial["points"][0]["startedAt"])
            + std::time::Duration::from_secs_f64(number(&trial["points"][0]["durationSeconds"]))
}

#[test]
#[ignore = "needs a cluster"]
fn a_replica_of_three_stages_serves_and_fails_by_its_middle_one() {
    let Some((_lock, others)) = other_nodes("three stages") else { return };
    let namespace = Namespace::long("stages");
    others.iter().for_each(|node| namespace.offer(node, &namespace.resource(), 8));
    namespace.apply(&sweep(
        "{gpus: 3, layouts: [{pp: 3, nodes: 3}], server: {resourcesPerGpu: {memory: 200Mi}},
          matrix: [{flag: --fault, values: ['exit-after=5', 'fill-memory=900,rank=1', 'exit-after=2,rank=1']}]}",
    ));
    let trials = namespace.ends("Succeeded");
    // Every stage would exit at a sixth request, and so had the warm-up and the point's four at most.
    let (serving, servers) = (&trials[0], &trials[0]["replicas"]);
    assert_eq!(
        (&serving["candidate"], &serving["points"][0]["requests"]["ok"]),
        (&json!("tp1pp3n3x1/fault=exit-after=5"), &json!(4))
    );
    assert_eq!(
        (each(servers, "/rank"), each(servers, "/node")),
        (json!([0, 1, 2]), serving["nodes"].clone())
    );
    assert_eq!(sorted(&serving["nodes"]), nodes()[..3]);

    for (trial, reason) in [(&trials[1], "OutOfMemory"), (&trials[2], "ServerExited")] {
        let failure = &trial["failure"];
        assert_eq!(
            [&failure["reason"], &failure["replica"], &failure["rank"], &trial["attempt"]],
            [&json!(reason), &json!(0), &json!(1), &json!(1)],
            "{trial}"
        );
        assert_mentions(&trial["message"], &["replica 0 stage 1"]);
    }
    // The third request reached the middle stage, and its siblings died of its end.
    assert_mentions(
        &trials[2]["failure"]["logTail"],
        &["stage 1 passed request 2", "simulated crash"],
    );
}

#[test]
#[ignore = "needs a cluster"]
fn a_trial_spreads_over_nodes_that_gain_gpus_and_competes_by_cost_with_other_hardware() {
    let Some((_lock, others)) = other_nodes("late GPUs") else { return };
    let namespace = Namespace::long("late-gpus");
    let resource = format!("{}-late", namespace.resource());
    // Slow replies keep a busy machine's delays from spoiling the points.
    let common = format!(
        "gpus: 4, resource: {resource}, server: {{args: [--load-time=100ms, --prefill-time=100ms]}}"
    );
    namespace.apply(&sweep(&format!("{{{common}}}")));
    let pending = eventually("the scheduler's reason", || {
        Some(namespace.sweep("test")["status"]["nodes"]["pending"].clone())
            .filter(|pending| pending.to_string().contains("Insufficient"))
    });
    assert_mentions(&pending[0]["message"], &["waiting for a node", &resource]);
    let scout = &namespace.get("pods")["items"][0];
    assert_eq!(scout["status"]["phase"], "Pending");
    assert_eq!(
        scout["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"],
        "false"
    );

    others.iter().for_each(|node| namespace.offer(node, &resource, 2));
    let trial = &namespace.recommends(|answers| answers[0]["layout"] == "tp1x4")[0];
    assert_eq!(
        sorted(&each(&trial["replicas"], "/node")),
        [&others[0], &others[0], &others[1], &others[1]]
    );
    assert_eq!(
        (&trial["incidents"], each(&trial["points"][0]["replicas"], "/requests/ok")),
        (&json!(null), json!([1, 1, 1, 1]))
    );

    // Both nodes have room for the whole of the second variant, which chooses one of them.
    let large = format!("{}-large", namespace.resource());
    others.iter().for_each(|node| namespace.offer(node, &large, 4));
    for (price, winner) in [(1000.0, "default"), (0.001, "large")] {
        namespace.apply(&sweep(&format!(
            "{{{common}, variants: [{{name: default, pricePerGpuHour: 1}},
              {{name: large, resource: {large}, pricePerGpuHour: {price},
                podTemplate: {{spec: {{nodeSelector: {{kubernetes.io/hostname: {}}}}}}}}}]}}",
            others[1]
        )));
        let trials = namespace.recommends(|answers| {
            [each(answers, "/variant"), each(answers, "/rankedBy")]
                == [json!([winner]), json!(["cost"])]
                && answers[0]["runnerUp"].is_string()
        });
        assert_eq!(each(&trials, "/variant"), json!(["default", "large"]));
        assert_eq!((&trials[0]["points"], &trials[1]["attempt"]), (&trial["points"], &json!(1)));
        assert_eq!(sorted(&each(&trials[1]["replicas"], "/node")), [&others[1]; 4]);
    }
    assert_mentions(&namespace.kubectl("get sweep test"), &["large/tp1x4"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_node_without_the_image_is_left_for_one_that_has_it() {
    let Some((_lock, [has_it, lacks_it])) = other_nodes("a node without the image") else { return };
    let namespace = Namespace::long("no-image");
    cluster_script(&["tag", &has_it, ENGINE_IMAGE, "localhost/engine:rare"]);
    let resource = format!("{}-rare", namespace.resource());
    namespace.offer(&lacks_it, &resource, 1);
    namespace.apply(&sweep(&format!(
        "{{gpus: 1, resource: {resource}, repeats: 2, server: {{image: 'localhost/engine:rare'}}}}"
    )));
    namespace.trial_shows("ImagePullFailed");
    namespace.offer(&has_it, &resource, 1);

    let trials = namespace.ends("Succeeded");
    assert_eq!(
        (each(&trials, "/node"), &trials[1]["incidents"]),
        (json!([has_it, has_it]), &json!(null))
    );
    let failed = &namespace.sweep("test")["status"]["nodes"]["recentlyFailed"];
    assert_eq!(
        (each(failed, "/node"), each(failed, "/reason")),
        (json!([lacks_it]), json!(["ImagePullFailed"]))
    );
}

#[test]
#[ignore = "needs a cluster"]
fn sweeps_of_one_name_in_two_namespaces_take_turns_on_a_node_with_room_for_both() {
    let Some((_lock, [node, _])) = other_nodes("two namespaces") else { return };
    let first = Namespace::long("tenant-a");
    let (second, resource) = (first.sibling("tenant-b"), format!("{}-one", first.resource()));
    first.offer(&node, &resource, 8);
    let sweep = sweep(&format!(
        "{{resource: {resource}, placement: {{shareNodes: false}}, workload: {{requests: null, duration: 5s}}}}"
    ));
    first.apply(&sweep);
    first.trial_shows("Starting");
    second.apply(&sweep);
    let [one, other] = [&first, &second].map(|namespace| namespace.ends("Succeeded")[0].take());
    assert_eq!(one["name"], other["name"]);
    assert_eq!(each(&other["replicas"], "/node"), json!([node, node]));
    assert!(running(&one).end < running(&other).start, "{one} {other}");
}

#[test]
#[ignore = "needs a cluster"]
fn three_sweeps_have_two_nodes_in_the_order_that_they_came() {
    let Some((_lock, others)) = other_nodes("three sweeps") else { return };
    let namespace = Namespace::long("competing");
    let resource = format!("{}-two", namespace.resource());
    others.iter().for_each(|node| namespace.offer(node, &resource, 8));
    let apply = |name: &str, changes: &str| {
        let mut sweep = sweep(&format!(
            "{{resource: {resource}, placement: {{shareNodes: false}}, {changes}}}"
        ));
        sweep["metadata"]["name"] = name.into();
        namespace.apply(&sweep);
    };
    let shows = |name: &str, text: &str| {
        eventually(text, || {
            namespace.sweep(name)["status"]["message"].to_string().contains(text).then_some(())
        })
    };
    // All three would fit on one node. The second needs both, and the third must not get in before it.
    apply("first", "gpus: 1, workload: {requests: null, duration: 1h}");
    shows("first", "measuring");
    apply("second", "layouts: [{pp: 2, nodes: 2}]");
    shows("second", "waiting for 1 of its 2 nodes");
    apply(
        "third",
        "layouts: [{name: a, replicas: 1}, {name: b, replicas: 1}], repeats: 2, parallelism: 2, server: {args: [--load-time=5s]}",
    );
    shows("third", "anti-affinity");
    namespace.kubectl("delete sweep first");

    namespace.reaches("third", "Succeeded");
    namespace.reaches("second", "Succeeded");
    let trials = namespace.trials();
    let [second, third @ ..] = items(&trials) else { panic!() };
    assert_eq!((sorted(&second["nodes"]), third.len()), (vec![&*others[0], &*others[1]], 4));
    for (index, trial) in third.iter().enumerate() {
        assert!(running(second).end < running(trial).start, "{trials}");
        for other in third[..index].iter().filter(|other| other["node"] == trial["node"]) {
            assert!(
                running(other).end < running(trial).start
                    || running(trial).end < running(other).start,
                "{trials}"
            );
            assert_ne!(other["candidate"], trial["candidate"], "repeats rotate: {trials}");
        }
    }
}
