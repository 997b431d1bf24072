//! TensorRT-LLM. The flags are those of its source in late 2026.

use super::{
    caches::{CUDA, FLASHINFER, HUGGING_FACE, INDUCTOR, TRITON},
    descriptor::{Descriptor, InitTemplate, LogPatterns, Metrics},
    flags::{FlagRoles, Flags, KeyValue},
    preset::{MultiNode, Preset, PresetInput, when},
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
        ..InitTemplate::DEFAULT
    },
    ..Descriptor::DEFAULT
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
