//! How each engine spells its flags: their other names, and how a switch is turned off.
//!
//! The lists follow vLLM 0.32, SGLang 1.0, llama.cpp 9222 and TensorRT-LLM's source of late 2026.

use std::{collections::HashMap, sync::LazyLock};

use crate::api::spec::Engine;

pub struct Syntax {
    /// `Custom` where the program is not known.
    pub engine: Engine,
    /// Each spelling and the name that it stands for.
    spellings: Vec<(&'static str, &'static str)>,
    names: HashMap<&'static str, &'static str>,
    lists: Lists,
}

/// Flags with spaces between them, and with dashes for their underscores.
#[derive(Clone, Copy)]
struct Lists {
    /// Each flag's spellings with `|` between them. The first is its name.
    aliases: &'static str,
    /// Flags that look like the abbreviation or the negation of another.
    whole: &'static str,
    /// Switches that are on, or may be, when they are left out.
    on_by_default: &'static str,
    /// Flags whose values add up.
    repeatable: &'static str,
}

const NONE: Lists = Lists { aliases: "", whole: "", on_by_default: "", repeatable: "" };

/// One name for each of these in every engine, so that they can be checked alike.
const SHARED: &str = "--tensor-parallel-size|--tp-size|--tp|-tp \
    --pipeline-parallel-size|--pp-size|--pp|-pp --data-parallel-size|--dp-size|--dp|-dp \
    --host --port --model|--model-path --nnodes --node-rank --num-gpus --config \
    --served-model-name --chat-template --quantization --dtype";

const VLLM: Lists = Lists {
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
    whole: "--device --grpc --kv-cache-dtype --kv-cache-metrics --long-prefill-token-threshold \
        --numa-bind --reasoning-parser --tokenizer --watermark",
    on_by_default: "--async-scheduling --cohere-is-reasoning-model --dcp-q-replicate \
        --disable-cascade-attn --disable-hybrid-kv-cache-manager \
        --disable-nccl-for-dp-synchronization --enable-batch-sharded-sampling \
        --enable-chunked-prefill --enable-flash-late-interaction --enable-flashinfer-autotune \
        --enable-log-deltas --enable-prefix-caching --mm-device-do-normalize \
        --scheduler-reserve-full-isl --swa-bounded-replay --use-tqdm-on-load",
    repeatable: "--middleware",
};

/// vLLM's only switches that have no `--no-` form.
const VLLM_WITHOUT_NEGATION: &str = "--aggregate-engine-logging --disable-log-requests \
    --data-parallel-multi-port-external-lb --disable-log-stats --grpc --headless --hf-token --omni";

const SGLANG: Lists = Lists {
    aliases: "--dist-init-addr|--nccl-init-addr --base-gpu-id --gpu-id-step --enable-dp-attention \
        --attn-dp-size|--attention-data-parallel-size --ep-size|--expert-parallel-size|--ep \
        --dcp-size|--decode-context-parallel-size --attn-cp-size|--attention-context-parallel-size \
        --moe-dp-size|--moe-data-parallel-size --enable-hierarchical-cache|--enable-hicache \
        --speculative-draft-model-path|--speculative-draft-model --context-length \
        --json-model-override-args --tokenizer-path --tokenizer-mode --cpu-offload-gb",
    whole: "--cuda-graph-persistence --device --disable-cuda-graph --dllm-algorithm \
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
    repeatable: "",
};

const SGLANG_DIFFUSION: Lists = Lists {
    aliases: "--dist-init-addr --base-gpu-id --gpu-ids --ulysses-degree --ring-degree \
        --cfg-parallel-size",
    whole: "--attention-backend --kv-cache-quant --kv-cache-quant-sink --log-requests --lora-path \
        --mode --pipeline --webui",
    // It chooses most of these by the model and the GPU.
    on_by_default: "--diffusion-decoder-parallel-tiling --diffusion-decoder-tiling \
        --disable-autocast --dit-cpu-offload --dit-layerwise-offload --enable-cfg-parallel \
        --image-encoder-cpu-offload --offload-during-compile --pin-cpu-memory \
        --text-encoder-cpu-offload --use-fsdp-inference --vae-cpu-offload --vae-sp --vae-tiling",
    repeatable: "",
};

const TRTLLM: Lists = Lists {
    aliases: "--config|--extra-llm-api-options --context-parallel-size|--cp-size \
        --moe-expert-parallel-size|--ep-size --hf-revision|--revision \
        --kv-cache-config.free-gpu-memory-fraction|--free-gpu-memory-fraction|--kv-cache-free-gpu-memory-fraction \
        --kv-cache-config.dtype|--kv-cache-dtype",
    on_by_default: "--telemetry",
    repeatable: "--custom-module-dirs --middleware",
    ..NONE
};

const LLAMA_CPP: Lists = Lists {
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
        --temp|--temperature",
    whole: "--no-host",
    on_by_default: "--cache-idle-slots --cache-prompt --cont-batching --escape --fit --flash-attn \
        --jinja --kv-offload --kv-unified --mmap --mmproj-auto --mmproj-offload --op-offload \
        --prefill-assistant --reasoning --repack --slots --ui --warmup --webui",
    repeatable: "--control-vector --control-vector-scaled --logit-bias --lora --lora-scaled \
        --override-kv --override-tensor",
};

/// These take `on`, `off` or `auto`, and are never bare.
const LLAMA_CPP_ON_OFF: &str = "--fit --flash-attn --reasoning";

const SIMULATED: Lists = Lists { aliases: "--nnodes|--nodes", repeatable: "--fault", ..NONE };

