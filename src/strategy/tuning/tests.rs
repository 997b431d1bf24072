//! The choice of trials from made-up ones. `tests/simulation/study/tuned_sweeps.rs` runs whole sweeps.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{summary, trials};
use crate::{
    api::status::{Stage, Trial, Trials},
    plan::{Levels, Plan, TrialPlan, tests::planned},
    protocol::Length,
};

fn tuned(rest: &str) -> Plan {
    planned(&format!("gpus: 8, objective: {{tune: {{}}}}, {rest}")).unwrap()
}

fn stored(planned: &TrialPlan, status: Value) -> (String, Arc<Trial>) {
    let (name, status) = (planned.name.clone(), serde_json::from_value(status).unwrap());
    (name.clone(), Arc::new(Trial { name, spec: planned.spec(), status }))
}

fn names(trials: &[&TrialPlan]) -> Vec<String> {
    trials.iter().map(|trial| trial.candidate.name.clone()).collect()
}

#[test]
fn a_space_of_100_000_candidates_begins_with_one_trial_for_each_layout() {
    let axis = |name: &str, count: u32| {
        format!("{{flag: --{name}, values: {:?}}}", Vec::from_iter(1..=count))
    };
    let matrix = [axis("a", 25), axis("b", 10), axis("c", 10), axis("d", 10)].join(", ");
    let plan = tuned(&format!("server: {{engine: simulated}}, matrix: [{matrix}]"));
    assert_eq!(plan.space.count(), 100_000);
    assert!(plan.candidates().count() < 250);
    let first = trials(&plan, &Trials::new());
    assert_eq!(
        names(&first),
        ["tp1x8", "tp2x4", "tp4x2", "tp8x1"].map(|it| format!("{it}/a=13/b=6/c=6/d=6"))
    );
    assert!(
        first.iter().all(|it| it.stage == Some(Stage::Screen) && it.candidate.layout.replicas == 1)
    );

    let larger = format!(
        "gpus: 16, objective: {{tune: {{}}}}, server: {{engine: simulated}}, matrix: [{matrix}]"
    );
    assert!(format!("{:?}", planned(&larger).unwrap_err()).contains("cross to 125000 candidates"));
}

#[test]
fn a_screening_trial_has_its_share_of_the_replicas_and_of_the_load() {
    let screened = |rest: &str| {
        let plan = tuned(&format!("server: {{engine: simulated}}, {rest}"));
        plan.space.first_trial(0, Stage::Screen).candidate.clone()
    };
    let load = |workload: &str| {
        let candidate = screened(&format!("layouts: [{{tp: 2}}], workload: {{{workload}}}"));
        let scenario = &candidate.variant.scenarios[0];
        (scenario.levels.clone(), scenario.length.and_then(Length::requests))
    };
    assert_eq!(
        load("concurrency: [1, 2, 64], requests: 400"),
        (Levels::Total(vec![1, 16]), Some(100))
    );
    assert_eq!(
        load("concurrencyPerReplica: [32], requests: 200"),
        (Levels::PerReplica(vec![32]), Some(64))
    );
    assert_eq!(load("rate: [10]"), (Levels::Rates(vec![2.5]), None));
    for (rest, division) in [
        ("layouts: [{tp: 1}], router: {}", "2 × 1"),
        ("layouts: [{tp: 2}], workload: {trace: t.jsonl}", "4 × 2"),
        (
            "layouts: [{prefill: {replicas: 2}, decode: {replicas: 6}}]",
            "1 × 1 prefill + 3 × 1 decode",
        ),
    ] {
        assert_eq!(screened(rest).layout.division(), division);
    }
}

#[test]
fn a_finalist_has_the_name_of_the_grids_trial_and_a_screening_trial_has_another() {
    let rest = "server: {engine: simulated}, layouts: [{tp: 8}]";
    let (plan, grid) = (tuned(rest), planned(&format!("gpus: 8, {rest}")).unwrap());
    let name = |stage| &plan.space.first_trial(0, stage).name;
    assert_eq!(name(Stage::Confirm), &grid.trial(0, 0).name);
    assert_ne!(name(Stage::Confirm), name(Stage::Screen));
    assert_eq!(trials(&plan, &Trials::new())[0].stage, Some(Stage::Confirm));
}

#[test]
fn a_stored_trial_is_found_though_its_secret_was_concealed() {
    let plan = tuned(
        "server: {engine: simulated}, matrix: [{env: HF_TOKEN, values: [hf_aaaaaaaaaa, hf_bbbbbbbbbb]}]",
    );
    let (name, mut trial) =
        stored(plan.space.first_trial(1, Stage::Screen), json!({"phase": "Pending"}));
    Arc::make_mut(&mut trial).spec.matrix.insert("HF_TOKEN".into(), "[secret 2]".into());
    let all = Trials::from([(name.clone(), trial)]);
    assert_eq!(Vec::from_iter(trials(&plan, &all).iter().map(|own| &own.name)), [&name]);
    assert!(!json!(summary(&plan, &all)).to_string().contains("hf_"));
}

#[test]
fn what_cannot_divide_the_heads_or_fit_the_gpus_is_never_started() {
    let plan = tuned(
        "server: {engine: vllm, model: /m}, matrix: [{flag: --max-num-seqs, values: [64, 256]},
         {flag: --gpu-memory-utilization, values: [0.5, 0.9]}, {flag: --max-model-len, values: [4096, 131072]}]",
    );
    // 80 GB of weights, 0.25 MiB of cache for each token, and 80 GiB on a GPU.
    let config = json!({
        "model_type": "llama", "hidden_size": 3584, "intermediate_size": 14336, "num_attention_heads": 28,
        "num_key_value_heads": 4, "num_hidden_layers": 128, "vocab_size": 128256,
    });
    let status = json!({
        "phase": "Failed", "attempt": 1, "failure": {"reason": "Misconfigured", "message": "", "hint": ""},
        "modelFiles": {"config": config, "weights": {"bytes": 80e9, "isMeasured": true}, "experts": 0},
        "replicas": [{"devices": [{"uuid": "a", "memoryBytes": 80_u64 << 30}]}],
    });
    let all = Trials::from([stored(plan.space.first_trial(0, Stage::Screen), status)]);
    let pruned = summary(&plan, &all).unwrap().pruned;
    let count = |layout: &str, why: &str| {
        let own =
            pruned.iter().filter(|it| it.message.starts_with(layout) && it.message.contains(why));
        own.map(|it| it.candidates).sum::<u32>()
    };
    assert_eq!(count("tp8x1", "does not divide the model's 28 attention heads"), 8);
    assert_eq!(count("tp1x8", "is more than --gpu-memory-utilization"), 8);
    assert_eq!(count("tp2x4", "0.5 of 80.0 GiB to cache one context of 131072 tokens"), 2);
    assert_eq!(count("", ""), 18, "{pruned:#?}");
    let next = trials(&plan, &all);
    assert_eq!(
        Vec::from_iter(next[1..].iter().map(|it| &it.candidate.layout.name)),
        ["tp2x4", "tp4x2"]
    );
}
