//! What a trial really ran with, where its spec does not say.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The engine that a trial's first server ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EngineInfo {
    /// As the running server gave it; absent if it has no route for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The variables that engines and their libraries read, declared or inherited. A secret is `[secret]`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
}
