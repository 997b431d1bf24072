//! How long a step of the simulated engine takes. Pure.

use std::time::Duration;

use super::options::Options;

/// What one rank does in one step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    pub requests: usize,
    pub prompt_tokens: u32,
}

/// One step of ranks that move together, which is one rank unless experts are spread over them.
pub fn step(options: &Options, ranks: &[Work]) -> Duration {
    if let [alone] = ranks {
        return whole_model(options, *alone);
    }
    let all = ranks.iter().fold(Work::default(), |sum, work| Work {
        requests: sum.requests + work.requests,
        prompt_tokens: sum.prompt_tokens.saturating_add(work.prompt_tokens),
    });
    // Each rank does the attention of its own requests, and the others wait for the slowest.
    let slowest = ranks.iter().map(|work| whole_model(options, *work)).max().unwrap_or_default();
    let attention = slowest.mul_f64(1.0 - options.expert_share);
    // The experts see all the ranks' tokens as one batch, and each rank has its share of them.
    let experts = whole_model(options, all).mul_f64(options.expert_share / ranks.len() as f64);
    let tokens = |work: &Work| work.prompt_tokens.saturating_add(work.requests as u32);
    let most_tokens = ranks.iter().map(tokens).max().unwrap_or(0);
    let exchange = options.exchange_time.0 + options.exchange_token_time.0 * most_tokens;
    attention + experts + options.scaled(exchange)
}

fn whole_model(options: &Options, work: Work) -> Duration {
    let decoded = work.requests * (1 + options.draft_tokens as usize);
    let batch = 1.0 + options.batch_cost * decoded.saturating_sub(1) as f64;
    let time = options.step_time.0.mul_f64(batch) + options.prefill_time.0 * work.prompt_tokens;
    options.at_own_tp(time, 1)
}

pub fn kv_transfer(options: &Options, tokens: u32) -> Duration {
    options.scaled(options.kv_transfer_time.0 * tokens)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::options::tests::options;

    #[test]
    fn a_step_takes_what_the_manual_says() {
        let work = |requests, prompt_tokens| Work { requests, prompt_tokens };
        let idle = Work::default();
        let experts = "--expert-share 0.8 --exchange-time 1ms --exchange-token-time 0.001ms";
        for (flags, ranks, micros) in [
            ("", &[work(1, 0)][..], 10_000.0),
            ("", &[work(11, 1000)], 32_000.0),
            ("--draft-tokens 2", &[work(2, 0)], 11_000.0),
            ("--tp 4 --tp-scaling 0.5 --speed 2", &[work(11, 1000)], 8_000.0),
            // Attention 2 ms, a quarter of the experts' 8 ms, and the exchange.
            (experts, &[work(1, 0), idle, idle, idle], 5_001.0),
            // One rank's prefill holds up the others: 0.2 × 30 + 0.8 × 30.6 / 4 + 1 + 1.001.
            (experts, &[work(1, 1000), work(1, 0), work(1, 0), work(1, 0)], 14_121.0),
        ] {
            let took = step(&options(flags), ranks).as_secs_f64() * 1e6;
            assert_eq!(took.round(), micros, "{flags} {ranks:?}");
        }
    }
}
