//! `spec.server`: how one replica is started, checked and stopped.

use std::{collections::BTreeMap, fmt, time::Duration};

use k8s_openapi::api::core::v1::EnvVar;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Object, Scalar, Span};

/// How to start, check and stop one replica.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Server {
    /// The preset that writes the server's command. `custom` has none and needs `command`.
    pub engine: Engine,
    /// The server's image, used unmodified; it needs glibc 2.17 or newer. A cluster needs one for every engine but `simulated`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The model to load, and to name in requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Replaces the engine's whole command. `$(SWEEP_TP)` and the like are expanded; no shell is involved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<Scalar>,
    /// Arguments added to the command.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Scalar>,
    /// Variables, as in a container. One machine reads a `valueFrom` variable from its own environment.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// The server's HTTP port. Where replicas share a network, replica i gets this plus 10·i.
    #[schemars(range(min = 1, max = 65535))]
    pub port: u16,
    /// When a replica counts as started.
    pub health: Health,
    /// The waits of the stop ladder.
    pub stop: Stop,
    /// A GPU with no compute process counts as free up to this much used memory. Raise it for a GPU that drives a display.
    pub idle_gpu_memory: String,
    /// Requests per GPU, such as `{cpu: 8, memory: 64Gi}`, scaled by each pod's GPUs. They are also its limits.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub resources_per_gpu: BTreeMap<String, Scalar>,
    /// A pod template, merged into each server pod by name as `kubectl patch` does. The container is named `server`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<Object>,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            engine: Engine::Custom,
            image: None,
            model: None,
            command: Vec::new(),
            args: Vec::new(),
            env: Vec::new(),
            port: 30010,
            health: Health::default(),
            stop: Stop::default(),
            idle_gpu_memory: "512Mi".into(),
            resources_per_gpu: BTreeMap::new(),
            pod_template: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    Vllm,
    Sglang,
    SglangDiffusion,
    Trtllm,
    LlamaCpp,
    Simulated,
    Custom,
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// When a replica counts as started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Health {
    /// The route that answers 2xx once the model is loaded.
    #[schemars(length(max = 1024), regex(pattern = "^/"))]
    pub path: String,
    /// How long a server may take to answer there, download included.
    pub timeout: Span,
}

impl Default for Health {
    fn default() -> Self {
        Self { path: "/health".into(), timeout: Span::seconds(1800) }
    }
}

/// The waits of the stop ladder. Each ends as soon as its processes are gone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Stop {
    /// The wait after SIGINT to the server, before SIGTERM to its process group.
    pub interrupt_grace: Span,
    /// The wait after SIGTERM, before SIGKILL to every descendant.
    pub terminate_grace: Span,
    /// The wait for GPU memory to be free, after the processes are gone and before a server starts.
    pub release_timeout: Span,
    /// How long a server without load may hear nothing from the operator. It then stops, and its trial goes on when an operator returns.
    pub idle_timeout: Span,
}

impl Default for Stop {
    fn default() -> Self {
        Self {
            interrupt_grace: Span::seconds(120),
            terminate_grace: Span::seconds(30),
            release_timeout: Span::seconds(60),
            idle_timeout: Span::seconds(1800),
        }
    }
}

impl Stop {
    /// The longest that the whole ladder can take, with room for the steps between its waits.
    pub fn longest(&self) -> Duration {
        self.interrupt_grace.0
            + self.terminate_grace.0
            + self.release_timeout.0
            + Duration::from_secs(15)
    }
}
