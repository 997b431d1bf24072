//! A namespace of the test cluster, with a GPU resource of its own so that tests do not compete.

use std::{
    io::Write,
    process::{Command, Stdio},
    sync::{LazyLock, Once},
};

use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::runtime::{self, Runtime};

use super::{
    eventually, items,
    queue::{Priority, Ticket},
    repository, succeed, text, yaml,
};

pub const OPERATOR_NAMESPACE: &str = "gpusweep-system";
pub const ENGINE_IMAGE: &str = "localhost/engine:test";
/// In the project's own cluster, a node with the taint `SPARE_TAINT`, so that a test can kill it.
pub const SPARE_NODE: &str = "node-4";
pub const SPARE_TAINT: &str = "test.gpusweep.dev/spare";

pub struct Namespace {
    pub name: String,
    _ticket: Option<Ticket>,
}

pub fn kubeconfig() -> String {
    std::env::var("GPUSWEEP_TEST_KUBECONFIG").expect("run cluster tests with `make test`")
}

pub fn tool(program: &str) -> Command {
    let mut command = Command::new(program);
    command.args(["--kubeconfig", &kubeconfig()]);
    command
}

/// Reads a path of the API server. Poll with this: each run of kubectl takes 0.1 s of CPU time.
fn fetch(path: &str) -> kube::Result<String> {
    call("GET", path, &Value::Null)
}

/// A `PATCH` is a strategic merge for Kubernetes' own resources, and a plain one for others.
pub fn call(method: &str, path: &str, body: &Value) -> kube::Result<String> {
    static API: LazyLock<(Runtime, kube::Client)> = LazyLock::new(|| {
        let runtime =
            runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let client = runtime.block_on(async {
            let (file, options) =
                (Kubeconfig::read_from(kubeconfig()).unwrap(), KubeConfigOptions::default());
            let config = kube::Config::from_custom_kubeconfig(file, &options).await.unwrap();
            kube::Client::try_from(config).unwrap()
        });
        (runtime, client)
    });
    let (runtime, client) = &*API;
    let kind = match method {
        "PATCH" if path.starts_with("/api/") => "application/strategic-merge-patch+json",
        "PATCH" => "application/merge-patch+json",
        _ => "application/json",
    };
    let request = http::Request::builder().method(method).uri(path).header("content-type", kind);
    let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
    runtime.block_on(client.request_text(request.body(body).unwrap()))
}

#[track_caller]
pub fn fetch_json(path: &str) -> Value {
    serde_json::from_str(&fetch(path).expect(path)).unwrap()
}

pub fn kubectl(namespace: &str, line: &str) -> Command {
    let mut command = tool("kubectl");
    command.args(["--namespace", namespace]).args(line.split_whitespace());
    command
}

pub fn helm(line: &str) -> String {
    succeed(
        tool("helm")
            .current_dir(repository(""))
            .args(["--namespace", OPERATOR_NAMESPACE])
            .args(line.split_whitespace()),
    )
}

/// Installs or upgrades the chart, with one operator on the first node.
pub fn install(flags: &str) {
    install_chart(
        &repository("charts/gpusweep"),
        &format!("--set queues={{kueue,volcano,kai}} {flags}"),
    );
}

pub fn install_chart(chart: &std::path::Path, flags: &str) {
    let node = &nodes()[0];
    let mut command = tool("helm");
    command.args(["upgrade", "--install", "gpusweep"]).arg(chart);
    command.args([
        "--namespace",
        OPERATOR_NAMESPACE,
        "--create-namespace",
        "--wait",
        "--set",
        "image.repository=localhost/gpusweep,image.tag=test,replicas=1",
    ]);
    succeed(
        command
            .arg(format!("--set-json=nodeSelector={}", json!({"kubernetes.io/hostname": node})))
            .args(flags.split_whitespace()),
    );
}

/// A chart to change, and the folder that holds it.
pub fn copy_of_chart() -> (tempfile::TempDir, std::path::PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    succeed(Command::new("cp").arg("-r").arg(repository("charts/gpusweep")).arg(folder.path()));
    let chart = folder.path().join("gpusweep");
    (folder, chart)
}

/// The operator's pods, but for those on their way out.
pub fn operators() -> Vec<Value> {
    let all = fetch_json(&format!("/api/v1/namespaces/{OPERATOR_NAMESPACE}/pods"));
    let stays = |pod: &&Value| pod["metadata"]["deletionTimestamp"].is_null();
    items(&all["items"]).iter().filter(stays).cloned().collect()
}

/// The log of each operator.
pub fn operator_log() -> String {
    let log = |pod: &Value| {
        succeed(kubectl(OPERATOR_NAMESPACE, "logs").arg(pod["metadata"]["name"].as_str().unwrap()))
    };
    operators().iter().map(log).collect()
}

