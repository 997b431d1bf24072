//! SGLang's server for image and video models. The flags are those of release 1.0.

use super::{
    caches::{CUDA, FLASHINFER, HUGGING_FACE, INDUCTOR, SGLANG, SGLANG_DIFFUSION, TRITON},
    descriptor::{Descriptor, InitTemplate, Metrics, ModelRules},
    flags::{FlagRoles, Flags, Negation},
    preset::{Preset, PresetInput},
    sglang,
};
use crate::api::spec::{Api, Engine};

pub const DESCRIPTOR: Descriptor = Descriptor {
    engine: Engine::SglangDiffusion,
    default_api: Api::Video,
    preset: Some(Preset {
        limitation: |group| (group.pp > 1).then_some("it has no pipeline parallelism"),
        reserved: sglang::reserved,
        ..Preset::new(line, sglang::MULTI_NODE)
    }),
    caches: &[HUGGING_FACE, SGLANG, SGLANG_DIFFUSION, INDUCTOR, TRITON, FLASHINFER, CUDA],
    flags: Flags {
        accepts_abbreviations: true,
        aliases: "--dist-init-addr --base-gpu-id --gpu-ids --ulysses-degree --ring-degree \
            --cfg-parallel-size",
        literal: "--attention-backend --kv-cache-quant --kv-cache-quant-sink --log-requests --lora-path \
            --mode --pipeline --webui",
        // It chooses most of these by the model and the GPU.
        on_by_default: "--diffusion-decoder-parallel-tiling --diffusion-decoder-tiling \
            --disable-autocast --dit-cpu-offload --dit-layerwise-offload --enable-cfg-parallel \
            --image-encoder-cpu-offload --offload-during-compile --pin-cpu-memory \
            --text-encoder-cpu-offload --use-fsdp-inference --vae-cpu-offload --vae-sp --vae-tiling",
        negation: Negation::FalseValue,
        ..Flags::DEFAULT
    },
    roles: FlagRoles {
        gpu_multipliers: &["--ulysses-degree", "--ring-degree", "--cfg-parallel-size"],
        ..FlagRoles::NONE
    },
    model: ModelRules { is_language_model: false, splits_by_config: false, ..ModelRules::DEFAULT },
    metrics: Metrics {
        queue: &["sglang:diffusion_num_queue_reqs"],
        requests: &["sglang:diffusion_requests_total"],
        outcome_labels: &["status"],
        ..Metrics::NONE
    },
    init: InitTemplate {
        image: sglang::image,
        server_lines: &[
            "# Added to the command that `gpusweep plan` shows. The image needs the sglang[diffusion] extra.",
            "#args: [--ulysses-degree, 1]",
        ],
        ..InitTemplate::DEFAULT
    },
    ..Descriptor::DEFAULT
};

fn line(PresetInput { group, .. }: &PresetInput<'_>) -> String {
    // --num-gpus counts the GPUs of every node, and SWEEP_GPUS those of one.
    let gpus = match group.nodes {
        2.. => group.gpus_per_replica.to_string(),
        _ => "$(SWEEP_GPUS)".into(),
    };
    // Without --strict-ports it moves to another port and only logs that. Replicas that start
    // together on one machine would also race for the same two internal ports.
    format!(
        "sglang serve --model-path $(SWEEP_MODEL) --num-gpus {gpus} --tp-size $(SWEEP_TP) \
         --strict-ports --master-port $(SWEEP_PORT+2) --scheduler-port $(SWEEP_PORT+3)"
    )
}
