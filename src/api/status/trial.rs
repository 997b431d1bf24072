//! One repeat of one candidate: what it is, where it stands, and what it measured.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CutReason, EngineInfo, Failure, GpuDevice, GpuHours, InputFiles, PhaseTime, Point, Reason,
    is_false,
};
use crate::api::spec::Budget;

/// A sweep's stored trials, by name.
pub type Trials = BTreeMap<String, std::sync::Arc<Trial>>;

/// A trial as `results.json` holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub name: String,
    #[serde(flatten)]
    pub spec: TrialSpec,
    #[serde(flatten)]
    pub status: TrialStatus,
}

/// Which candidate a trial measures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self == oldSelf",
    "message": "a trial cannot be edited; edit its sweep",
}]))]
pub struct TrialSpec {
    /// The readable name of the layout, variant and matrix cell.
    pub candidate: String,
    /// The variant's name.
    pub variant: String,
    /// The value of each matrix axis.
    #[serde(default)]
    pub matrix: BTreeMap<String, String>,
    /// Which repeat of the candidate this is, from 0.
    pub repeat: u32,
    pub layout: Layout,
}

impl TrialSpec {
    pub fn label(&self) -> String {
        if self.repeat > 0 {
            format!("{} repeat {}", self.candidate, self.repeat)
        } else {
            self.candidate.clone()
        }
    }
}

/// How the GPUs are carved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    /// As written, or made from the numbers.
    pub name: String,
    /// Tensor-parallel size.
    pub tp: u32,
    /// Pipeline-parallel size.
    pub pp: u32,
    /// Servers that run together.
    pub replicas: u32,
    /// GPUs, or cores, of each.
    pub gpus_per_replica: u32,
    /// Nodes per replica.
    pub nodes: u32,
}

pub fn server_name(replica: u32, rank: Option<u32>) -> String {
    format!("replica {replica}{}", rank.map(|rank| format!(" stage {rank}")).unwrap_or_default())
}

impl Layout {
    pub fn gpus(&self) -> u32 {
        self.replicas.saturating_mul(self.gpus_per_replica)
    }

    /// They are numbered by replica, and within a replica by rank.
    pub fn servers(&self) -> u32 {
        self.replicas.saturating_mul(self.nodes)
    }

    pub fn gpus_per_server(&self) -> u32 {
        self.gpus_per_replica / self.nodes.max(1)
    }

    /// A server's replica, and its rank if the replica has several.
    pub fn seat(&self, server: u32) -> (u32, Option<u32>) {
        let nodes = self.nodes.max(1);
        (server / nodes, (nodes > 1).then_some(server % nodes))
    }

    /// The server that takes a replica's requests.
    pub fn leader(&self, replica: u32) -> u32 {
        replica.saturating_mul(self.nodes)
    }

