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
    /// The engine, whose preset builds the server's command. With `custom`, you must set `command`.
    pub engine: Engine,
    /// The server's container image, which is used unmodified and needs glibc 2.17 or newer. On a cluster, every engine except `simulated` needs one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The model that the server loads, and that requests name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Replaces the preset's whole command. Variables such as `$(SWEEP_TP)` are expanded. It does not run in a shell.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<Scalar>,
    /// Arguments added to the command.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Scalar>,
    /// Environment variables, written as for a container. `gpusweep run` reads a `valueFrom` variable from its own environment.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// The server's HTTP port. If replicas share a network, as on one machine, each further server uses a port 10 higher, or at least 30 higher with `dp` or in a disaggregated layout.
    #[schemars(range(min = 1, max = 65535))]
    pub port: u16,
    /// How to tell that a replica has started.
    pub health: Health,
    /// The timeouts for stopping a server, which gets SIGINT, then SIGTERM, then SIGKILL.
    pub stop: Stop,
    /// How much memory a GPU with no compute process may have in use, and still count as free. Raise it for a GPU that drives a display.
    pub idle_gpu_memory: String,
    /// The resources to request for each GPU of a server's pod, such as `{cpu: 8, memory: 64Gi}`. The pod's limits are the same as its requests.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub resources_per_gpu: BTreeMap<String, Scalar>,
    /// Where servers on a cluster keep downloaded weights and compiled kernels for later trials. Default: kernels go to a claim that already has one of the server's caches, or else to `output.volume` if that is a claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<Cache>,
    /// A pod template that is merged into each server and scout pod. Containers, volumes and variables are merged by name. The main container is named `server`.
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
            cache: None,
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

/// Where servers keep downloaded weights and compiled kernels for later trials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cache {
    /// A pod volume without its name, such as `{persistentVolumeClaim: {claimName: models}}`. It gets each cache that has no variable or volume of its own, in a folder named after the namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume: Option<Object>,
    /// If false, gpusweep moves no cache to any volume.
    pub reuse: bool,
}

impl Default for Cache {
    fn default() -> Self {
        Self { volume: None, reuse: true }
    }
}

/// How to tell that a replica has started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Health {
    /// The HTTP path that answers with a 2xx status once the model is loaded.
    #[schemars(length(max = 1024), regex(pattern = "^/"))]
    pub path: String,
    /// How long a server may take to become healthy, including the download of its model.
    pub timeout: Span,
}

impl Default for Health {
    fn default() -> Self {
        Self { path: "/health".into(), timeout: Span::seconds(1800) }
    }
}

/// The timeouts of the stop sequence. Each wait ends as soon as the processes have exited.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Stop {
    /// How long the server has to exit after SIGINT. Its process group then gets SIGTERM.
    pub interrupt_grace: Span,
    /// How long the processes have to exit after SIGTERM. Every remaining descendant then gets SIGKILL.
    pub terminate_grace: Span,
    /// How long to wait for the GPUs' memory to be free, both before a server starts and after it has exited.
    pub release_timeout: Span,
    /// How long a server with no load keeps running when it hears nothing from the operator. It then stops, and its trial continues when an operator returns.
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
    /// The longest that the whole stop sequence can take, with room for the steps between its waits.
    pub fn longest(&self) -> Duration {
        self.interrupt_grace.0
            + self.terminate_grace.0
            + self.release_timeout.0
            + Duration::from_secs(15)
    }
}
