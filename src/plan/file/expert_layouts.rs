//! The layouts that `gpusweep init` adds for a mixture-of-experts model.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    api::{status::ServerRole, topology::ServerGroup},
    engines::Preset,
};

/// Whether a model's name is that of a well-known mixture of experts.
pub fn is_known_by_name(model: &str) -> bool {
    static FAMILIES: LazyLock<Regex> = LazyLock::new(|| {
        let names = r"moe|mixtral|\d+x\d+b|-a\d+(\.\d+)?b|deepseek-?(r1|v[2-9]|coder-v2)|kimi-k2|gpt-oss|llama-4|glm-(4\.[5-7]|5)|minimax-m|dbrx";
        Regex::new(names).expect("the pattern is a constant")
    });
    let name = model.to_lowercase();
    // A distilled model is a dense one that is named after its teacher.
    let is_distilled = name.contains("distill") || name.contains("r1-0528-qwen");
    FAMILIES.is_match(&name) && !is_distilled
}

/// The largest power of two that divides `gpus` and fits a node.
fn widest(gpus: u32, per_node: u32) -> u32 {
    (1 << gpus.trailing_zeros()).min(per_node)
}

/// Replicas that take `gpus` in all, with `ep` wherever there are GPUs to spread experts over.
fn group(role: ServerRole, gpus: u32, (tp, dp): (u32, u32), nodes: u32) -> ServerGroup {
    let each = tp * dp;
    ServerGroup {
        role,
        tp,
        pp: 1,
        dp,
        ep: each > 1,
        replicas: gpus / each,
        gpus_per_replica: each,
        nodes,
    }
}

fn written(group: &ServerGroup) -> String {
    let ServerGroup { tp, dp, ep, replicas, nodes, .. } = *group;
    let fields = [
        Some(format!("tp: {tp}")),
        (dp > 1).then(|| format!("dp: {dp}")),
        ep.then(|| "ep: true".into()),
        (nodes > 1).then(|| format!("nodes: {nodes}")),
        Some(format!("replicas: {replicas}")),
    ];
    format!("{{{}}}", Vec::from_iter(fields.into_iter().flatten()).join(", "))
}

/// Lines of `layouts`, with only what the preset can run.
pub fn text(preset: &Preset, gpus: u32, per_node: u32) -> String {
    let can_run = |group: &ServerGroup| preset.unsupported(group).is_none();
    let width = widest(gpus, per_node);
    let sizes = [
        (width > 1, (width, 1), 1),
        (width > 2, (2, width / 2), 1),
        (width > 1, (1, width), 1),
        (gpus.is_multiple_of(2 * per_node), (1, 2 * per_node), 2),
    ];
    let groups = sizes.into_iter().filter(|(applies, ..)| *applies);
    let groups = groups.map(|(_, sizes, nodes)| group(ServerRole::Both, gpus, sizes, nodes));
    let spread: String =
        groups.filter(can_run).map(|group| format!("    - {}\n", written(&group))).collect();

    // Prefill gets a half of the GPUs, or a quarter.
    let split = |parts: u32| {
        let share = Some(gpus / parts).filter(|_| gpus.is_multiple_of(parts))?;
        let width = widest(share, per_node);
        let prefill = group(ServerRole::Prefill, share, (width, 1), 1);
        let decode = group(ServerRole::Decode, gpus - share, (1, width), 1);
        (can_run(&prefill) && can_run(&decode)).then(|| {
            format!("    - prefill: {}\n      decode: {}\n", written(&prefill), written(&decode))
        })
    };
    let disaggregated: String = [2, 4].into_iter().filter_map(split).collect();

    let sections = [
        ("    # For a mixture of experts: `ep` spreads the experts, and `dp` gives each attention rank its own batch.\n", spread),
        ("    # Prefill and decode on separate GPUs, behind the engine's router. Each side holds the whole model.
    # They need RDMA, and the router in the server's image or in router.image.\n", disaggregated),
    ];
    let sections = sections.into_iter().filter(|(_, lines)| !lines.is_empty());
    sections.map(|(about, lines)| format!("{about}{lines}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::spec::Engine, plan::tests::planned};

    #[test]
    fn a_mixture_of_experts_is_told_from_a_dense_model_by_its_name() {
        for model in [
            "deepseek-ai/DeepSeek-V3.1",
            "Qwen/Qwen3-30B-A3B",
            "openai/gpt-oss-120b",
            "Mixtral-8x7B",
        ] {
            assert!(is_known_by_name(model), "{model}");
        }
        for model in
            ["deepseek-ai/DeepSeek-R1-Distill-Llama-70B", "Qwen/Qwen3-8B", "Llama-3.1-405B"]
        {
            assert!(!is_known_by_name(model), "{model}");
        }
    }

    #[test]
    fn every_proposal_is_one_that_its_engine_can_run_on_all_the_gpus() {
        for (engine, gpus, counts) in [
            (Engine::Vllm, 8, (3, 2)),
            (Engine::Vllm, 6, (2, 1)),
            (Engine::Sglang, 32, (4, 2)),
            (Engine::Trtllm, 16, (2, 0)),
            (Engine::Vllm, 1, (0, 0)),
            (Engine::LlamaCpp, 8, (0, 0)),
        ] {
            let text = text(engine.descriptor().preset.as_ref().unwrap(), gpus, 8);
            assert_eq!(
                (text.matches("- {").count(), text.matches("- prefill").count()),
                counts,
                "{text}"
            );
            let layouts =
                serde_json::json!(serde_yaml::from_str::<serde_yaml::Value>(&text).unwrap());
            let spec =
                format!("gpus: {gpus}, layouts: {layouts}, server: {{engine: {engine}, model: m}}");
            let plan = planned(&spec).unwrap();
            assert!(plan.candidates().all(|candidate| candidate.layout.gpus() == gpus), "{text}");
        }
    }
}
