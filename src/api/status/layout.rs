//! A layout with every number filled in.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::spec::RouterKind;

/// How the GPUs are divided among replicas.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    /// The layout's name.
    pub name: String,
    /// Tensor-parallel size. A disaggregated layout has this and the next three fields for each side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tp: Option<u32>,
    /// Pipeline-parallel size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pp: Option<u32>,
    /// Data-parallel size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dp: Option<u32>,
    /// Whether experts are spread over a replica's GPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ep: Option<bool>,
    /// How many replicas run together. A disaggregated layout counts as one, with the GPUs of both sides.
    pub replicas: u32,
    /// How many GPUs, or cores, each replica has.
    pub gpus_per_replica: u32,
    /// How many nodes each replica spans. For a disaggregated layout, it is the larger of the two sides' numbers.
    pub nodes: u32,
    /// The replicas that read prompts, in a disaggregated layout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefill: Option<Shape>,
    /// The replicas that generate replies, in a disaggregated layout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decode: Option<Shape>,
    /// The router that takes the load, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub router: Option<RouterChoice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Shape {
    /// Tensor-parallel size.
    pub tp: u32,
    /// Pipeline-parallel size.
    pub pp: u32,
    /// Data-parallel size.
    pub dp: u32,
    /// Whether experts are spread over a replica's GPUs.
    pub ep: bool,
    /// How many replicas run together.
    pub replicas: u32,
    /// How many GPUs, or cores, each replica has.
    pub gpus_per_replica: u32,
    /// How many nodes each replica spans.
    pub nodes: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RouterChoice {
    /// Which router it is.
    pub kind: RouterKind,
    /// How it chooses a replica. It is absent if the router's own command decides that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ServerRole {
    #[default]
    Both,
    Prefill,
    Decode,
    Router,
}

impl ServerRole {
    pub fn is_both(&self) -> bool {
        *self == Self::Both
    }

    /// Whether it reads prompts, and so has the prefix cache that counts.
    pub fn prefills(self) -> bool {
        matches!(self, Self::Both | Self::Prefill)
    }

    /// Whether it generates replies, and so sees each request to its end.
    pub fn decodes(self) -> bool {
        matches!(self, Self::Both | Self::Decode)
    }
}

impl fmt::Display for ServerRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for RouterChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        self.policy.iter().try_for_each(|policy| write!(f, ", {policy}"))
    }
}

impl Shape {
    pub fn gpus(&self) -> u32 {
        self.replicas.saturating_mul(self.gpus_per_replica)
    }
}

impl Layout {
    pub fn of_replicas(name: String, shape: Shape) -> Self {
        let Shape { tp, pp, dp, ep, replicas, gpus_per_replica, nodes } = shape;
        let (tp, pp, dp, ep) = (Some(tp), Some(pp), Some(dp), Some(ep));
        Self { name, tp, pp, dp, ep, replicas, gpus_per_replica, nodes, ..Self::default() }
    }

    pub fn disaggregated(name: String, prefill: Shape, decode: Shape) -> Self {
        Self {
            name,
            replicas: 1,
            gpus_per_replica: prefill.gpus().saturating_add(decode.gpus()),
            nodes: prefill.nodes.max(decode.nodes),
            prefill: Some(prefill),
            decode: Some(decode),
            ..Self::default()
        }
    }

    pub fn is_disaggregated(&self) -> bool {
        self.prefill.is_some()
    }

    /// The GPUs of all replicas. GPU-hours, scores and costs are counted on these.
    pub fn gpus(&self) -> u32 {
        self.replicas.saturating_mul(self.gpus_per_replica)
    }

    /// Replicas times their devices, such as `2 × 2 prefill + 1 × 4 decode`.
    pub fn division(&self) -> String {
        let product = |side: Shape| format!("{} × {}", side.replicas, side.gpus_per_replica);
        match self.prefill.zip(self.decode) {
            Some((prefill, decode)) => {
                format!("{} prefill + {} decode", product(prefill), product(decode))
            }
            None => format!("{} × {}", self.replicas, self.gpus_per_replica),
        }
    }
}
