//! The agent's configuration and report.
//!
//! `GET /status[?from=&to=]`, `GET /alive`, `POST /leader`, `POST /clients`, `POST /start`, `POST /stop`.

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CacheConfig, ServerFacts, ServerFiles, variables};
use crate::api::{
    spec::{Span, Stop, Vendor},
    status::{EngineInfo, Failure, GpuUsage, Replica, RouterUsage, ServerRole},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentConfig {
    pub replica: u32,
    #[serde(default)]
    pub role: ServerRole,
    /// Set where the replica has several servers.
    #[serde(default)]
    pub member: Option<Member>,
    /// With its `$(NAME)` references still in it.
    pub command: Vec<String>,
    /// Folders searched for the program after `PATH`.
    pub search_also: Vec<PathBuf>,
    /// Read before the server starts.
    #[serde(default)]
    pub files: ServerFiles,
    /// None for a router or a scout.
    #[serde(default)]
    pub caches: Option<CacheConfig>,
    /// The `SWEEP_…` variables.
    pub variables: BTreeMap<String, String>,
    /// The user's variables, in order. Their values are in the agent's environment.
    pub declared: Vec<DeclaredVariable>,
    /// Set where `envFrom` declares variables whose names only the kubelet knows.
    pub all_declared: bool,
    pub port: u16,
    pub health_path: String,
    /// For a router whose health route answers before it has reached all of its replicas.
    #[serde(default)]
    pub healthy_workers: Option<WorkerCount>,
    pub stop: Stop,
    pub gpus: GpuSelection,
    #[serde(default)]
    pub vendor: Vendor,
    /// Other pods then use the same GPUs, so those cannot be shown to be free.
    #[serde(default)]
    pub gpus_are_shared: bool,
    /// Whether the program wants an IPv6 address after `--host` in brackets, as sglang-router does.
    #[serde(default)]
    pub brackets_host: bool,
    pub idle_gpu_bytes: u64,
    /// Where to keep a copy of the whole log.
    pub log_file: Option<PathBuf>,
}

impl AgentConfig {
    /// Makes the command right for IPv6 addresses in the variables of these names.
    pub fn bracket_addresses(&mut self, names: &[&str]) {
        let mut follows_host = false;
        for word in &mut self.command {
            let is_host = std::mem::replace(&mut follows_host, word == "--host");
            *word = match is_host && self.brackets_host {
                true => format!("[{word}]"),
                false => variables::bracketed(word, names),
            };
        }
    }
}

/// The field of a health route's JSON that counts replicas, and the count to wait for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerCount {
    pub field: String,
    pub expected: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub rank: u32,
    /// How long the leader's agent may be out of reach.
    #[serde(rename = "patience")]
    pub leader_timeout: Span,
}

/// The leader of an agent's replica. The agent keeps the first that it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeaderInfo {
    pub own: IpAddr,
    /// The control port of the leader's agent, and its token.
    pub leader: SocketAddr,
    pub token: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeclaredVariable {
    pub name: String,
    /// A literal value may refer to the variables before it.
    pub literal: bool,
    /// The value is blanked out of the log.
    pub secret: bool,
}

/// Which devices are the server's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum GpuSelection {
    /// All that are visible, as in a container. There should be this many.
    Visible(u32),
    Uuids(Vec<String>),
    /// Devices that cannot be read, and why not.
    Unwatched {
        labels: Vec<String>,
        why: String,
    },
    /// CPU cores to pin the server to; none where the kubelet shares them out.
    Cores(Vec<usize>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AgentPhase {
    /// Waiting for the GPUs to be free, and for its leader.
    #[default]
    Checking,
    Ready,
    Loading,
    Healthy,
    Stopping,
    Stopped,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentReport {
    pub phase: AgentPhase,
    /// What is known of this replica so far, but for its node.
    pub replica: Replica,
    pub simulated: bool,
    /// Only in the phase `Ready`.
    pub facts: ServerFacts,
    /// How long the server has been loading.
    pub loading_seconds: f64,
    /// What the agent is waiting for, where that is not the server.
    pub waiting: Option<String>,
    /// What went wrong before any stop was asked for.
    pub failure: Option<Failure>,
    pub failed_at: Option<Timestamp>,
    /// Whether it has been told who leads its replica.
    pub introduced: bool,
    /// Whether it has yet to be told where the trial's clients are.
    pub wants_clients: bool,
    /// What the stop could not undo.
    pub stop_failure: Option<Failure>,
    /// The health route's answer, while that is bad.
    pub unhealthy: Option<String>,
    pub log_tail: Vec<String>,
    /// The first error in the log that the server is not known to have survived.
    pub first_error: Option<String>,
    pub engine: EngineInfo,
    /// The GPUs over the window that was asked for, once it has been sampled.
    pub usage: Option<Vec<GpuUsage>>,
    /// A router's use of the CPU over the same window.
    pub router_usage: Option<RouterUsage>,
    /// The GPUs just now; empty if they are not watched, or have stopped answering.
    pub readings: Vec<GpuReading>,
}

/// One GPU at one instant. What the driver did not give is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GpuReading {
    pub uuid: String,
    pub utilization_percent: Option<u32>,
    pub memory_bytes: Option<u64>,
    pub power_watts: Option<f64>,
    pub temperature_celsius: Option<u32>,
    pub sm_clock_mhz: Option<u32>,
    /// By heat or by the hardware's power brake.
    pub throttled: Option<bool>,
    pub power_capped: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StopRequest {
    /// Skip the waits of the stop sequence.
    pub hurry: bool,
}

#[cfg(test)]
mod tests {
    use super::variables::{HOST, LEADER};
    use crate::plan::{Network, RouterSetup, ServerSetup, tests::planned};

    #[test]
    fn an_ipv6_address_gets_brackets_before_a_port_and_as_a_routers_host() {
        let plan = planned(
            "gpus: 2, layouts: [{tp: 2, nodes: 2}], router: {}, server: {engine: sglang, model: m}",
        )
        .unwrap();
        let (candidate, network, host) = (&plan.trial(0, 0).candidate, Network::Own, "::");
        let server = ServerSetup {
            server: candidate.topology.server(1),
            host,
            network,
            gpus: super::GpuSelection::Visible(1),
            log_file: None,
        };
        let router =
            RouterSetup { host, network, servers_network: network, urls: &[], log_file: None };
        for (mut config, expected) in [
            (
                candidate.agent_config(server, &[]),
                "[$(SWEEP_LEADER)]:$(SWEEP_LEADER_PORT) --host $(SWEEP_HOST) ",
            ),
            (
                candidate.router_config(candidate.router.as_ref().unwrap(), router, &[]),
                " --host [$(SWEEP_HOST)] ",
            ),
        ] {
            config.bracket_addresses(&[HOST, LEADER]);
            assert!(config.command.join(" ").contains(expected), "{:?}", config.command);
        }
    }
}
