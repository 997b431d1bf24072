//! `gpusweep simulate`, which is in `sim`. Its metrics have vLLM's names.

use super::{
    descriptor::Descriptor,
    flags::Flags,
    preset::{MultiNode, Preset, PresetInput},
};
use crate::{api::spec::Engine, protocol::OWN_PROGRAM};

pub const DESCRIPTOR: Descriptor = Descriptor {
    engine: Engine::Simulated,
    is_simulated: true,
    preset: Some(Preset::new(line, MULTI_NODE)),
    flags: Flags { aliases: "--nnodes|--nodes", repeatable: "--fault", ..Flags::DEFAULT },
    ..Descriptor::DEFAULT
};

const MULTI_NODE: MultiNode = MultiNode::Arguments {
    all: "--nodes $(SWEEP_NODES) --node-rank $(SWEEP_NODE_RANK) --leader $(SWEEP_LEADER) \
        --leader-port $(SWEEP_LEADER_PORT)",
    followers: "",
};

fn line(input: &PresetInput<'_>) -> String {
    format!("{OWN_PROGRAM} simulate --tp $(SWEEP_TP) {}", input.pipeline("--pp"))
}
