//! The chart and the plain install. The first tests only render them, and need no cluster.

use std::{path::Path, process::Command};

use serde_json::{Value, json};

use crate::support::{cluster::*, prometheus::*, *};

const EVERYTHING: &str = "{serviceMonitor: {enabled: true, labels: {release: mine}}, prometheusRule: {enabled: true},
    networkPolicy: {enabled: true, metricsFrom: [{podSelector: {}}], extraEgress: [{ports: [{port: 9}]}]},
    podLabels: {team: ml, app.kubernetes.io/name: other}, podAnnotations: {a: b}, priorityClassName: high}";

fn objects(text: &str) -> Vec<Value> {
    text.split("\n---\n").map(yaml).filter(Value::is_object).collect()
}

fn render_chart(chart: &Path, values: &str) -> Result<Vec<Value>, String> {
    let mut helm = Command::new(tools("kubernetes").join("bin/helm"));
    helm.args(["template", "gpusweep", "--namespace=ops", "--kube-version=1.34.3", "--values=-"]);
    piped(helm.arg(chart), values).map(|text| objects(&text))
}

fn render(values: &str) -> Vec<Value> {
    render_chart(&repository("charts/gpusweep"), values).unwrap()
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

fn pod(objects: &[Value]) -> &Value {
    &of_kind(objects, "Deployment")[0]["spec"]["template"]
}

/// The operator's image, and the one that it gives its workers.
fn images(objects: &[Value]) -> [&Value; 2] {
    let container = &pod(objects)["spec"]["containers"][0];
    [&container["image"], &container["env"][0]["value"]]
}

#[test]
fn a_mistaken_value_is_refused_by_name() {
    for (values, error) in [
        ("{replicaCount: 2}", "replicaCount"),
        ("{image: {pullPolicy: Sometimes}}", "pullPolicy"),
        ("{serviceMonitor: {enable: true}}", "enable"),
        ("{namespaces: [Team_A]}", "namespaces"),
        ("{imagePullSecrets: [name]}", "imagePullSecrets"),
    ] {
        let refusal = render_chart(&repository("charts/gpusweep"), values).unwrap_err();
        assert_mentions(&refusal, &["schema", error]);
    }
}

#[test]
fn the_values_of_the_first_release_are_enough() {
    // What `helm upgrade --reuse-values` renders.
    let (_folder, chart) = copy_of_chart();
    let values = "{image: {repository: r, tag: 7, pullPolicy: Never}, imagePullSecrets: [{name: s}], replicas: 1, crds: {install: false},
        logLevel: debug, resources: {}, nodeSelector: {a: b}, tolerations: [{operator: Exists}], affinity: {}}";
    std::fs::write(chart.join("values.yaml"), values).unwrap();
    let objects = render_chart(&chart, "{}").unwrap();
    assert_eq!(images(&objects), ["r:7", "r:7"]);
    let spec = &pod(&objects)["spec"];
    assert_eq!(
        json!([
            spec["imagePullSecrets"],
            spec["nodeSelector"],
            spec["tolerations"],
            spec["securityContext"]
        ]),
        json!([[{"name": "s"}], {"a": "b"}, [{"operator": "Exists"}], {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}])
    );
    assert!(of_kind(&objects, "CustomResourceDefinition").is_empty());
}

#[test]
fn the_operator_is_told_the_workers_pull_secrets() {
    let objects = render("{workerImagePullSecrets: [{name: a}, {name: b}]}");
    let arguments = &pod(&objects)["spec"]["containers"][0]["args"];
    assert_mentions(arguments, &["--image-pull-secrets=a", "--image-pull-secrets=b"]);
}

#[test]
fn the_operator_gets_the_rights_of_only_the_queues_that_are_listed() {
    let groups = ["kueue.x-k8s.io", "scheduling.volcano.sh", "scheduling.run.ai"];
    let granted = |values: &str| {
        let rules = json!(of_kind(&render(values), "ClusterRole")).to_string();
        groups.map(|group| rules.contains(group))
    };
    assert_eq!(granted("{}"), [false; 3]);
    assert_eq!(granted("{queues: [kueue]}"), [true, false, false]);
    assert_eq!(granted("{queues: [kai]}"), [false, false, true]);
}

#[test]
fn chosen_namespaces_need_nothing_cluster_wide() {
    let objects =
        render("{namespaces: [ops, '7'], crds: {install: false}, networkPolicy: {enabled: true}}");
    let mut seen = std::collections::BTreeSet::new();
    for object in &objects {
        let (kind, metadata) = (&object["kind"], &object["metadata"]);
        assert!(metadata["namespace"].is_string(), "{object}");
        assert!(
            seen.insert(format!("{kind} {} {}", metadata["namespace"], metadata["name"])),
            "{object}"
        );
    }
    assert_mentions(&pod(&objects)["spec"]["containers"][0]["args"], &["--namespaces=ops,7"]);
    assert_eq!(of_kind(&objects, "NetworkPolicy").len(), 3);
}

