//! `spec.workload`: the requests to send, and how overlays of it combine.
//!
//! No field here has a schema default: the API server would write it into every overlay, where it
//! would hide the value underneath.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::SecretKeySelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Class, Columns, Images, MAX_CLASSES, Object, Scalar, Span, TimeUnit, Tokens};

/// The requests to send.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    #[serde(flatten)]
    pub traffic: Traffic,
    /// Named kinds of traffic, which are measured one after another on the same servers. Each can override the workload's fields. Default: one, named `default`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub scenarios: Vec<Scenario>,
    /// How many client processes share the load. Each uses one core. Default: one for each replica, or one in total with `leastOpen` routing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub clients: Option<u32>,
    /// Where to find the key that is sent as a bearer token. The key never appears in results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key: Option<ApiKey>,
    /// For `api: command`: the image that contains the program. Default: the server's image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// A pod template that is merged into each client pod. The main container is named `client`.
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
        "rule": "(has(self.concurrency) ? 1 : 0) + (has(self.concurrencyPerReplica) ? 1 : 0) + (has(self.rate) ? 1 : 0) + (has(self.trace) ? 1 : 0) <= 1",
        "message": "set only one of concurrency, concurrencyPerReplica, rate and trace",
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
    /// The length of each synthetic prompt, in tokens: a number, `{min, max}`, `{mean, stddev}`, or `{distribution: lognormal, mean, stddev}`. Text and embeddings only. Default: 1024, or 128 for each input to embed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<Tokens>,
    /// The length of each reply, in the same forms as `inputTokens`. Text only. Default: the length of a dataset's recorded reply, or else 256.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<Tokens>,
    /// For `api: embeddings`: how many inputs each request has. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 2048))]
    pub batch_size: Option<u32>,
    /// The fraction at the start of each synthetic prompt that is the same for the whole scenario, as a system prompt would be. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub shared_prefix: Option<f64>,
    /// How many different shared prefixes there are. Each prompt has one of them, at random. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub shared_prefix_count: Option<u32>,
    /// How many requests each synthetic conversation has, in the same forms as `inputTokens`, up to 1000. Each has the earlier messages, the server's replies to them, and a new message of `inputTokens`. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turns: Option<Tokens>,
    /// The time from the end of a reply to the next turn of its conversation, whether that is synthetic or from a file. Default: 0s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub think_time: Option<Span>,
    /// For `api: chat`: synthetic pictures to send with each request. No two are the same. Default: none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub images: Option<Images>,
    /// The path of a `tokenizer.json`, or of its folder, where the clients run. It gives synthetic prompts their exact length. Default: the server's `/tokenize` route is used, or else its `usage`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub tokenizer: Option<String>,
    /// In place of synthetic prompts: the path of a file of prompts, where the clients run. It may be JSON, JSON Lines, CSV, Parquet or text, and may be gzipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub dataset: Option<String>,
    /// Names the columns of the `dataset` or `trace`, where its own names are not recognised.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<Columns>,
    /// Starts the dataset again when it runs out. The server's prefix cache may then serve the repeated prompts. Default: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reuse_prompts: Option<bool>,
    /// The seed for random prompts, lengths, order and arrival times. Each repeat derives its own seed from it. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 2_147_483_647))]
    pub seed: Option<u32>,
    /// How a video request is sent: `json` for SGLang, `multipart` for vllm-omni. Default: `json`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dialect: Option<Dialect>,
    /// Files to upload with each `multipart` video request, or with each image request. Image requests then go to `/v1/images/edits`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub files: Option<Vec<InputFile>>,
    /// HTTP headers to send with each request. Put secrets in `apiKey`, not here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers: Option<BTreeMap<String, String>>,
    /// For `api: command`: your benchmark program, which runs once for each replica and point. Variables such as `$(SWEEP_URL)` are expanded.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub command: Option<Vec<Scalar>>,
    /// Fields to merge into each request's JSON. A null removes a field that gpusweep would send.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Object>,
    /// Classes of requests that are sent together, by weight. Each has its own figures, and a load meets the SLO only if every class does. An empty list removes an inherited mix.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_CLASSES))]
    pub mix: Option<Vec<Class>>,
    /// How many requests each point measures, over all replicas. If the concurrency ladder chooses the loads, this is a minimum. Default: chosen from the variation in lengths and the SLO, or the whole `trace`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub requests: Option<u32>,
    /// In place of `requests`: how long each point keeps starting new requests. Those still in flight then finish, and are counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
    /// How many requests to keep in flight, over all replicas. Each value is one point. Default: for text, the concurrency ladder finds the best value; otherwise, one for each replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 100), inner(range(min = 1, max = 1_000_000)))]
    pub concurrency: Option<Vec<u32>>,
    /// In place of `concurrency`: how many requests to keep in flight on each replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 100), inner(range(min = 1, max = 100_000)))]
    pub concurrency_per_replica: Option<Vec<u32>>,
    /// In place of `concurrency`: how many requests to send per second over all replicas, however slowly the server answers. Each value is one point.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 100), inner(range(min = 0.00001, max = 1_000_000)))]
    pub rate: Option<Vec<f64>>,
    /// Whether the requests of a `rate` arrive at random times (`poisson`) or evenly spaced (`constant`). Default: `poisson`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arrival: Option<Arrival>,
    /// The shape of the gamma distribution that the gaps between random arrivals follow, as in `vllm bench serve`. Below 1 requests come in bursts, and above 1 more evenly. Default: 1, which is Poisson.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.01, max = 1000))]
    pub burstiness: Option<f64>,
    /// In place of `concurrency`: the path of a file of timestamped requests to replay, where the clients run. It has the formats of a `dataset`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub trace: Option<String>,
    /// How many times faster than recorded to replay the `trace`. Each value is one point. Default: 1, or with `objective.search` the highest speed that meets the SLO.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 100), inner(range(min = 0.001, max = 1_000_000)))]
    pub trace_speed: Option<Vec<f64>>,
    /// The unit of the `trace`'s timestamps, if they are numbers. Default: the unit that the file shows. A file that leaves it in doubt is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace_time_unit: Option<TimeUnit>,
    /// How many tokens each of a file's `hash_ids` stands for. Default: the power of two that fits the prompts' lengths.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub trace_block_tokens: Option<u32>,
    /// `equalShares` gives each replica the same number of requests. `leastOpen` sends each request to the replica with the fewest open ones. Default: `leastOpen` for `rate` and `trace`, and otherwise `equalShares`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routing: Option<Routing>,
    /// A point is not valid if more than this fraction of its requests fail. Default: 0.01.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub max_failed_share: Option<f64>,
    /// How many unmeasured requests each replica gets before a scenario's first point. 0 turns off all warm-up, including that of each point. Default: 1, or 0 for `api: command`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 100_000))]
    pub warmup_requests: Option<u32>,
    /// The time between polls of a video job. Its latency is only known this precisely. Default: 1s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll_interval: Option<Span>,
    /// How long one request may take. Default: 2h.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    /// The trial fails if a replica with open requests makes no progress for this long. Default: 30m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stall_timeout: Option<Span>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    #[default]
    Json,
    Multipart,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Arrival {
    #[default]
    Poisson,
    Constant,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Routing {
    #[default]
    EqualShares,
    LeastOpen,
}

/// A file to upload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InputFile {
    /// The name of the form field, such as `input_reference` or `image`.
    #[schemars(length(min = 1))]
    pub field: String,
    /// The path of the file, where the clients run.
    #[schemars(length(min = 1))]
    pub path: String,
}

