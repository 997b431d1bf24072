//! What each engine needs on its command line.

use std::path::PathBuf;

use crate::{
    api::{spec::Engine, status::Layout},
    protocol::OWN_PROGRAM,
};

const LISTEN: &str = "--host $(SWEEP_HOST) --port $(SWEEP_PORT)";

/// The engine's own command for the server of this rank; empty for `custom`.
pub fn command(
    engine: Engine,
    layout: &Layout,
    rank: u32,
    model: &str,
    on_cores: bool,
) -> Vec<String> {
    let pipeline =
        |flag: &str| if layout.pp > 1 { format!("{flag} $(SWEEP_PP)") } else { String::new() };
    let line = match engine {
        Engine::Custom => return Vec::new(),
        Engine::Vllm => {
            format!("vllm serve $(SWEEP_MODEL) --tensor-parallel-size $(SWEEP_TP) {}", pipeline("--pipeline-parallel-size"))
        }
        Engine::Sglang => format!("sglang serve --model-path $(SWEEP_MODEL) --tp-size $(SWEEP_TP) --enable-metrics {}", pipeline("--pp-size")),
        // Without --strict-ports it moves to another port and only logs that. Replicas that start
        // together on one machine would also race for the same two internal ports.
        Engine::SglangDiffusion => "sglang serve --model-path $(SWEEP_MODEL) --num-gpus $(SWEEP_GPUS) --tp-size $(SWEEP_TP) \
             --strict-ports --master-port $(SWEEP_PORT+2) --scheduler-port $(SWEEP_PORT+3)"
            .into(),
        Engine::Trtllm => format!("trtllm-serve $(SWEEP_MODEL) --tp_size $(SWEEP_TP) {}", pipeline("--pp_size")),
        Engine::LlamaCpp => {
            let is_file = model.ends_with(".gguf") || model.starts_with(['/', '.']);
            let devices = match layout {
                _ if on_cores => "--threads $(SWEEP_GPUS) --n-gpu-layers 0",
                Layout { tp: 2.., .. } => "--n-gpu-layers 999 --split-mode tensor",
                Layout { gpus_per_replica: 2.., .. } => "--n-gpu-layers 999 --split-mode layer",
                _ => "--n-gpu-layers 999 --split-mode none",
            };
            format!("llama-server {} $(SWEEP_MODEL) {devices} --metrics", if is_file { "--model" } else { "-hf" })
        }
        Engine::Simulated => format!("{OWN_PROGRAM} simulate --tp $(SWEEP_TP) {}", pipeline("--pp")),
    };
    // There it counts the GPUs of every node.
    let line = match engine {
        Engine::SglangDiffusion if layout.nodes > 1 => {
            line.replace("$(SWEEP_GPUS)", &layout.gpus_per_replica.to_string())
        }
        _ => line,
    };
    let parts = [line.as_str(), if layout.nodes > 1 { joining(engine, rank) } else { "" }, LISTEN];
    parts.iter().flat_map(|part| part.split_whitespace()).map(Into::into).collect()
}

/// How a server finds the others of its replica.
fn joining(engine: Engine, rank: u32) -> &'static str {
    match engine {
        Engine::Vllm if rank == 0 => {
            "--nnodes $(SWEEP_NODES) --node-rank $(SWEEP_NODE_RANK) --master-addr $(SWEEP_LEADER) --master-port $(SWEEP_LEADER_PORT)"
        }
        Engine::Vllm => {
            "--nnodes $(SWEEP_NODES) --node-rank $(SWEEP_NODE_RANK) --master-addr $(SWEEP_LEADER) --master-port $(SWEEP_LEADER_PORT) --headless"
        }
        Engine::Sglang | Engine::SglangDiffusion => {
            "--nnodes $(SWEEP_NODES) --node-rank $(SWEEP_NODE_RANK) --dist-init-addr $(SWEEP_LEADER):$(SWEEP_LEADER_PORT)"
        }
        Engine::Simulated => {
            "--nodes $(SWEEP_NODES) --node-rank $(SWEEP_NODE_RANK) --leader $(SWEEP_LEADER) --leader-port $(SWEEP_LEADER_PORT)"
        }
        Engine::Trtllm | Engine::LlamaCpp | Engine::Custom => "",
    }
}