/// An operator's page of metrics; empty if it does not answer.
pub fn metrics_of(pod: &Value) -> String {
    let name = pod["metadata"]["name"].as_str().unwrap();
    let path = format!("/api/v1/namespaces/{OPERATOR_NAMESPACE}/pods/{name}:8080/proxy/metrics");
    fetch(&path).unwrap_or_default()
}

/// The nodes that take pods.
pub fn nodes() -> Vec<String> {
    let all = fetch_json("/api/v1/nodes");
    let untainted =
        items(&all["items"]).iter().filter(|node| items(&node["spec"]["taints"]).is_empty());
    untainted.map(|node| node["metadata"]["name"].as_str().unwrap().into()).collect()
}

/// Two nodes that most tests leave alone, and a lock on them; none on a cluster of the user's.
///
/// Call it before making a namespace, so that waiting for the lock holds up no other test.
pub fn other_nodes(test: &str) -> Option<(MutexGuard<'static, ()>, [String; 2])> {
    static LOCK: Mutex<()> = Mutex::new(());
    can_break_the_cluster(test).then(|| (LOCK.lock(), ["node-2".into(), "node-3".into()]))
}

fn is_own_cluster() -> bool {
    std::env::var_os("GPUSWEEP_CLUSTER_STATE")
        .is_some_and(|state| std::path::Path::new(&state).exists())
}

/// Whether this is the project's own cluster, whose parts a test can break. If not, says so loudly.
pub fn can_break_the_cluster(test: &str) -> bool {
    let own = is_own_cluster();
    if !own {
        assert!(std::env::var_os("CI").is_none(), "{test} needs the cluster of scripts/cluster");
        // Not `eprintln!`, which the test harness would hide.
        let _ = writeln!(
            std::io::stderr(),
            "\n######## SKIPPED: {test} needs the cluster of scripts/cluster ########"
        );
    }
    own
}

pub fn cluster_script(arguments: &[&str]) {
    succeed(Command::new(repository("scripts/cluster")).args(arguments));
}

/// Feeds `input` to a command, and returns its output or its error output.
pub fn piped(command: &mut Command, input: &str) -> Result<String, String> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_owned());
    std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output().unwrap();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

impl Namespace {
    /// With eight GPUs on the first node.
    pub fn new(name: &str) -> Self {
        Self::queued(Priority::Normal, name)
    }

    /// For a test that takes over a minute, or that holds the lock of [`other_nodes`].
    pub fn long(name: &str) -> Self {
        Self::queued(Priority::Long, name)
    }

    /// For a test that disturbs the operator or the API server. Each adds its whole time to CI's.
    pub fn exclusive(name: &str) -> Self {
        Self::queued(Priority::Exclusive, name)
    }

    /// A second one for the same test.
    pub fn sibling(&self, name: &str) -> Self {
        Self { name: name.into(), _ticket: None }.created()
    }

    fn queued(priority: Priority, name: &str) -> Self {
        static SET_UP: Once = Once::new();
        // Every test has joined the queue by the time that the chart is installed.
        let mut ticket = Ticket::new(priority, name);
        SET_UP.call_once(|| {
            if is_own_cluster() {
                let taint = format!("taint --overwrite node {SPARE_NODE} {SPARE_TAINT}:NoSchedule");
                succeed(&mut kubectl("default", &taint));
            }
            install("");
        });
        ticket.wait_for_turn();
        Self { name: name.into(), _ticket: Some(ticket) }.created()
    }

    fn created(self) -> Self {
        self.kubectl(&format!("create namespace {}", self.name));
        self.offer(&nodes()[0], &self.resource(), 8);
        let account = format!("/api/v1/namespaces/{}/serviceaccounts/default", self.name);
        eventually("the service account", || fetch(&account).ok());
        self
    }

    pub fn resource(&self) -> String {
        format!("test.gpusweep.dev/{}", self.name)
    }

    pub fn offer(&self, node: &str, resource: &str, count: u32) {
        let amount = json!({resource: count.to_string()});
        self.kubectl(&format!(
            "patch node {node} --subresource=status --type=merge -p {}",
            json!({"status": {"capacity": amount, "allocatable": amount}})
        ));
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        succeed(&mut kubectl(&self.name, line))
    }

