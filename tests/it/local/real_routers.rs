//! `vllm-router` and `sglang-router`, from their makers' packages, started by their presets.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{
    machine::Machine,
    served::{http, json_lines},
    *,
};

/// Every policy that either router's parser takes.
const POLICIES: [&str; 8] = [
    "round_robin",
    "random",
    "power_of_two",
    "cache_aware",
    "consistent_hash",
    "kv_aware",
    "sticky_least_loaded",
    "manual",
];

const MAX_RERUNS: usize = 12;

fn machine() -> Machine {
    // Last, so that the folder's Python stands in for no other.
    let (llama, routers) = (tools("llama"), tools("routers"));
    let own = std::env::var("PATH").unwrap();
    Machine::new().env("PATH", format!("{}/bin:{own}:{}/bin", llama.display(), routers.display()))
}

#[track_caller]
fn assert_all_ended_cleanly(trials: &Value) {
    for trial in items(trials) {
        assert_eq!(trial["phase"], "Succeeded", "{}", trial["failure"]);
        let stopped_by = each(&trial["replicas"], "/stoppedBy");
        assert!(items(&stopped_by).iter().all(|signal| signal == "SIGINT"), "{trial}");
        assert_eq!(trial["router"]["stoppedBy"], "SIGINT", "{trial}");
    }
}

#[test]
fn llama_cpp_counts_more_cached_tokens_behind_a_cache_aware_router() {
    let mut sweep = sweep(
        "{resource: cpu,
          server: {engine: llama-cpp, args: [--parallel, 1, --ctx-size, 256]},
          variants: [
            {name: vllm-in-turn, router: {kind: vllm, policy: round_robin}},
            {name: in-turn, router: {kind: sglang, policy: round_robin}},
            {name: by-cache, router: {kind: sglang, policy: cache_aware}}],
          workload: {api: completions, inputTokens: 40, outputTokens: 2, sharedPrefix: 0.8,
            sharedPrefixCount: 4, concurrencyPerReplica: null, concurrency: [1], requests: 14,
            warmupRequests: 0}}",
    );
    sweep["spec"]["server"]["model"] = json!(tools("model").join("model.gguf"));
    let machine = machine();
    let mut run = machine.run(&sweep);
    // llama.cpp closes a connection after each stream. On a busy machine a router can send on it
    // before it sees that, and gpusweep rightly rejects the point for its failed request.
    for _ in 0..MAX_RERUNS {
        if !run.trials().to_string().contains("RequestsFailed") {
            break;
        }
        run = machine.start(&sweep, &["--retry-failed"]).finish();
    }
    assert_all_ended_cleanly(run.trials());
    let of_points = |field: &str| each(run.trials(), &format!("/points/0/{field}"));
    assert_eq!(of_points("inputTokens"), json!([560, 560, 560]));
    assert_eq!(of_points("outputTokens"), json!([28, 28, 28]));
    assert_eq!(each(run.trials(), "/simulated"), json!([false, false, false]));
    // These prompts have three of the prefixes, of 32 tokens each. Every replica that a prefix is
    // sent to must read it once.
    let cached = of_points("cachedTokens");
    let misses = items(&cached).iter().map(|tokens| 14 - number(tokens) as u32 / 32);
    assert_eq!(Vec::from_iter(misses), [6, 6, 3], "{cached}");
}

#[test]
fn vllm_router_pairs_simulated_sides_and_chooses_their_ranks() {
    let machine = machine();
    let run = machine.run(&sweep(
        "{gpus: 4, layouts: [{prefill: {dp: 2, replicas: 1}, decode: {dp: 2, replicas: 1}}],
          router: {kind: vllm, policy: cache_aware},
          server: {args: [--load-time=0s, --request-log=$(SWEEP_ROLE)]},
          workload: {inputTokens: 100, outputTokens: 5, sharedPrefix: 0.7, warmupRequests: 0,
            concurrencyPerReplica: null, concurrency: [1]}}",
    ));
    assert_all_ended_cleanly(run.trials());
    // The server's own balancing would miss once on each rank.
    assert_eq!([&run.point()["outputTokens"], &run.point()["cachedTokens"]], [20, 3 * 64]);
    let [prefill, decode] = ["prefill", "decode"].map(|side| json_lines(&machine.read(side)));
    assert_eq!(each(&prefill, "/body/max_tokens"), json!([1, 1, 1, 1]));
    let transferred = each(&decode, "/body/kv_transfer_params/remote_num_tokens");
    assert_eq!(transferred, json!([100, 100, 100, 100]));
}

/// A running trial's router, in front of two simulated replicas.
struct Routed<'a> {
    machine: &'a Machine,
    variant: &'a str,
    url: String,
    http: reqwest::blocking::Client,
}

