//! llama.cpp's server. The flags are those of build 9222.

use super::{
    caches::{CUDA, LLAMA_CPP},
    descriptor::{Descriptor, InitTemplate, LogPatterns, Metrics, ModelRules, RequestContext},
    flags::{EffectiveSettings, FlagRoles, Flags},
    preset::{MultiNode, Preset, PresetInput, ReservedFlag},
    tuning::{TunedFlag, TuningTemplate},
};
use crate::api::{
    spec::{Engine, Vendor},
    topology::ServerGroup,
};

pub const DESCRIPTOR: Descriptor = Descriptor {
    engine: Engine::LlamaCpp,
    preset: Some(Preset { limitation, reserved, ..Preset::new(line, MULTI_NODE) }),
    embedding_arguments,
    programs: &["llama-server"],
    program_folders: &["/app"],
    variable_prefixes: &["LLAMA_", "GGML_"],
    version_routes: &[("/props", "build_info")],
    caches: &[LLAMA_CPP, CUDA],
    flags: Flags {
        aliases: "--model|-m --model-url|-mu --docker-repo|-dr --hf-repo|-hf|-hfr --hf-file|-hff \
            --threads|-t --threads-batch|-tb --cpu-mask|-C --cpu-range|-Cr --cpu-mask-batch|-Cb \
            --cpu-range-batch|-Crb --split-mode|-sm --tensor-split|-ts --main-gpu|-mg --device|-dev \
            --n-gpu-layers|--gpu-layers|-ngl --ctx-size|-c --predict|--n-predict|-n \
            --batch-size|-b|LLAMA_ARG_BATCH --ubatch-size|-ub|LLAMA_ARG_UBATCH \
            --parallel|-np|LLAMA_ARG_N_PARALLEL --metrics|LLAMA_ARG_ENDPOINT_METRICS --flash-attn|-fa \
            --cache-type-k|-ctk --cache-type-v|-ctv --cache-ram|-cram --cpu-moe|-cmoe --n-cpu-moe|-ncmoe \
            --kv-offload|-kvo --no-kv-offload|-nkvo --kv-unified|-kvu --no-kv-unified|-no-kvu \
            --cont-batching|-cb --no-cont-batching|-nocb --direct-io|-dio|LLAMA_ARG_DIO \
            --no-direct-io|-ndio --no-repack|-nr --fit|-fit --fit-target|-fitt --fit-ctx|-fitc \
            --backend-sampling|-bs --ctx-checkpoints|--swa-checkpoints|-ctxcp --reasoning|-rea \
            --slot-prompt-similarity|-sps --override-tensor|-ot --logit-bias|-l --seed|-s \
            --temp|--temperature --embeddings|--embedding",
        literal: "--no-host",
        on_by_default: "--cache-idle-slots --cache-prompt --cont-batching --escape --fit --flash-attn \
            --jinja --kv-offload --kv-unified --mmap --mmproj-auto --mmproj-offload --op-offload \
            --prefill-assistant --reasoning --repack --slots --ui --warmup --webui",
        repeatable: "--control-vector --control-vector-scaled --logit-bias --lora --lora-scaled \
            --override-kv --override-tensor",
        on_off: "--fit --flash-attn --reasoning",
        variable_prefix: Some("LLAMA_ARG_"),
        ..Flags::DEFAULT
    },
    roles: FlagRoles {
        context_length: &["--ctx-size"],
        context_overrides: &[
            "--override-kv",
            "--rope-scaling",
            "--rope-scale",
            "--rope-freq-scale",
        ],
        context_shift: &["--context-shift"],
        gpu_shares: &["--tensor-split"],
        ..FlagRoles::NONE
    },
    model: ModelRules {
        splits_by_config: false,
        request_context,
        // It falls back on ChatML.
        has_fallback_template: |_| true,
        ..ModelRules::DEFAULT
    },
    // Its count of input tokens is not used, since it leaves out the cached ones.
    metrics: Metrics {
        queue: &["llamacpp:requests_deferred"],
        running: &["llamacpp:requests_processing"],
        output_tokens: &["llamacpp:tokens_predicted_total"],
        ..Metrics::NONE
    },
    logs: LogPatterns {
        access_denied: &["get failed (401)", "get failed (403)"],
        port_in_use: &["couldn't bind http server socket"],
        fatal: &["ggml_assert"],
        progress: &["model loaded"],
        ..LogPatterns::NONE
    },
    init: InitTemplate {
        image: |vendor| match vendor {
            None => Some("ghcr.io/ggml-org/llama.cpp:server"),
            Some(Vendor::Nvidia) => Some("ghcr.io/ggml-org/llama.cpp:server-cuda"),
            Some(Vendor::Amd) => Some("ghcr.io/ggml-org/llama.cpp:server-rocm"),
        },
        batch_axis: Some(("--parallel", [4, 8])),
        tuning: TUNING,
        ..InitTemplate::DEFAULT
    },
    ..Descriptor::DEFAULT
};

