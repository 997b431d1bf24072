//! What OpenShift and the managed clusters do to pods, nodes and GPUs.

use serde_json::{Value, json};

use crate::support::{cluster::*, *};

const ASSIGNED: u32 = 1_000_680_000;

/// As OpenShift's `restricted-v2` does, this gives each pod the namespace's ids and refuses any others.
fn assign_ids(namespace: &Namespace) {
    let name = &namespace.name;
    namespace
        .kubectl(&format!("label namespace {name} pod-security.kubernetes.io/enforce=restricted"));
    let matching = json!({
    "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
    "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    let or_assigned =
        |field: &str| format!("{field}: object.spec.?securityContext.?{field}.orValue({ASSIGNED})");
    let defaults = format!(
        "Object{{spec: Object.spec{{securityContext: Object.spec.securityContext{{{}, {}}}}}}}",
        or_assigned("runAsUser"),
        or_assigned("fsGroup")
    );
    let allowed = format!(
        "object.spec.securityContext.runAsUser == {ASSIGNED} && object.spec.securityContext.fsGroup == {ASSIGNED} && \
         (object.spec.containers + object.spec.?initContainers.orValue([])).all(c, c.?securityContext.?runAsUser.orValue({ASSIGNED}) == {ASSIGNED})"
    );
    let refusal = json!({"expression": allowed, "reason": "Forbidden", "message": "unable to validate against any security context constraint"});
    let mutation =
        json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": defaults}});
    for (version, kind, spec) in [
        (
            "v1beta1",
            "MutatingAdmissionPolicy",
            json!({"matchConstraints": matching, "reinvocationPolicy": "Never", "mutations": [mutation]}),
        ),
        ("v1beta1", "MutatingAdmissionPolicyBinding", json!({"policyName": name})),
        (
            "v1",
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": matching, "validations": [refusal]}),
        ),
        (
            "v1",
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": name, "validationActions": ["Deny"]}),
        ),
    ] {
        let version = format!("admissionregistration.k8s.io/{version}");
        namespace.try_apply(&json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})).unwrap();
    }
    let admits = |pod: Value| {
        let limits = json!({"allowPrivilegeEscalation": false, "runAsNonRoot": true, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}});
        let spec = json!({"securityContext": pod, "containers": [{"name": "a", "image": "a", "securityContext": limits}]});
        call(
            "POST",
            &format!("/api/v1/namespaces/{name}/pods?dryRun=All"),
            &json!({"metadata": {"name": "a"}, "spec": spec}),
        )
        .is_ok()
    };
    eventually("the policies", || {
        (admits(json!({})) && !admits(json!({"fsGroup": 1}))).then_some(())
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_sweep_runs_where_every_pod_gets_an_arbitrary_user_id() {
    if !can_break_the_cluster("a mutating admission policy") {
        return;
    }
    let namespace = Namespace::new("arbitrary-user");
    assign_ids(&namespace);
    // With a volume, clients and the router ask for a group of ours.
    let mut own = sweep(
        "{router: {}, output: {volume: {emptyDir: {}}}, workload: {requests: null, duration: 3s}}",
    );
    own["spec"]["resource"] = namespace.resource().into();
    assert_mentions(&namespace.check(&own), &["the namespace would admit them"]);
    namespace.apply(&own);
    namespace.trial_shows("measuring ");
    let pods = namespace.pod_objects("");
    let agent = agent_process(&namespace.pod_objects("server")[0]);
    assert_eq!(agent.uid().unwrap(), ASSIGNED);
    let (server, _) = pod_processes()
        .into_iter()
        .find(|(process, _)| process.stat().is_ok_and(|it| it.ppid == agent.pid))
        .unwrap();
    assert_eq!(server.environ().unwrap()[std::ffi::OsStr::new("HOME")], "/gpusweep/bin/home");
    assert_eq!(
        each(&pods, "/spec/securityContext/fsGroup"),
        json!(vec![ASSIGNED; items(&pods).len()])
    );
    namespace.ends("Succeeded");

    own["spec"]["server"]["podTemplate"] =
        json!({"spec": {"securityContext": {"runAsUser": 1000}}});
    namespace.apply(&own);
    let status = namespace.reaches("test", "Failed");
    assert_mentions(&status["message"], &["LaunchFailed", "security context constraint"]);
    assert!(
        items(&status["conditions"])
            .iter()
            .any(|own| own["type"] == "Stalled" && own["status"] == "True")
    );
}

#[test]
#[ignore = "needs a cluster"]
fn clients_follow_their_servers_onto_a_node_whose_taint_admission_tolerates() {
    let Some((_lock, [node, _])) = other_nodes("a tainted node") else { return };
    let namespace = Namespace::long("tainted");
    namespace.offer("node-1", &namespace.resource(), 0);
    namespace.offer(&node, &namespace.resource(), 8);
    namespace.apply_yaml("apiVersion: node.k8s.io/v1\nkind: RuntimeClass\nmetadata: {name: tainted}\nhandler: runc\nscheduling: {tolerations: [{key: tainted, operator: Exists}]}");
    namespace.kubectl(&format!("taint node {node} tainted:NoSchedule"));
    namespace.apply(&sweep("{output: {volume: {emptyDir: {}}}, server: {podTemplate: {spec: {runtimeClassName: tainted}}}}"));
    let ended = std::panic::catch_unwind(|| namespace.ends("Succeeded"));
    namespace.kubectl(&format!("taint node {node} tainted-"));
    assert_eq!(ended.unwrap()[0]["node"], node);
}

#[test]
#[ignore = "needs a cluster"]
fn mig_slices_shared_gpus_and_a_privileged_pod_give_no_wrong_figure() {
    let namespace = Namespace::long("gpu-kinds");
    let run = |name: &str, quirks: &str, resource: &str, phase: &str| {
        let mut own =
            namespace.with_test_nvml(sweep("{workload: {requests: null, duration: 2s}}"), quirks);
        (own["metadata"]["name"], own["spec"]["resource"]) = (name.into(), resource.into());
        namespace.apply(&own);
        namespace.reaches(name, phase);
        items(&namespace.trials()).last().unwrap().clone()
    };
    let sliced = run("mig", "mig", &namespace.resource(), "Succeeded");
    assert_eq!(each(&sliced["replicas"], "/gpus/0"), json!(["MIG-test-0", "MIG-test-1"]));
    assert_eq!(sliced["replicas"][0]["gpuModel"], "Simulated GPU MIG 1g.10gb");
    let point = &sliced["points"][0];
    assert!(
        point["energyJoules"].is_null()
            && point["gpus"][0]["powerWatts"].is_null()
            && point["gpus"][0]["memoryBytes"].is_object(),
        "{point}"
    );

    // A neighbour has memory on it.
    let resource = format!("{}.shared", namespace.resource());
    namespace.offer(&nodes()[0], &resource, 8);
    let shared = run("shared", "occupied=0", &resource, "Succeeded");
    assert_mentions(&shared["points"][0]["warnings"], &["GpuShared"]);
    assert_eq!(
        (&shared["attempt"], &shared["replicas"][0]["gpusWereFree"]),
        (&json!(1), &json!(null))
    );

    let privileged = run("privileged", "privileged", &namespace.resource(), "Failed");
    assert_mentions(
        &privileged["failure"],
        &["shows 8 GPU(s) where 1 were allocated", "privileged"],
    );
}