    #[track_caller]
    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {what} -o json"))).unwrap()
    }

    #[track_caller]
    pub fn sweep(&self, name: &str) -> Value {
        self.custom_resource(&format!("inferencesweeps/{name}"))
    }

    #[track_caller]
    fn custom_resource(&self, path: &str) -> Value {
        fetch_json(&format!("/apis/gpusweep.dev/v1alpha1/namespaces/{}/{path}", self.name))
    }

    pub fn try_apply(&self, object: &Value) -> Result<String, String> {
        piped(&mut kubectl(&self.name, "apply -f -"), &object.to_string())
    }

    /// Applies each document of this YAML.
    #[track_caller]
    pub fn apply_yaml(&self, documents: &str) {
        piped(&mut kubectl(&self.name, "apply -f -"), documents).unwrap();
    }

    /// Installs a CRD that takes any fields.
    pub fn define(&self, api_version: &str, kind: &str, scope: &str) {
        let ((group, version), plural) =
            (api_version.split_once('/').unwrap(), format!("{}s", kind.to_lowercase()));
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": true, "storage": true, "schema": schema}]},
        });
        self.try_apply(&definition).unwrap();
        eventually("the CRD", || {
            fetch(&format!("/apis/{api_version}")).ok().filter(|served| served.contains(&plural))
        });
    }

    /// What `gpusweep plan --check` prints of a sweep here.
    pub fn check(&self, sweep: &Value) -> String {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        write!(file, "{sweep}").unwrap();
        let mut plan = Command::new(super::binary());
        plan.env("KUBECONFIG", kubeconfig()).args([
            "plan",
            "--check=cluster",
            "--namespace",
            &self.name,
        ]);
        let output = plan.arg(file.path()).output().unwrap();
        text(&output.stdout) + &text(&output.stderr)
    }

    /// Applies a sweep, on this namespace's GPUs unless it names a resource.
    #[track_caller]
    pub fn apply(&self, sweep: &Value) {
        let mut sweep = sweep.clone();
        if sweep["spec"]["resource"].is_null() && sweep["spec"]["deviceClass"].is_null() {
            sweep["spec"]["resource"] = self.resource().into();
        }
        // Tests run side by side on the first node.
        if sweep["spec"]["placement"]["shareNodes"].is_null() {
            sweep["spec"]["placement"]["shareNodes"] = true.into();
        }
        self.try_apply(&sweep).unwrap();
    }

    /// The trials as `results.json` would list them, in the order that they started.
    pub fn trials(&self) -> Value {
        let flat = |object: &Value| {
            let mut trial = json!({"name": object["metadata"]["name"]});
            [&object["spec"], &object["status"]]
                .into_iter()
                .filter(|part| part.is_object())
                .for_each(|part| json_patch::merge(&mut trial, part));
            trial
        };
        let mut trials: Vec<Value> =
            items(&self.custom_resource("inferencetrials")["items"]).iter().map(flat).collect();
        trials.sort_by_key(|trial| {
            trial["startedAt"].as_str().map_or(jiff::Timestamp::MAX, |start| start.parse().unwrap())
        });
        trials.into()
    }

    /// Waits until the first trial's JSON has this text in it.
    #[track_caller]
    pub fn trial_shows(&self, text: &str) -> Value {
        eventually(text, || {
            Some(self.trials()[0].clone()).filter(|trial| trial.to_string().contains(text))
        })
    }

    /// Waits until the status of the sweep's current spec has this phase.
    #[track_caller]
    pub fn reaches(&self, sweep: &str, phase: &str) -> Value {
        eventually(phase, || {
            let object = self.sweep(sweep);
            let status = Some(&object["status"]).filter(|status| {
                status["observedGeneration"] == object["metadata"]["generation"]
            })?;
            assert!(
                status["phase"] == phase
                    || !matches!(status["phase"].as_str(), Some("Succeeded" | "Failed")),
                "it ended as {status}"
            );
            (status["phase"] == phase).then(|| status.clone())
        })
    }

    /// Waits for the sweep `test` to end in this phase, checks that no pod is left, and returns the trials.
    #[track_caller]
    pub fn ends(&self, phase: &str) -> Value {
        self.reaches("test", phase);
        self.has_no_pod_left();
        self.trials()
    }

    /// Waits for the sweep `test` to succeed with recommendations that are `expected`, and returns
    /// the trials. On a busy machine gpusweep rightly rejects a point whose pods got no CPU time. So
    /// while the answer is another, the trials with such a point are measured again, a few times.
    #[track_caller]
    pub fn recommends(&self, expected: impl Fn(&Value) -> bool) -> Value {
        const MAX_RUNS: usize = 5;
        for run in 1.. {
            let trials = self.ends("Succeeded");
            let answers = self.sweep("test")["status"]["recommendations"].take();
            if expected(&answers) {
                return trials;
            }
            let is_disturbed = |trial: &&Value| {
                let points = trial["points"].to_string();
                ["ClientBehind", "RouterBehind", "NotStreamed"].iter().any(|it| points.contains(it))
            };
            let disturbed = Vec::from_iter(items(&trials).iter().filter(is_disturbed));
            assert!(run < MAX_RUNS && !disturbed.is_empty(), "it recommends {answers}");
            let names = disturbed.iter().map(|trial| trial["name"].as_str().unwrap());
            self.kubectl(&format!("delete trials {}", Vec::from_iter(names).join(" ")));
            eventually("the sweep to run again", || {
                (self.sweep("test")["status"]["phase"] != "Succeeded").then_some(())
            });
        }
        unreachable!()
    }

    #[track_caller]
    pub fn has_no_pod_left(&self) {
        assert_eq!(self.pods(""), [""; 0]);
    }

    /// The pods with this role, or all of them.
    pub fn pod_objects(&self, role: &str) -> Value {
        let query = if role.is_empty() {
            String::new()
        } else {
            format!("?labelSelector=gpusweep.dev/role%3D{role}")
        };
        fetch_json(&format!("/api/v1/namespaces/{}/pods{query}", self.name))["items"].take()
    }

    /// The names of the pods with this role, or of all.
    pub fn pods(&self, role: &str) -> Vec<String> {
        let name = |pod: &Value| pod["metadata"]["name"].as_str().unwrap().into();
        items(&self.pod_objects(role)).iter().map(name).collect()
    }

    /// Runs a sweep's servers in the engine image, with the test NVML library and its quirks.
    pub fn with_test_nvml(&self, mut sweep: Value, quirks: &str) -> Value {
        let server = yaml(&format!(
            r#"
            image: {ENGINE_IMAGE}
            env:
              - {{name: GPUSWEEP_GPU_LEDGER, value: /gpus}}
              - {{name: TEST_NVML_QUIRKS, value: "{quirks}"}}
              - {{name: TEST_NVML_ROLE, valueFrom: {{fieldRef: {{fieldPath: "metadata.labels['gpusweep.dev/role']"}}}}}}
            podTemplate:
              spec:
                containers: [{{name: server, volumeMounts: [{{name: gpus, mountPath: /gpus}}]}}]
                volumes: [{{name: gpus, hostPath: {{path: /var/lib/test-gpus/{}, type: DirectoryOrCreate}}}}]
            "#,
            self.name
        ));
        json_patch::merge(&mut sweep["spec"]["server"], &server);
        sweep
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let show = |namespace: &str, line: &str| {
                text(&kubectl(namespace, line).output().unwrap().stdout)
            };
            eprintln!("{}", show(&self.name, "get inferencesweeps,inferencetrials,pods -o wide"));
            let log = show(OPERATOR_NAMESPACE, "logs deployment/gpusweep");
            log.lines()
                .filter(|line| line.contains(&self.name))
                .for_each(|line| eprintln!("{line}"));
        }
        let _ =
            kubectl("default", &format!("delete namespace {} --wait=false", self.name)).output();
    }
}

