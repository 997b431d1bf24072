//! `gpusweep simulate`, which is in `sim`. Its metrics have vLLM's names.

use super::{
    caches::SIMULATED,
    descriptor::{Descriptor, InitTemplate},
    flags::Flags,
    preset::{MultiNode, Preset, PresetInput, when},
    tuning::{TunedFlag, TuningTemplate},
};
use crate::{
    api::spec::{Engine, RouterKind},
    protocol::OWN_PROGRAM,
};

pub const DESCRIPTOR: Descriptor = Descriptor {
    engine: Engine::Simulated,
    is_simulated: true,
    preset: Some(Preset {
        has_data_parallelism: true,
        // It speaks vLLM's protocol for a KV transfer.
        disaggregation_routers: &[RouterKind::Simulated, RouterKind::Vllm],
        reserved: |_| {
            vec![("--data-parallel-size", Some("$(SWEEP_DP)")), ("--role", Some("$(SWEEP_ROLE)"))]
        },
        ..Preset::new(line, MULTI_NODE)
    }),
    router: Some(RouterKind::Simulated),
    tokenizes_for_routers: true,
    takes_rank_header: true,
    caches: &[SIMULATED],
    flags: Flags { aliases: "--nnodes|--nodes", repeatable: "--fault", ..Flags::DEFAULT },
    init: InitTemplate { tuning: TUNING, ..InitTemplate::DEFAULT },
    ..Descriptor::DEFAULT
};

const TUNING: TuningTemplate = TuningTemplate {
    axes: &[
        TunedFlag::new("--max-batch", "1 2 4 8 16 32", "The requests in one batch, for each GPU."),
        TunedFlag::new(
            "--max-prefill-tokens",
            "32 64 128 512 2048",
            "The prompt tokens in one step.",
        ),
        TunedFlag::new(
            "--draft-tokens",
            "0 1 2 3 4 6 8",
            "The tokens that speculative decoding drafts in one step.",
        ),
    ],
    ..TuningTemplate::NONE
};

const MULTI_NODE: MultiNode = MultiNode::Arguments {
    all: "--nodes $(SWEEP_NODES) --node-rank $(SWEEP_NODE_RANK) --leader $(SWEEP_LEADER) \
        --leader-port $(SWEEP_LEADER_PORT)",
    followers: "",
};

fn line(input: &PresetInput<'_>) -> String {
    let (group, pipeline) = (input.group, input.pipeline("--pp"));
    let (ranks, experts) = (when(group.dp > 1, "--dp $(SWEEP_DP)"), when(group.ep, "--ep"));
    let role = when(!group.role.is_both(), "--role $(SWEEP_ROLE)");
    format!("{OWN_PROGRAM} simulate --tp $(SWEEP_TP) {pipeline} {ranks} {experts} {role}")
}
