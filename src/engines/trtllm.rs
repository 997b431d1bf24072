//! TensorRT-LLM. The flags are those of its source in late 2026.

use super::{
    caches::{CUDA, FLASHINFER, HUGGING_FACE, INDUCTOR, TRITON},
    descriptor::{Descriptor, InitTemplate, LogPatterns, Metrics},
    flags::{FlagRoles, Flags, KeyValue},
    preset::{MultiNode, Preset, PresetInput, when},
    tuning::{TunedFlag, TuningTemplate},
};
use crate::api::spec::Engine;

pub const DESCRIPTOR: Descriptor = Descriptor {
    engine: Engine::Trtllm,
    preset: Some(Preset {
        has_data_parallelism: true,
        limitation: |group| {
            (group.dp > 1 && group.tp > 1)
                .then_some("with `dp` each GPU is an attention rank of its own, so `tp` must be 1")
        },
        reserved: |input| {
            Vec::from_iter((input.group.dp > 1).then_some(("--enable-attention-dp", None)))
        },
        implied_sizes: |group| Vec::from_iter((group.pp == 1).then_some("--pp_size")),
        // Its image sets LD_LIBRARY_PATH and PYTHONPATH in the file that BASH_ENV names.
        launcher: &["bash", "-c", r#"exec "$0" "$@""#],
        ..Preset::new(line, MULTI_NODE)
    }),
    programs: &["trtllm-serve"],
    variable_prefixes: &["TRTLLM_", "TLLM_"],
    version_routes: &[("/version", "version")],
    caches: &[HUGGING_FACE, INDUCTOR, TRITON, FLASHINFER, CUDA],
    flags: Flags {
        aliases: "--config|--extra-llm-api-options --context-parallel-size|--cp-size \
            --moe-expert-parallel-size|--ep-size --hf-revision|--revision \
            --kv-cache-config.free-gpu-memory-fraction|--free-gpu-memory-fraction|--kv-cache-free-gpu-memory-fraction \
            --kv-cache-config.dtype|--kv-cache-dtype",
        on_by_default: "--telemetry",
        repeatable: "--custom-module-dirs --middleware",
        key_value: KeyValue::SetFlag("--set"),
        // In earlier releases the file overrides flags, and the release is not known in advance.
        file_overrides_flags: true,
        ..Flags::DEFAULT
    },
    roles: FlagRoles {
        context_length: &["--max-seq-len"],
        template_sources: &["--chat-template", "--tokenizer", "--custom-tokenizer"],
        gpu_multipliers: &["--context-parallel-size"],
        dp_attention_switches: &["--enable-attention-dp"],
        expert_parallel: &["--moe-expert-parallel-size"],
        ..FlagRoles::NONE
    },
    metrics: Metrics {
        // Its `/metrics` is JSON, and reading it consumes it.
        path: "/prometheus/metrics",
        queue: &["trtllm_num_requests_waiting"],
        running: &["trtllm_num_requests_running"],
        kv_usage: &["trtllm_kv_cache_utilization"],
        cache_hits: &["trtllm_prompt_cached_tokens_total"],
        cache_queries: &["trtllm_prompt_tokens_total"],
        requests: &["trtllm_request_success_total"],
        request_seconds: &["trtllm_e2e_request_latency_seconds_sum"],
        input_tokens: &["trtllm_prompt_tokens_total"],
        output_tokens: &["trtllm_generation_tokens_total"],
        draft_tokens: &["trtllm_spec_decode_drafted_tokens_total"],
        accepted_tokens: &["trtllm_spec_decode_accepted_tokens_total"],
        outcome_labels: &["finished_reason"],
        ..Metrics::NONE
    },
    logs: LogPatterns { gpu_out_of_memory: &["insufficient gpu memory"], ..LogPatterns::NONE },
    init: InitTemplate {
        image_example: "nvcr.io/nvidia/tensorrt-llm/release:VERSION",
        batch_axis: Some(("--max_batch_size", [128, 256])),
        tuning: TUNING,
        ..InitTemplate::DEFAULT
    },
    ..Descriptor::DEFAULT
};

const TUNING: TuningTemplate = TuningTemplate {
    axes: &[
        TunedFlag::new(
            "--max_batch_size",
            "32 64 128 256 512 1024 2048",
            "The requests in one batch.",
        ),
        TunedFlag::new(
            "--max_num_tokens",
            "1024 2048 4096 8192 16384 32768",
            "The tokens in one step. More read prompts sooner, and take more memory.",
        )
        .no_less_than("--max_batch_size"),
        TunedFlag::new(
            "--kv_cache_free_gpu_memory_fraction",
            "0.75 0.8 0.85 0.9 0.95",
            "The KV cache's share of the memory that the weights leave.",
        )
        .on_gpus(),
    ],
    lossy_axes: &[TunedFlag::new(
        "--kv_cache_dtype",
        "auto fp8",
        "FP8 doubles the tokens that the KV cache holds.",
    )
    .on_gpus()],
    server_lines: |_| {
        &[
            "# Without this, a prompt that is longer than --max_num_tokens is refused.",
            "args: [--enable_chunked_prefill]",
        ]
    },
};

const MULTI_NODE: MultiNode =
    MultiNode::Unsupported("it spans nodes only under MPI; write server.command");

fn line(input: &PresetInput<'_>) -> String {
    let sizes = match input.group.dp {
        1 => "--tp_size $(SWEEP_TP)",
        _ => "--tp_size $(SWEEP_DP) --enable_attention_dp",
    };
    let experts = when(input.group.ep, "--ep_size $(SWEEP_EP)");
    format!("trtllm-serve $(SWEEP_MODEL) {sizes} {} {experts}", input.pipeline("--pp_size"))
}
