//! What is recorded of each server of a trial.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GpuDevice, is_false};

pub fn server_name(replica: u32, rank: Option<u32>) -> String {
    format!("replica {replica}{}", rank.map(|rank| format!(" stage {rank}")).unwrap_or_default())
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