impl Routed<'_> {
    fn received(&self) -> [usize; 2] {
        [0, 1].map(|replica| {
            self.machine.read(&format!("{}-{replica}", self.variant)).lines().count()
        })
    }

    /// The replica that got a request, and the start of its reply. Only one replica may get it.
    fn open(
        &self,
        prefix: &str,
        session: usize,
        tokens: u32,
    ) -> (usize, reqwest::blocking::Response) {
        let before = self.received();
        let text = format!("{} {}", [prefix; 40].join(" "), before[0] + before[1]);
        let body = json!({"model": "m", "messages": [{"role": "user", "content": text}], "max_tokens": tokens, "stream": true});
        let request = self.http.post(format!("{}/v1/chat/completions", self.url));
        let request = request.bearer_auth("key").header("x-session-id", session);
        let reply = request.json(&body).send().unwrap();
        let after = self.received();
        match [after[0] - before[0], after[1] - before[1]] {
            [1, 0] => (0, reply),
            [0, 1] => (1, reply),
            sent => panic!("{}: the replicas got {sent:?}, for {reply:?}", self.variant),
        }
    }

    fn send(&self, prefix: &str, session: usize) -> usize {
        let (replica, reply) = self.open(prefix, session, 1);
        assert_mentions(&reply.text().unwrap(), &["[DONE]"]);
        replica
    }

    /// Each check that depends on chance fails less than once in a hundred million runs.
    fn assert_policy(&self, policy: &str) {
        const ENDLESS: u32 = 1_000_000;
        let many = |prefix| Vec::from_iter((0..30).map(|session| self.send(prefix, session)));
        let uses_both = |replicas: &[usize]| BTreeSet::from_iter(replicas).len() == 2;
        match policy {
            // Replica 1 refuses every request. A retry would hide that, and after ten failures a
            // circuit breaker would pass it over.
            "round_robin" => {
                let replies = (0..30).map(|_| self.open("a", 0, 1));
                let got = Vec::from_iter(replies.map(|(to, reply)| (to, reply.status().as_u16())));
                assert!(got.windows(2).all(|pair| pair[0] != pair[1]), "{got:?}");
                assert_eq!(BTreeSet::from_iter(got), [(0, 200), (1, 503)].into());
            }
            "random" => {
                let replicas = many("a");
                assert!(uses_both(&replicas) && replicas.windows(2).any(|pair| pair[0] == pair[1]));
                // More than fit in the queue that either router has behind a rate limit.
                let open = Vec::from_iter((0..120).map(|_| self.open("a", 0, ENDLESS).1));
                assert!(open.iter().all(|reply| reply.status() == 200));
            }
            "power_of_two" => {
                let open = Vec::from_iter((0..30).map(|_| self.open("a", 0, ENDLESS)));
                assert!(open.chunks(2).all(|pair| pair[0].0 != pair[1].0));
            }
            "cache_aware" => {
                let (busy, _open) = self.open("a", 0, ENDLESS);
                assert_eq!([many("b"), many("a")], [[1 - busy; 30], [busy; 30]]);
            }
            "consistent_hash" => {
                let replicas = many("a");
                assert!(uses_both(&replicas) && many("b") == replicas);
            }
            _ => panic!("`plan` accepts {policy}, but nothing checks it"),
        }
    }
}

#[test]
fn every_policy_that_plan_accepts_is_in_effect_and_hides_no_failure() {
    let machine = machine();
    let with_variants = |variants: &[Value]| {
        let mut sweep = sweep(
            "{server: {args: [--load-time=0s, --api-key=key, --max-batch=100, --request-log=$(SWEEP_VARIANT)-$(SWEEP_REPLICA)]},
              workload: {inputTokens: null, outputTokens: null, requests: null, concurrencyPerReplica: null,
                concurrency: [1], warmupRequests: 0, api: command,
                command: [sh, -c, 'echo $(SWEEP_URL) > new; mv new $(SWEEP_VARIANT); while [ -e $(SWEEP_VARIANT) ]; do sleep 0.1; done']}}",
        );
        sweep["spec"]["variants"] = variants.into();
        sweep
    };
    let pairs = ["vllm", "sglang"].into_iter().flat_map(|kind| POLICIES.map(|name| (kind, name)));
    let mut variants = Vec::from_iter(pairs.map(|(kind, policy)| {
        let faults = Vec::from_iter((policy == "round_robin").then_some("--fault=refuse-every,replica=1"));
        json!({"name": format!("{kind}.{policy}"), "router": {"kind": kind, "policy": policy}, "args": faults})
    }));
    variants.retain(|variant| {
        machine.write(&with_variants(std::slice::from_ref(variant)));
        machine.gpusweep().args(["plan", "sweep.yaml"]).output().unwrap().status.success()
    });
    assert_eq!(variants.len(), 5 + 3, "{variants:?}");

    let mut running = machine.start(&with_variants(&variants), &[]);
    for written in &variants {
        let variant = written["name"].as_str().unwrap();
        let url = eventually(variant, || {
            assert!(!running.has_ended());
            machine.read(variant).lines().next().map(String::from)
        });
        println!("checking {variant}");
        let routed = Routed { machine: &machine, variant, url, http: http() };
        routed.assert_policy(written["router"]["policy"].as_str().unwrap());
        drop(routed);
        std::fs::remove_file(machine.path(variant)).unwrap();
    }
    assert_all_ended_cleanly(running.finish().trials());
}
