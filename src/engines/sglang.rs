//! SGLang, for language models. The flags are those of release 1.0.

use super::{
    caches::{CUDA, FLASHINFER, HUGGING_FACE, INDUCTOR, SGLANG, SGLANG_DEEP_GEMM, TRITON},
    descriptor::{Descriptor, InitTemplate, LogPatterns, Metrics, ModelRules},
    flags::{FlagRoles, Flags},
    preset::{MultiNode, Preset, PresetInput, ReservedFlag, when},
    tuning::{TunedFlag, TuningTemplate},
};
use crate::api::{
    spec::{Engine, RouterKind, Vendor},
    status::ServerRole,
};

pub const DESCRIPTOR: Descriptor = Descriptor {
    engine: Engine::Sglang,
    preset: Some(Preset {
        // Longer than a router keeps a connection, or it would send on one that is being closed.
        environment: |input| {
            Vec::from_iter(input.is_behind_router.then_some(("SGLANG_TIMEOUT_KEEP_ALIVE", "600")))
        },
        has_data_parallelism: true,
        disaggregation_routers: &[RouterKind::Sglang],
        reserved: |input| {
            let role =
                (input.group.role != ServerRole::Both).then_some(("--disaggregation-mode", None));
            reserved(input).into_iter().chain(role).collect()
        },
        // Its data parallelism may lie within TP, so a file is free to set that.
        implied_sizes: |group| Vec::from_iter((group.pp == 1).then_some("--pp-size")),
        ..Preset::new(line, MULTI_NODE)
    }),
    router: Some(RouterKind::Sglang),
    tokenizes_for_routers: true,
    takes_rank_header: true,
    embedding_arguments: |_| "--is-embedding".into(),
    programs: &["sglang", "sglang.launch_server"],
    // Otherwise every health probe generates a token, in the middle of the measurement.
    environment: &[("SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION", "0")],
    variable_prefixes: &["SGLANG_", "SGL_"],
    // Older releases have only the second.
    version_routes: &[("/server_info", "version"), ("/get_server_info", "version")],
    release_repositories: &["lmsysorg/sglang"],
    caches: &[HUGGING_FACE, SGLANG, SGLANG_DEEP_GEMM, INDUCTOR, TRITON, FLASHINFER, CUDA],
    flags: Flags {
        accepts_abbreviations: true,
        aliases: "--dist-init-addr|--nccl-init-addr --base-gpu-id --gpu-id-step --enable-dp-attention \
            --attn-dp-size|--attention-data-parallel-size --ep-size|--expert-parallel-size|--ep \
            --dcp-size|--decode-context-parallel-size --attn-cp-size|--attention-context-parallel-size \
            --moe-dp-size|--moe-data-parallel-size --enable-hierarchical-cache|--enable-hicache \
            --speculative-draft-model-path|--speculative-draft-model --context-length \
            --json-model-override-args --tokenizer-path --tokenizer-mode --cpu-offload-gb",
        literal: "--cuda-graph-persistence --device --disable-cuda-graph --dllm-algorithm \
            --enable-linear-replayssm --enable-lora --enable-metrics --enable-torch-compile \
            --export-metrics-to-file --hicache-storage-backend --kv-canary --log-level --log-requests \
            --max-running-requests --prefill-decode-interval --radix-eviction-policy --sidecar \
            --speculative-adaptive --ssl-keyfile --watermark-key",
        on_by_default: "--allow-local-media-files --dcp-replicate-q-proj --dllm-fdfo \
            --enable-decoder-swa-bounded-replay --enable-dsa-fused-indexer \
            --enable-flashmla-prefill-token-packing --enable-fused-qk-norm-rope \
            --enable-megamoe-for-layernorm-sp --enable-tf32-matmul --enable-tp-lm-head-all-to-all \
            --experts-shared-outer-loras --mm-enable-dp-encoder --ple-offload-embedding \
            --speculative-enable-w4a4-mxfp4-megamoe",
        ..Flags::DEFAULT
    },
    roles: FlagRoles {
        context_length: &["--context-length"],
        context_overrides: &["--json-model-override-args"],
        template_sources: &["--chat-template", "--tokenizer-path", "--tokenizer-mode"],
        data_parallel_within_tp: &["--enable-dp-attention"],
        dp_attention_switches: &["--enable-dp-attention"],
        dp_attention_sizes: &["--attn-dp-size"],
        weight_offload: &["--cpu-offload-gb"],
        memory_share: &["--mem-fraction-static"],
        model_overrides: &[
            "--json-model-override-args",
            "--revision",
            "--load-format",
            "--torchao-config",
            "--offload-group-size",
        ],
        expert_parallel: &["--ep-size"],
        ..FlagRoles::NONE
    },
    model: ModelRules {
        dp_shares_dense_layers: true,
        even_experts_unless: Some(&["--ep-num-redundant-experts"]),
        reserves_context_for_reply: true,
        has_fallback_template: |model| model.to_lowercase().contains("vicuna"),
        ..ModelRules::DEFAULT
    },
    metrics: Metrics {
        queue: &["sglang:num_queue_reqs"],
        transfer_queues: &[
            "sglang:num_prefill_bootstrap_queue_reqs",
            "sglang:num_prefill_inflight_queue_reqs",
            "sglang:num_decode_prealloc_queue_reqs",
        ],
        running: &["sglang:num_running_reqs"],
        kv_usage: &["sglang:token_usage"],
        preemptions: &["sglang:num_retracted_requests_total"],
        cache_hits: &["sglang:cached_tokens_total"],
        cache_queries: &["sglang:prompt_tokens_total"],
        requests: &["sglang:num_requests_total"],
        request_seconds: &["sglang:e2e_request_latency_seconds_sum"],
        input_tokens: &["sglang:prompt_tokens_total"],
        output_tokens: &["sglang:generation_tokens_total"],
        acceptance_rate: &["sglang:spec_accept_rate"],
        rank_labels: &["pp_rank", "tp_rank", "moe_ep_rank"],
        queue_breakdown_labels: &["priority"],
        ..Metrics::NONE
    },
    logs: LogPatterns {
        gpu_out_of_memory: &[
            "not enough memory. please try to increase --mem-fraction-static",
            "leave no gpu memory",
        ],
        line_prefixes: &[r"\[[\d-]+ [\d:.,]+[^\]]*\] ?"],
        harmless: &["^server_args="],
        progress: &["load weight end"],
        ..LogPatterns::NONE
    },
    init: InitTemplate {
        image,
        suggests_fp8: true,
        batch_axis: Some(("--max-running-requests", [128, 256])),
        server_lines: &[InitTemplate::ABOUT_ARGS, "#args: [--context-length, 8192]"],
        tuning: TUNING,
        ..InitTemplate::DEFAULT
    },
    ..Descriptor::DEFAULT
};

