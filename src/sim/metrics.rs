//! The simulated engine's `/metrics`, with vLLM's names and one series for each rank.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::extract::State;

use super::{engine::Shared, options::Role, rank::Counters};

fn read(counter: &AtomicUsize) -> f64 {
    counter.load(Relaxed) as f64
}

pub async fn page(State(engine): Shared) -> String {
    let mut page = String::new();
    let mut add = |name: &str, labels: &str, value: &dyn Fn(&Counters) -> f64| {
        for (index, rank) in engine.batcher.counters().enumerate() {
            page += &format!("vllm:{name}{{engine=\"{index}\"{labels}}} {}\n", value(rank));
        }
    };
    let batch_limit = engine.options.batch_limit() as f64;
    add("num_requests_running", "", &|rank| read(&rank.running));
    add("num_requests_waiting", "", &|rank| match engine.options.role {
        // Its steps are long, so a request that comes during one has a real wait.
        Role::Prefill => read(&rank.open) - read(&rank.running),
        _ => read(&rank.waiting) + read(&rank.transferring),
    });
    add("kv_cache_usage_perc", "", &|rank| read(&rank.running) / batch_limit);
    add("num_preemptions_total", "", &|_| 0.0);
    // The rest count text alone, so a server that has made only videos does not have them.
    if engine.batcher.counters().all(|rank| read(&rank.finished) == 0.0) {
        return page;
    }
    let missed = |rank: &Counters| read(&rank.computed_tokens) + read(&rank.transferred_tokens);
    let prompts = |rank: &Counters| missed(rank) + read(&rank.cached_tokens);
    add("request_success_total", "", &|rank| read(&rank.finished));
    add("e2e_request_latency_seconds_sum", "", &|rank| read(&rank.request_micros) / 1e6);
    add("prompt_tokens_total", "", &prompts);
    add("generation_tokens_total", "", &|rank| read(&rank.output_tokens));
    add("prefix_cache_queries_total", "", &prompts);
    add("prefix_cache_hits_total", "", &|rank| read(&rank.cached_tokens));
    let by_source = "prompt_tokens_by_source_total";
    add(by_source, r#",source="local_compute""#, &|rank| read(&rank.computed_tokens));
    add(by_source, r#",source="local_cache_hit""#, &|rank| read(&rank.cached_tokens));
    add(by_source, r#",source="external_kv_transfer""#, &|rank| read(&rank.transferred_tokens));
    if engine.options.draft_tokens > 0 {
        add("spec_decode_num_draft_tokens_total", "", &|rank| read(&rank.draft_tokens));
        add("spec_decode_num_accepted_tokens_total", "", &|rank| read(&rank.accepted_tokens));
    }
    if engine.options.role != Role::Both {
        add("external_prefix_cache_queries_total", "", &missed);
        add("external_prefix_cache_hits_total", "", &|rank| read(&rank.transferred_tokens));
    }
    page
}
