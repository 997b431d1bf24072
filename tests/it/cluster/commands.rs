//! The commands that talk to a cluster.

use std::{
    fs::{self, File},
    net::{Shutdown, TcpListener, TcpStream},
    process::{Child, Command},
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use crate::support::{cluster::*, machine::Machine, *};

/// A user's shell, with `kubeconfig` in its folder and the namespace in its context.
struct User {
    machine: Machine,
    config: Value,
}

impl User {
    fn new(namespace: &Namespace) -> Self {
        let config = namespace.kubectl("config view --raw --flatten --minify -o json");
        let mut config: Value = serde_json::from_str(&config).unwrap();
        config["contexts"][0]["context"]["namespace"] = namespace.name.clone().into();
        let machine = Machine::new();
        fs::write(machine.path("kubeconfig"), config.to_string()).unwrap();
        Self {
            machine: machine.env("KUBECONFIG", "absent:kubeconfig").env("TERM", "xterm"),
            config,
        }
    }

    fn gpusweep(&self, line: &str) -> (Option<i32>, String) {
        let output = self.machine.gpusweep().args(line.split_whitespace()).output().unwrap();
        (output.status.code(), text(&output.stdout) + &text(&output.stderr))
    }

    #[track_caller]
    fn expect(&self, line: &str, code: i32, parts: &[&str]) -> String {
        let (own, output) = self.gpusweep(line);
        assert_eq!(own, Some(code), "{output}");
        assert_mentions(&output, parts);
        output
    }

    /// With its output in the file `log`.
    fn start(&self, log: &str, command: &mut Command) -> Child {
        let log = File::create(self.machine.path(log)).unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()
    }

    fn watch(&self, log: &str, flags: &str) -> Child {
        self.start(
            log,
            self.machine.gpusweep().args(["watch", "test"]).args(flags.split_whitespace()),
        )
    }

    fn watch_on_a_terminal(&self, log: &str, variables: &str) -> Child {
        let line =
            format!("stty cols 150 rows 30; {variables} '{}' watch test", binary().display());
        self.start(
            log,
            self.machine.command("script").env_remove("NO_COLOR").args([
                "-qec",
                &line,
                "/dev/null",
            ]),
        )
    }

    #[track_caller]
    fn sees(&self, log: &str, text: &str) {
        eventually(text, || self.machine.read(log).contains(text).then_some(()));
    }

    fn results(&self) -> Value {
        serde_json::from_str(&self.machine.read("out/results.json")).unwrap()
    }
}

fn exit_code(mut child: Child) -> Option<i32> {
    eventually("the command to end", || child.try_wait().unwrap()).code()
}

/// A way to the API server that can be cut without disturbing other tests.
struct Link {
    /// Its connections; none while it is cut.
    open: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Link {
    /// Writes the kubeconfig `linked`.
    fn new(user: &User) -> Self {
        let mut config = user.config.clone();
        let cluster = &mut config["clusters"][0]["cluster"];
        let server = cluster["server"].as_str().unwrap().trim_start_matches("https://").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        cluster["tls-server-name"] = server.rsplit_once(':').unwrap().0.into();
        cluster["server"] = format!("https://{}", listener.local_addr().unwrap()).into();
        fs::write(user.machine.path("linked"), config.to_string()).unwrap();

        let open = Arc::new(Mutex::new(Some(Vec::new())));
        let link = Self { open: open.clone() };
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut open = open.lock().unwrap();
                let Some(open) = open.as_mut() else { continue };
                let far = TcpStream::connect(&server).unwrap();
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    std::thread::spawn(move || std::io::copy(&mut from, &mut to));
                }
                open.extend([near, far]);
            }
        });
        link
    }

    fn cut(&self) {
        let open = self.open.lock().unwrap().take();
        open.into_iter().flatten().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    fn restore(&self) {
        *self.open.lock().unwrap() = Some(Vec::new());
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_sweep_is_watched_through_an_outage_and_its_results_are_fetched_whatever_its_spec_becomes() {
    let namespace = Namespace::long("commands");
    let user = User::new(&namespace);
    user.expect("watch test", 2, &["there is no sweep `test` in namespace commands"]);

    // It cannot start until the node has its GPUs, so every watcher sees it from the beginning.
    let two_layouts = "{layouts: [{tp: 2}, {tp: 1}]}";
    namespace.offer(&nodes()[0], &namespace.resource(), 0);
    namespace.apply(&sweep(two_layouts));
    let link = Link::new(&user);
    let watchers = [
        user.watch("lines", "--kubeconfig linked"),
        user.watch("json", "--json"),
        user.watch_on_a_terminal("table", ""),
        user.watch_on_a_terminal("plain", "NO_COLOR=1"),
    ];
    let short_wait = user.watch("short_wait", "--kubeconfig linked --reconnect-for 1s");
    for log in ["lines", "json", "table", "plain", "short_wait"] {
        user.sees(log, "Placing");
    }
    user.expect("results test", 0, &["not final"]);
    link.cut();
    user.sees("lines", "reconnecting: cannot reach the cluster");
    assert_eq!(exit_code(short_wait), Some(1));
    user.sees("short_wait", "gave up after 1s");
    link.restore();
    user.sees("lines", "reconnected");
    namespace.offer(&nodes()[0], &namespace.resource(), 8);
    assert_eq!(watchers.map(exit_code), [Some(0); 4]);

    let lines = user.machine.read("lines");
    println!("{lines}");
    assert_mentions(
        &lines,
        &["[tp2x1] Succeeded", "2/2 trials", "CANDIDATE", "(simulated", "Sweep test Succeeded"],
    );
    assert!(!lines.contains('\x1b'));
    let (table, plain) = (user.machine.read("table"), user.machine.read("plain"));
    assert_mentions(&table, &["\x1b[32mSucceeded", "waiting for its turn"]);
    assert!(
        plain.contains("[####################] 2/2 trials") && !plain.contains("\x1b[3"),
        "{plain}"
    );
    let events: Vec<Value> =
        user.machine.read("json").lines().map(|line| serde_json::from_str(line).unwrap()).collect();

    user.expect(
        "results inferencesweep.gpusweep.dev/test --out out",
        0,
        &["tp1x2", "out/results.json", "out/report.html"],
    );
    let (results, stored) = (user.results(), namespace.trials());
    assert_eq!(each(&results["trials"], "/candidate"), json!(["tp2x1", "tp1x2"]));
    for figure in ["/name", "/points/0/outputTokens", "/points/0/durationSeconds"] {
        assert_eq!(each(&results["trials"], figure), each(&stored, figure));
    }
    assert_eq!(
        results["recommendations"][0]["candidate"],
        namespace.sweep("test")["status"]["recommendations"][0]["candidate"]
    );
    assert_eq!(events.last().unwrap()["results"]["trials"], results["trials"]);
    assert_mentions(&user.machine.read("out/results.csv"), &["tp1x2"]);

    std::os::unix::fs::symlink(binary(), user.machine.path("kubectl-sweep")).unwrap();
    let path = format!("{}:{}", user.machine.path("").display(), std::env::var("PATH").unwrap());
    let context = user.config["current-context"].as_str().unwrap();
    let plugin = succeed(user.machine.command("kubectl").env("PATH", path).args([
        "sweep",
        "-n",
        "commands",
        "results",
        "test",
        "--json",
        "--context",
        context,
    ]));
    assert_eq!(serde_json::from_str::<Value>(&plugin).unwrap()["trials"], results["trials"]);
    user.expect("results tset", 2, &["did you mean `test`?"]);
    user.expect("results test -n default", 2, &["in namespace default"]);

    for (file, content, error) in [
        (
            "other/results.json",
            r#"{"formatVersion": 1, "sweep": "other"}"#,
            "results of sweep `other`",
        ),
        ("local/trials/one.json", "{}", "results of a `gpusweep run`"),
    ] {
        let path = user.machine.path(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        user.expect(
            &format!("results test --out {}", file.split('/').next().unwrap()),
            2,
            &[error],
        );
        assert_eq!(user.machine.read(file), content);
    }
    let lock = File::open(user.machine.path("out/.lock")).unwrap();
    lock.lock().unwrap();
    user.expect("results test --out out", 2, &["is using out"]);
    lock.unlock().unwrap();

    let names = |list: &str| each(&user.results()[list], "/candidate");
    namespace.apply(&sweep("{layouts: [{tp: 1}]}"));
    user.expect("watch test", 0, &["1/1 trials"]);
    user.expect("results test --out out", 0, &[]);
    assert_eq!((names("trials"), names("supersededTrials")), (json!(["tp1x2"]), json!(["tp2x1"])));
    for broken in ["{server: {engine: vllm}}", "{server: {args: [{a: b}]}}"] {
        namespace.apply(&sweep(broken));
        user.expect("watch test", 1, &["Sweep test Failed: spec"]);
        user.expect("results test --out out", 0, &["tp1x2"]);
        assert_eq!(
            (names("trials"), names("supersededTrials")),
            (json!(["tp1x2"]), json!(["tp2x1"]))
        );
    }
    namespace.apply(&sweep("{suspend: true, repeats: 2}"));
    user.expect("watch test", 130, &["Suspended"]);

    namespace.apply(&sweep("{resource: test.gpusweep.dev/none}"));
    let watcher = user.watch("deleted", "");
    user.sees("deleted", "Placing");
    namespace.kubectl("delete sweep test");
    assert_eq!(exit_code(watcher), Some(1));
    user.sees("deleted", "sweep test has been deleted");
}

#[test]
#[ignore = "needs a cluster"]
fn a_preflight_judges_nodes_taints_quota_and_admission_and_changes_nothing() {
    let namespace = Namespace::new("preflight");
    let user = User::new(&namespace);
    let check = |changes: &str, flags: &str, code: i32, parts: &[&str]| {
        let mut sweep = sweep(changes);
        sweep["spec"]["resource"] = namespace.resource().into();
        user.machine.write(&sweep);
        user.expect(&format!("plan sweep.yaml --check {flags}"), code, parts)
    };
    let first = &nodes()[0];
    println!(
        "{}",
        check(
            "{}",
            "",
            0,
            &[
                "namespace preflight",
                "is running",
                &format!("the pods fit {first} now"),
                "0 failed"
            ]
        )
    );
    check(
        "{gpus: 16, layouts: [{tp: 16}]}",
        "",
        2,
        &["room for 0 of 1 server pod(s)", "each pod asks for 16"],
    );
    check("{layouts: [{pp: 2, nodes: 2}]}", "", 2, &["1 of 2 server pod(s), which go on 2 nodes"]);
    check(
        "{server: {podTemplate: {spec: {nodeSelector: {pool: big}}}}}",
        "",
        2,
        &["no label pool=big"],
    );
    check("{server: {engine: vllm, model: m}}", "", 2, &["spec.server.image"]);
    check("{}", "-n nowhere", 2, &["namespaces \"nowhere\" not found"]);
    check(
        "{server: {env: [{name: T, valueFrom: {secretKeyRef: {name: hub, key: k}}}]}}",
        "",
        0,
        &["Secret hub does not exist yet"],
    );

    // A node with no kubelet, which no other test can see or use for its taint.
    let node = json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": "preflight", "labels": {"nvidia.com/gpu.memory": "81920"}},
        "spec": {"taints": [{"key": "reserved", "effect": "NoSchedule"}]},
        "status": {"allocatable": {namespace.resource(): "16", "cpu": "64", "memory": "1Ti", "pods": "110"}},
    });
    piped(&mut kubectl("default", "create -f -"), &node.to_string()).unwrap();
    let config =
        "{model_type: llama, hidden_size: 8192, intermediate_size: 28672, num_attention_heads: 64,
                   num_key_value_heads: 8, num_hidden_layers: 80, vocab_size: 128256}";
    fs::write(user.machine.path("config.json"), yaml(config).to_string()).unwrap();
    let untolerated = check("{gpus: 16}", "", 2, &[]);
    let tolerated = check(
        "{gpus: 16, layouts: [{tp: 16}], server: {podTemplate: {spec: {tolerations: [{operator: Exists}]}}}}",
        "--model-config config.json",
        0,
        &[],
    );
    namespace.kubectl("delete node preflight");
    assert_mentions(&untolerated, &["preflight: the taint reserved:NoSchedule is not tolerated"]);
    assert_mentions(&tolerated, &["the pods fit preflight now", "8.2 GiB per GPU", "of 80.0 GiB"]);

    // Someone with no permissions is told what was not looked at.
    let mut config = user.config.clone();
    config["users"][0]["user"] = json!({"token": namespace.kubectl("create token default").trim()});
    fs::write(user.machine.path("guest"), config.to_string()).unwrap();
    let printed = check("{gpus: 16, layouts: [{tp: 16}]}", "--kubeconfig guest --json", 0, &[]);
    let findings = serde_json::from_str::<Value>(&printed).unwrap()["preflight"]["findings"].take();
    assert!(
        items(&findings).len() > 4 && !each(&findings, "/outcome").to_string().contains("ok"),
        "{findings}"
    );

    namespace.kubectl(&format!("create quota gpus --hard=requests.{}=1", namespace.resource()));
    check(
        "{}",
        "",
        2,
        &["quota gpus allows 1 of requests.test.gpusweep.dev/preflight where 2 is needed"],
    );
    namespace.kubectl("label namespace preflight pod-security.kubernetes.io/enforce=restricted");
    eventually("Pod Security to see the label", || {
        let mut sweep = sweep("{gpus: 1, server: {image: engine}}");
        sweep["spec"]["resource"] = namespace.resource().into();
        user.machine.write(&sweep);
        let (code, output) = user.gpusweep("plan sweep.yaml --check");
        (code == Some(2) && output.contains("violates PodSecurity")).then_some(())
    });
    assert_eq!(namespace.kubectl("get sweeps,trials,pods -o name"), "");
}

