//! vLLM. The flags are those of release 0.32.

use super::{
    caches::{CUDA, FLASHINFER, HUGGING_FACE, INDUCTOR, TRITON, VLLM},
    descriptor::{Descriptor, InitTemplate, LogPatterns, Metrics, ModelRules},
    flags::{FlagRoles, Flags, KeyValue, Negation},
    preset::{MultiNode, Preset, PresetInput, ReservedFlag, when},
    tuning::{TunedFlag, TuningTemplate},
};
use crate::api::{
    spec::{Engine, RouterKind, Vendor},
    status::ServerRole,
    topology::ServerGroup,
};

pub const DESCRIPTOR: Descriptor = Descriptor {
    engine: Engine::Vllm,
    preset: Some(Preset {
        environment,
        has_data_parallelism: true,
        disaggregation_routers: &[RouterKind::Vllm],
        limitation: |group| {
            (group.role == ServerRole::Decode && group.pp > 1)
                .then_some("NIXL cannot send the KV cache to a decode side that has `pp`")
        },
        reserved,
        implied_sizes,
        ..Preset::new(line, MULTI_NODE)
    }),
    router: Some(RouterKind::Vllm),
    tokenizes_for_routers: true,
    takes_rank_header: true,
    embedding_arguments: |_| "--runner pooling".into(),
    programs: &["vllm", "vllm.entrypoints.openai.api_server"],
    variable_prefixes: &["VLLM_"],
    version_routes: &[("/version", "version")],
    release_repositories: &["vllm/vllm-openai"],
    caches: &[HUGGING_FACE, VLLM, INDUCTOR, TRITON, FLASHINFER, CUDA],
    flags: Flags {
        accepts_abbreviations: true,
        aliases: "--nnodes|-n --node-rank|-r --master-addr --master-port --headless --uds --device-ids \
            --prefill-context-parallel-size|-pcp --decode-context-parallel-size|-dcp \
            --data-parallel-rank|-dpn --data-parallel-start-rank|-dpr --data-parallel-size-local|-dpl \
            --data-parallel-address|-dpa --data-parallel-rpc-port|-dpp --data-parallel-backend|-dpb \
            --data-parallel-hybrid-lb|-dph --data-parallel-external-lb|-dpe \
            --data-parallel-multi-port-external-lb|-dpm --enable-expert-parallel|-ep --quantization|-q \
            --gpu-memory-utilization|--device-memory-utilization --api-server-count|-asc \
            --optimization-level|-O --speculative-config|-sc --compilation-config|-cc \
            --diffusion-config|-dc --attention-config|-ac --max-model-len --hf-overrides \
            --attention-backend|VLLM_ATTENTION_BACKEND \
            --tokenizer-mode --cpu-offload-gb",
        literal: "--device --grpc --kv-cache-dtype --kv-cache-metrics --long-prefill-token-threshold \
            --numa-bind --reasoning-parser --tokenizer --watermark",
        on_by_default: "--async-scheduling --cohere-is-reasoning-model --dcp-q-replicate \
            --disable-cascade-attn --disable-hybrid-kv-cache-manager \
            --disable-nccl-for-dp-synchronization --enable-batch-sharded-sampling \
            --enable-chunked-prefill --enable-flash-late-interaction --enable-flashinfer-autotune \
            --enable-log-deltas --enable-prefix-caching --mm-device-do-normalize \
            --scheduler-reserve-full-isl --swa-bounded-replay --use-tqdm-on-load",
        repeatable: "--middleware",
        negation: Negation::AllBut(
            "--aggregate-engine-logging --disable-log-requests --disable-log-stats --grpc \
            --data-parallel-multi-port-external-lb --headless --hf-token --omni",
        ),
        key_value: KeyValue::Dotted,
        ..Flags::DEFAULT
    },
    roles: FlagRoles {
        context_length: &["--max-model-len"],
        context_overrides: &["--hf-overrides", "--hf-config-path", "--rope-scaling"],
        template_sources: &["--chat-template", "--tokenizer", "--tokenizer-mode", "--hf-overrides"],
        gpu_multipliers: &["--prefill-context-parallel-size"],
        data_parallel_variables: &["VLLM_DP_SIZE"],
        weight_offload: &["--cpu-offload-gb"],
        memory_share: &["--gpu-memory-utilization"],
        cache_overrides: &[
            "--kv-cache-memory-bytes",
            "--num-gpu-blocks-override",
            "--decode-context-parallel-size",
            "--prefill-context-parallel-size",
        ],
        model_overrides: &[
            "--hf-overrides",
            "--hf-config-path",
            "--revision",
            "--load-format",
            "--quantization-config",
            "--language-model-only",
            "--limit-mm-per-prompt",
            "--offload-group-size",
        ],
        expert_parallel: &["--enable-expert-parallel"],
        ..FlagRoles::NONE
    },
    model: ModelRules {
        // Its data-parallel ranks each have a whole TP group.
        file_may_enable_dp_attention: false,
        reserves_context_for_reply: true,
        caches_a_whole_context: true,
        ..ModelRules::DEFAULT
    },
    metrics: Metrics {
        queue: &["vllm:num_requests_waiting"],
        running: &["vllm:num_requests_running"],
        kv_usage: &["vllm:kv_cache_usage_perc"],
        preemptions: &["vllm:num_preemptions_total"],
        cache_hits: &["vllm:prefix_cache_hits_total"],
        cache_queries: &["vllm:prefix_cache_queries_total"],
        requests: &["vllm:request_success_total"],
        request_seconds: &["vllm:e2e_request_latency_seconds_sum"],
        input_tokens: &["vllm:prompt_tokens_total"],
        output_tokens: &["vllm:generation_tokens_total"],
        draft_tokens: &["vllm:spec_decode_num_draft_tokens_total"],
        accepted_tokens: &["vllm:spec_decode_num_accepted_tokens_total"],
        outcome_labels: &["finished_reason"],
        ..Metrics::NONE
    },
    logs: LogPatterns {
        gpu_out_of_memory: &[
            "no available memory for the cache blocks",
            "larger than the available kv cache memory",
        ],
        gpu_busy: &["less than desired gpu memory"],
        line_prefixes: &[r"\([^()]* pid=\d+\) ?", r"[A-Z]+ [\d-]+ [\d:.,]+ \[[^\]]*\] ?"],
        fatal: &["died unexpectedly"],
        consequences: &[
            "see root cause",
            "see stack trace",
            "EngineDeadError",
            "initialization failed",
            "RuntimeError: cancelled",
        ],
        harmless: &["^Dumping "],
        progress: &["loading weights took"],
        ..LogPatterns::NONE
    },
    init: InitTemplate {
        image: |vendor| match vendor {
            Some(Vendor::Amd) => Some("vllm/vllm-openai-rocm:v0.35.0"),
            _ => Some("vllm/vllm-openai:v0.35.0"),
        },
        suggests_fp8: true,
        batch_axis: Some(("--max-num-seqs", [128, 256])),
        server_lines: &[InitTemplate::ABOUT_ARGS, "#args: [--max-model-len, 8192]"],
        tuning: TUNING,
        ..InitTemplate::DEFAULT
    },
    ..Descriptor::DEFAULT
};

