//! Server arguments, and what is checked before a model loads.

use std::{fs, os::unix::fs::PermissionsExt};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{machine::Machine, *};

const LLAMA_70B: &str = "model_type: llama, hidden_size: 8192, intermediate_size: 28672,
    num_attention_heads: 64, num_key_value_heads: 8, num_hidden_layers: 80, vocab_size: 128256";
const DEEPSEEK_V3: &str = "model_type: deepseek_v3, hidden_size: 7168, intermediate_size: 18432,
    moe_intermediate_size: 2048, num_attention_heads: 128, num_hidden_layers: 61, vocab_size: 129280,
    n_routed_experts: 256, n_shared_experts: 1, first_k_dense_replace: 3, q_lora_rank: 1536,
    kv_lora_rank: 512, qk_nope_head_dim: 128, qk_rope_head_dim: 64, v_head_dim: 128,
    quantization_config: {quant_method: fp8}";

fn write(machine: &Machine, name: &str, content: impl AsRef<[u8]>) {
    fs::create_dir_all(machine.path(name).parent().unwrap()).unwrap();
    fs::write(machine.path(name), content).unwrap();
}

fn write_json(machine: &Machine, name: &str, fields: &str) {
    write(machine, name, yaml(&format!("{{{fields}}}")).to_string());
}

/// Only the header of a safetensors file with one tensor.
fn write_weights(machine: &Machine, name: &str, dtype: &str, gibibytes: u64) {
    let header = json!({"w": {"dtype": dtype, "data_offsets": [0, gibibytes << 30]}}).to_string();
    write(machine, name, [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat());
}

/// A machine with GPT-2's small files in `gpt2`. Its `vllm` and `trtllm-serve` append their
/// arguments to `started`, and become the simulated engine.
fn with_engines(machine: Machine) -> Machine {
    let script = format!(
        "#!/bin/sh\necho \"$*\" >>started\nexec {} simulate --load-time=0s --port $SWEEP_PORT\n",
        binary().display()
    );
    for name in ["bin/vllm", "bin/trtllm-serve"] {
        write(&machine, name, &script);
        fs::set_permissions(machine.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    write_json(&machine, "gpt2/config.json", "model_type: gpt2, n_head: 12, n_positions: 1024");
    write_json(&machine, "gpt2/tokenizer_config.json", "model_max_length: 1024");
    let path = format!("{}:{}", machine.path("bin").display(), std::env::var("PATH").unwrap());
    machine.env("PATH", path)
}

fn on_vllm(changes: &str) -> Value {
    let mut sweep = sweep(
        "{gpus: 1, resource: cpu, server: {engine: vllm, model: ./gpt2, image: i, args: null},
          workload: {api: completions, body: {model: simulated}}}",
    );
    json_patch::merge(&mut sweep["spec"], &yaml(changes));
    sweep
}

/// The outcome and message of each finding of one check.
fn findings(machine: &Machine, sweep: &Value, flags: &[&str], check: &str) -> String {
    machine.write(sweep);
    let mut command = machine.gpusweep();
    let output = command.args(["plan", "sweep.yaml", "--json", "--check=machine"]).args(flags);
    let output = output.output().unwrap();
    let printed: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
    let own = items(&printed["preflight"]["findings"]).iter().filter(|one| one["check"] == check);
    own.map(|one| format!("{}: {}\n", one["outcome"], one["message"]).replace('"', "")).collect()
}

#[test]
fn a_sweep_whose_arguments_contradict_its_names_is_refused() {
    let machine = with_engines(Machine::new());
    for (changes, says) in [
        ("{server: {args: [--tensor-parallel, 2]}}", "`--tensor-parallel` would override"),
        ("{server: {args: [--data-parallel-size, 2]}}", "a replica takes 2 cores"),
        (
            "{matrix: [{flag: --max-num-seqs, values: [1]}, {flag: --max_num_seqs, values: [2]}]}",
            "keep one of the two axes",
        ),
    ] {
        let run = machine.run(&on_vllm(changes));
        assert_eq!((run.code, machine.read("started")), (Some(2), String::new()));
        assert_mentions(&run.output, &["sweep.yaml:", says]);
    }
}

#[test]
fn false_in_the_matrix_starts_the_server_with_its_flag_off() {
    let machine = with_engines(Machine::new());
    machine
        .run(&on_vllm(
            "{server: {args: [--enforce-eager]}, matrix: [{flag: --enforce-eager, values: [true, false]}]}",
        ))
        .trial();
    let started = machine.read("started");
    let after_port = started.lines().map(|line| line.split_once(&format!("{} ", machine.port)));
    assert_eq!(
        Vec::from_iter(after_port.map(|parts| parts.unwrap().1)),
        ["--enforce-eager --enforce-eager", "--no-enforce-eager"]
    );
}

#[test]
fn a_workload_that_cannot_run_is_found_before_any_server_starts() {
    let machine = with_engines(Machine::new());
    write(&machine, "three.jsonl", "\"a\"\n\"b\"\n\"c\"\n");
    write(&machine, "long.jsonl", format!("\"{}\"\n", "word ".repeat(1100)));
    write(&machine, "engine.yaml", "tensor_parallel_size: 4\n");
    for (changes, check, says) in [
        (
            "{server: {args: [--max-model-len, 256]}, workload: {inputTokens: 1024}}",
            "context",
            "1032 tokens of prompt and reply, more than the context of 256 tokens (--max-model-len 256). Lower workload.inputTokens",
        ),
        ("{workload: {inputTokens: 1020}}", "context", "of 1024 tokens (the model ./gpt2)"),
        ("{workload: {dataset: long.jsonl, reusePrompts: true}}", "context", "have 1108 tokens"),
        ("{workload: {api: chat}}", "template", "./gpt2 has no chat template"),
        (
            "{workload: {dataset: three.jsonl}}",
            "dataset",
            "has 3 distinct request(s), and a trial needs at least 4",
        ),
        (
            "{server: {engine: trtllm, args: [--config, engine.yaml]}}",
            "arguments",
            "engine.yaml: `tensor_parallel_size` would override",
        ),
    ] {
        let sweep = on_vllm(changes);
        assert_mentions(&findings(&machine, &sweep, &[], check), &["failed: ", says]);
        let run = machine.run(&sweep);
        assert_eq!((run.code, machine.read("started")), (Some(2), String::new()), "{changes}");
        assert_mentions(&run.output, &[says]);
    }
    assert_mentions(&findings(&machine, &on_vllm("{}"), &[], "context"), &["ok: "]);
    let by_name = on_vllm("{server: {model: org/gpt2}, workload: {api: chat}}");
    assert_mentions(&findings(&machine, &by_name, &[], "template"), &["unchecked: "]);
    let given = findings(&machine, &by_name, &["--model-config", "gpt2"], "template");
    assert_mentions(&given, &["failed: org/gpt2 has no chat template"]);
}

#[test]
fn only_the_trials_that_cannot_run_fail_and_they_start_no_server() {
    let machine = with_engines(Machine::new());
    write(&machine, "three.jsonl", "\"a\"\n\"b\"\n\"c\"\n");
    let run = machine.run(&on_vllm(
        "{variants: [{name: chat, workload: {api: chat}}, {name: small, workload: {dataset: three.jsonl}},
                     {name: text, matrix: [{flag: --max-model-len, values: [8, 16, 23, 24]}]}]}",
    ));
    let mut reasons = vec![json!("Misconfigured"); 5];
    reasons.push(Value::Null);
    assert_eq!(each(run.trials(), "/failure/reason"), json!(reasons), "{}", run.output);
    assert_eq!(run.trials()[5]["phase"], "Succeeded");
    assert_mentions(
        &each(run.trials(), "/failure/message"),
        &["no chat template", "has 3 distinct", "24 tokens of prompt and reply", "context of 23"],
    );
    let started = machine.read("started");
    assert!(started.lines().count() == 1 && started.ends_with("--max-model-len 24\n"), "{started}");
}

