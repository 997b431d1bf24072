//! Reads what a server will find where it runs: its model's files, its configuration file and its
//! environment. Whatever is missing or unreadable is left for the engine to report.

mod checkpoint;
mod files;
mod folder;
mod gguf;

use std::path::{Path, PathBuf};

pub use checkpoint::read as checkpoint;
use files::{json_in, open};
use serde_json::Value;

use super::process;
use crate::{
    api::status::ModelFiles,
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

/// `model` is a folder, or the name of a download that is in one of Hugging Face's `caches`.
pub fn model_files(model: &Path, caches: &[PathBuf]) -> Option<ModelFiles> {
    let downloaded = |cache: &PathBuf| {
        let repository = cache.join(format!("models--{}", model.to_str()?.replace('/', "--")));
        let commit = std::io::read_to_string(open(&repository.join("refs/main"))?).ok()?;
        Some(repository.join("snapshots").join(commit.trim()))
    };
    let folder =
        model.is_dir().then(|| model.into()).or_else(|| caches.iter().find_map(downloaded))?;
    let (model, _) =
        checkpoint(Some(&folder.join("config.json")).filter(|path| path.is_file())?).ok()?;
    let experts = folder::experts(&model.config);
    model.files(experts)
}

fn read_config(path: &Path) -> Option<Value> {
    let file = open(path)?;
    let is_small = file.metadata().ok()?.len() <= MAX_CONFIG_BYTES;
    is_small.then(|| serde_yaml::from_reader(file).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_read_from_its_folder_or_from_an_earlier_download() {
        let cache = tempfile::tempdir().unwrap();
        let repository = cache.path().join("models--org--model");
        let snapshot = repository.join("snapshots/abc");
        for folder in [&snapshot, &repository.join("refs")] {
            std::fs::create_dir_all(folder).unwrap();
        }
        std::fs::write(repository.join("refs/main"), "abc").unwrap();
        std::fs::write(
            snapshot.join("config.json"),
            r#"{"num_attention_heads": 14, "layer_types": [1]}"#,
        )
        .unwrap();
        std::fs::write(snapshot.join("model.safetensors"), [0; 2048]).unwrap();
        let found = model_files(Path::new("org/model"), &[cache.path().into()]).unwrap();
        assert_eq!(serde_json::json!(found.config), serde_json::json!({"num_attention_heads": 14}));
        assert_eq!((found.experts, found.weights.unwrap().bytes), (Some(0), 2048.0));
        assert_eq!(model_files(&snapshot, &[]), Some(found));
        assert_eq!(model_files(Path::new("org/other"), &[cache.path().into()]), None);
    }
}