const ABOUT_CONTEXT: &str =
    "# The context is divided by --parallel, so keep it above 32 times the longest request.";
const TUNING: TuningTemplate = TuningTemplate {
    axes: &[
        TunedFlag::new("--parallel", "1 2 4 8 16 32", "The requests in one batch."),
        TunedFlag::new(
            "--ubatch-size",
            "128 256 512 1024 2048",
            "The tokens that are computed at once.",
        ),
        TunedFlag::new(
            "--batch-size",
            "512 1024 2048 4096",
            "The tokens in one step. More read prompts sooner, and hold up replies for longer.",
        )
        .no_less_than("--ubatch-size"),
        TunedFlag::new(
            "--flash-attn",
            "true false",
            "Which is faster depends on the hardware. On GPUs, leave it on where `tp` is above 1.",
        ),
    ],
    lossy_axes: &[TunedFlag::new(
        "--cache-type-k",
        "f16 q8_0",
        "q8_0 halves the size of the KV cache's keys.",
    )],
    server_lines: |on_cores| match on_cores {
        true => &[ABOUT_CONTEXT, "args: [--ctx-size, 8192]"],
        false => &[ABOUT_CONTEXT, "args: [--ctx-size, 49152]"],
    },
};

const MULTI_NODE: MultiNode =
    MultiNode::Unsupported("it spans nodes only through RPC workers; write server.command");
/// A context is rounded up to a multiple of this many tokens.
const CONTEXT_STEP: u64 = 256;
const DEFAULT_PHYSICAL_BATCH: u32 = 512;
const MAX_SPECIAL_TOKENS: u32 = 2;

fn line(&PresetInput { group, model, on_cores, .. }: &PresetInput<'_>) -> String {
    let is_file = model.ends_with(".gguf") || model.starts_with(['/', '.']);
    let model_flag = if is_file { "--model" } else { "-hf" };
    let devices = match group {
        _ if on_cores => "--threads $(SWEEP_GPUS) --n-gpu-layers 0",
        ServerGroup { tp: 2.., .. } => "--n-gpu-layers 999 --split-mode tensor",
        ServerGroup { gpus_per_replica: 2.., .. } => "--n-gpu-layers 999 --split-mode layer",
        _ => "--n-gpu-layers 999 --split-mode none",
    };
    format!("llama-server {model_flag} $(SWEEP_MODEL) {devices} --metrics")
}

/// An input must fit into one physical batch, with the special tokens around it.
fn embedding_arguments(longest_input: Option<u32>) -> String {
    match longest_input
        .map(|tokens| (tokens + MAX_SPECIAL_TOKENS).next_multiple_of(DEFAULT_PHYSICAL_BATCH))
    {
        Some(size) if size > DEFAULT_PHYSICAL_BATCH => {
            format!("--embeddings --batch-size {size} --ubatch-size {size}")
        }
        _ => "--embeddings".into(),
    }
}

fn limitation(group: &ServerGroup) -> Option<&'static str> {
    (group.tp > 1 && group.pp > 1).then_some("it splits a model by tensor or by layer, not both")
}

fn reserved(input: &PresetInput<'_>) -> Vec<ReservedFlag> {
    let elsewhere = ["--hf-repo", "--model-url", "--docker-repo", "--rpc"];
    let mut flags = Vec::from(elsewhere.map(|flag| (flag, None)));
    if input.on_cores {
        let cores = ["--cpu-mask", "--cpu-range", "--cpu-mask-batch", "--cpu-range-batch"];
        flags.extend(cores.map(|flag| (flag, None)));
        flags.extend([
            ("--threads-batch", Some("$(SWEEP_GPUS)")),
            ("--n-gpu-layers", None),
            ("--device", Some("none")),
        ]);
    } else {
        flags.push(("--device", None));
        // On one GPU every way to split a model is the same layout.
        flags.extend((input.group.gpus_per_replica > 1).then_some(("--split-mode", None)));
    }
    flags
}

/// The context is divided among the slots that are asked for, unless they share one cache.
fn request_context(tokens: u64, settings: &dyn EffectiveSettings) -> RequestContext {
    let rounded = |tokens: u64| tokens.div_ceil(CONTEXT_STEP).saturating_mul(CONTEXT_STEP);
    match settings.value(&["--parallel"]).and_then(|slots| slots.parse::<u64>().ok()) {
        Some(slots @ 2..) if !settings.has(&["--kv-unified"]) => {
            (rounded(rounded(tokens) / slots), Some(format!("over --parallel {slots}")))
        }
        _ => (rounded(tokens), None),
    }
}