/// Fills in the `$(SWEEP_PORT+n)` of a preset, which users cannot write. The stride between
/// replicas' ports leaves room for them.
pub fn with_side_ports(argument: &str, port: u16) -> String {
    let offset = argument
        .strip_prefix("$(SWEEP_PORT+")
        .and_then(|rest| rest.strip_suffix(')')?.parse().ok());
    offset.map_or_else(|| argument.into(), |offset: u16| port.saturating_add(offset).to_string())
}

/// Variables that the user's own replace.
pub fn environment(engine: Engine) -> &'static [(&'static str, &'static str)] {
    match engine {
        // Otherwise every health probe generates a token, in the middle of the measurement.
        Engine::Sglang => &[("SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION", "0")],
        _ => &[],
    }
}

/// TensorRT-LLM's `/metrics` is JSON, and reading it consumes it.
pub fn metrics_path(engine: Engine) -> &'static str {
    if engine == Engine::Trtllm { "/prometheus/metrics" } else { "/metrics" }
}

/// Where the engine's image keeps its program, if not on `PATH`.
pub fn search_also(engine: Engine) -> Vec<PathBuf> {
    if engine == Engine::LlamaCpp { vec!["/app".into()] } else { Vec::new() }
}

/// The flags that belong to the layout, beside those that the preset fills from a variable. Each
/// has the value that holds when the preset leaves it out, or none if no value agrees with that.
pub fn reserved(
    engine: Engine,
    layout: &Layout,
    on_cores: bool,
) -> Vec<(&'static str, Option<&'static str>)> {
    let mut flags = vec![
        ("--tensor-parallel-size", Some("$(SWEEP_TP)")),
        ("--pipeline-parallel-size", Some("$(SWEEP_PP)")),
        ("--num-gpus", Some("$(SWEEP_GPUS)")),
        ("--nnodes", Some("$(SWEEP_NODES)")),
        ("--node-rank", Some("$(SWEEP_NODE_RANK)")),
        ("--model", None),
    ];
    match engine {
        Engine::Vllm => {
            flags.extend(["--headless", "--uds", "--device-ids"].map(|flag| (flag, Some("false"))));
        }
        Engine::Sglang | Engine::SglangDiffusion => flags.extend([
            ("--base-gpu-id", Some("0")),
            ("--gpu-id-step", Some("1")),
            ("--gpu-ids", None),
        ]),
        Engine::LlamaCpp => {
            let models = ["--hf-repo", "--model-url", "--docker-repo"];
            let cores = ["--cpu-mask", "--cpu-range", "--cpu-mask-batch", "--cpu-range-batch"];
            flags.extend(models.into_iter().chain(["--rpc"]).map(|flag| (flag, None)));
            if on_cores {
                flags.extend(cores.map(|flag| (flag, None)));
                flags.extend([
                    ("--threads-batch", Some("$(SWEEP_GPUS)")),
                    ("--n-gpu-layers", None),
                    ("--device", Some("none")),
                ]);
            } else {
                flags.push(("--device", None));
                // On one GPU every way to split a model is the same layout.
                flags.extend((layout.gpus_per_replica > 1).then_some(("--split-mode", None)));
            }
        }
        Engine::Trtllm | Engine::Simulated | Engine::Custom => {}
    }
    flags
}

/// What goes before the engine's command in its makers' image.
pub fn launcher(engine: Engine) -> &'static [&'static str] {
    match engine {
        // Its image sets LD_LIBRARY_PATH and PYTHONPATH in the file that BASH_ENV names.
        Engine::Trtllm => &["bash", "-c", r#"exec "$0" "$@""#],
        _ => &[],
    }
}

/// Why the engine's own command cannot run this layout.
pub fn objection(engine: Engine, layout: &Layout) -> Option<&'static str> {
    match engine {
        Engine::SglangDiffusion if layout.pp > 1 => Some("it has no pipeline parallelism"),
        Engine::Trtllm if layout.nodes > 1 => {
            Some("it spans nodes only under MPI; write server.command")
        }
        Engine::LlamaCpp if layout.nodes > 1 => {
            Some("it spans nodes only through RPC workers; write server.command")
        }
        Engine::LlamaCpp if layout.tp > 1 && layout.pp > 1 => {
            Some("it splits a model by tensor or by layer, not both")
        }
        _ => None,
    }
}
