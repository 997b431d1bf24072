//! Opens a model's files, and reads those that are JSON.

use std::{fs::File, io::Read, path::Path};

use serde_json::Value;

/// The safetensors index of a model with hundreds of experts takes several MiB.
const MAX_JSON_BYTES: u64 = 64 << 20;

/// Only a plain file: opening a pipe would block, and take what is meant for the server.
pub fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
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
