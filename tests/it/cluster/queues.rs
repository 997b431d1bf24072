//! Sweeps that wait in a queue of Kueue, Volcano or KAI.

use serde_json::{Value, json};

use crate::support::{cluster::*, kueue::Kueue, *};

/// Four GPUs, in two replicas.
fn queued(name: &str, kind: &str, changes: &str) -> Value {
    let mut sweep = sweep(&format!(
        "{{gpus: 4, layouts: [{{tp: 2}}], placement: {{queue: {{kind: {kind}, name: team}}}}}}"
    ));
    json_patch::merge(&mut sweep["spec"], &yaml(changes));
    sweep["metadata"]["name"] = name.into();
    sweep
}

/// Waits until the message of a sweep has this text.
#[track_caller]
fn says(namespace: &Namespace, sweep: &str, text: &str) -> Value {
    eventually(text, || {
        Some(namespace.sweep(sweep)["status"].take())
            .filter(|status| status["message"].to_string().contains(text))
    })
}

#[track_caller]
fn leaves_nothing(namespace: &Namespace, groups: &str) {
    eventually("the pods and their groups to go", || {
        namespace.kubectl(&format!("get pods,{groups} -o name")).is_empty().then_some(())
    });
}

fn instant(time: &Value) -> jiff::Timestamp {
    time.as_str().unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs a cluster"]
fn two_sweeps_that_each_need_the_whole_quota_finish_in_turn() {
    // The node has room for both, so only the queue keeps them apart.
    let namespace = Namespace::long("kueue-turns");
    let kueue = Kueue::new(&namespace, 4, false);
    kueue.preempt(&namespace, "earlier", 4).unwrap();
    eventually("the quota to be taken", || {
        (namespace.pod_objects("")[0]["status"]["phase"] == "Running").then_some(())
    });
    for name in ["first", "second"] {
        namespace.apply(&queued(name, "kueue", "{layouts: [{tp: 2}, {tp: 4}]}"));
    }
    for name in ["first", "second"] {
        let status = says(&namespace, name, "insufficient unused quota");
        assert_mentions(&status["message"], &["waiting in Kueue queue team", "more needed"]);
        assert_eq!(status["gpuHours"]["total"], 0.0);
    }
    assert_eq!(each(&namespace.pod_objects("server"), "/spec/nodeName"), json!(vec![(); 4]));
    assert_eq!(namespace.pods("scout"), [""; 0]);
    namespace.kubectl("delete pod earlier");

    for name in ["first", "second"] {
        namespace.reaches(name, "Succeeded");
    }
    let trials = namespace.trials();
    assert_eq!(each(&trials, "/incidents"), json!(vec![(); 4]));
    let serving = |trial: &Value| {
        let start = |phase: &str| {
            instant(
                &items(&trial["timeline"]).iter().rfind(|time| time["phase"] == phase).unwrap()["from"],
            )
        };
        (start("Starting"), start("Stopping"))
    };
    let mut spans = Vec::from_iter(items(&trials).iter().map(serving));
    spans.sort();
    assert!(spans.windows(2).all(|pair| pair[0].1 < pair[1].0), "{spans:?}");
    // Only each sweep's first trial finds out that the queue has no topology.
    assert_eq!(items(&trials).iter().map(|trial| number(&trial["attempt"])).sum::<f64>(), 6.0);
    leaves_nothing(&namespace, "workloads");
}

#[test]
#[ignore = "needs a cluster"]
fn a_trial_that_is_preempted_five_times_ends_with_each_point_once() {
    let namespace = Namespace::long("kueue-preempted");
    let kueue = Kueue::new(&namespace, 4, true);
    let levels = Vec::from_iter(1..=15);
    namespace.apply(&queued(
        "test",
        "kueue",
        &format!(
            "{{workload: {{requests: null, duration: 3s, concurrencyPerReplica: {levels:?}}}}}"
        ),
    ));
    let mut measured = 0;
    for round in 1..=5 {
        eventually("another point", || {
            (items(&namespace.trials()[0]["points"]).len() > measured).then_some(())
        });
        let urgent = format!("urgent-{round}");
        kueue.preempt(&namespace, &urgent, 4).unwrap();
        says(&namespace, "test", "waiting in Kueue queue team: couldn't assign");
        measured = items(&namespace.trials()[0]["points"]).len();
        namespace.kubectl(&format!("delete pod {urgent} --wait=false"));
    }
    namespace.reaches("test", "Succeeded");
    let trial = &namespace.trials()[0];
    assert_eq!(
        each(&trial["points"], "/load/concurrency"),
        json!(Vec::from_iter(levels.iter().map(|level| 2 * level)))
    );
    assert_eq!(each(&trial["points"], "/requests/failed"), json!(vec![0; 15]));
    assert_eq!(
        (&trial["attempt"], each(&trial["incidents"], "/reason")),
        (&json!(6), json!(vec!["Evicted"; 5]))
    );
    assert_mentions(
        &trial["incidents"][4]["message"],
        &["was preempted: Preempted to accommodate"],
    );
    leaves_nothing(&namespace, "workloads");
}

#[test]
#[ignore = "needs a cluster"]
fn trials_in_a_queue_with_a_topology_still_keep_off_each_others_nodes() {
    let Some((_lock, nodes)) = other_nodes("two nodes under Kueue") else { return };
    let namespace = Namespace::long("kueue-nodes");
    namespace.offer("node-1", &namespace.resource(), 0);
    nodes.iter().for_each(|node| namespace.offer(node, &namespace.resource(), 8));
    let _kueue = Kueue::new(&namespace, 16, true);
    let endless = "{repeats: 2, parallelism: 2, placement: {shareNodes: false}, workload: {requests: null, duration: 1h}}";
    namespace.apply(&queued("test", "kueue", endless));
    let trials = eventually("both to measure", || {
        Some(namespace.trials())
            .filter(|all| each(all, "/phase") == json!(["Measuring", "Measuring"]))
    });
    assert_ne!(trials[0]["node"], trials[1]["node"]);
    for trial in items(&trials) {
        assert_eq!(each(&trial["replicas"], "/node"), json!([trial["node"], trial["node"]]));
    }
    namespace.kubectl("delete sweep test");
    leaves_nothing(&namespace, "workloads");
}

/// No scheduler of these names runs, so the test plays its part.
#[test]
#[ignore = "needs a cluster"]
fn volcano_and_kai_get_a_pod_group_and_what_is_missing_is_named() {
    let namespace = Namespace::long("pod-groups");
    let of_kai = json!({"schedulingConditions": [{"reasons": [{"reason": "OverLimit", "message": "the queue is full"}]}]});
    let of_volcano =
        json!({"conditions": [{"type": "Unschedulable", "message": "the queue is full"}]});
    for (kind, scheduler, key, queues, groups, status) in [
        (
            "volcano",
            "volcano",
            "scheduling.k8s.io/group-name",
            "scheduling.volcano.sh/v1beta1",
            "scheduling.volcano.sh/v1beta1",
            of_volcano,
        ),
        (
            "kai",
            "kai-scheduler",
            "pod-group-name",
            "scheduling.run.ai/v2",
            "scheduling.run.ai/v2alpha2",
            of_kai,
        ),
    ] {
        let sweep = queued(kind, kind, &format!("{{resource: {}}}", namespace.resource()));
        namespace.apply(&sweep);
        let is_named = |cause: &str| {
            says(&namespace, kind, cause);
            assert_mentions(&namespace.check(&sweep), &["FAILED       queue", cause]);
            assert_eq!(namespace.pods(""), [""; 0]);
        };
        is_named("is not installed: the cluster has no CRD queues.scheduling.");
        namespace.define(queues, "Queue", "Cluster");
        namespace.define(groups, "PodGroup", "Namespaced");
        is_named("there is no Queue team");
        namespace
            .apply_yaml(&format!("apiVersion: {queues}\nkind: Queue\nmetadata: {{name: team}}"));
        assert_mentions(&namespace.check(&sweep), &["queue team exists"]);

        let pods = eventually("the servers", || {
            Some(namespace.pod_objects("")).filter(|all| items(all).len() == 2)
        });
        let path = format!("/apis/{groups}/namespaces/{}/podgroups", namespace.name);
        let group = fetch_json(&path)["items"][0].take();
        assert_eq!(group["spec"], json!({"minMember": 2, "queue": "team"}));
        let name = group["metadata"]["name"].as_str().unwrap();
        call("PATCH", &format!("{path}/{name}"), &json!({"status": status})).unwrap();
        says(&namespace, kind, "queue team: the queue is full");
        for pod in items(&pods) {
            assert_eq!(
                [&pod["spec"]["schedulerName"], &pod["metadata"]["annotations"][key]],
                [scheduler, name]
            );
            let own = pod["metadata"]["name"].as_str().unwrap();
            let binding = json!({"metadata": {"name": own}, "target": {"name": nodes()[0]}});
            call(
                "POST",
                &format!("/api/v1/namespaces/{}/pods/{own}/binding", namespace.name),
                &binding,
            )
            .unwrap();
        }
        namespace.reaches(kind, "Succeeded");
        assert_eq!(fetch_json(&path)["items"], json!([]));
    }
}