const TUNING: TuningTemplate = TuningTemplate {
    axes: &[
        TunedFlag::new(
            "--max-running-requests",
            "64 128 256 512 1024",
            "The requests in one batch.",
        ),
        TunedFlag::new(
            "--chunked-prefill-size",
            "2048 4096 8192 16384",
            "The prompt tokens in one step. More read prompts sooner, and take more memory.",
        ),
        TunedFlag::new(
            "--mem-fraction-static",
            "0.75 0.8 0.85 0.9",
            "More leaves more for the KV cache, until the server runs out of memory.",
        )
        .on_gpus(),
        TunedFlag::new(
            "--schedule-conservativeness",
            "0.3 1 1.3",
            "Less admits more requests, and retracts more when the KV cache is full.",
        ),
        TunedFlag::new(
            "--enable-mixed-chunk",
            "false true",
            "Lets replies go on in the steps that read prompts.",
        ),
    ],
    lossy_axes: &[TunedFlag::new(
        "--kv-cache-dtype",
        "auto fp8_e4m3",
        "FP8 doubles the tokens that the KV cache holds.",
    )
    .on_gpus()],
    ..TuningTemplate::NONE
};

/// Its images for AMD are each for one generation of GPU.
pub fn image(vendor: Option<Vendor>) -> Option<&'static str> {
    (vendor != Some(Vendor::Amd)).then_some("lmsysorg/sglang:v1.0.1")
}

pub const MULTI_NODE: MultiNode = MultiNode::Arguments {
    all: "--nnodes $(SWEEP_NODES) --node-rank $(SWEEP_NODE_RANK) \
        --dist-init-addr $(SWEEP_LEADER):$(SWEEP_LEADER_PORT)",
    followers: "",
};

fn line(input: &PresetInput<'_>) -> String {
    let (group, pipeline) = (input.group, input.pipeline("--pp-size"));
    // Its TP size counts the GPUs of all attention ranks.
    let sizes = match group.dp {
        1 => "--tp-size $(SWEEP_TP)".into(),
        _ => format!("--tp-size {} --attn-dp-size $(SWEEP_DP)", group.gpus_per_stage()),
    };
    // Without it, the ranks take ports far above the server's own, where another replica's may be.
    let rendezvous = when(
        group.dp > 1 && !group.spans_nodes(),
        "--dist-init-addr $(SWEEP_LEADER):$(SWEEP_LEADER_PORT)",
    );
    let experts = when(group.ep, "--ep-size $(SWEEP_EP)");
    let transfer = match group.role {
        ServerRole::Prefill => {
            "--disaggregation-mode prefill --disaggregation-bootstrap-port $(SWEEP_KV_PORT)"
        }
        ServerRole::Decode => "--disaggregation-mode decode",
        _ => "",
    };
    format!(
        "sglang serve --model-path $(SWEEP_MODEL) {sizes} --enable-metrics {pipeline} {experts} \
         {rendezvous} {transfer}"
    )
}

pub fn reserved(_: &PresetInput<'_>) -> Vec<ReservedFlag> {
    vec![("--base-gpu-id", Some("0")), ("--gpu-id-step", Some("1")), ("--gpu-ids", None)]
}
