//! What the API server makes of our CRDs, pods and permissions.

use serde_json::json;

use crate::support::{cluster::*, *};

#[test]
#[ignore = "needs a cluster"]
fn the_api_server_accepts_every_example_and_its_pods() {
    let namespace = Namespace::new("examples");
    let dry_run = |verb: &str, text: &str| {
        piped(
            &mut kubectl(
                &namespace.name,
                &format!("{verb} --dry-run=server --validate=strict -o name -f -"),
            ),
            text,
        )
        .unwrap()
    };
    for example in std::fs::read_dir(repository("manifests/examples")).unwrap().flatten() {
        assert_mentions(
            &dry_run("apply", &std::fs::read_to_string(example.path()).unwrap()),
            &["inferencesweep"],
        );
        let pods = succeed(
            std::process::Command::new(binary()).args(["plan", "--pods"]).arg(example.path()),
        );
        let load = if pods.contains("-router-0") {
            ["-router-0", "-client-0"]
        } else {
            ["-client-0", "-client-1"]
        };
        // A tuned sweep's first trials have one server each, which needs no scout.
        let expected = match std::fs::read_to_string(example.path()).unwrap().contains(" tune: ") {
            true => vec!["-server-0", "-client-0"],
            false => [["-scout-0", "-server-1"], load].concat(),
        };
        assert_mentions(&dry_run("create", &pods), &expected);
    }
    // A plain `apply` copies the whole object into an annotation, which has a limit.
    namespace.kubectl(&format!("apply --dry-run=server -f {}", repository("crds").display()));
}

#[test]
#[ignore = "needs a cluster"]
fn the_schema_refuses_mistakes_and_fills_in_only_safe_defaults() {
    let namespace = Namespace::new("schema");
    for (changes, error) in [
        ("{gpus: 0}", "spec.gpus"),
        ("{layouts: [{tp: 4}]}", "tp is more than spec.gpus"),
        ("{server: {engine: vlm}}", "Unsupported value"),
        ("{server: {health: {timeout: soon}}}", "spec.server.health.timeout"),
        ("{matrix: [{values: [1]}]}", "exactly one of flag and env"),
        ("{workload: {duration: 1m}}", "only one of requests and duration"),
        (
            "{variants: [{name: a, workload: {scenarios: [{name: b, concurrency: [1], concurrencyPerReplica: [1]}]}}]}",
            "only one of concurrency",
        ),
    ] {
        assert_mentions(&namespace.try_apply(&sweep(changes)).unwrap_err(), &[error]);
    }
    let written = sweep(
        "{suspend: true, variants: [{name: a, workload: {outputTokens: 3}}], server: {args: [1, true, 0.5, x]}}",
    );
    namespace.try_apply(&written).unwrap();
    namespace.reaches("test", "Suspended");
    let stored = namespace.sweep("test");
    assert_eq!(
        (&stored["spec"]["server"]["port"], &stored["spec"]["server"]["stop"]["interruptGrace"]),
        (&json!(30010), &json!("2m"))
    );
    assert_eq!(stored["spec"]["variants"], written["spec"]["variants"]);
    // The operator has not written the queued trial's status, so this is the schema's default.
    assert_mentions(&namespace.kubectl("get trials"), &["Pending"]);
    assert!(!namespace.kubectl("get trials -o json --show-managed-fields").contains("subresource"));

    let planned =
        piped(std::process::Command::new(binary()).args(["plan", "-"]), &written.to_string())
            .unwrap();
    assert_mentions(&planned, &[namespace.trials()[0]["name"].as_str().unwrap()]);
}

#[test]
#[ignore = "needs a cluster"]
fn objects_that_cannot_be_read_or_planned_stall_no_other() {
    let namespace = Namespace::new("malformed");
    for (name, changes, error) in [
        ("unreadable", "{server: {args: [{a: b}]}}", "expected text, a number or a boolean"),
        ("boolean-key", "{workload: {body: {'false': 1}}}", "spec.workload.body"),
        ("imageless", "{server: {engine: vllm, model: m}}", "spec.server.image"),
    ] {
        let mut sweep = sweep(changes);
        sweep["metadata"]["name"] = name.into();
        namespace.apply(&sweep);
        assert_mentions(&namespace.reaches(name, "Failed"), &["InvalidSpec", error]);
    }
    namespace.kubectl("wait sweeps --all --for=condition=Finished --timeout=1m");
    namespace.kubectl(
        r#"patch sweep imageless --type=merge -p {"spec":{"suspend":true,"server":{"image":"i"}}}"#,
    );
    let reopened = namespace.reaches("imageless", "Suspended");
    let finished =
        items(&reopened["conditions"]).iter().find(|it| it["type"] == "Finished").unwrap();
    assert_eq!(
        (&finished["status"], &finished["observedGeneration"]),
        (&json!("False"), &json!(2))
    );
    namespace.apply(&sweep("{gpus: 1}"));
    namespace.ends("Succeeded");
}

#[test]
#[ignore = "needs a cluster"]
fn a_restricted_namespace_admits_our_pods_and_its_quota_is_quoted() {
    let namespace = Namespace::new("restricted");
    namespace.kubectl("label namespace restricted pod-security.kubernetes.io/enforce=restricted");
    namespace.kubectl(&format!(
        "create quota gpus --hard=requests.cpu=2,limits.memory=8Gi,requests.{}=1",
        namespace.resource()
    ));
    namespace.apply(&sweep("{server: {resourcesPerGpu: {cpu: 200m, memory: 128Mi}}}"));
    namespace.trial_shows("exceeded quota: gpus");

    // Exactly what the replicas need, so the scout has to leave before they fit.
    namespace.kubectl(&format!(
        "patch quota gpus -p {}",
        json!({"spec": {"hard": {format!("requests.{}", namespace.resource()): "2"}}})
    ));
    namespace.ends("Succeeded");

    namespace.apply(&sweep(&format!("{{server: {{image: '{ENGINE_IMAGE}'}}}}")));
    assert_mentions(
        &namespace.reaches("test", "Failed")["message"],
        &["LaunchFailed", "violates PodSecurity"],
    );
}

#[test]
#[ignore = "needs a cluster"]
fn the_operator_may_do_no_more_than_it_needs() {
    let namespace = Namespace::new("rbac");
    let may = |what: &str| {
        let line =
            format!("auth can-i {what} --as system:serviceaccount:{OPERATOR_NAMESPACE}:gpusweep");
        kubectl(&namespace.name, &line).output().unwrap().status.success()
    };
    assert!(may("create pods"));
    for what in [
        "get secrets",
        "list secrets",
        "create pods --subresource=exec",
        "get nodes",
        "patch nodes",
        "patch inferencesweeps",
        "create leases",
    ] {
        assert!(!may(what), "{what}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn viewers_read_editors_run_sweeps_and_neither_writes_a_result() {
    let namespace = Namespace::new("roles");
    let actions = [
        "list trials",
        "create sweeps",
        "delete trials",
        "create trials",
        "update trials --subresource=status",
    ];
    for (role, allowed) in
        [("gpusweep-view", 1), ("view", 1), ("gpusweep-edit", 3), ("edit", 3), ("admin", 3)]
    {
        namespace.kubectl(&format!("create rolebinding {role} --clusterrole={role} --user={role}"));
        let may = |what: &str| {
            kubectl("roles", &format!("auth can-i {what} --as={role}"))
                .output()
                .unwrap()
                .status
                .success()
        };
        eventually(role, || actions[..allowed].iter().all(|what| may(what)).then_some(()));
        assert!(!actions[allowed..].iter().any(|what| may(what)), "{role}");
    }
}