#[test]
fn weights_are_sized_as_they_are_stored() {
    let machine = with_engines(Machine::with_gpus(""));
    write_json(&machine, "deepseek/config.json", DEEPSEEK_V3);
    let index =
        "metadata: {total_size: 1369062772000}, weight_map: {a: a.safetensors, b: b.safetensors}";
    write_json(&machine, "deepseek/model.safetensors.index.json", index);
    write_json(&machine, "modelopt/config.json", LLAMA_70B);
    write_json(&machine, "modelopt/hf_quant_config.json", "quantization: {quant_algo: FP8}");
    write_weights(&machine, "gpt2/model.safetensors", "F32", 2);
    let weights = |model: &str, tp: u32, memory: &str| {
        let changes = format!(
            "{{resource: null, gpus: {tp}, layouts: [{{tp: {tp}}}], server: {{model: {model}}}}}"
        );
        findings(&machine, &on_vllm(&changes), &["--gpu-memory", memory], "weights")
    };
    assert_mentions(&weights("deepseek", 8, "140Gi"), &["ok: 78.3 GiB per GPU"]);
    write_weights(&machine, "deepseek/a.safetensors", "F8_E4M3", 320);
    write_weights(&machine, "deepseek/b.safetensors", "F8_E4M3", 320);
    assert_mentions(&weights("deepseek", 8, "140Gi"), &["ok: 80.0 GiB per GPU"]);
    assert_mentions(&weights("modelopt", 1, "80Gi"), &["ok: 67.7 GiB per GPU"]);
    assert_mentions(&weights("gpt2", 1, "80Gi"), &["ok: 1.0 GiB per GPU"]);

    let on_cores = || findings(&machine, &on_vllm("{}"), &[], "weights");
    assert_mentions(&on_cores(), &["ok: 1.0 GiB for 1 replica(s)"]);
    write_weights(&machine, "gpt2/model.safetensors", "BF16", 1 << 20);
    assert_mentions(&on_cores(), &["failed: ", "is more than this machine's"]);
}