    pub fn server_name(&self, server: u32) -> String {
        let (replica, rank) = self.seat(server);
        server_name(replica, rank)
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Phase {
    #[default]
    Pending,
    Placing,
    Starting,
    WarmingUp,
    Measuring,
    Stopping,
    Succeeded,
    Failed,
    Skipped,
}

impl Phase {
    /// Whether the trial may have pods or processes.
    pub fn is_active(self) -> bool {
        self != Self::Pending && !self.is_finished()
    }

    pub fn is_finished(self) -> bool {
        self >= Self::Succeeded
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Where a trial stands, and what it has measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrialStatus {
    /// Succeeded, Failed and Skipped are final.
    pub phase: Phase,
    /// What the trial is doing or waiting for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// True if the figures come from the simulated engine.
    #[serde(default)]
    pub simulated: bool,
    /// True once an edit has taken this trial out of its sweep. It keeps its results, but is not ranked.
    #[serde(default, skip_serializing_if = "is_false")]
    pub superseded: bool,
    /// How many times the trial has been placed.
    #[serde(default)]
    pub attempt: u32,
    /// Every node of the latest attempt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// The first of those, once the servers are placed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// When the first attempt began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// When the trial reached a final phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
    /// The best valid point of the first scenario, as `kubectl get` shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    pub failure: Option<Failure>,
    /// The faults of the infrastructure that this trial met.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub incidents: Vec<Incident>,
    /// The latest failures that were followed by a request to run the trial again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_failures: Vec<Incident>,
    /// The servers of the latest attempt.
    #[serde(default)]
    pub replicas: Vec<Replica>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<EngineInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<InputFiles>,
    /// The finished points, of every attempt.
    #[serde(default)]
    pub points: Vec<Point>,
    /// The scenarios that ended before their last point, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cut_short: Vec<Shortfall>,
    /// What the trial has used, up to its latest change of phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_hours: Option<GpuHours>,
    /// Its latest phases, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<PhaseTime>,
    /// What the state machine needs to carry on after a restart. Not part of the interface.
    #[serde(default, skip_serializing_if = "Progress::is_empty")]
    pub progress: Progress,
    /// `Complete`, `Failed` and `Finished`, for `kubectl wait`. `Finished` is true in every final phase.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    /// With its unit.
    pub throughput: String,
    /// The load that it was measured at.
    pub load: String,
    /// The median latency of a request.
    pub latency: String,
}

impl TrialStatus {
    /// Whether the budget left loads of this scenario unmeasured.
    pub fn ran_out_in(&self, scenario: &str) -> bool {
        self.cut_short.iter().any(|cut| cut.reason == CutReason::Budget && cut.scenario == scenario)
    }

    /// Whether it is looking for nodes, or is between two tries at that.
    pub fn waits_for_nodes(&self) -> bool {
        self.progress.queued_since.is_some()
            && (self.phase != Phase::Placing || self.nodes.is_empty())
    }

    pub fn holds_gpus(&self) -> bool {
        self.timeline.last().is_some_and(|stint| stint.to.is_none() && stint.holds_gpus)
    }

    /// Whether it ended without an answer that running it again might give.
    pub fn is_worth_retrying(&self) -> bool {
        self.phase == Phase::Failed
            || (self.phase == Phase::Succeeded && !self.points.iter().any(|point| point.valid))
    }
}

/// A scenario whose remaining points were not measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shortfall {
    /// The scenario's name.
    pub scenario: String,
    /// `CannotWin` or `Budget`.
    pub reason: CutReason,
    /// The figures behind that.
    pub message: String,
}

/// Something that went wrong in one attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Incident {
    /// The attempt that met it.
    pub attempt: u32,
    /// The kind of failure.
    pub reason: Reason,
    /// What happened.
    pub message: String,
    /// When it happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    /// Where it happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

/// One server, from its start to its stop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Replica {
    pub index: u32,
    /// Which of its replica's servers this is, where the layout has `nodes`. 0 leads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The node that it ran on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// UUIDs where NVML gives them; otherwise, on one machine, device or core numbers.
    pub gpus: Vec<String>,
    pub port: u16,
    /// The image that it ran, with its digest, as the kubelet gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_id: Option<String>,
    /// Model, driver and power limit of each GPU.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<GpuDevice>,
    /// The model of its GPUs, from NVML or else from its node's labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_model: Option<String>,
    /// True if its node's labels say that the GPUs are time-sliced or shared through MPS.
    #[serde(skip_serializing_if = "is_false")]
    pub gpus_shared: bool,
    /// What could not be read about the GPUs, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_note: Option<String>,
    /// True if the GPUs were shown to be free before the start; absent if that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus_were_free: Option<bool>,
    /// From starting the process to its first healthy answer. Only a leader is asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub startup_seconds: Option<f64>,
    /// The last signal that was needed; absent if the server ended by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<Signal>,
    /// From the first signal until the last process was gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_seconds: Option<f64>,
    /// Whether GPU memory went back to its baseline; absent if that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus_released: Option<bool>,
    /// From the last process being gone until the memory was back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release_seconds: Option<f64>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Signal {
    #[serde(rename = "SIGINT")]
    Interrupt,
    #[serde(rename = "SIGTERM")]
    Terminate,
    #[serde(rename = "SIGKILL")]
    Kill,
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// When the current phase, or wait within it, began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// When the search for a node began, over attempts that were given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placing_since: Option<Timestamp>,
    /// The same, but never restarted while other trials are in the way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued_since: Option<Timestamp>,
    /// The size of node that the servers are spread for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus_per_node: Option<u32>,
    /// Whether a node has been left to a trial that had waited longer.
    #[serde(skip_serializing_if = "is_false")]
    pub yielded: bool,
    /// Which share of one machine's devices and ports the trial has.
    #[serde(skip_serializing_if = "is_zero")]
    pub lane: u32,
    /// When one server of a replica was first seen to have failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing_since: Option<Timestamp>,
    /// The end of the back-off before the next attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// Faults that were answered with another attempt.
    #[serde(skip_serializing_if = "is_zero")]
    pub retries: u32,
    /// How long the running servers may take to stop, kept in case the sweep is edited.
    #[serde(skip_serializing_if = "is_zero")]
    pub stop_seconds: u32,
    /// What follows once the servers have stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    /// Up to when `gpuHours` counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accounted_until: Option<Timestamp>,
    /// The budget that cut the trial short. It goes on when that changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// The sweep's limits and retry request when the trial last ran. A failed trial runs again when they change.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub retry_key: String,
}

impl Progress {
    pub fn leave_the_queue(&mut self) {
        (self.placing_since, self.queued_since, self.yielded) = (None, None, false);
    }

    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

pub(super) fn is_zero(count: &u32) -> bool {
    *count == 0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Ending {
    Succeed,
    Fail,
    Retry,
    Replace,
    Pause,
}
