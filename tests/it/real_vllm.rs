//! `make test-engines`: sweeps real vLLM on two cores, through its preset.
//!
//! Each test needs the machine to itself, and compares `/dev/shm` before and after.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{
    machine::{Finished, Machine, Running, signal},
    served::{http, series},
    *,
};

/// Only bounds a test that is failing anyway.
const TIMEOUT: Duration = Duration::from_secs(2 * 3600);
const INPUT_TOKENS: u32 = 8;
const OUTPUT_TOKENS: u32 = 4;

struct Vllm {
    machine: Machine,
    shared_before: BTreeSet<OsString>,
}

fn shared_memory_files() -> BTreeSet<OsString> {
    std::fs::read_dir("/dev/shm").unwrap().map(|entry| entry.unwrap().file_name()).collect()
}

impl Vllm {
    fn new() -> Self {
        let (vllm, routers, own) =
            (tools("vllm"), tools("routers"), std::env::var("PATH").unwrap());
        let path = format!("{}/bin:{own}:{}/bin", vllm.display(), routers.display());
        // vLLM's processes otherwise write their titles over the variable by which the test finds them.
        let machine = Machine::new().env("PATH", path).env("SPT_NOENV", 1);
        Self { machine, shared_before: shared_memory_files() }
    }

    /// A small batch keeps the concurrency ladder short.
    fn start(&self, changes: &str) -> Running<'_> {
        let variables = [
            ("VLLM_CPU_KVCACHE_SPACE", "1"),
            ("VLLM_CPU_OMP_THREADS_BIND", "nobind"),
            ("OMP_NUM_THREADS", "1"),
            // Nothing leaves this machine.
            ("VLLM_NO_USAGE_STATS", "1"),
            ("DO_NOT_TRACK", "1"),
            ("HF_HUB_OFFLINE", "1"),
            ("VLLM_HOST_IP", "127.0.0.1"),
            ("GLOO_SOCKET_IFNAME", "lo"),
        ];
        let mut sweep = sweep("{}");
        sweep["spec"] = json!({
            "gpus": 2,
            "resource": "cpu",
            "server": {
                "engine": "vllm",
                "model": tools("gpt2"),
                "args": ["--dtype", "float32", "--max-model-len", 64, "--max-num-seqs", 4, "--enforce-eager"],
                "env": variables.map(|(name, value)| json!({"name": name, "value": value})),
            },
            "workload": {"api": "completions", "inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS},
        });
        json_patch::merge(&mut sweep["spec"], &yaml(changes));
        self.machine.start(&sweep, &[])
    }

    /// Calls `check` until it holds or the run has ended.
    fn wait(&self, running: &mut Running<'_>, mut check: impl FnMut() -> bool) {
        let started = Instant::now();
        while !running.has_ended() && !check() {
            assert!(started.elapsed() < TIMEOUT, "the run did not end");
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Waits for the end, and checks that no process and no shared memory is left.
    fn finish(&self, mut running: Running<'_>) -> Finished {
        self.wait(&mut running, || false);
        let run = running.finish();
        let left = &shared_memory_files() - &self.shared_before;
        assert!(left.is_empty(), "left in /dev/shm: {left:?}");
        run
    }

    fn says(&self, text: &str) -> bool {
        self.machine.read("output").contains(text)
    }

    /// Each series of a counter in the first replica's `/metrics`.
    fn series(&self, name: &str) -> Vec<f64> {
        let url = format!("http://127.0.0.1:{}/metrics", self.machine.port);
        series(&http().get(url).send().unwrap().text().unwrap(), &format!("vllm:{name}"))
    }

    fn counters<const N: usize>(&self, names: [&str; N]) -> [f64; N] {
        names.map(|name| self.series(name).iter().sum())
    }
}

/// Both layouts competed, with the lengths that were asked for, and one of them is recommended.
#[track_caller]
fn recommendation(run: &Finished) -> &Value {
    assert_eq!(run.code, Some(0));
    assert_eq!(each(run.trials(), "/candidate"), json!(["tp2x1", "tp1x2"]));
    assert_eq!(each(run.trials(), "/phase"), json!(["Succeeded", "Succeeded"]));
    for point in items(run.trials()).iter().flat_map(|trial| items(&trial["points"])) {
        let requests = number(&point["requests"]["ok"]);
        assert_eq!(
            [&point["inputTokens"], &point["outputTokens"]].map(number),
            [INPUT_TOKENS, OUTPUT_TOKENS].map(|each| requests * f64::from(each))
        );
    }
    let [best] = items(&run.results["recommendations"]) else { panic!("no single recommendation") };
    assert_mentions(&run.output, &[best["candidate"].as_str().unwrap()]);
    assert!(number(&best["outputTokensPerSecond"]) > 0.0);
    best
}

#[test]
#[ignore = "needs vLLM and two idle cores"]
fn the_concurrency_ladder_ends_with_a_recommendation() {
    let vllm = Vllm::new();
    let run = vllm.finish(vllm.start("{}"));
    // One request at a time leaves most of a batch of four empty.
    assert!(number(&recommendation(&run)["load"]["concurrency"]) > 2.0);
}

#[test]
#[ignore = "needs vLLM and two idle cores"]
fn a_search_ends_with_a_rate_that_meets_the_slo() {
    let vllm = Vllm::new();
    let objective = "{objective: {slo: {latency: 3s, attainment: 0.9}, search: {precision: 0.2}}}";
    let run = vllm.finish(vllm.start(objective));
    let best = recommendation(&run);
    let trial = items(run.trials()).iter().find(|trial| trial["candidate"] == best["candidate"]);
    let points = items(&trial.unwrap()["points"]);
    let slo_met = |wanted: &dyn Fn(f64) -> bool| {
        let own = points.iter().filter(|point| point["load"]["rate"].as_f64().is_some_and(wanted));
        Vec::from_iter(own.filter_map(|point| point["slo"]["met"].as_bool()))
    };
    let rate = number(&best["load"]["rate"]);
    assert!(slo_met(&|own| own == rate).contains(&true));
    assert!(slo_met(&|own| own > rate).contains(&false));
}

#[test]
#[ignore = "needs vLLM and two idle cores"]
fn token_counts_equal_those_of_vllm() {
    let vllm = Vllm::new();
    // Without a warm-up, every request that vLLM counts is measured. The second scenario keeps the
    // server up and idle: its one command waits for the file `go`.
    let mut running = vllm.start(
        "{layouts: [{tp: 2}], workload: {warmupRequests: 0, concurrency: [4], requests: 24, scenarios: [
            {name: text, inputTokens: {min: 4, max: 30}, outputTokens: {min: 1, max: 20}},
            {name: idle, api: command, command: [sh, -c, 'touch waiting; until [ -e go ]; do sleep 0.1; done']}]}}",
    );
    vllm.wait(&mut running, || vllm.machine.path("waiting").exists());
    let own =
        vllm.counters(["request_success_total", "prompt_tokens_total", "generation_tokens_total"]);
    std::fs::write(vllm.machine.path("go"), "").unwrap();
    let run = vllm.finish(running);
    let point = &run.trials()[0]["points"][0];
    let ours = [&point["requests"]["ok"], &point["inputTokens"], &point["outputTokens"]];
    assert_eq!((ours.map(number), own[0]), (own, 24.0));
}