#[test]
fn dp_ranks_repeat_attention_and_divide_the_experts_on_each_side() {
    let machine = with_engines(Machine::with_gpus(""));
    write_json(&machine, "deepseek/config.json", DEEPSEEK_V3);
    write_json(&machine, "llama/config.json", LLAMA_70B);
    write_json(&machine, "new/config.json", "num_attention_heads: 64, num_experts: 8");
    write_weights(&machine, "new/model.safetensors", "BF16", 400);
    let sides = "prefill: {tp: 6, replicas: 1}, decode: {dp: 2, ep: true}";
    for (engine, model, layout, check, expected) in [
        // TP copies the latent cache to every GPU, and DP gives each a cache of its own.
        (
            "vllm",
            "deepseek",
            "tp: 8",
            "weights",
            &["ok: 78.3 GiB", "replica can cache about 728k"][..],
        ),
        ("vllm", "deepseek", "dp: 8, ep: true", "weights", &["ok: 93.7 GiB", "each of 8 DP ranks"]),
        ("vllm", "deepseek", "tp: 2, dp: 2", "weights", &["failed: 161."]),
        ("vllm", "deepseek", sides, "weights", &["ok: prefill: 104.4", "failed: decode: 322."]),
        ("vllm", "deepseek", sides, "heads", &["failed: prefill: TP 6", "ok: decode: TP divides"]),
        ("sglang", "deepseek", "tp: 2, dp: 3", "heads", &["ok: "]),
        ("vllm", "llama", "dp: 8", "weights", &["warning: 131.4 GiB"]),
        ("sglang", "llama", "dp: 8", "weights", &["ok: 36.1 GiB"]),
        ("vllm", "new", "dp: 8", "weights", &["unchecked: at least 50.0 GiB"]),
        ("vllm", "new", "dp: 2", "weights", &["failed: at least 200.0 GiB"]),
        (
            "vllm",
            "llama",
            sides,
            "experts",
            &["failed: spec.layouts[0].decode.ep: ./llama is a dense"],
        ),
        ("vllm", "deepseek", sides, "router", &["failed: `vllm-router` is not installed"]),
    ] {
        let sweep = on_vllm(&format!(
            "{{resource: null, gpus: 8, layouts: [{{{layout}}}], server: {{engine: {engine}, model: ./{model}}}}}"
        ));
        assert_mentions(&findings(&machine, &sweep, &["--gpu-memory", "140Gi"], check), expected);
    }

    // Only the candidate with `ep` fails, and its server is never started.
    let run = machine.run(&on_vllm("{layouts: [{ep: true}, {}]}"));
    assert_mentions(
        &run.failure("Misconfigured")["message"],
        &["spec.layouts[0].ep: ./gpt2 is a dense"],
    );
    assert_eq!(machine.read("started").lines().count(), 1);
    assert_eq!(machine.run(&on_vllm("{layouts: [{ep: true}]}")).code, Some(2));
}

#[test]
fn data_parallel_attention_need_not_divide_the_heads() {
    let machine = with_engines(Machine::with_gpus(""));
    write(&machine, "dp.yaml", "enable_attention_dp: true\n");
    for (args, outcome) in [
        ("", "failed"),
        ("--set, enable_attention_dp=false", "failed"),
        ("--enable_attention_dp", "unchecked"),
        ("--set, enable_attention_dp=True", "unchecked"),
        ("--extra_llm_api_options, dp.yaml", "unchecked"),
        ("--config, elsewhere.yaml", "warning"),
    ] {
        let sweep = on_vllm(&format!(
            "{{resource: null, gpus: 8, layouts: [{{tp: 8}}], server: {{engine: trtllm, args: [{args}]}}}}"
        ));
        assert_mentions(&findings(&machine, &sweep, &[], "heads"), &[&format!("{outcome}: ")]);
    }
}