#[test]
#[ignore = "needs a cluster"]
fn plan_run_and_the_operator_accept_and_refuse_the_same_specs() {
    let good = [
        "{}",
        "{spec: {layouts: null, variants: [], matrix: null, objective: null}}",
        "{spec: {server: {args: [1, true, 0.5, x], health: {timeout: 1h30m}}}}",
        "{spec: {server: {resourcesPerGpu: {cpu: 0.5, memory: 1Gi}}}}",
        "{spec: {server: {podTemplate: {spec: {containers: [{name: server, resources: {requests: {cpu: 2}}}]}}}}}",
        "{spec: {server: {env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1}}}]}}}",
        "{spec: {variants: [{name: 日本語 ✓}], workload: {inputTokens: {mean: 10, stddev: 2.5}, body: {a: null}}}}",
        "{spec: {objective: {slo: {ttft: 0.5s}, search: {}}, budget: {gpuHours: 1}, workload: {concurrencyPerReplica: null}}}",
        "{metadata: {labels: {example.com/team: a_b}, annotations: {Note: any text}}, status: {phase: Failed}}",
    ];
    let bad = [
        "{spec: {gpus: 0}}",
        "{spec: {gpus: '2'}}",
        "{spec: {gpus: 2.5}}",
        "{spec: {gpu: 2}}",
        "{spec: {repeats: 10001}}",
        "{spec: {repeats: 6000, layouts: [{tp: 1}, {tp: 2}]}}",
        "{spec: {resource: gpu}}",
        "{spec: {layouts: [{tp: 4}]}}",
        "{spec: {layouts: [{tp: 1, replicas: 3}]}}",
        "{spec: {layouts: [null]}}",
        "{spec: {variants: [{name: a}, {name: a}]}}",
        "{spec: {variants: [{name: 8}]}}",
        "{spec: {exclude: [{layout: tp9}]}}",
        "{spec: {matrix: [{flag: --a, env: A, values: [1]}]}}",
        "{spec: {matrix: [{flag: --a, values: [[1]]}]}}",
        "{spec: {server: {engine: vLLM}}}",
        "{spec: {server: {args: [$(SWEEP_PT)]}}}",
        "{spec: {server: {args: [null]}}}",
        "{spec: {server: {health: {timeout: 1 hour}}}}",
        "{spec: {server: {health: {timeout: 9000h}}}}",
        "{spec: {server: {health: {path: health}}}}",
        "{spec: {server: {env: [{name: A, value: 1}]}}}",
        "{spec: {server: {podTemplate: {spec: {nodeSelecter: {a: b}}}}}}",
        "{spec: {workload: {inputTokens: {mean: 10, stdev: 1}}}}",
        "{spec: {workload: {inputTokens: '16'}}}",
        "{spec: {workload: {duration: 1m}}}",
        "{spec: {objective: {search: {}}}}",
        "{spec: {budget: {}}}",
        "{metadata: {lables: {a: b}}}",
        "{metadata: {labels: {a: two words}}}",
        "{metadata: {annotations: {'a b': c}}}",
        "{metadata: {name: Test}}",
        "{spec: null}",
    ];
    let namespace = Namespace::new("agreement");
    let user = User::new(&namespace);
    let machine = user.machine.env("A", "1");
    let cases: Vec<(&str, bool)> =
        good.map(|case| (case, true)).into_iter().chain(bad.map(|case| (case, false))).collect();
    let mut documents = String::new();
    for (index, (changes, is_good)) in cases.iter().enumerate() {
        // Suspended, so that each is planned and none runs.
        let mut sweep = sweep("{suspend: true}");
        sweep["metadata"]["name"] = format!("case-{index}").into();
        overlay(&mut sweep, yaml(changes));
        documents += &format!("---\n{sweep}\n");
        fs::write(machine.path("sweep.json"), sweep.to_string()).unwrap();
        let code =
            |line: &str| machine.gpusweep().args(line.split(' ')).output().unwrap().status.code();
        let codes = [code("plan sweep.json"), code(&format!("run sweep.json --out {index}"))];
        assert_eq!(codes, if *is_good { [Some(0), Some(130)] } else { [Some(2); 2] }, "{changes}");
    }
    // kubectl goes on past those that the API server refuses.
    let refusals = piped(&mut kubectl(&namespace.name, "apply -f -"), &documents).unwrap_err();
    let stored = eventually("the operator to judge the rest", || {
        let stored = namespace.get("sweeps")["items"].take();
        items(&stored)
            .iter()
            .all(|sweep| sweep["status"]["conditions"].is_array())
            .then_some(stored)
    });
    for (index, (changes, is_good)) in cases.iter().enumerate() {
        let name =
            if changes.contains("name: Test") { "Test".into() } else { format!("case-{index}") };
        match items(&stored).iter().find(|sweep| sweep["metadata"]["name"] == name) {
            Some(sweep) if *is_good => {
                assert_eq!(sweep["status"]["phase"], "Suspended", "{changes}")
            }
            Some(sweep) => {
                assert!(sweep["status"].to_string().contains("InvalidSpec"), "{changes}")
            }
            None => assert!(!is_good, "{changes}: {refusals}"),
        }
    }
    // What the API server has added is no obstacle either.
    for what in ["sweep case-0", "sweeps --field-selector metadata.name=case-0"] {
        let printed = namespace.kubectl(&format!("get {what} -o yaml --show-managed-fields"));
        let planned = piped(machine.gpusweep().args(["plan", "-"]), &printed).unwrap();
        let trial = namespace.kubectl(
            "get trials -l gpusweep.dev/sweep=case-0 -o jsonpath={.items[0].metadata.name}",
        );
        assert_mentions(&planned, &["case-0-", &trial]);
    }
}

/// A merge that keeps nulls.
fn overlay(base: &mut Value, changes: Value) {
    match changes {
        Value::Object(fields) if base.is_object() => {
            fields.into_iter().for_each(|(name, value)| overlay(&mut base[name], value))
        }
        other => *base = other,
    }
}