/// Evicts a pod as a drain does.
pub fn evict(namespace: &str, pod: &str) -> Result<String, String> {
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    piped(
        &mut kubectl(
            namespace,
            &format!("create --raw /api/v1/namespaces/{namespace}/pods/{pod}/eviction -f -"),
        ),
        &eviction.to_string(),
    )
}

/// The gpusweep processes in the pods of the project's own cluster, with their command lines.
pub fn pod_processes() -> Vec<(procfs::process::Process, String)> {
    let state = std::env::var("GPUSWEEP_CLUSTER_STATE").unwrap();
    let cluster =
        format!("gpusweep-{}/", std::fs::read_to_string(format!("{state}/pid")).unwrap().trim());
    let in_a_pod = |process: &procfs::process::Process| {
        process.cgroups().is_ok_and(|groups| {
            groups.0.iter().any(|group| {
                group.pathname.contains(&cluster) && group.pathname.contains("kubepods")
            })
        })
    };
    let with_line = |process: procfs::process::Process| {
        let line = process.cmdline().ok()?.join(" ");
        line.contains("gpusweep ").then_some((process, line))
    };
    procfs::process::all_processes()
        .unwrap()
        .flatten()
        .filter(in_a_pod)
        .filter_map(with_line)
        .collect()
}

pub fn agent_process(pod: &Value) -> procfs::process::Process {
    let uid = pod["metadata"]["uid"].as_str().unwrap();
    let in_pod = |process: &procfs::process::Process| {
        process
            .cgroups()
            .is_ok_and(|groups| groups.0.iter().any(|group| group.pathname.contains(uid)))
    };
    pod_processes()
        .into_iter()
        .find(|(process, line)| line.contains("gpusweep agent") && in_pod(process))
        .unwrap()
        .0
}

/// A file in a trial's own folder under a `hostPath` of its node, where that can be reached.
pub fn read_from_node(trial: &Value, folder: &str, file: &str) -> Option<String> {
    can_break_the_cluster("reading a node's files").then(|| {
        let (state, node, name) = (
            std::env::var("GPUSWEEP_CLUSTER_STATE").unwrap(),
            trial["node"].as_str().unwrap(),
            trial["name"].as_str().unwrap(),
        );
        std::fs::read_to_string(format!("{state}/{node}/fs{folder}/{name}/{file}")).unwrap()
    })
}
