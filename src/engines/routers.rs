//! The commands that gpusweep writes for routers: vllm-router 0.1, sglang-router 0.3 and its own.

use super::preset::{HttpPorts, LISTEN, with_side_port};
use crate::{
    api::{spec::RouterKind, status::ServerRole},
    protocol::OWN_PROGRAM,
};

/// A retry would turn a failure into latency, and a circuit breaker or a slow health check would
/// take a busy replica away. The clients have timeouts of their own. Each router's metrics would
/// otherwise take port 29000, and a replica that it missed at first would be tried again after 30 s.
/// An exported router starts with its replicas, and must not give up on one that loads slowly.
const AS_MEASURED: &str = "--disable-retries --disable-circuit-breaker --health-check-timeout-secs 600 \
    --request-timeout-secs 86400 --worker-startup-check-interval 1 --worker-startup-timeout-secs 86400 \
    --prometheus-host $(SWEEP_HOST) --prometheus-port $(SWEEP_PORT+1)";

/// What a router's command depends on.
pub struct RouterInput<'a> {
    /// One for each replica.
    pub workers: &'a [RouterWorker<'a>],
    /// The DP size, if the router should choose a rank as well as a replica.
    pub ranks: Option<u32>,
}

pub struct RouterWorker<'a> {
    pub role: ServerRole,
    pub url: &'a str,
    pub kv_port: u16,
}

pub struct RouterPreset {
    /// The program and its arguments with spaces between them, but for its own address.
    line: fn(&RouterInput<'_>) -> String,
    /// The first is the default.
    pub policies: &'static [&'static str],
    /// The policies that send related requests to the same cache.
    pub affinity_policies: &'static [&'static str],
    /// The policies for which it asks the replicas to tokenize each prompt.
    pub tokenizing_policies: &'static [&'static str],
    /// Whether it can choose a DP rank, by the header `X-Data-Parallel-Rank`.
    pub chooses_ranks: bool,
    /// The policies that it accepts but does not apply to gpusweep's requests, each with the reason.
    pub ignored_policies: &'static [(&'static str, &'static str)],
    pub health_path: &'static str,
    /// The field that counts healthy replicas, if the health route answers before all of them are.
    pub healthy_workers_field: Option<&'static str>,
}

impl RouterKind {
    /// None for `custom`.
    pub fn preset(self) -> Option<&'static RouterPreset> {
        match self {
            Self::Vllm => Some(&VLLM),
            Self::Sglang => Some(&SGLANG),
            Self::Simulated => Some(&SIMULATED),
            Self::Custom => None,
        }
    }
}

impl RouterPreset {
    /// The flags that the command fills from the sweep.
    pub const RESERVED_FLAGS: [&str; 7] =
        ["--policy", "--host", "--port", "--worker-urls", "--workers", "--prefill", "--decode"];

    pub fn command(&self, input: &RouterInput<'_>, port: u16) -> Vec<String> {
        let (line, ports) = ((self.line)(input), HttpPorts { own: port, leader: port });
        let words =
            [&line, "--policy $(SWEEP_POLICY)", LISTEN].into_iter().flat_map(str::split_whitespace);
        words.map(|word| with_side_port(word, ports)).collect()
    }
}

impl RouterInput<'_> {
    fn is_disaggregated(&self) -> bool {
        self.workers.iter().any(|worker| !worker.role.is_both())
    }

    /// Neither router splits a list at its commas.
    fn worker_flags(&self, disaggregation: &str, names_kv_ports: bool) -> String {
        let words = self.workers.iter().map(|RouterWorker { role, url, kv_port }| match role {
            ServerRole::Prefill if names_kv_ports => format!("--prefill {url} {kv_port}"),
            ServerRole::Prefill | ServerRole::Decode => format!("--{role} {url}"),
            _ => (*url).into(),
        });
        let first = if self.is_disaggregated() { disaggregation } else { "--worker-urls" };
        format!("{first} {}", Vec::from_iter(words).join(" "))
    }
}

static VLLM: RouterPreset = RouterPreset {
    line: |input| {
        let workers = input.worker_flags("--vllm-pd-disaggregation --kv-connector nixl", false);
        let ranks = input.ranks.map(|dp| format!("--intra-node-data-parallel-size {dp}"));
        // Beyond its default of 32,768 it would queue requests, and then refuse them. At the usual
        // level, both routers log every request.
        format!(
            "vllm-router {workers} {} {AS_MEASURED} --max-concurrent-requests 1000000 \
             --log-level warning",
            ranks.unwrap_or_default()
        )
    },
    policies: &["round_robin", "random", "power_of_two", "consistent_hash", "cache_aware"],
    affinity_policies: &["consistent_hash", "cache_aware"],
    tokenizing_policies: &["cache_aware"],
    chooses_ranks: true,
    ignored_policies: &[],
    health_path: "/health",
    healthy_workers_field: None,
};

static SGLANG: RouterPreset = RouterPreset {
    line: |input| {
        let workers = input.worker_flags("--pd-disaggregation", true);
        format!("sglang-router launch {workers} {AS_MEASURED} --log-level warn")
    },
    policies: &["round_robin", "random", "cache_aware"],
    affinity_policies: &["cache_aware"],
    tokenizing_policies: &[],
    // Its `--dp-aware` reads a size and sends a field that SGLang 1.0 no longer uses for these ranks.
    chooses_ranks: false,
    ignored_policies: &[(
        "power_of_two",
        "it reads loads from /get_load, which SGLang 1.0 and the other engines lack, and so chooses at random; use `round_robin`, or `kind: vllm`",
    )],
    // Its `/health` answers at once.
    health_path: "/readiness",
    healthy_workers_field: Some("healthy_workers"),
};

static SIMULATED: RouterPreset = RouterPreset {
    line: |input| {
        let workers = match input.is_disaggregated() {
            true => "--prefill $(SWEEP_PREFILL) --decode $(SWEEP_DECODE)",
            false => "--workers $(SWEEP_WORKERS)",
        };
        format!("{OWN_PROGRAM} simulate-router {workers}")
    },
    policies: &["round_robin", "random", "power_of_two", "consistent_hash", "cache_aware"],
    affinity_policies: &["consistent_hash", "cache_aware"],
    tokenizing_policies: &[],
    chooses_ranks: false,
    ignored_policies: &[],
    health_path: "/health",
    healthy_workers_field: None,
};
