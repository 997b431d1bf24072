//! The operator, the API server and nodes going away in mid-trial.

use serde_json::{Value, json};

use crate::support::{cluster::*, prometheus::stored_series, *};

/// The attempt of each point, after checking that the servers were started only once.
fn measured_once(namespace: &Namespace) -> Value {
    let trial = &namespace.ends("Succeeded")[0];
    assert_eq!((&trial["attempt"], &trial["incidents"]), (&json!(1), &json!(null)));
    each(&trial["points"], "/scenario")
}

#[test]
#[ignore = "needs a cluster"]
fn a_restarted_operator_starts_no_server_and_measures_no_point_twice() {
    let namespace = Namespace::exclusive("restart");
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

    let exported = || {
        let mut series = stored_series(&metrics_of(operators().first()?));
        series.retain(|line| line.contains(r#"namespace="restart""#));
        series.iter().any(|line| line.contains("Succeeded")).then_some(series)
    };
    let before = eventually("the results", exported);
    succeed(&mut kubectl(OPERATOR_NAMESPACE, "delete pods --all"));
    assert_eq!(eventually("the results again", exported), before);
}

#[test]
#[ignore = "needs a cluster"]
fn a_standby_takes_over_and_only_one_leads() {
    let namespace = Namespace::exclusive("standby");
    install("--set replicas=2");
    let leader = || {
        succeed(&mut kubectl(
            OPERATOR_NAMESPACE,
            "get lease gpusweep -o jsonpath={.spec.holderIdentity}",
        ))
    };
    namespace.apply(&sweep("{gpus: 1, workload: {requests: null, duration: 5s}}"));
    namespace.trial_shows("measuring default");
    let logs = operator_log();
    assert_eq!(
        (
            logs.matches("waiting to become the leader").count(),
            logs.matches("INFO leading").count()
        ),
        (2, 1)
    );

    let first = leader();
    for pod in operators() {
        let (page, leads) = (metrics_of(&pod), pod["metadata"]["name"] == first);
        assert_mentions(&page, &[&format!("\ngpusweep_operator_leader {}", u8::from(leads))]);
        assert_eq!(page.contains("sweep=\""), leads);
    }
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
    let namespace = Namespace::exclusive("outage");
    namespace.apply(&sweep("{gpus: 1, workload: {requests: null, duration: 5s}}"));
    namespace.trial_shows("measuring default");
    cluster_script(&["stop-api"]);
    // Longer than the lease.
    std::thread::sleep(std::time::Duration::from_secs(17));
    cluster_script(&["start-api"]);
    assert_eq!(measured_once(&namespace), json!(["default"]));

    let log = operator_log();
    assert_mentions(&log, &["the API server is unavailable"]);
    let mut last_logged = std::collections::HashMap::new();
    for line in log.lines().filter(|line| line.contains(" WARN ") || line.contains(" ERROR ")) {
        // No watch and no sweep reports the outage by itself, and the restart raises no false alarm.
        let may_report = line.contains("server is unavailable") || line.contains("LeaseManager");
        assert!(may_report || !line.contains("Connect"), "{log}");
        assert!(!line.contains("is not installed") && !line.contains("too old resource"), "{log}");
        let (time, line) = line.split_once(' ').unwrap();
        let second = time.parse::<jiff::Timestamp>().unwrap().as_second();
        // The limit is for each place in the code, and kube has some lines in two.
        let times: &mut Vec<i64> = last_logged.entry(line).or_default();
        times.push(second);
        assert!(times.iter().filter(|earlier| second - **earlier < 59).count() <= 2, "{log}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn an_old_crd_is_named_and_an_upgrade_in_mid_sweep_updates_it() {
    let namespace = Namespace::exclusive("upgrade");
    let (_folder, older) = copy_of_chart();
    let definition = older.join("definitions/inferencesweeps.yaml");
    let text = std::fs::read_to_string(&definition).unwrap();
    std::fs::write(&definition, text.replace("sharedPrefix", "olderField")).unwrap();
    // The annotation replaces the operator's pod, as another image would.
    install_chart(&older, "--set podAnnotations.version=older");

    // The server would exit at an eighth request, so none can be sent twice unnoticed.
    namespace.apply(&sweep(
        "{gpus: 1, server: {args: [--fault=exit-after=7]},
          workload: {warmupRequests: 0, scenarios: [{name: first}, {name: second, requests: 3, outputTokens: 400}]}}",
    ));
    let message = || namespace.sweep("test")["status"]["message"].to_string();
    let error =
        eventually("the error", || Some(message()).filter(|text| text.contains("older than")));
    assert_mentions(&error, &["InferenceSweep.spec.", "sharedPrefix", "helm upgrade"]);
    let old = operators().remove(0);
    assert_mentions(&metrics_of(&old), &["\ngpusweep_operator_crds_outdated 1"]);
    let first = namespace.trial_shows("measuring second")["points"][0].clone();

    install("");
    assert_ne!(operators()[0]["metadata"]["uid"], old["metadata"]["uid"]);
    assert_mentions(&namespace.get("crd inferencesweeps.gpusweep.dev"), &["sharedPrefix"]);
    assert_eq!(measured_once(&namespace), json!(["first", "second"]));
    assert_eq!(namespace.trials()[0]["points"][0], first);
    eventually("the error to end", || {
        let page = metrics_of(&operators()[0]);
        (page.contains("operator_leader 1\n") && page.contains("crds_outdated 0\n")).then_some(())
    });
}

#[test]
#[ignore = "needs a cluster"]
fn uninstalling_keeps_results_and_a_namespace_can_still_be_deleted() {
    let namespace = Namespace::exclusive("uninstall");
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
    let namespace = Namespace::long("lost-node");
    namespace.offer("node-1", &namespace.resource(), 0);
    namespace.offer(SPARE_NODE, &namespace.resource(), 8);
    let mut sweep = sweep(
        "{gpus: 1, server: {stop: {interruptGrace: 1s, terminateGrace: 1s, releaseTimeout: 1s}},
          workload: {podTemplate: {spec: {nodeSelector: {kubernetes.io/hostname: node-1}}}, scenarios: [{name: quick}, {name: slow, duration: 10s}]}}",
    );
    sweep["spec"]["server"]["podTemplate"]["spec"]["tolerations"] =
        json!([{"key": SPARE_TAINT, "operator": "Exists"}]);
    namespace.apply(&sweep);
    namespace.trial_shows("measuring slow");
    cluster_script(&["kill-node", SPARE_NODE]);
    namespace.kubectl(&format!("cordon {SPARE_NODE}"));
    namespace.offer("node-1", &namespace.resource(), 8);

    namespace.reaches("test", "Succeeded");
    let trial = &namespace.trials()[0];
    assert_eq!(
        (&trial["node"], each(&trial["points"], "/attempt")),
        (&json!("node-1"), json!([1, 2]))
    );
    assert_eq!(
        (&trial["incidents"][0]["reason"], &trial["incidents"][0]["node"]),
        (&json!("NodeLost"), &json!(SPARE_NODE))
    );
    assert_eq!(namespace.pods("server").len(), 1);
    assert_mentions(&trial["points"][1]["warnings"], &["HardwareChanged"]);
}

#[test]
#[ignore = "needs a cluster"]
fn without_an_operator_idle_servers_free_their_gpus_and_the_sweep_later_goes_on() {
    let namespace = Namespace::exclusive("idle");
    // Beside the local tests, a running operator has gone 15 s without reaching an agent.
    namespace.apply(&sweep(
        "{server: {stop: {idleTimeout: 45s}}, workload: {scenarios: [{name: quick}, {name: slow, duration: 10s}, {name: slower, duration: 10s}]}}",
    ));
    let first = namespace.trial_shows("measuring slow ")["points"][0].clone();
    helm("uninstall gpusweep --wait");
    // The scheduler counts no GPU of a pod that has ended.
    eventually("the servers' pods to end", || {
        (each(&namespace.pod_objects("server"), "/status/phase") == json!(["Failed", "Failed"]))
            .then_some(())
    });
    install("");
    let trial = &namespace.ends("Succeeded")[0];
    assert_eq!(each(&trial["points"], "/scenario"), json!(["quick", "slow", "slower"]));
    assert_eq!(
        (&trial["points"][0], &trial["attempt"], &trial["incidents"]),
        (&first, &json!(2), &json!(null))
    );
}

#[test]
#[ignore = "needs a cluster"]
fn an_invalid_edit_and_a_restart_together_do_not_stop_a_running_trial() {
    let namespace = Namespace::exclusive("typo-restart");
    let mut valid = sweep(
        "{gpus: 1, workload: {requests: null, scenarios: [{name: first, duration: 20s}, {name: second, requests: 4}]}}",
    );
    namespace.apply(&valid);
    namespace.trial_shows("measuring first");
    let args = std::mem::replace(&mut valid["spec"]["server"]["args"], json!(["$(SWEEP_TYPO)"]));
    namespace.apply(&valid);
    assert_mentions(&namespace.reaches("test", "Failed"), &["InvalidSpec"]);
    succeed(&mut kubectl(OPERATOR_NAMESPACE, "delete pods --all"));
    namespace.trial_shows("\"phase\":\"Succeeded\"");
    valid["spec"]["server"]["args"] = args;
    namespace.apply(&valid);
    assert_eq!(measured_once(&namespace), json!(["first", "second"]));
}
