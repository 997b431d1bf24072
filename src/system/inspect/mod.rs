//! Reads what a server will find where it runs: its model's files, its configuration file and its
//! environment. Whatever is missing or unreadable is left for the engine to report.

mod files;
mod folder;
mod gguf;

use std::path::Path;

pub use files::{json_in, open, read_json};
use serde_json::Value;

use super::process;
use crate::{
    engines::stands_for_a_flag,
    protocol::{ServerFacts, ServerFiles},
};

/// The content travels in the agent's reports.
const MAX_CONFIG_BYTES: u64 = 64 << 10;

pub fn server(files: &ServerFiles) -> ServerFacts {
    let variables = process::environment().filter(|(name, _)| stands_for_a_flag(name));
    ServerFacts {
        config: files.config.as_deref().and_then(read_config),
        variables: variables.collect(),
        ..files.model.as_deref().map(model).unwrap_or_default()
    }
}

fn model(path: &Path) -> ServerFacts {
    if path.is_dir() {
        return folder_with(path, &json_in(path, "config.json"));
    }
    let context_tokens = open(path).and_then(gguf::context_length);
    ServerFacts { context_tokens, ..ServerFacts::default() }
}

/// The facts of a Hugging Face model whose `config.json` has been read.
pub fn folder_with(path: &Path, config: &Value) -> ServerFacts {
    ServerFacts {
        context_tokens: folder::context_tokens(config),
        has_chat_template: folder::has_chat_template(path, config),
        experts: folder::experts(config),
        ..ServerFacts::default()
    }
}

fn read_config(path: &Path) -> Option<Value> {
    let file = open(path)?;
    let is_small = file.metadata().ok()?.len() <= MAX_CONFIG_BYTES;
    is_small.then(|| serde_yaml::from_reader(file).ok())?
}