static ALL: LazyLock<[Syntax; 7]> = LazyLock::new(|| {
    [
        Syntax::new(Engine::Custom, NONE),
        Syntax::new(Engine::Vllm, VLLM),
        Syntax::new(Engine::Sglang, SGLANG),
        Syntax::new(Engine::SglangDiffusion, SGLANG_DIFFUSION),
        Syntax::new(Engine::Trtllm, TRTLLM),
        Syntax::new(Engine::LlamaCpp, LLAMA_CPP),
        Syntax::new(Engine::Simulated, SIMULATED),
    ]
});

fn has(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}

impl Syntax {
    fn new(engine: Engine, lists: Lists) -> Self {
        let shared = if engine == Engine::Custom { "" } else { SHARED };
        let flags = [shared, lists.aliases, lists.on_by_default, lists.whole];
        let spellings: Vec<_> = flags
            .into_iter()
            .flat_map(str::split_ascii_whitespace)
            .flat_map(|flag| {
                let name = flag.split('|').next().unwrap_or(flag);
                flag.split('|').map(move |spelling| (spelling, name))
            })
            .collect();
        Self { engine, names: spellings.iter().copied().collect(), spellings, lists }
    }

    /// A custom command that starts a known engine has that engine's flags.
    pub fn of(engine: Engine, command: &[String]) -> &'static Self {
        let by_program = |word: &String| match word.rsplit('/').next()? {
            "vllm" | "vllm.entrypoints.openai.api_server" => Some(Engine::Vllm),
            "sglang" | "sglang.launch_server" => Some(Engine::Sglang),
            "trtllm-serve" => Some(Engine::Trtllm),
            "llama-server" => Some(Engine::LlamaCpp),
            _ => None,
        };
        let mut before_flags = command.iter().take_while(|word| !word.starts_with("--"));
        let engine = match engine {
            Engine::Custom => before_flags.find_map(by_program).unwrap_or(engine),
            _ => engine,
        };
        ALL.iter().find(|syntax| syntax.engine == engine).unwrap_or(&ALL[0])
    }

    /// Whether it is read by Python's argparse, which takes any unique start of a flag for the flag.
    pub fn is_argparse(&self) -> bool {
        matches!(self.engine, Engine::Vllm | Engine::Sglang | Engine::SglangDiffusion)
    }

    /// The name of a spelling that is listed in full.
    pub fn listed(&self, spelling: &str) -> Option<&'static str> {
        self.names.get(spelling).copied()
    }

    /// The name that a flag stands for, and whether the flag negates it.
    pub fn name(&self, flag: &str) -> (String, bool) {
        let full = |flag: &str| {
            let shortened = || {
                let all = self.spellings.iter().filter(|_| self.is_argparse());
                let mut names = all.filter(|(own, _)| own.starts_with(flag)).map(|(_, name)| *name);
                names.next().filter(|first| names.all(|other| other == *first))
            };
            self.listed(flag).or_else(shortened).unwrap_or(flag).to_owned()
        };
        let name = full(&flag.replace('_', "-"));
        match name.strip_prefix("--no-").filter(|_| !has(self.lists.whole, &name)) {
            Some(negated) => (full(&format!("--{negated}")), true),
            None => (name, false),
        }
    }

    /// The flag that an environment variable stands in for, if any.
    pub fn flag_of_variable(&self, variable: &str) -> Option<String> {
        let rest = variable.strip_prefix("LLAMA_ARG_").filter(|_| self.engine == Engine::LlamaCpp);
        let by_rule = || Some(format!("--{}", rest?.to_ascii_lowercase()));
        self.listed(variable).map(String::from).or_else(by_rule)
    }

    pub fn is_repeatable(&self, name: &str) -> bool {
        has(self.lists.repeatable, name)
    }

    pub fn is_on_by_default(&self, name: &str) -> bool {
        has(self.lists.on_by_default, name)
    }

    /// vLLM sets one key of a flag's JSON with `--flag.key VALUE`.
    pub fn is_dotted(&self, flag: &str) -> bool {
        self.engine == Engine::Vllm && flag.contains('.')
    }

    /// The words that turn a flag on.
    pub fn on(&self, flag: &str) -> Vec<String> {
        let value = match self.engine {
            _ if flag.contains('=') => None,
            Engine::LlamaCpp if has(LLAMA_CPP_ON_OFF, &self.name(flag).0) => Some("on"),
            _ => self.is_dotted(flag).then_some("true"),
        };
        std::iter::once(flag).chain(value).map(Into::into).collect()
    }

    /// The words that turn a flag off; none if it can only be left out.
    ///
    /// `is_switch` tells that the flag takes no value, which the lists do not say of every flag.
    pub fn off(&self, flag: &str, is_switch: bool) -> Vec<String> {
        let (name, is_negated) = self.name(flag);
        let bare = name.trim_start_matches('-');
        match self.engine {
            _ if flag.contains('=') => Vec::new(),
            _ if self.is_dotted(flag) && is_switch => vec![flag.into(), "false".into()],
            Engine::Vllm if is_negated => vec![name],
            _ if is_negated => Vec::new(),
            Engine::Vllm if is_switch && !has(VLLM_WITHOUT_NEGATION, &name) => {
                vec![format!("--no-{bare}")]
            }
            _ if !self.is_on_by_default(&name) => Vec::new(),
            Engine::SglangDiffusion => vec![name, "false".into()],
            Engine::LlamaCpp if has(LLAMA_CPP_ON_OFF, &name) => vec![name, "off".into()],
            _ => vec![format!("--no-{bare}")],
        }
    }
}
