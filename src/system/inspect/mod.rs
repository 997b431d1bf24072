//! Reads what a server will find where it runs: its model's files, its configuration file and its
//! environment. Whatever is missing or unreadable is left for the engine to report.

mod folder;
mod gguf;

use std::{fs::File, io::Read, path::Path};

use serde_json::Value;

use crate::{
    engines::stands_for_a_flag,
    protocol::{ServerFacts, ServerFiles},
};

/// The safetensors index of a model with hundreds of experts takes several MiB.
const MAX_JSON_BYTES: u64 = 64 << 20;
/// The content travels in the agent's reports.
const MAX_CONFIG_BYTES: u64 = 64 << 10;

pub fn server(files: &ServerFiles) -> ServerFacts {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .filter(|(name, _)| stands_for_a_flag(name));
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
        ..ServerFacts::default()
    }
}

/// Only a plain file: opening a pipe would block, and take what is meant for the server.
pub fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

fn read_config(path: &Path) -> Option<Value> {
    let file = open(path)?;
    let is_small = file.metadata().ok()?.len() <= MAX_CONFIG_BYTES;
    is_small.then(|| serde_yaml::from_reader(file).ok())?
}

/// Null if the folder has no such JSON file.
pub fn json_in(folder: &Path, name: &str) -> Value {
    let path = folder.join(name);
    path.is_file().then(|| read_json(&path).ok()).flatten().unwrap_or_default()
}

pub fn read_json(path: &Path) -> Result<Value, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_JSON_BYTES).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|error| format!("{} is not JSON: {error}", path.display()))
}
