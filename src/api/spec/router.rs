//! `spec.router`: the process in front of the replicas.

use std::fmt;

use k8s_openapi::api::core::v1::EnvVar;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Object, Scalar, Span};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Router {
    /// The router, whose preset builds its command. Default: `custom` if `command` is set, and otherwise the engine's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<RouterKind>,
    /// How the router chooses a replica, by the router's own name for it, such as `cache_aware`. A command of your own gets it as `$(SWEEP_POLICY)`. Default: `round_robin`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub policy: Option<String>,
    /// The router's container image. Default: the server's image, or gpusweep's own for the `simulated` router.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Replaces the preset's whole command. Variables such as `$(SWEEP_WORKERS)` are expanded. It does not run in a shell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<Scalar>,
    /// Arguments added to the command.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Scalar>,
    /// Environment variables, written as for a container.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// How to tell that the router has started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<RouterHealth>,
    /// A pod template that is merged into the router's pod. The main container is named `router`. A variant's template replaces that of `spec.router`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<Object>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RouterKind {
    Vllm,
    Sglang,
    Simulated,
    Custom,
}

impl fmt::Display for RouterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RouterHealth {
    /// The HTTP path that answers with a 2xx status once the router can reach its replicas. Default: `/readiness` for `sglang`, and otherwise `/health`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024), regex(pattern = "^/"))]
    pub path: Option<String>,
    /// How long the router may take to become healthy. Default: 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
}
