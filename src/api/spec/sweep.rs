//! The top of the spec, and the axes that it crosses.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::EnvVar;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Budget, Engine, Object, Objective, Scalar, Server, Span, Workload};

/// Which servers to try on which GPUs, and the load to measure them under.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.layouts) || self.layouts.all(l, !has(l.tp) || l.tp <= self.gpus)",
    "message": "a layout's tp is more than spec.gpus",
    "fieldPath": ".layouts",
}]))]
pub struct SweepSpec {
    /// How many GPUs each trial carves into replicas.
    #[schemars(range(min = 1, max = 4096))]
    pub gpus: u32,
    /// The resource that counts as a GPU: any extended resource, or `cpu` to carve cores.
    #[serde(default = "nvidia_gpu")]
    #[schemars(length(min = 1, max = 253))]
    pub resource: String,
    /// The ways to carve the GPUs. Default: each power of two that divides `gpus` as TP, largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub layouts: Vec<LayoutSpec>,
    /// The things to serve, each tried in every layout. Default: one, named `default`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub variants: Vec<Variant>,
    /// More axes, crossed with the layouts, the variants and each other.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub matrix: Vec<Axis>,
    /// Candidates to leave out. An entry excludes those that match all of its fields.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024))]
    pub exclude: Vec<Exclusion>,
    /// How to start, check and stop one replica.
    #[serde(default)]
    pub server: Server,
    /// The requests to send.
    #[serde(default)]
    pub workload: Workload,
    /// What counts as serving well.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objective: Option<Objective>,
    /// The most that the sweep may spend.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// How a trial gets its nodes. One machine ignores this.
    #[serde(default)]
    pub placement: Placement,
    /// Where pods keep what is too large for a status. One machine uses `--out` instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Output>,
    /// Fresh server starts per candidate. Repeats go round the whole list of candidates.
    #[serde(default = "once")]
    #[schemars(range(min = 1, max = 10000))]
    pub repeats: u32,
    /// How many trials may run at once, each on `gpus` GPUs of its own.
    #[serde(default = "once")]
    #[schemars(range(min = 1, max = 1024))]
    pub parallelism: u32,
    /// Stops the running trials and starts no other. Measured points are kept, and a trial goes on from them later.
    #[serde(default)]
    pub suspend: bool,
}

impl SweepSpec {
    pub const DEFAULT_RESOURCE: &str = "nvidia.com/gpu";

    pub fn objective(&self) -> Objective {
        self.objective.clone().unwrap_or_default()
    }

    pub fn carves_cores(&self) -> bool {
        self.resource == "cpu"
    }

    /// One of what `gpus` counts, in words.
    pub fn device(&self) -> &'static str {
        if self.carves_cores() { "core" } else { "GPU" }
    }
}

fn nvidia_gpu() -> String {
    SweepSpec::DEFAULT_RESOURCE.into()
}

fn once() -> u32 {
    1
}

/// One way to carve the GPUs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LayoutSpec {
    /// Default: made from the numbers, such as `tp4x2` for two replicas at TP 4.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub name: Option<String>,
    /// Tensor-parallel size. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub tp: Option<u32>,
    /// Pipeline-parallel size. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub pp: Option<u32>,
    /// Default: `tp` × `pp`. Set more where the engine uses the rest, say for sequence parallelism.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub gpus_per_replica: Option<u32>,
    /// How many nodes each replica spans, with one server and an equal share of its GPUs on each. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub nodes: Option<u32>,
    /// Default: as many as fit in `gpus`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub replicas: Option<u32>,
    /// Arguments added for this layout, after `server.args`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Scalar>,
}

/// One thing to serve: a model, a precision or an engine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Variant {
    /// The variant's name in results.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Replaces `server.engine`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<Engine>,
    /// Replaces `server.image`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Replaces `server.model`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Replaces `server.command`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<Scalar>,
    /// Arguments added after those of the server and the layout.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Scalar>,
    /// Variables added to `server.env`. One of the same name is replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// Axes added for this variant. One for the same flag or variable as in `spec.matrix` replaces it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub matrix: Vec<Axis>,
    /// Merged over `spec.workload`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Workload>,
}

/// A flag or an environment variable, and the values to try.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.flag) != has(self.env)",
    "message": "set exactly one of flag and env",
}]))]
pub struct Axis {
    /// A flag, passed with each value. `true` turns it on. `false` turns it off, also where `server.args` or the engine's default has it on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128))]
    pub flag: Option<String>,
    /// An environment variable, set to each value.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128))]
    pub env: Option<String>,
    /// Text, numbers or booleans.
    #[schemars(length(min = 1, max = 10000))]
    pub values: Vec<Scalar>,
}

impl Axis {
    /// The flag or variable, which names the axis in results and in `exclude`.
    pub fn key(&self) -> &str {
        self.flag.as_deref().or(self.env.as_deref()).unwrap_or_default()
    }
}

/// Candidates to leave out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exclusion {
    /// A variant's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// A layout's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<String>,
    /// Values by flag or variable, such as `{--max-num-seqs: 256}`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub matrix: BTreeMap<String, Scalar>,
}

/// How a trial gets its nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    /// Finds each node with one short-lived pod as large as all of its servers together. Turn it off under a gang scheduler.
    pub scout: bool,
    /// How long a trial waits for a node and its image. Up to 48 hours behind other trials do not count.
    pub timeout: Span,
    /// How long a trial may hold some of its nodes while it waits for the rest. It then gives them up, and starts over.
    pub partial_timeout: Span,
    /// The size of the nodes to spread replicas over. Default: the largest that the pods may run on; with none, as large as the trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub gpus_per_node: Option<u32>,
    /// Lets trials that fit on a node together share it, and so its CPU, memory bandwidth and power. Both sweeps must allow it.
    pub share_nodes: bool,
}

impl Default for Placement {
    fn default() -> Self {
        Self {
            scout: true,
            timeout: Span::seconds(3600),
            partial_timeout: Span::seconds(600),
            gpus_per_node: None,
            share_nodes: false,
        }
    }
}

/// Where pods keep what is too large for a status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Output {
    /// A pod volume without its name, such as `{persistentVolumeClaim: {claimName: sweeps}}`. Each server's whole log goes to `logs/TRIAL/` in it, and a record of each request to `requests/TRIAL/`.
    pub volume: Object,
}
