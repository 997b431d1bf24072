//! What a trial really ran with, where its spec does not say.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_zero;
use crate::api::spec::Object;

/// `sha256:…` for each file, by its path.
pub type Digests = BTreeMap<String, String>;

/// The dataset, trace, tokenizer and uploads that a trial's requests were made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InputFiles {
    /// The SHA-256 of each file, by its path. The trial is measured again when one changes.
    pub digests: Digests,
    /// When a client of the trial first read these versions of the files.
    pub read_at: Option<Timestamp>,
    /// The file that has changed. It is set while the trial is stopping, to be measured again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<String>,
    /// How often the trial has been measured again because a later trial found that a file had changed.
    #[serde(skip_serializing_if = "is_zero")]
    pub reruns: u32,
}

impl InputFiles {
    /// Those of these files that have another digest `now`.
    pub fn changes<'a>(&'a self, now: &Digests) -> impl Iterator<Item = &'a String> {
        let differs =
            move |(path, old): &(&String, &String)| now.get(*path).is_some_and(|new| new != *old);
        self.digests.iter().filter(differs).map(|(path, _)| path)
    }
}

/// The engine that a trial's first server ran.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EngineInfo {
    /// The version that the running server reported. It is absent if the server has no route for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The server's environment variables that engines and their libraries read, whether declared or inherited. Secrets appear as `[secret]`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
}

/// What a tuned sweep's server read of its model before it started. It shows which candidates cannot run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelFiles {
    /// The model's `config.json`, without its lists.
    pub config: Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weights: Option<StoredWeights>,
    /// The routed experts in each layer, which is 0 for a dense model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub experts: Option<u64>,
}

/// The weights as they are on disk.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoredWeights {
    /// Their size.
    pub bytes: f64,
    /// The bits for each parameter of a checkpoint that is not quantized, where its files say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bits: Option<f64>,
    /// True if the size is that of the files, and false if it is what their index states.
    pub is_measured: bool,
}