/// Where to get an API key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.env) != has(self.secretKeyRef)",
    "message": "set exactly one of env and secretKeyRef",
}]))]
pub struct ApiKey {
    /// The name of an environment variable of the clients that holds the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub env: Option<String>,
    /// The entry of a Secret that holds the key. `gpusweep run` reads the variable `GPUSWEEP_API_KEY` instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_key_ref: Option<SecretKeySelector>,
}

impl Workload {
    pub fn overlaid(&self, overlay: &Self) -> Self {
        let scenarios =
            if overlay.scenarios.is_empty() { &self.scenarios } else { &overlay.scenarios };
        Self {
            traffic: self.traffic.overlaid(&overlay.traffic),
            scenarios: scenarios.clone(),
            clients: overlay.clients.or(self.clients),
            api_key: overlay.api_key.clone().or(self.api_key.clone()),
            image: overlay.image.clone().or(self.image.clone()),
            pod_template: merged(&self.pod_template, &overlay.pod_template),
        }
    }
}

impl Traffic {
    /// This traffic with `overlay` on top. Setting one of a group of fields that exclude each
    /// other replaces the whole group.
    pub fn overlaid(&self, overlay: &Self) -> Self {
        let sets_load = overlay.concurrency.is_some()
            || overlay.concurrency_per_replica.is_some()
            || overlay.rate.is_some()
            || overlay.trace.is_some();
        let spaces_evenly = overlay.arrival == Some(Arrival::Constant);
        let load = if sets_load { overlay } else { self };
        let length =
            if overlay.requests.is_some() || overlay.duration.is_some() { overlay } else { self };
        Self {
            api: overlay.api.or(self.api),
            input_tokens: overlay.input_tokens.or(self.input_tokens),
            output_tokens: overlay.output_tokens.or(self.output_tokens),
            body: merged(&self.body, &overlay.body),
            batch_size: overlay.batch_size.or(self.batch_size),
            mix: overlay.mix.clone().or(self.mix.clone()),
            requests: length.requests,
            duration: length.duration,
            concurrency: load.concurrency.clone(),
            concurrency_per_replica: load.concurrency_per_replica.clone(),
            rate: load.rate.clone(),
            trace: load.trace.clone(),
            trace_speed: overlay.trace_speed.clone().or(load.trace_speed.clone()),
            arrival: overlay.arrival.or(self.arrival.filter(|_| overlay.burstiness.is_none())),
            burstiness: overlay.burstiness.or(self.burstiness.filter(|_| !spaces_evenly)),
            turns: overlay.turns.or(self.turns),
            think_time: overlay.think_time.or(self.think_time),
            images: overlay.images.or(self.images),
            routing: overlay.routing.or(self.routing),
            shared_prefix: overlay.shared_prefix.or(self.shared_prefix),
            shared_prefix_count: overlay.shared_prefix_count.or(self.shared_prefix_count),
            tokenizer: overlay.tokenizer.clone().or(self.tokenizer.clone()),
            dataset: overlay.dataset.clone().or(self.dataset.clone()),
            columns: overlay.columns.clone().or(self.columns.clone()),
            trace_time_unit: overlay.trace_time_unit.or(self.trace_time_unit),
            trace_block_tokens: overlay.trace_block_tokens.or(self.trace_block_tokens),
            reuse_prompts: overlay.reuse_prompts.or(self.reuse_prompts),
            seed: overlay.seed.or(self.seed),
            dialect: overlay.dialect.or(self.dialect),
            files: overlay.files.clone().or(self.files.clone()),
            headers: [&self.headers, &overlay.headers]
                .into_iter()
                .flatten()
                .cloned()
                .reduce(|base, over| base.into_iter().chain(over).collect()),
            command: overlay.command.clone().or(self.command.clone()),
            max_failed_share: overlay.max_failed_share.or(self.max_failed_share),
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
