//! How busy a point kept the router, and each side of a disaggregated layout.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ServerRole;

/// One side of a disaggregated layout. Each figure is a mean over the point and the side's replicas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SideUsage {
    /// `prefill` or `decode`.
    pub role: ServerRole,
    /// The fraction of the time in which a replica had a request running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_share: Option<f64>,
    /// The percentage of the time in which a GPU was running a kernel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_utilization_percent: Option<f64>,
    /// The milliseconds that a request spent on this side, by the engine's own count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<f64>,
    /// The number of requests running in one replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running_requests: Option<f64>,
    /// The number of requests waiting in one replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_depth: Option<f64>,
    /// The fraction of one replica's KV cache that was in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_cache_usage: Option<f64>,
}

/// The side of a disaggregated layout that limited a point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Bottleneck {
    /// `prefill` or `decode`.
    pub role: ServerRole,
    /// True if decode was waiting for the KV cache to arrive, which no ratio of the sides improves.
    #[serde(default, rename = "transfer", skip_serializing_if = "super::is_false")]
    pub is_transfer: bool,
    /// The figures that show it.
    pub message: String,
}

/// The router's use of the CPU during a point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RouterUsage {
    /// The cores that it used, on average.
    pub cores: f64,
    /// The fraction of the time in which its busiest thread was running, or waiting for a core.
    pub busiest_thread: f64,
}
