//! The operator, the API server and nodes going away in mid-trial.

use serde_json::{Value, json};

use crate::support::{cluster::*, *};

/// The attempt of each point, after checking that the servers were started only once.
fn measured_once(namespace: &Namespace) -> Value {
    let trial = &namespace.ends("Succeeded")[0];
    assert_eq!((&trial["attempt"], &trial["incidents"]), (&json!(1), &json!(null)));
    each(&trial["points"], "/scenario")
}

#[test]
#[ignore = "needs a cluster"]
fn a_restarted_operator_starts_no_server_and_measures_no_point_twice() {
    let namespace = Namespace::alone("restart");
    // The server would exit at an eighth request, so none can be sent twice unnoticed.
    namespace.apply(&sweep(
        "{gpus: 1, server: {args: [--load-time=8s, --fault=exit-after=7]},
          workload: {warmupRequests: 0, outputTokens: 200, scenarios: [{name: first}, {name: second, requests: 3}]}}",
    ));
    for moment in ["is loading", "measuring first"] {
        namespace.trial_shows(moment);
        succeed(&mut kubectl(OPERATOR_NAMESPACE, "delete pods --all"));
    }
    assert_eq!(measured_once(&namespace), json!(["first", "second"]));
}

#[test]
#[ignore = "needs a cluster"]
fn a_standby_takes_over_and_only_one_leads() {
    let namespace = Namespace::alone("standby");
    install("--set replicas=2");
    let leader = || {
        succeed(&mut kubectl(
            OPERATOR_NAMESPACE,
            "get lease gpusweep -o jsonpath={.spec.holderIdentity}",
        ))
    };
    namespace.apply(&sweep("{gpus: 1, workload: {requests: null, duration: 5s}}"));
    namespace.trial_shows("measuring");
    let logs = succeed(&mut kubectl(
        OPERATOR_NAMESPACE,
        "logs -l app.kubernetes.io/name=gpusweep --tail=-1",
    ));
    assert_eq!(
        (
            logs.matches("waiting to become the leader").count(),
            logs.matches("INFO leading").count()
        ),
        (2, 1)
    );

    let first = leader();
    succeed(&mut kubectl(OPERATOR_NAMESPACE, &format!("delete pod {first}")));
    assert_eq!(measured_once(&namespace), json!(["default"]));
    assert_ne!(leader(), first);
    install("--set replicas=1");
}

#[test]
#[ignore = "needs a cluster"]
fn a_result_that_is_ready_during_an_api_outage_is_stored_after_it() {
    if !can_break_the_cluster("the API outage") {
        return;
    }
    let namespace = Namespace::alone("outage");
    namespace.apply(&sweep("{gpus: 1, workload: {requests: null, duration: 5s}}"));
    namespace.trial_shows("measuring");
    cluster_script(&["stop-api"]);
    // Longer than the lease.
    std::thread::sleep(std::time::Duration::from_secs(17));
    cluster_script(&["start-api"]);
    assert_eq!(measured_once(&namespace), json!(["default"]));
}

#[test]
#[ignore = "needs a cluster"]
fn an_upgrade_brings_the_crds_up_to_date() {
    let namespace = Namespace::alone("upgrade");
    let folder = tempfile::tempdir().unwrap();
    succeed(
        std::process::Command::new("cp")
            .arg("-r")
            .arg(repository("charts/gpusweep"))
            .arg(folder.path()),
    );
    let definition = folder.path().join("gpusweep/definitions/inferencesweeps.yaml");
    std::fs::write(
        &definition,
        std::fs::read_to_string(&definition).unwrap().replace("sharedPrefix", "olderField"),
    )
    .unwrap();
    let has_the_field =
        || namespace.get("crd inferencesweeps.gpusweep.dev").to_string().contains("sharedPrefix");

    install_chart(&folder.path().join("gpusweep"), "");
    assert!(!has_the_field());
    install("");
    assert!(has_the_field());
}

#[test]
#[ignore = "needs a cluster"]
fn uninstalling_keeps_results_and_a_namespace_can_still_be_deleted() {
    let namespace = Namespace::alone("uninstall");
    namespace.apply(&sweep(
        "{gpus: 1, workload: {scenarios: [{name: quick}, {name: endless, duration: 1h}]}}",
    ));
    let points = namespace.trial_shows("measuring endless")["points"].clone();
    helm("uninstall gpusweep --wait");
    assert_eq!(namespace.trials()[0]["points"], points);
    namespace.kubectl("delete namespace uninstall --timeout=3m");
    install("");
}

#[test]
#[ignore = "needs a cluster"]
fn a_trial_on_a_lost_node_is_retried_elsewhere_and_its_pod_is_not_forced() {
    if !can_break_the_cluster("the lost node") {
        return;
    }
    // Alone only until the node is gone: the wait that follows is long, and disturbs nobody.
    let namespace = Namespace::alone("lost-node");
    namespace.offer("node-1", &namespace.resource(), 0);
    namespace.offer("node-3", &namespace.resource(), 8);
    namespace.apply(&sweep(
        "{gpus: 1, server: {stop: {interruptGrace: 1s, terminateGrace: 1s, releaseTimeout: 1s}},
          workload: {podTemplate: {spec: {nodeSelector: {kubernetes.io/hostname: node-1}}}, scenarios: [{name: quick}, {name: slow, duration: 10s}]}}",
    ));
    namespace.trial_shows("measuring slow");
    namespace.kubectl("cordon node-3");
    cluster_script(&["kill-node", "3"]);
    let namespace = namespace.shared();
    namespace.offer("node-1", &namespace.resource(), 8);

    namespace.reaches("test", "Succeeded");
    let trial = &namespace.trials()[0];
    assert_eq!(
        (&trial["node"], each(&trial["points"], "/attempt")),
        (&json!("node-1"), json!([1, 2]))
    );
    assert_eq!(
        (&trial["incidents"][0]["reason"], &trial["incidents"][0]["node"]),
        (&json!("NodeLost"), &json!("node-3"))
    );
    assert_eq!(namespace.pods("server").len(), 1);
    assert_mentions(&trial["points"][1]["warnings"], &["HardwareChanged"]);
}
