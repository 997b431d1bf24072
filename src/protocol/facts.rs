//! What the workers can find out before a model loads.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::api::status::ModelFiles;

/// The files that a server's command names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerFiles {
    /// A folder or a GGUF file, unless it is a name to download.
    pub model: Option<PathBuf>,
    /// Whether to read the sizes of the model's weights, which opens each of its files.
    pub reads_sizes: bool,
    /// The engine's own configuration file.
    pub config: Option<PathBuf>,
}

/// What a server will find where it runs. What could not be read is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerFacts {
    /// The longest context that the model's files allow.
    pub context_tokens: Option<u64>,
    pub has_chat_template: Option<bool>,
    /// The routed experts in each of its layers, which is 0 for a dense model.
    pub experts: Option<u64>,
    /// Also from a download that an earlier trial has left in the server's cache.
    pub model: Option<ModelFiles>,
    /// The content of the engine's configuration file.
    pub config: Option<serde_json::Value>,
    /// The variables of the environment that an engine reads in place of a flag.
    pub variables: BTreeMap<String, String>,
}

/// What one scenario will send.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PromptFacts {
    /// The distinct requests in its file.
    pub file_requests: Option<u64>,
    /// How that file was read, in a sentence.
    pub file_reading: Option<String>,
    /// Item `n` is a length in tokens that more than `n`% of the prompts reach. Empty if not text.
    pub prompt_tokens: Vec<u64>,
    /// The same for prompt and reply together.
    pub total_tokens: Vec<u64>,
}