#[test]
fn the_monitoring_objects_hold_the_tested_files_and_find_the_operator() {
    let file = |path: &str| {
        yaml(&std::fs::read_to_string(repository("charts/gpusweep").join(path)).unwrap())
    };
    let plain = render("{}");
    for kind in ["ServiceMonitor", "PrometheusRule", "NetworkPolicy"] {
        assert!(of_kind(&plain, kind).is_empty());
    }
    for (map, name) in std::iter::zip(
        of_kind(&plain, "ConfigMap"),
        ["layouts", "live", "operator", "results", "tuning"],
    ) {
        let held = map["data"][format!("gpusweep-{name}.json")].as_str().unwrap();
        assert_eq!(yaml(held), file(&format!("dashboards/{name}.json")));
        assert_eq!(map["metadata"]["labels"]["grafana_dashboard"], "1");
    }
    assert_eq!(of_kind(&plain, "ConfigMap").len(), 5);

    let all = render(EVERYTHING);
    let one = |kind: &str| of_kind(&all, kind)[0];
    assert_eq!(one("PrometheusRule")["spec"], file("rules/alerts.yaml"));
    let (monitor, service) = (one("ServiceMonitor"), one("Service"));
    let endpoint = json!({"port": service["spec"]["ports"][0]["name"], "honorLabels": true, "interval": "15s"});
    assert_eq!(
        (&monitor["spec"]["endpoints"][0], &monitor["metadata"]["labels"]["release"]),
        (&endpoint, &json!("mine"))
    );
    for (selector, selected) in [
        (&monitor["spec"]["selector"]["matchLabels"], service),
        (&service["spec"]["selector"], pod(&all)),
        (&one("NetworkPolicy")["spec"]["podSelector"]["matchLabels"], pod(&all)),
        (&one("PodDisruptionBudget")["spec"]["selector"]["matchLabels"], pod(&all)),
    ] {
        for (label, value) in selector.as_object().unwrap() {
            assert_eq!(&selected["metadata"]["labels"][label], value);
        }
    }
}

#[test]
fn the_network_policy_opens_the_control_ports_that_workers_have() {
    let mut plan = Command::new(binary());
    let pods = objects(
        &piped(plan.args(["plan", "--pods", "-"]), &sweep("{router: {}}").to_string()).unwrap(),
    );
    let all = render(EVERYTHING);
    let rule = &of_kind(&all, "NetworkPolicy")[0]["spec"]["egress"][1];
    assert!(!pods.is_empty());
    for pod in pods {
        let container = pod["spec"]["containers"][0].to_string();
        let listens = |port: &Value| container.contains(&format!(":{}\"", port["port"]));
        assert!(items(&rule["ports"]).iter().any(listens), "{container}");
        for (label, value) in rule["to"][0]["podSelector"]["matchLabels"].as_object().unwrap() {
            assert_eq!(&pod["metadata"]["labels"][label], value);
        }
    }
}

#[test]
fn a_digest_or_a_kustomize_overlay_changes_the_workers_image_too() {
    let digest = format!("sha256:{}", "0".repeat(64));
    let pinned = json!(format!("gpusweep@{digest}"));
    assert_eq!(images(&render(&format!("{{image: {{digest: '{digest}'}}}}"))), [&pinned; 2]);
    assert_eq!(images(&render("{image: {tag: 20261226}}")), ["gpusweep:20261226"; 2]);

    let folder = tempfile::tempdir().unwrap();
    succeed(Command::new("cp").arg("-r").arg(repository("manifests/install")).arg(folder.path()));
    let overlay = "{resources: [install], namespace: ops, images: [{name: gpusweep, newName: example.com/mine, newTag: v2}]}";
    std::fs::write(folder.path().join("kustomization.yaml"), overlay).unwrap();
    let built = succeed(
        Command::new(tools("kubernetes").join("bin/kubectl")).arg("kustomize").arg(folder.path()),
    );
    assert_eq!(images(&objects(&built)), ["example.com/mine:v2"; 2]);
    assert!(!built.contains(OPERATOR_NAMESPACE));
}

