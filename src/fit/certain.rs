//! The reasons for which a candidate is certain not to start, from what a server has read of its model.

use super::{
    heads::heads,
    memory::{AvailableMemory, GpuMemory},
    model_size::Model,
    outcome::Outcome,
    weights::Weights,
};
use crate::{
    api::status::{GpuDevice, ModelFiles},
    plan::{Candidate, Check, flags_with},
    protocol::ServerFacts,
};

/// In bytes.
pub fn largest_gpu<'a>(devices: impl IntoIterator<Item = &'a GpuDevice>) -> Option<u64> {
    devices.into_iter().filter_map(|device| device.memory_bytes).max()
}

/// None unless it is certain. `gpu_memory` is in bytes.
pub fn why_it_cannot_run(
    candidate: &Candidate,
    files: &ModelFiles,
    gpu_memory: Option<u64>,
) -> Option<String> {
    let model = Model::of(files);
    let gpus = gpu_memory
        .map(|bytes| (candidate.variant.name.clone(), GpuMemory { min: bytes, max: bytes }));
    let memory = AvailableMemory { gpus: gpus.into_iter().collect(), host: None };
    candidate.topology.first_servers().find_map(|server| {
        let (settings, group) = (&candidate.settings_of(server), candidate.topology.group(server));
        if !candidate.command_is_known()
            || !settings.engine().model.splits_by_config
            || settings.lacks_its_file()
            || settings.has_role(|roles| roles.model_overrides)
        {
            return None;
        }
        let checks = candidate.checks(
            server,
            &ServerFacts { experts: files.experts, ..ServerFacts::default() },
            &[],
        );
        let experts = checks.into_iter().find_map(|check| match check {
            ("experts", Check::Failed(failure)) => Some(failure.message),
            _ => None,
        });
        let weights = Weights { model: &model, experts: files.experts, candidate, group, settings };
        let failed = |(outcome, message)| (outcome == Outcome::Failed).then_some(message);
        let weights = || failed(weights.check(&memory)).map(|why| format!("weights of {why}"));
        failed(heads(&model, group, settings)).or(experts).or_else(weights)
    })
}

/// All of a candidate's settings that [`why_it_cannot_run`] depends on.
pub fn settings_read(candidate: &Candidate) -> Vec<(Option<String>, bool)> {
    let mut flags = vec!["--quantization", "-q", "--dtype", "--kv-cache-dtype", "--config"];
    flags.extend(flags_with(|roles| roles.model_overrides));
    flags.extend(flags_with(|roles| roles.cache_overrides));
    flags.extend(flags_with(|roles| roles.memory_share));
    flags.extend(flags_with(|roles| roles.context_length));
    flags.extend(flags_with(|roles| roles.weight_offload));
    flags.extend(flags_with(|roles| roles.dp_attention_switches));
    flags.extend(flags_with(|roles| roles.dp_attention_sizes));
    let mut read = Vec::new();
    for server in candidate.topology.first_servers() {
        let settings = candidate.settings_of(server);
        let of_experts = settings.engine().model.even_experts_unless.unwrap_or_default();
        let each = flags.iter().chain(of_experts);
        read.extend(
            each.map(|flag| (settings.value(&[flag]).map(Into::into), settings.has(&[flag]))),
        );
    }
    read
}
