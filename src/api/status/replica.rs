//! What is recorded of each server of a trial.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GpuDevice, ServerRole, is_false};

pub fn server_name(role: ServerRole, replica: u32, rank: Option<u32>) -> String {
    let stage = rank.map(|rank| format!(" stage {rank}")).unwrap_or_default();
    match role {
        ServerRole::Both => format!("replica {replica}{stage}"),
        ServerRole::Router => "the router".into(),
        side => format!("{side} replica {replica}{stage}"),
    }
}

/// One server, from its start to its stop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Replica {
    /// The index of the replica that this server belongs to, from 0. Decode replicas are numbered after the prefill replicas.
    pub index: u32,
    /// `prefill` or `decode` in a disaggregated layout, or `router`.
    #[serde(skip_serializing_if = "ServerRole::is_both")]
    pub role: ServerRole,
    /// If the replica spans nodes, which of its servers this is. Rank 0 is the leader.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The node that it ran on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The UUIDs of its GPUs. If the driver does not give those, `gpusweep run` lists device or core numbers.
    pub gpus: Vec<String>,
    /// The server's HTTP port.
    pub port: u16,
    /// The image that it ran, with its digest, as the kubelet gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_id: Option<String>,
    /// Model, driver and power limit of each GPU.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<GpuDevice>,
    /// The model of its GPUs, from the driver or else from its node's labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_model: Option<String>,
    /// True if its node's labels say that the GPUs are time-sliced or shared through MPS.
    #[serde(skip_serializing_if = "is_false")]
    pub gpus_shared: bool,
    /// What could not be read about the GPUs, and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_note: Option<String>,
    /// True if the GPUs were shown to be free before the start. It is absent if that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus_were_free: Option<bool>,
    /// The seconds from starting the process until it was healthy. In a replica that spans nodes, only the leader has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub startup_seconds: Option<f64>,
    /// True if its caches of weights and kernels had files before the start, and gained none while it loaded. False if one gained files. It is absent if that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm_start: Option<bool>,
    /// The caches that gained files while it loaded, such as `weights` or `triton`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub caches_filled: Vec<String>,
    /// The last signal that was needed to stop the server. It is absent if the server ended by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<Signal>,
    /// The seconds from the first signal until the last process had exited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_seconds: Option<f64>,
    /// True if the GPUs' memory use went back to what it was before the start. It is absent if that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus_released: Option<bool>,
    /// The seconds from the exit of the last process until the memory was free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release_seconds: Option<f64>,
}

impl Replica {
    pub fn name(&self) -> String {
        server_name(self.role, self.index, self.rank)
    }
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
