//! `init`, the schema, completions, `--json`, and `plan --check` on one machine.

use std::{fs, net::TcpListener, os::unix::fs::symlink};

use serde_json::{Value, json};

use crate::support::{machine::Machine, *};

/// With no cluster, whatever this machine has.
fn without_cluster(machine: Machine) -> Machine {
    machine
        .env("KUBECONFIG", "/no/such/file")
        .env("KUBERNETES_SERVICE_HOST", "")
        .env("KUBERNETES_SERVICE_PORT", "")
}

#[track_caller]
fn expect(machine: &Machine, line: &str, code: i32, parts: &[&str]) -> String {
    let output = machine.gpusweep().args(line.split_whitespace()).output().unwrap();
    let all = text(&output.stdout) + &text(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{line}: {all}");
    assert_mentions(&all, parts);
    text(&output.stdout)
}

/// Returns the schema's error about a sweep.
fn editor() -> impl Fn(&Value) -> Option<String> {
    let schema = serde_json::from_str(&expect(&Machine::new(), "schema", 0, &[])).unwrap();
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:sweep", schema).unwrap();
    let index = compiler.compile("urn:sweep", &mut schemas).unwrap();
    move |sweep| schemas.validate(sweep, index).err().map(|error| format!("{error:#}"))
}

#[test]
fn what_init_writes_is_valid_for_every_engine_also_with_its_comments_removed() {
    let (machine, error) = (Machine::new(), editor());
    let setting = regex::Regex::new(r"(?m)^( +)#(\w|  |- )").unwrap();
    for engine in
        ["vllm", "sglang", "sglang-diffusion", "trtllm", "llama-cpp", "simulated", "custom"]
    {
        let written = expect(
            &machine,
            &format!("init --engine {engine} --model Org/My_Model-7B --gpus 48"),
            0,
            &["name: my-model-7b"],
        );
        assert!(!written.contains("\n    - {tp: 16"), "that fits on no usual node");
        let everything = setting.replace_all(&written, "$1$2").into_owned();
        assert_eq!(yaml(&everything)["spec"]["repeats"], 3);
        for (sweep, flags) in [(written, ""), (everything, "--pods")] {
            fs::write(machine.path("sweep.yaml"), &sweep).unwrap();
            expect(&machine, &format!("plan sweep.yaml {flags}"), 0, &["tp8x6", "tp1x48"]);
            assert_eq!(error(&yaml(&sweep)), None);
        }
    }
}

#[test]
fn init_proposes_expert_layouts_by_a_models_config_or_else_by_its_name() {
    let machine = Machine::new();
    fs::create_dir(machine.path("mine")).unwrap();
    fs::write(machine.path("mine/config.json"), r#"{"num_local_experts": 8}"#).unwrap();
    fs::write(machine.path("dense.json"), r#"{"num_attention_heads": 8}"#).unwrap();
    for (flags, proposes) in [
        ("--model Qwen/Qwen3-30B-A3B", true),
        ("--model ./mine", true),
        ("--model org/other --model-config mine", true),
        ("--model org/other", false),
        ("--model Qwen/Qwen3-30B-A3B --model-config dense.json", false),
    ] {
        let written = expect(&machine, &format!("init --gpus 8 {flags}"), 0, &[]);
        let found = ["- {tp: 1, dp: 8, ep: true", "- prefill: "].map(|it| written.contains(it));
        assert_eq!(found, [proposes; 2], "{flags}");
    }
    expect(&machine, "init --gpus 8 --model m --model-config missing", 2, &["missing"]);
}

#[test]
fn init_keeps_text_as_text_and_overwrites_nothing() {
    let machine = Machine::new();
    for model in ["off", "1.10", "a: b #c", "two\nlines", "*x", "日本語"] {
        let written = succeed(machine.gpusweep().args(["init", "--gpus", "1", "--model", model]));
        assert_eq!(yaml(&written)["spec"]["server"]["model"], model);
    }
    expect(&machine, "init --gpus 2", 2, &["engine vllm needs --model"]);
    expect(&machine, "init --gpus 2 --model m --name Bad", 2, &["--name: expected"]);
    expect(&machine, "init --engine simulated --gpus 1 --out first.yaml", 0, &[]);
    expect(&machine, "init --engine simulated --gpus 2 --out first.yaml", 2, &["exists"]);

    let mut first = yaml(&machine.read("first.yaml"));
    first["spec"]["workload"]["concurrency"] = json!([2]);
    assert_eq!(machine.run(&first).trial()["candidate"], "tp1x1");
}

#[test]
fn the_schema_takes_every_example_and_marks_mistakes() {
    let error = editor();
    for example in fs::read_dir(repository("manifests/examples")).unwrap().flatten() {
        let text = fs::read_to_string(example.path()).unwrap();
        assert_eq!(error(&yaml(text.rsplit("\n---\n").next().unwrap())), None, "{example:?}");
    }
    for (changes, word) in [
        ("{gpu: 1}", "gpu"),
        ("{server: {engine: vlm}}", "engine"),
        ("{server: {args: [[1]]}}", "args"),
        ("{server: {health: {timeout: soon}}}", "timeout"),
        ("{server: {podTemplate: {spec: {nodeSelecter: {}}}}}", "nodeSelecter"),
        ("{workload: {inputTokens: {mean: 1, stdev: 1}}}", "stdev"),
    ] {
        assert_mentions(&error(&sweep(changes)).expect(changes), &[word]);
    }
}

#[test]
fn bash_and_kubectl_complete_commands_flags_and_values() {
    let machine = Machine::new();
    fs::write(machine.path("script"), expect(&machine, "completion bash", 0, &[])).unwrap();
    let script = r#"source ./script; COMP_WORDS=(gpusweep watch --kub); COMP_CWORD=2; _gpusweep gpusweep --kub watch; echo "${COMPREPLY[@]}""#;
    assert_eq!(succeed(machine.command("bash").args(["-c", script])), "--kubeconfig\n");
    expect(&machine, "completion zsh", 0, &["#compdef gpusweep"]);

    let linked = |name: &str| {
        let _ = symlink(binary(), machine.path(name));
        machine.command(machine.path(name))
    };
    assert_mentions(
        &succeed(linked("kubectl-sweep").args(["watch", "--help"])),
        &["Usage: kubectl sweep watch"],
    );
    for (words, choices) in [
        ("-n a wa", "watch\n"),
        ("results a --o", "--out\n"),
        ("init --engine sg", "sglang\nsglang-diffusion\n"),
        ("plan ", ""),
    ] {
        assert_eq!(succeed(linked("kubectl_complete-sweep").args(words.split(' '))), choices);
    }
}

#[test]
fn plan_and_doctor_print_json() {
    let machine = Machine::with_gpus("occupied=1 no-energy");
    machine.write(&sweep("{repeats: 2}"));
    let json = |line: &str| serde_json::from_str::<Value>(&expect(&machine, line, 0, &[])).unwrap();
    let plan = json("plan sweep.yaml --json");
    assert_eq!(each(&plan["trials"], "/repeat"), json!([0, 1]));
    assert_eq!(plan["candidates"][0]["scenarios"][0]["loads"], json!([{"concurrency": 2}]));
    assert_eq!(
        items(&plan["candidates"][0]["command"])[1..4],
        [json!("simulate"), json!("--tp"), json!("1")]
    );
    assert_eq!(items(&json("plan sweep.yaml --pods --json")["items"]).len(), 10);
    let gpus = json("doctor --json")["gpus"].take();
    assert_eq!(
        [&gpus[0]["free"], &gpus[1]["free"], &gpus[0]["energyJoules"]],
        [&json!(true), &json!(false), &json!(null)]
    );
}

#[test]
fn a_preflight_finds_what_this_machine_lacks() {
    let machine = without_cluster(Machine::with_gpus("occupied=3"));
    machine.write(&sweep("{}"));
    expect(
        &machine,
        "plan sweep.yaml --check",
        0,
        &["against this machine", "the 2 GPU(s) are free", "0 failed"],
    );
    expect(&machine, "plan sweep.yaml --check --devices 2,3", 2, &["GPU 3 has 71"]);
    expect(&machine, "plan sweep.yaml --check --devices 2", 2, &["only 1 GPUs"]);

    let _holder = TcpListener::bind(("127.0.0.1", machine.port + 10)).unwrap();
    machine.write(&sweep("{server: {command: [no-such-server], model: ./absent}}"));
    let taken = format!("cannot listen on {}", machine.port + 10);
    expect(
        &machine,
        "plan sweep.yaml --check=machine",
        2,
        &[&taken, "`no-such-server` is not installed", "no file or folder ./absent", "3 failed"],
    );

    let no_nvml = without_cluster(Machine::new());
    no_nvml.write(&sweep("{server: {engine: custom, command: [sh]}}"));
    expect(
        &no_nvml,
        "plan sweep.yaml --check --devices 0,1",
        0,
        &["not checked  devices", "not checked  weights"],
    );
}

#[test]
fn a_models_config_rules_out_layouts() {
    let machine = without_cluster(Machine::with_gpus(""));
    let config =
        "{model_type: llama, hidden_size: 8192, intermediate_size: 28672, num_attention_heads: 64,
                   num_key_value_heads: 8, num_hidden_layers: 80, vocab_size: 128256}";
    fs::create_dir(machine.path("llama")).unwrap();
    fs::write(machine.path("llama/config.json"), yaml(config).to_string()).unwrap();
    machine.write(&sweep(
        "{gpus: 6, layouts: [{tp: 3}, {tp: 2}, {tp: 1}], server: {engine: custom, command: [sh], model: llama},
          variants: [{name: BF16}, {name: FP8, args: [--quantization, fp8]}, {name: other, model: org/other}]}",
    ));
    let candidates = |flags: &str, check: &str, outcome: &str| -> Value {
        let printed = expect(&machine, &format!("plan sweep.yaml --check --json {flags}"), 2, &[]);
        let findings =
            serde_json::from_str::<Value>(&printed).unwrap()["preflight"]["findings"].take();
        let found = items(&findings)
            .iter()
            .filter(|one| one["check"] == check && one["outcome"] == outcome);
        found.flat_map(|one| items(&one["candidates"]).to_vec()).collect()
    };
    assert_eq!(candidates("", "heads", "failed"), json!(["BF16/tp3x2", "FP8/tp3x2"]));
    assert_eq!(candidates("", "weights", "failed"), json!(["BF16/tp1x6"]));
    assert_eq!(
        candidates("", "weights", "unchecked"),
        json!(["other/tp3x2", "other/tp2x3", "other/tp1x6"])
    );
    assert_eq!(
        candidates("--gpu-memory 70Gi", "weights", "warning"),
        json!(["BF16/tp2x3", "FP8/tp1x6"])
    );
    assert_eq!(
        candidates("--model-config other=llama", "weights", "failed"),
        json!(["BF16/tp1x6", "other/tp1x6"])
    );

    expect(
        &machine,
        "plan sweep.yaml --check --model-config FP9=llama",
        2,
        &["did you mean `FP8`?"],
    );
    expect(
        &machine,
        "plan sweep.yaml --check --model-config absent.json",
        2,
        &["cannot read absent.json"],
    );
    expect(&machine, "plan sweep.yaml --check --gpu-memory 80", 2, &["such as 80Gi"]);
}

#[test]
fn a_cluster_that_cannot_be_found_or_reached_is_named() {
    let machine = without_cluster(Machine::new());
    machine.write(&sweep("{}"));
    let config = format!(
        "{{current-context: lab, contexts: [{{name: lab, context: {{cluster: lab}}}}],
           clusters: [{{name: lab, cluster: {{server: 'http://127.0.0.1:{}'}}}}]}}",
        machine.port
    );
    fs::write(machine.path("closed"), config).unwrap();
    fs::write(machine.path("broken"), "users: [{name: a, user: {token: SECRET}}\n").unwrap();
    let unreachable = format!("cannot reach the cluster at 127.0.0.1:{}", machine.port);
    for (line, code, error) in [
        ("watch test", 2, "no cluster is configured"),
        ("watch test --kubeconfig absent", 2, "absent"),
        (
            "watch test --kubeconfig broken",
            2,
            "error: the kubeconfig cannot be parsed; see `kubectl config view`\n",
        ),
        ("results test --kubeconfig closed --context lap", 2, "did you mean `lab`?"),
        ("results ../pods/x", 2, "expected a sweep's name"),
        ("results test -n a/b", 2, "not the name of a namespace"),
        ("--kubeconfig closed watch test", 1, &unreachable),
        ("plan sweep.yaml --check --kubeconfig closed", 2, &unreachable),
        ("plan sweep.yaml -n team", 2, "need --check"),
        ("-n team run sweep.yaml --out out", 2, "the cluster options are for"),
    ] {
        expect(&machine, line, code, &[error]);
    }
}
