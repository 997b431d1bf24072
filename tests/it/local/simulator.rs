//! The simulated engine's ranks, cache and sides, and the simulated router, each started by hand.

use serde_json::json;

use crate::support::{
    served::{Served, http},
    *,
};

const LOAD: &str = "--requests 4 --input-tokens 100 --output-tokens 5 --warmup-requests 0";

fn router(flags: &str) -> Served {
    Served::start("/health", |machine| {
        let mut command = machine.gpusweep();
        command.args(["simulate-router", "--port", &machine.port.to_string()]);
        command.args(flags.split_whitespace());
        command
    })
}

#[test]
fn each_rank_has_its_own_prefix_cache_and_counters() {
    for experts in ["", "--ep"] {
        let served = Served::simulated(&format!("--dp 2 {experts}"));
        let point = served.bench(&format!("{LOAD} --shared-prefix 0.7"));
        // Each rank misses once, and then holds four blocks of the 70 shared tokens.
        assert_eq!(served.series("vllm:prefix_cache_hits_total"), [64.0, 64.0]);
        assert_eq!(served.series("vllm:generation_tokens_total"), [10.0, 10.0]);
        assert_eq!(served.series("vllm:num_requests_running"), [0.0, 0.0]);
        let engine = &point["engine"];
        assert_eq!(
            [&point["cachedTokens"], &engine["prefixCacheHits"], &engine["prefixCacheQueries"]],
            [128, 128, 400]
        );
        assert_eq!(served.bench(LOAD)["cachedTokens"], 0);

        let to_rank = |rank: u32| {
            let request = http().post(format!("{}/v1/completions", served.url));
            let request = request.header("X-data-parallel-rank", rank);
            request.json(&json!({"prompt": "a", "max_tokens": 1})).send().unwrap().status()
        };
        assert_eq!([1, 1, 2].map(to_rank), [200, 200, 422]);
        assert_eq!(served.series("vllm:request_success_total"), [4.0, 6.0]);
    }
}

#[test]
fn a_prefill_server_reads_the_prompt_and_a_decode_server_writes_the_reply() {
    let sides = ["--role prefill", "--role decode --fault exit-after,role=prefill"];
    let [prefill, decode] = sides.map(Served::simulated);
    let entry = router(&format!("--prefill {} --decode {}", prefill.url, decode.url));
    let point = entry.bench(&format!("{LOAD} --shared-prefix 0.7"));
    assert_eq!([&point["outputTokens"], &point["cachedTokens"]], [20, 192]);
    assert_eq!((&point["simulated"], &point["engine"]), (&json!(true), &json!(null)));
    // Computed, cached and transferred.
    let sources = |side: &Served| side.series("vllm:prompt_tokens_by_source_total");
    assert_eq!([sources(&prefill), sources(&decode)], [[208.0, 192.0, 0.0], [4.0, 192.0, 204.0]]);
    let generated = [&prefill, &decode].map(|side| side.series("vllm:generation_tokens_total"));
    assert_eq!(generated, [[4.0], [20.0]]);

    let swapped = router(&format!("--prefill {} --decode {}", decode.url, prefill.url));
    let request = http().post(format!("{}/v1/completions", swapped.url));
    let reply = request.json(&json!({"prompt": "a"})).send().unwrap();
    assert_eq!(reply.status(), 502);
    assert_mentions(&reply.text().unwrap(), &[&decode.url, "not a prefill server"]);
}

#[test]
fn the_router_passes_videos_and_failures_through_and_never_retries() {
    let [first, second] = [(); 2].map(|()| Served::simulated("--video-time 10ms"));
    let entry = router(&format!("--workers {},{}/", first.url, second.url));
    let point = entry.bench("--api video --requests 4 --warmup-requests 0");
    assert_eq!(point["requests"], json!({"ok": 4, "failed": 0}));
    assert_eq!([&first, &second].map(|worker| items(&worker.requests()).len()), [2, 2]);

    let dying = Served::simulated("--fault exit-after=1");
    let entry = router(&format!("--workers {},{}", first.url, dying.url));
    let send = |()| {
        let request = http().post(format!("{}/v1/completions", entry.url));
        request.json(&json!({"prompt": "a", "max_tokens": 1})).send().unwrap().status()
    };
    assert_eq!([(); 6].map(send), [200, 200, 200, 502, 200, 502]);
}