#[test]
#[ignore = "needs vLLM and two idle cores"]
fn the_counters_of_data_parallel_ranks_add_up_behind_its_own_router() {
    let vllm = Vllm::new();
    // A block of the prefix cache has 128 tokens on the CPU.
    let mut running = vllm.start(
        "{layouts: [{dp: 2}], router: {policy: cache_aware},
          server: {args: [--dtype, float32, --max-model-len, 256, --enforce-eager]},
          workload: {warmupRequests: 0, concurrency: [2], requests: 12, scenarios: [
            {name: text, inputTokens: 160, sharedPrefix: 0.9, sharedPrefixCount: 4},
            {name: idle, api: command, command: [sh, -c, 'touch waiting; until [ -e go ]; do sleep 0.1; done']}]}}",
    );
    vllm.wait(&mut running, || vllm.machine.path("waiting").exists());
    let by_rank = vllm.series("request_success_total");
    let own = vllm.counters([
        "prefix_cache_hits_total",
        "prefix_cache_queries_total",
        "generation_tokens_total",
    ]);
    std::fs::write(vllm.machine.path("go"), "").unwrap();
    let run = vllm.finish(running);
    // One series of each rank is for the requests that reached their length.
    assert_eq!(by_rank.iter().filter(|requests| **requests > 0.0).count(), 2, "{by_rank:?}");
    let (point, engine) = (run.point(), &run.point()["engine"]);
    let ours = [&engine["prefixCacheHits"], &engine["prefixCacheQueries"], &point["outputTokens"]];
    // These prompts have three of the prefixes. The router keeps each on one rank, so each is missed once.
    assert_eq!([ours.map(number), own], [[9.0 * 128.0, 12.0 * 160.0, 48.0]; 2]);
}

#[test]
#[ignore = "needs vLLM and two idle cores"]
fn a_killed_worker_is_named_as_the_cause() {
    let vllm = Vllm::new();
    let mut running =
        vllm.start("{layouts: [{tp: 2}], workload: {concurrency: [2], duration: 10m}}");
    vllm.wait(&mut running, || vllm.says("measuring default"));
    signal(vllm.machine.process("Worker_TP1"), Signal::KILL);
    let run = vllm.finish(running);
    assert_eq!(run.code, Some(1));
    // vLLM stops answering some seconds before it exits, and the trial ends at whichever shows first.
    let failure = &run.trials()[0]["failure"];
    assert!(failure["reason"] == "ServerExited" || failure["reason"] == "Stalled", "{failure}");
    assert_mentions(&failure["message"], &["VllmWorker-1 died unexpectedly"]);
}