#[test]
#[ignore = "needs a cluster"]
fn the_api_server_accepts_every_option_and_the_plain_install() {
    let namespace = Namespace::new("options");
    let plain = repository("manifests/install");
    succeed(
        tool("kubectl").args(["apply", "--dry-run=server", "--validate=strict", "-k"]).arg(plain),
    );

    namespace.kubectl("label namespace options pod-security.kubernetes.io/warn=restricted");
    let mut all =
        render(&EVERYTHING.replacen('{', "{crds: {install: false}, namespaces: [elsewhere], ", 1));
    all.retain(|object| object["apiVersion"] != "monitoring.coreos.com/v1");
    all.iter_mut().for_each(|object| object["metadata"]["namespace"] = "options".into());
    let list = json!({"apiVersion": "v1", "kind": "List", "items": all});
    let create = "create --dry-run=server --validate=strict --warnings-as-errors -f -";
    piped(&mut kubectl("options", create), &list.to_string()).unwrap();
}

/// Puts the usual operator back, so that one failure does not fail every later test.
struct Reinstall;

impl Drop for Reinstall {
    fn drop(&mut self) {
        install("");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn with_only_roles_the_example_in_the_notes_runs_in_a_chosen_namespace_and_no_other() {
    let namespace = Namespace::exclusive("chosen");
    for name in ["chosen-too", "unchosen"] {
        namespace.kubectl(&format!("create namespace {name}"));
    }
    let _usual = Reinstall;
    install("--set namespaces={chosen,chosen-too}");
    assert!(
        !namespace.kubectl("get clusterroles,clusterrolebindings -o name").contains("gpusweep")
    );
    // A namespace that it may not watch must hold up no other.
    succeed(&mut kubectl("chosen-too", "delete rolebinding gpusweep-sweeps"));
    succeed(&mut kubectl(OPERATOR_NAMESPACE, "delete pods --all"));

    let notes = helm("get notes gpusweep");
    assert_mentions(&notes, &["kubectl apply --namespace chosen -f - <<END"]);
    let hello = notes.split("END").nth(1).unwrap();
    for name in ["unchosen", "chosen"] {
        piped(&mut kubectl(name, "apply -f -"), hello).unwrap();
    }
    let wait = notes.lines().find_map(|line| line.strip_prefix("kubectl wait ")).unwrap();
    namespace.kubectl(&format!("wait {wait}"));
    assert_eq!(namespace.get("sweep hello")["status"]["phase"], "Succeeded");
    assert_eq!(succeed(&mut kubectl("unchosen", "get trials -o name")), "");
    assert_mentions(&operator_log(), &["a watch failed", "chosen-too"]);
    succeed(&mut kubectl("unchosen", "delete sweep hello"));
    namespace.kubectl("delete namespace chosen-too unchosen --wait=false");
}

#[test]
#[ignore = "needs a cluster"]
fn prometheus_fills_the_operators_dashboard_and_forgets_a_deleted_sweep() {
    if !can_break_the_cluster("scraping a pod") {
        return;
    }
    let namespace = Namespace::new("scraped");
    let address = format!("{}:8080", operators()[0]["status"]["podIP"].as_str().unwrap());
    let prometheus = Prometheus::scraping(&address);
    let lasting = sweep("{workload: {requests: null, duration: 3s}}");
    namespace.apply(&namespace.with_test_nvml(lasting, ""));
    let trial = &namespace.ends("Succeeded")[0];
    let mut faulty = namespace.with_test_nvml(sweep("{gpus: 1}"), "xid=79");
    faulty["metadata"]["name"] = "faulty".into();
    namespace.apply(&faulty);
    prometheus
        .wait_for(r#"ALERTS{alertname="GpusweepGpuFault", namespace="scraped", sweep="faulty"}"#);
    prometheus.wait_for(r#"gpusweep_trial_failure{namespace="scraped"}"#);

    let dashboard = prometheus.dashboard("operator", &[("namespace", "scraped")]);
    assert_eq!(dashboard.variables["sweep"], "faulty|test");
    assert_eq!(dashboard.empty_queries(), [""; 0]);
    let figures = ["Leaders", "Replicas", "CRDs", "Trials not exported"];
    assert_eq!(
        figures.map(|title| number(&dashboard.shows(title, 0)[0]["value"])),
        [1.0, 1.0, 0.0, 0.0]
    );
    let ours = [("namespace", "scraped"), ("sweep", "test")];
    let bar =
        &prometheus.dashboard("results", &ours).shows("Throughput of $variant by layout", 0)[0];
    assert_eq!(number(&bar["value"]), number(&trial["points"][0]["outputTokensPerSecond"]));
    let power = json!(prometheus.dashboard("live", &ours).shows("Power", 0));
    assert_eq!(
        [each(&power, "/replica"), each(&power, "/value")],
        [json!(["0", "1"]), json!([400.0, 400.0])]
    );
    assert_well_formed(&metrics_of(&operators()[0]));

    namespace.kubectl("delete sweep test");
    prometheus.wait_for(r#"absent(count({namespace="scraped", sweep="test"})) and on () up == 1"#);
    prometheus.wait_for(r#"gpusweep_sweep_phase{namespace="scraped", sweep="faulty"}"#);
}
