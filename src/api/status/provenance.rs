//! What a trial really ran with, where its spec does not say.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_zero;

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
