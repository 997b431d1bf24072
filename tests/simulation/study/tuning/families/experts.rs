//! A mixture of experts on SGLang, where the best flags depend on the kind of parallelism.

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::{
    super::choice::tp,
    Choice, Design, Flag, Lengths, Sharding,
    costs::{H100, Setting, Transformer},
    one_of,
};

pub fn draw(random: &mut Pcg64Mcg, lengths: Lengths) -> Design {
    let sizes = [(47.0, 13.0, 0.13), (106.0, 12.0, 0.19), (141.0, 39.0, 0.23), (235.0, 22.0, 0.19)];
    let (parameters, active, kv_megabytes_per_token) = one_of(random, &sizes);
    let model = Transformer { parameters, active, kv_megabytes_per_token };
    let setting = Setting::new(random, H100, model, lengths);
    let server = move |choice: &Choice| {
        let (effects, layout) = (setting.effects, choice.layout);
        let mut costs = setting.costs(layout, 1.0);
        // Experts run well below a dense model's speed, and a batch does not use all of them.
        costs.speed_up_compute(0.6);
        costs.weight_seconds *= 0.8;
        if layout.ep {
            costs.speed_up_compute(effects.between(0.9, 1.3, "whole experts"));
            costs.overhead_seconds += effects.between(0.0005, 0.003, "all to all");
        }
        // Each rank has its own attention weights. Past four, TP copies the KV heads.
        costs.weight_gigabytes +=
            0.03 * parameters * (1.0 - 1.0 / f64::from(layout.dp)) / f64::from(layout.tp);
        let copies = f64::from(layout.tp.div_ceil(4));
        costs.kv_gigabytes_per_request *= copies;
        costs.attention_seconds *= copies;
        costs.memory_share = choice.number("--mem-fraction-static");
        costs.max_requests = choice.number("--max-running-requests");
        // The ranks share a chunk, and wait for the one with the longest prompt.
        costs.prefill_in_chunks(
            choice.number("--chunked-prefill-size") / f64::from(layout.dp).sqrt(),
        );
        costs.prefill_seconds *= 1.0 + 0.04 * f64::from(layout.dp).log2();
        let backend = choice.text("--attention-backend");
        let slower = if backend == "triton" { 1.08 } else { 1.0 };
        costs.attention_seconds *= slower * effects.factor(0.25, (backend, layout.dp > 1));
        costs.prefill_seconds *= slower * effects.factor(0.08, (backend, layout.tp));
        // Batches above the largest graph run without one.
        let graphs = choice.number("--cuda-graph-max-bs");
        costs.scratch_gigabytes += 2.0 + graphs / 50.0;
        costs.load_seconds *= 0.9 + graphs / 1000.0;
        let (per_rank, launches) = (f64::from(layout.dp), effects.between(1.15, 1.5, "launches"));
        costs.overhead_seconds +=
            (launches - 1.0) * (costs.weight_seconds + costs.overhead_seconds);
        let mut server = costs.server();
        server.model.speculation = ((graphs * per_rank) as usize, launches.sqrt());
        server
    };
    let spread = |tp, dp| Sharding { tp, pp: 1, dp, ep: true };
    let mut layouts = vec![
        tp(8),
        spread(8, 1),
        tp(4),
        spread(4, 1),
        tp(2),
        spread(2, 4),
        spread(1, 8),
        spread(1, 4),
    ];
    for _ in 0..random.random_range(1..=4) {
        layouts.remove(random.random_range(1..layouts.len()));
    }
    Design {
        layouts,
        variants: vec!["FP8"],
        flags: vec![
            Flag::new("--max-running-requests", "32 48 64 96 128 192 256", "128"),
            Flag::new("--chunked-prefill-size", "1024 2048 4096 8192 16384", "4096"),
            Flag::new("--mem-fraction-static", "0.75 0.8 0.85 0.88 0.92", "0.85"),
            Flag::new("--attention-backend", "fa3 flashinfer triton", "fa3"),
            Flag::new("--cuda-graph-max-bs", "32 64 128 256", "128"),
            // All requests are alike here, so their order does not matter.
            Flag::new("--schedule-policy", "fcfs lpm", "fcfs"),
        ],
        server: Box::new(server),
    }
}