const TUNING: TuningTemplate = TuningTemplate {
    axes: &[
        TunedFlag::new("--max-num-seqs", "64 128 256 512 1024", "The requests in one batch."),
        TunedFlag::new(
            "--max-num-batched-tokens",
            "512 1024 2048 4096 8192 16384",
            "The tokens in one step. More read prompts sooner, and hold up replies for longer.",
        )
        .no_less_than("--max-num-seqs"),
        TunedFlag::new(
            "--gpu-memory-utilization",
            "0.85 0.89 0.92 0.95",
            "More leaves more for the KV cache, until the server runs out of memory.",
        )
        .on_gpus(),
        TunedFlag::new(
            "--async-scheduling",
            "true false",
            "Prepares the next step while this one runs.",
        ),
    ],
    lossy_axes: &[TunedFlag::new(
        "--kv-cache-dtype",
        "auto fp8",
        "FP8 doubles the tokens that the KV cache holds.",
    )
    .on_gpus()],
    ..TuningTemplate::NONE
};

const MULTI_NODE: MultiNode = MultiNode::Arguments {
    all: "--nnodes $(SWEEP_NODES) --node-rank $(SWEEP_NODE_RANK) --master-addr $(SWEEP_LEADER) \
        --master-port $(SWEEP_LEADER_PORT)",
    followers: "--headless",
};

fn line(input: &PresetInput<'_>) -> String {
    let (group, pipeline) = (input.group, input.pipeline("--pipeline-parallel-size"));
    // Every replica would otherwise take port 29550.
    let ranks = "--data-parallel-size $(SWEEP_DP) --data-parallel-rpc-port $(LEADER_PORT+6)";
    let (ranks, experts) = (when(group.dp > 1, ranks), when(group.ep, "--enable-expert-parallel"));
    // With the policy `fail`, decode never hides a lost transfer by reading the prompt itself.
    let transfer = |role: &str| {
        format!(
            r#"--kv-transfer-config {{"kv_connector":"NixlConnector","kv_role":"{role}","kv_load_failure_policy":"fail"}}"#
        )
    };
    let transfer = match group.role {
        ServerRole::Prefill => transfer("kv_producer"),
        ServerRole::Decode => transfer("kv_consumer"),
        _ => String::new(),
    };
    // Without it `/render` answers 403, and the router silently balances by load.
    let render = when(input.tokenizes_for_router, "--enable-scale-out");
    format!(
        "vllm serve $(SWEEP_MODEL) --tensor-parallel-size $(SWEEP_TP) {pipeline} {ranks} {experts} {transfer} {render}"
    )
}

fn environment(input: &PresetInput<'_>) -> Vec<(&'static str, &'static str)> {
    let mut variables = Vec::new();
    if input.is_behind_router {
        // Longer than a router keeps a connection, or it would send on one that is being closed.
        variables.push(("VLLM_HTTP_TIMEOUT_KEEP_ALIVE", "600"));
    }
    if input.group.role != ServerRole::Both {
        variables.push(("VLLM_NIXL_SIDE_CHANNEL_HOST", "$(SWEEP_ADDRESS)"));
        variables.push(("VLLM_NIXL_SIDE_CHANNEL_PORT", "$(SWEEP_KV_PORT)"));
    }
    variables
}

fn reserved(input: &PresetInput<'_>) -> Vec<ReservedFlag> {
    let mut flags =
        Vec::from(["--headless", "--uds", "--device-ids"].map(|flag| (flag, Some("false"))));
    flags.extend(input.group.ep.then_some(("--enable-expert-parallel", None)));
    flags.extend(input.tokenizes_for_router.then_some(("--enable-scale-out", Some("true"))));
    flags
}

fn implied_sizes(group: &ServerGroup) -> Vec<&'static str> {
    let has_spare_gpus = group.gpus_per_replica > group.tp * group.pp;
    let pipeline = (group.pp == 1).then_some("--pipeline-parallel-size");
    pipeline.into_iter().chain((!has_spare_gpus).then_some("--data-parallel-size")).collect()
}
