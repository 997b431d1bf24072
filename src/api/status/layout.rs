//! A layout with every number filled in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How the GPUs are divided among replicas.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    /// The layout's name.
    pub name: String,
    /// Tensor-parallel size.
    pub tp: u32,
    /// Pipeline-parallel size.
    pub pp: u32,
    /// How many replicas run together.
    pub replicas: u32,
    /// How many GPUs, or cores, each replica has.
    pub gpus_per_replica: u32,
    /// How many nodes each replica spans.
    pub nodes: u32,
}
