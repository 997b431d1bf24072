//! A dense model on vLLM, where the flags compete for memory.

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::{
    super::choice::tp,
    Choice, Design, Flag, Lengths,
    costs::{A100, H100, Setting, dense},
    one_of,
};

pub fn draw(random: &mut Pcg64Mcg, lengths: Lengths) -> Design {
    let model =
        one_of(random, &[dense(13.0, 0.8), dense(27.0, 0.5), dense(32.0, 0.26), dense(70.0, 0.33)]);
    let gpu = one_of(random, &[H100, H100, A100]);
    let setting = Setting::new(random, gpu, model, lengths);
    let server = move |choice: &Choice| {
        let (effects, is_fp8) = (setting.effects, choice.variant == "FP8");
        let mut costs = setting.costs(choice.layout, if is_fp8 { 1.0 } else { 2.0 });
        if is_fp8 {
            costs.speed_up_compute(effects.between(0.9, 1.5, "FP8"));
        }
        costs.memory_share = choice.number("--gpu-memory-utilization");
        costs.max_requests = choice.number("--max-num-seqs");
        costs.prefill_in_chunks(choice.number("--max-num-batched-tokens"));
        if choice.text("--kv-cache-dtype") == "fp8" {
            costs.halve_kv_cache();
            costs.prefill_seconds *= effects.between(1.0, 1.2, "reading an FP8 cache");
        }
        if choice.is_on("--enforce-eager") {
            costs.overhead_seconds += effects.between(0.003, 0.009, "launches");
            costs.load_seconds *= 0.75;
        } else {
            costs.scratch_gigabytes += 0.5 + costs.max_requests / 80.0;
        }
        costs.attention_seconds *= effects.factor(0.05, choice.text("--block-size"));
        costs.preempt();
        costs.server()
    };
    Design {
        layouts: vec![tp(8), tp(4), tp(2), tp(1)],
        variants: if random.random_bool(0.4) { vec!["BF16", "FP8"] } else { vec!["BF16"] },
        flags: vec![
            Flag::new("--max-num-seqs", "16 32 48 64 96 128 192", "128"),
            Flag::new("--max-num-batched-tokens", "512 1024 2048 4096 8192 16384", "2048"),
            Flag::new("--gpu-memory-utilization", "0.8 0.85 0.9 0.93 0.95", "0.9"),
            Flag::new("--kv-cache-dtype", "auto fp8", "auto"),
            Flag::new("--enforce-eager", "false true", "false"),
            Flag::new("--block-size", "16 32 64", "16"),
            // No prompts share a prefix here, and nothing is swapped.
            Flag::new("--enable-prefix-caching", "true false", "true"),
            Flag::new("--swap-space", "0 4 16", "4"),
        ],
        server: Box::new(server),
    }
}
