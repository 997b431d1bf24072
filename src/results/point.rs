//! One scenario at one load level.

use std::{collections::BTreeMap, fmt};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::GpuUsage;
use crate::spec::Api;

/// One scenario at one load level, measured on all replicas at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Point {
    pub scenario: String,
    pub api: Api,
    pub load: Load,
    /// The trial's attempt, and so the start of its servers, that this was measured in.
    pub attempt: u32,
    /// When the first request was sent.
    pub started_at: Timestamp,
    /// From the first request sent to the last reply.
    pub duration_seconds: f64,
    #[serde(flatten)]
    pub figures: Figures,
    /// The energy of all the trial's GPUs; absent unless it is known for each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub energy_joules: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub energy_per_request_joules: Option<f64>,
    /// Per output token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub energy_per_token_joules: Option<f64>,
    /// Whether the figures can be trusted. Only valid points are ranked.
    pub valid: bool,
    /// Why the point is not valid, and what else to know about it.
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// The same figures for each replica.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replicas: Vec<ReplicaPoint>,
    /// Each GPU over the measured window.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gpus: Vec<GpuUsage>,
}

impl Point {
    /// What layouts are ranked by: output tokens per second for text, else requests per second.
    pub fn throughput(&self) -> Option<f64> {
        if self.api.is_text() {
            self.figures.output_tokens_per_second
        } else {
            self.figures.requests_per_second
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub requests: Requests,
    /// Successful requests per second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests_per_second: Option<f64>,
    /// Prompt tokens of the successful requests, by the server's count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    /// Reply tokens of the successful requests, by the server's count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens_per_second: Option<f64>,
    /// Time to the first chunk with text, reasoning or a tool call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttft_ms: Option<Percentiles>,
    /// (last chunk − first chunk) / (tokens − 1), one sample per request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tpot_ms: Option<Percentiles>,
    /// The gaps between chunks, pooled over requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub itl_ms: Option<Percentiles>,
    /// From sending a request to its last chunk, or to the poll that shows a video job completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<Percentiles>,
}

/// One replica's part of a point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplicaPoint {
    pub index: u32,
    /// From its first request to its last reply.
    pub duration_seconds: f64,
    #[serde(flatten)]
    pub figures: Figures,
}

/// The load over all replicas.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Load {
    /// Requests in flight.
    pub concurrency: u32,
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "concurrency {}", self.concurrency)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Requests {
    pub ok: u64,
    pub failed: u64,
    /// The failed requests, counted by what went wrong.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, u64>")]
    pub failed_by_kind: BTreeMap<FailureKind, u64>,
}

/// What went wrong with one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FailureKind {
    /// No connection, or it closed before a reply began.
    Connection,
    Timeout,
    /// HTTP 4xx: the server will not take this request.
    Refused,
    /// HTTP 5xx or 429.
    ServerError,
    /// An error event inside HTTP 200, or a failed video job.
    ErrorEvent,
    /// The reply broke off, or ended without a finish reason.
    Truncated,
    Malformed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Percentiles {
    pub mean: f64,
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    #[schemars(with = "String")]
    pub reason: WarningReason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WarningReason {
    RequestsFailed,
    ClientsOutOfStep,
    LoadNotDelivered,
    IdleReplica,
    TokensEstimated,
    Throttled,
    IdleGpu,
    GpuErrors,
    GpuReadingsMissing,
    DetailDropped,
}

impl fmt::Display for WarningReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
