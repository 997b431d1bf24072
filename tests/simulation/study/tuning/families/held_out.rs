//! The families that the tuner was not developed on. Do not read them while you work on the tuner.

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::{
    super::choice::tp,
    Choice, Design, Family, Flag, Lengths, Sharding,
    costs::{A100, Gpu, H100, Setting, dense},
    one_of,
};

pub const HELD_OUT: [Family; 3] = [
    Family { name: "held-out A", draw: speculation },
    Family { name: "held-out B", draw: number_formats },
    Family { name: "held-out C", draw: smooth_peaks },
];

/// Draft tokens save steps and cost compute, so their best number depends on the batch and the layout.
fn speculation(random: &mut Pcg64Mcg, lengths: Lengths) -> Design {
    let model =
        one_of(random, &[dense(14.0, 0.2), dense(32.0, 0.26), dense(49.0, 0.3), dense(70.0, 0.33)]);
    let gpu = one_of(random, &[H100, A100]);
    let setting = Setting::new(random, gpu, model, lengths);
    let server = move |choice: &Choice| {
        let effects = setting.effects;
        let mut costs = setting.costs(choice.layout, 2.0);
        costs.memory_share = choice.number("--mem-fraction-static");
        costs.max_requests = choice.number("--max-running-requests");
        costs.prefill_in_chunks(choice.number("--chunked-prefill-size"));
        // The share of draft tokens that are accepted, and the draft's size against the model's.
        let (accepted, size) = match choice.text("--speculative-algorithm") {
            "EAGLE3" => (effects.between(0.55, 0.8, "EAGLE3"), 0.03),
            "STANDALONE" => (effects.between(0.6, 0.85, "STANDALONE"), 0.09),
            _ => (effects.between(0.25, 0.65, "NGRAM"), 0.0),
        };
        let (steps, width) =
            (choice.number("--speculative-num-steps"), choice.number("--speculative-eagle-topk"));
        let accepted = 1.0 - (1.0 - accepted) / width.powf(0.25);
        let tokens = (1.0 - accepted.powf(steps + 1.0)) / (1.0 - accepted);
        let verified = 1.0 + steps * width.sqrt();
        costs.weight_gigabytes *= 1.0 + size;
        costs.kv_gigabytes_per_request *= 1.0 + 2.0 * size;
        costs.prefill_seconds *= 1.0 + size;
        costs.scratch_gigabytes += 1.0 + costs.max_requests * verified / 200.0;
        costs.weight_seconds *= (1.0 + size * steps) / tokens;
        costs.overhead_seconds *= (1.0 + 0.2 * steps) / tokens;
        costs.attention_seconds *= (1.0 + 0.1 * steps) / tokens;
        costs.compute_seconds *= verified / tokens;
        costs.load_seconds *= 1.0 + 2.0 * size;
        costs.server()
    };
    Design {
        layouts: vec![tp(1), tp(2), tp(4), tp(8)],
        variants: vec!["BF16"],
        flags: vec![
            Flag::new("--speculative-num-steps", "1 2 3 4 5 7", "3"),
            Flag::new("--speculative-algorithm", "NGRAM EAGLE3 STANDALONE", "EAGLE3"),
            Flag::new("--speculative-eagle-topk", "1 2 4 8", "1"),
            Flag::new("--max-running-requests", "8 16 24 32 48 64 96", "48"),
            Flag::new("--mem-fraction-static", "0.8 0.85 0.9 0.93", "0.85"),
            Flag::new("--chunked-prefill-size", "1024 2048 4096 8192", "4096"),
            Flag::new("--stream-interval", "1 4 16", "1"),
        ],
        server: Box::new(server),
    }
}

