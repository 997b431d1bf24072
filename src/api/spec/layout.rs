//! `spec.layouts`: the ways to divide the GPUs.

use k8s_openapi::api::core::v1::EnvVar;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Scalar;

/// One way to divide the GPUs among replicas.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LayoutSpec {
    /// The layout's name in results. Default: made from its numbers, such as `tp4x2` for two replicas at TP 4.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub name: Option<String>,
    #[serde(flatten)]
    pub shape: ShapeSpec,
    /// Arguments added for this layout, after `server.args`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Scalar>,
    /// The replicas that read prompts, in a disaggregated layout. It needs `decode`, and takes the place of the layout's own numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefill: Option<SideSpec>,
    /// The replicas that generate replies, in a disaggregated layout. It needs `prefill`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decode: Option<SideSpec>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShapeSpec {
    /// Tensor-parallel size. With `dp`, it is that of one attention rank. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub tp: Option<u32>,
    /// Pipeline-parallel size. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub pp: Option<u32>,
    /// Data-parallel size: the attention ranks in one replica. Each rank has its own batch and KV cache. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub dp: Option<u32>,
    /// Expert parallelism: spreads the experts of a mixture-of-experts model over a replica's `tp` × `dp` GPUs. Default: false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ep: Option<bool>,
    /// The GPUs of each replica. Set more than `tp` × `pp` × `dp` if the engine uses the rest for another kind of parallelism. Default: `tp` × `pp` × `dp`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub gpus_per_replica: Option<u32>,
    /// How many nodes each replica spans. Each node runs one server, with an equal share of the replica's GPUs. Default: 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub nodes: Option<u32>,
    /// How many replicas run together. Default: as many as fit in `gpus`. If neither side of a disaggregated layout sets it, prefill gets up to half of the GPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub replicas: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SideSpec {
    #[serde(flatten)]
    pub shape: ShapeSpec,
    /// Arguments added for this side, after those of the layout.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<Scalar>,
    /// Environment variables added for this side. They replace any of the same name in `server.env`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
}
