//! `spec.workload`: the requests to send, and how overlays of it combine.
//!
//! No field here has a schema default: the API server would write it into every overlay, where it
//! would hide the value underneath.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Object, Span};

/// The requests to send.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    #[serde(flatten)]
    pub traffic: Traffic,
    /// Named overlays of this workload, measured one after another on the same servers. Default: one, named `default`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub scenarios: Vec<Scenario>,
    /// How many client processes share the load. Default: one per replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub clients: Option<u32>,
    /// A pod template, merged into each client pod. The container is named `client`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<Object>,
}

/// A named kind of traffic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scenario {
    /// The scenario's name in results.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    #[serde(flatten)]
    pub traffic: Traffic,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!(has(self.concurrency) && has(self.concurrencyPerReplica))",
        "message": "set only one of concurrency and concurrencyPerReplica",
    },
    {
        "rule": "!(has(self.requests) && has(self.duration))",
        "message": "set only one of requests and duration",
    },
]))]
pub struct Traffic {
    /// The API to call. Default: `chat`, or `video` for the `sglang-diffusion` engine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api: Option<Api>,
    /// The length of each prompt. Text only. Default: 1024.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 10_000_000))]
    pub input_tokens: Option<u32>,
    /// The length of each reply. Text only. Default: 256.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 10_000_000))]
    pub output_tokens: Option<u32>,
    /// Merged into each request's JSON. A null removes a field that gpusweep would send.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Object>,
    /// Requests per point, over all replicas. Default: five for each one in flight.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub requests: Option<u32>,
    /// In place of `requests`: how long a point starts new requests. Those in flight then finish and count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
    /// Requests in flight over all replicas, one point each. Default: one per replica for video; for text, doubling until throughput stops growing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 100), inner(range(min = 1, max = 1_000_000)))]
    pub concurrency: Option<Vec<u32>>,
    /// In place of `concurrency`: requests in flight on each replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 100), inner(range(min = 1, max = 100_000)))]
    pub concurrency_per_replica: Option<Vec<u32>>,
    /// Requests of each scenario to each replica before timing starts, never counted. 0 trusts the health route. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 100_000))]
    pub warmup_requests: Option<u32>,
    /// The time between polls of a video job, and so the resolution of its latency. Default: 1s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll_interval: Option<Span>,
    /// How long one request may take. Default: 2h.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    /// How long a replica with open requests may make no progress at all before the trial fails. Default: 30m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stall_timeout: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Chat,
    Completions,
    Video,
}

impl Api {
    /// Whether replies are streams of tokens.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Chat | Self::Completions)
    }
}

impl Workload {
    pub fn overlaid(&self, overlay: &Self) -> Self {
        let scenarios =
            if overlay.scenarios.is_empty() { &self.scenarios } else { &overlay.scenarios };
        Self {
            traffic: self.traffic.overlaid(&overlay.traffic),
            scenarios: scenarios.clone(),
            clients: overlay.clients.or(self.clients),
            pod_template: merged(&self.pod_template, &overlay.pod_template),
        }
    }
}

impl Traffic {
    /// This traffic with `overlay` on top. Setting one of a group of fields that exclude each
    /// other replaces the whole group.
    pub fn overlaid(&self, overlay: &Self) -> Self {
        let sets_load = overlay.concurrency.is_some() || overlay.concurrency_per_replica.is_some();
        let load = if sets_load { overlay } else { self };
        let length =
            if overlay.requests.is_some() || overlay.duration.is_some() { overlay } else { self };
        Self {
            api: overlay.api.or(self.api),
            input_tokens: overlay.input_tokens.or(self.input_tokens),
            output_tokens: overlay.output_tokens.or(self.output_tokens),
            body: merged(&self.body, &overlay.body),
            requests: length.requests,
            duration: length.duration,
            concurrency: load.concurrency.clone(),
            concurrency_per_replica: load.concurrency_per_replica.clone(),
            warmup_requests: overlay.warmup_requests.or(self.warmup_requests),
            poll_interval: overlay.poll_interval.or(self.poll_interval),
            timeout: overlay.timeout.or(self.timeout),
            stall_timeout: overlay.stall_timeout.or(self.stall_timeout),
        }
    }
}

fn merged(base: &Option<Object>, overlay: &Option<Object>) -> Option<Object> {
    let Some(overlay) = overlay else { return base.clone() };
    let mut merged = base.clone().unwrap_or_default();
    merged.merge(overlay);
    Some(merged)
}

impl std::fmt::Display for Api {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