/// Small GPUs on PCIe, with pipelines. Most axes have no order, and which kernel is fastest depends
/// on the number format.
fn number_formats(random: &mut Pcg64Mcg, lengths: Lengths) -> Design {
    let gpu =
        Gpu { gigabytes: 48.0, gigabytes_per_second: 720.0, teraflops: 200.0, link: (0.002, 0.16) };
    let model = one_of(
        random,
        &[dense(14.0, 0.2), dense(24.0, 0.16), dense(32.0, 0.26), dense(70.0, 0.33)],
    );
    let mut setting = Setting::new(random, gpu, model, lengths);
    setting.interference *= 1.5;
    let server = move |choice: &Choice| {
        let (effects, layout, format) = (setting.effects, choice.layout, choice.variant);
        let (bytes, speed) = match format {
            "BF16" => (2.0, 1.0),
            "FP8" | "W8A8" => (1.0, 1.3),
            _ => (0.56, 0.95),
        };
        let mut costs = setting.costs(layout, bytes);
        let kernel = choice.text("--linear-backend");
        costs.speed_up_compute(
            speed * effects.factor(0.1, format) * effects.factor(0.1, (format, kernel)),
        );
        costs.weight_seconds *= effects.factor(0.12, (kernel, format));
        // A token passes the stages in turn, and they are not always all busy.
        let stages = f64::from(layout.pp);
        costs.weight_seconds *= stages;
        costs.overhead_seconds += 0.001 * (stages - 1.0);
        costs.prefill_seconds *= 1.0 + 0.06 * (stages - 1.0);
        costs.max_requests = choice.number("--max-num-seqs") * stages;
        let (backend, cache) =
            (choice.text("--attention-backend"), choice.text("--kv-cache-dtype"));
        if cache != "auto" {
            costs.halve_kv_cache();
        }
        costs.attention_seconds *=
            effects.factor(0.15, backend) * effects.factor(0.3, (backend, cache));
        costs.prefill_seconds *= effects.factor(0.05, (cache, backend));
        costs.scratch_gigabytes += if backend == "FLASHINFER" { 1.2 } else { 0.0 };
        costs.scratch_gigabytes += costs.max_requests / 128.0;
        costs.prefill_in_chunks(choice.number("--max-num-batched-tokens"));
        if choice.is_on("--disable-custom-all-reduce") && layout.tp > 1 {
            costs.overhead_seconds *= effects.between(0.85, 1.5, ("NCCL", layout.tp));
        }
        costs.preempt();
        costs.server()
    };
    let staged = |size, pp| Sharding { pp, ..tp(size) };
    let mut layouts = vec![tp(1), tp(2), staged(1, 2), tp(4), staged(2, 2), staged(4, 2)];
    let mut variants = vec!["BF16", "FP8", "W8A8", "AWQ"];
    for _ in 0..random.random_range(0..=2) {
        layouts.remove(random.random_range(0..layouts.len()));
    }
    for _ in 0..random.random_range(0..=2) {
        variants.remove(random.random_range(0..variants.len()));
    }
    Design {
        layouts,
        variants,
        flags: vec![
            Flag::new("--attention-backend", "FLASH_ATTN FLASHINFER TRITON_ATTN", "FLASH_ATTN"),
            Flag::new("--linear-backend", "cutlass marlin triton", "cutlass"),
            Flag::new("--kv-cache-dtype", "auto fp8_e4m3 fp8_e5m2", "auto"),
            Flag::new("--max-num-seqs", "16 32 64 96", "64"),
            Flag::new("--max-num-batched-tokens", "1024 2048 4096 8192", "2048"),
            Flag::new("--disable-custom-all-reduce", "false true", "false"),
            Flag::new("--tokenizer-mode", "auto slow", "auto"),
        ],
        server: Box::new(server),
    }
}

/// No mechanism is assumed. Each flag has a best value, which moves with the layout and with the
/// flag before it, and speed falls smoothly on both sides. Some flags do nothing.
fn smooth_peaks(random: &mut Pcg64Mcg, lengths: Lengths) -> Design {
    let model = one_of(random, &[dense(8.0, 0.13), dense(20.0, 0.4), dense(34.0, 0.25)]);
    let setting = Setting::new(random, H100, model, lengths);
    let flags = vec![
        Flag::new("--max-num-batched-tokens", "1024 2048 4096 8192 16384 32768", "8192"),
        Flag::new("--long-prefill-token-threshold", "256 512 1024 2048 4096", "1024"),
        Flag::new("--max-num-partial-prefills", "1 2 4 8", "1"),
        Flag::new("--block-size", "8 16 32 64 128", "16"),
        Flag::new("--max-cudagraph-capture-size", "32 64 128 256 512", "128"),
        Flag::new("--api-server-count", "1 2 4", "1"),
    ];
    let all = flags.clone();
    let server = move |choice: &Choice| {
        let (effects, layout) = (setting.effects, choice.layout);
        // From -1 at a flag's lowest value to 1 at its highest.
        let place = |flag: &Flag| {
            let place = flag.values.iter().position(|value| *value == choice.text(flag.name));
            2.0 * place.unwrap() as f64 / (flag.values.len() - 1) as f64 - 1.0
        };
        let size = f64::from(layout.gpus()).log2() / 1.5 - 1.0;
        let mut loss = 0.0;
        for (flag, before) in all.iter().zip(all.iter().cycle().skip(all.len() - 1)) {
            let drawn = |low, high, what: &str| effects.between(low, high, (flag.name, what));
            let best = drawn(-0.8, 0.8, "best")
                + drawn(-0.5, 0.5, "by layout") * size
                + drawn(-0.6, 0.6, "by flag") * place(before);
            let weight = drawn(-0.06, 0.2, "weight").max(0.0);
            loss += weight * (1.0 + 2.0 * (place(flag) - best).powi(2)).ln();
        }
        let mut costs = setting.costs(layout, 2.0);
        costs.max_requests = 24.0 * f64::from(layout.gpus());
        costs.scratch_gigabytes += 3.0 + 2.0 * (place(&all[0]) + place(&all[4])) - size;
        let mut server = costs.server();
        server.model = server.model.slowed(f64::exp(loss));
        server
    };
    Design {
        layouts: vec![tp(8), tp(4), tp(2), tp(1)],
        variants: vec!["BF16"],
        flags,
        server: Box::new(server),
    }
}
