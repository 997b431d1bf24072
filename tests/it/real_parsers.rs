//! `make test-engines`: gives the presets' command lines to the engines' and routers' own parsers.

use serde_json::{Value, json};

use crate::support::{machine::Machine, *};

/// A small mixture of experts. No parser needs its weights.
const MODEL_CONFIG: &str = r#"{"architectures": ["MixtralForCausalLM"], "model_type": "mixtral",
    "hidden_size": 512, "intermediate_size": 512, "num_hidden_layers": 2, "num_attention_heads": 8,
    "num_key_value_heads": 8, "num_local_experts": 8, "num_experts_per_tok": 2, "vocab_size": 1000,
    "max_position_embeddings": 2048, "torch_dtype": "bfloat16"}"#;

/// The servers are one of eight GPUs, two that share a replica, and three of two sides.
const LAYOUTS: &str =
    "[{tp: 2, dp: 4, ep: true}, {name: spanning, tp: 2, dp: 4, ep: true, nodes: 2},
    {prefill: {tp: 2, replicas: 2}, decode: {dp: 4, ep: true, replicas: 1}}]";

/// The command of each pod in this role, as its agent would run it.
fn commands(machine: &Machine, role: &str) -> Vec<Vec<String>> {
    let plan = succeed(machine.gpusweep().args(["plan", "sweep.yaml", "--pods", "--json"]));
    let pods = &serde_json::from_str::<Value>(&plan).unwrap()["items"];
    let own =
        items(pods).iter().filter(|pod| pod["metadata"]["labels"]["gpusweep.dev/role"] == role);
    let command = |pod: &Value| {
        let mut variables = items(&pod["spec"]["containers"][0]["env"]).iter();
        let config = variables.find(|variable| variable["name"] == "GPUSWEEP_CONFIG").unwrap();
        let config: Value = serde_json::from_str(config["value"].as_str().unwrap()).unwrap();
        let expand = |word: &Value| {
            // The agent learns this one only once its leader has an address.
            let word = word.as_str().unwrap().replace("$(SWEEP_LEADER)", "127.0.0.1");
            config["variables"].as_object().unwrap().iter().fold(word, |word, (name, value)| {
                word.replace(&format!("$({name})"), value.as_str().unwrap())
            })
        };
        items(&config["command"]).iter().map(expand).collect()
    };
    own.map(command).collect()
}

/// What the parser makes of each command in this role, on the Python of this group of tools.
fn parsed(engine: &str, role: &str, python: &str) -> Value {
    let machine = Machine::new();
    std::fs::create_dir(machine.path("model")).unwrap();
    std::fs::write(machine.path("model/config.json"), MODEL_CONFIG).unwrap();
    let sweep = sweep(&format!(
        "{{gpus: 8, layouts: {LAYOUTS}, server: {{engine: {engine}, model: ./model, image: i, port: 8000, args: []}}}}"
    ));
    std::fs::write(machine.path("sweep.yaml"), sweep.to_string()).unwrap();
    let commands = json!(commands(&machine, role)).to_string();
    assert!(!commands.contains("$("), "{commands}");
    std::fs::write(machine.path("commands"), commands).unwrap();
    let output = succeed(
        machine
            .command(tools(python).join("bin/python"))
            .arg(repository("tests/parsers/parse.py"))
            .env("PYTHONPATH", tools("sglang"))
            .envs([("HF_HUB_OFFLINE", "1"), ("VLLM_NO_USAGE_STATS", "1"), ("DO_NOT_TRACK", "1")])
            .envs([("VLLM_HOST_IP", "127.0.0.1"), ("VLLM_CPU_KVCACHE_SPACE", "1")])
            .stdin(std::fs::File::open(machine.path("commands")).unwrap()),
    );
    serde_json::from_str(output.lines().last().unwrap()).unwrap()
}

#[track_caller]
fn assert_settings(settings: &Value, expected: &str) {
    for (name, values) in yaml(expected).as_object().unwrap() {
        assert_eq!(&each(settings, &format!("/{name}")), values, "{name}");
    }
}

#[test]
#[ignore = "needs vLLM"]
fn vllm_reads_every_layout_as_it_was_meant() {
    assert_settings(
        &parsed("vllm", "server", "vllm"),
        "tensor_parallel_size: [2, 2, 2, 2, 2, 1]
data_parallel_size: [4, 4, 4, 1, 1, 4]
data_parallel_size_local: [4, 2, 2, 1, 1, 4]
data_parallel_rank: [0, 0, 2, 0, 0, 0]
data_parallel_external_lb: [false, false, false, false, false, false]
data_parallel_rpc_port: [8006, 8006, 8006, 29550, 29550, 8006]
enable_expert_parallel: [true, true, true, false, false, true]
headless: [false, false, true, false, false, false]
kv_connector: [null, null, null, NixlConnector, NixlConnector, NixlConnector]
kv_role: [null, null, null, kv_producer, kv_producer, kv_consumer]
kv_load_failure_policy: [null, null, null, fail, fail, fail]",
    );
}

#[test]
#[ignore = "needs SGLang"]
fn sglang_reads_every_layout_as_it_was_meant() {
    assert_settings(
        &parsed("sglang", "server", "vllm"),
        "tp_size: [8, 8, 8, 2, 2, 4]
attn_dp_size: [4, 4, 4, 1, 1, 4]
dp_size: [1, 1, 1, 1, 1, 1]
ep_size: [8, 8, 8, 1, 1, 4]
nnodes: [1, 2, 2, 1, 1, 1]
node_rank: [0, 0, 1, 0, 0, 0]
dist_init_addr: ['127.0.0.1:8005', '127.0.0.1:8005', '127.0.0.1:8005', null, null, '127.0.0.1:8005']
disaggregation_mode: ['null', 'null', 'null', prefill, prefill, decode]
disaggregation_bootstrap_port: [8998, 8998, 8998, 8020, 8020, 8998]
enable_metrics: [true, true, true, true, true, true]",
    );
}

#[test]
#[ignore = "goes with the engines' parsers"]
fn both_routers_read_the_two_sides() {
    let both = "decode_urls: [['http://replica-2:8000']]
disable_retries: [true]
disable_circuit_breaker: [true]
prometheus_port: [8001]";
    let prefill = |port: &str| {
        format!(
            "prefill_urls: [[['http://replica-0:8000', {port}], ['http://replica-1:8000', {port}]]]"
        )
    };
    assert_settings(
        &parsed("vllm", "router", "routers"),
        &format!(
            "{both}\n{}\nvllm_pd_disaggregation: [true]\nkv_connector: [nixl]",
            prefill("null")
        ),
    );
    assert_settings(
        &parsed("sglang", "router", "routers"),
        &format!(
            "{both}\n{}\npd_disaggregation: [true]\nmax_concurrent_requests: [-1]",
            prefill("8020")
        ),
    );
}