#[test]
fn tensorrt_llm_gets_the_library_folders_of_its_images_start_up_file() {
    let machine = with_engines(Machine::new());
    machine.run_undisturbed(&on_vllm("{server: {engine: trtllm}}")).trial();
    let exported = succeed(machine.gpusweep().args(["export", "out"]));
    let server = &first_document(&exported)["spec"]["template"]["spec"]["containers"][0];
    let words = items(&server["command"]).iter().chain(items(&server["args"]));
    let words = Vec::from_iter(words.map(|word| word.as_str().unwrap()));

    write(&machine, "bashrc", "export LD_LIBRARY_PATH=/opt/nixl\n");
    write(&machine, "bin/trtllm-serve", "#!/bin/sh\necho $LD_LIBRARY_PATH $2 $3\n");
    let mut command = machine.command(words[0]);
    let printed = succeed(command.args(&words[1..]).env("BASH_ENV", machine.path("bashrc")));
    assert_eq!(printed, "/opt/nixl --tp_size 1\n");
}

fn first_document(yaml: &str) -> Value {
    Value::deserialize(serde_yaml::Deserializer::from_str(yaml).next().unwrap()).unwrap()
}

#[test]
fn an_export_mounts_a_local_model_and_states_the_slo() {
    let machine = with_engines(Machine::new());
    machine
        .run(&on_vllm(
            "{server: {args: [--tokenizer=./gpt2/, --chat-template, ./chat.jinja]},
              objective: {slo: {ttft: 30s, latency: 40s, attainment: 0.5}}}",
        ))
        .trial();
    let exported = succeed(machine.gpusweep().args(["export", "out", "--candidate", "tp1x1"]));
    assert_mentions(
        &exported,
        &[
            "# The SLO was TTFT at most 30s and latency at most 40s, for 50% of requests.",
            "PersistentVolumeClaim test-model with that folder's content",
            "in the image or on a volume: ./chat.jinja\n",
        ],
    );
    let pod = &first_document(&exported)["spec"]["template"]["spec"];
    let (server, volume) = (&pod["containers"][0], &pod["volumes"][1]);
    assert_eq!(volume["persistentVolumeClaim"]["claimName"], "test-model");
    assert_eq!(
        server["volumeMounts"][1],
        json!({"name": volume["name"], "mountPath": server["args"][1]})
    );
    assert!(items(&server["args"]).contains(&json!("--tokenizer=/gpusweep/model")), "{exported}");
}

#[test]
fn a_comparison_includes_what_a_budget_cut_short() {
    let machine = Machine::new();
    let stored =
        fs::read_to_string(repository("tests/releases/0826859/listed/results.json")).unwrap();
    // The first candidate with one point for each concurrency and throughput, and other changes.
    let store = |name: &str, points: &[(u32, f64, &str)], trial: &str| {
        let mut results: Value = serde_json::from_str(&stored).unwrap();
        let point = |&(concurrency, rate, changes): &(u32, f64, &str)| {
            let mut point = results["trials"][0]["points"][0].clone();
            let interval = json!({"low": rate - 1.0, "high": rate + 1.0, "basis": "withinRun"});
            let figures = json!({"load": {"concurrency": concurrency}, "outputTokensPerSecond": rate, "throughputInterval": interval});
            json_patch::merge(&mut point, &figures);
            json_patch::merge(&mut point, &yaml(&format!("{{{changes}}}")));
            point
        };
        results["trials"][0]["points"] = points.iter().map(point).collect();
        json_patch::merge(&mut results["trials"][0], &yaml(&format!("{{{trial}}}")));
        write(&machine, name, results.to_string());
    };
    let short = "cutShort: {reason: Budget, message: spent}";
    let unsure = &format!("{short}, throughputInterval: null");
    let invalid = &format!("{short}, valid: false");
    let left_out = "cutShort: [{scenario: default, reason: Budget, message: spent}]";
    store("a", &[(2, 1000.0, ""), (8, 2000.0, "")], "");
    for (points, trial, code, says) in [
        (&[(2, 1000.0, ""), (8, 1800.0, short)][..], "", 1, &["WORSE", "point cut short in B"][..]),
        (&[(2, 1000.0, ""), (8, 1800.0, unsure)], "", 0, &["cut short in B", "1 not judged"]),
        (&[(2, 800.0, short)], left_out, 1, &["tp2x1 at concurrency 2", "-20.0%  WORSE"]),
        (&[(2, 1000.0, short)], left_out, 0, &["tp2x1 at concurrency 2", "+0.0%   no clear"]),
        (&[(2, 1000.0, ""), (8, 900.0, invalid)], "", 0, &["-50.0%  cut short in B"]),
        (&[(2, 10.0, invalid)], "", 0, &["the best: tp2x1, then tp1x2", "2 not judged"]),
    ] {
        store("b", points, trial);
        let mut command = machine.gpusweep();
        let output = command.args(["report", "a", "b", "--fail-on-regression"]).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{}", text(&output.stdout));
        assert_mentions(&text(&output.stdout), says);
    }
}
