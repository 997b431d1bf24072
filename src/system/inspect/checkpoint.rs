//! Reads a model's `config.json`, and the files beside it that say how its weights are stored.

use std::{
    collections::BTreeSet,
    io::Read,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};

use super::files::{self, json_in};
use crate::{api::status::StoredWeights, fit::Model};

/// The names of a checkpoint that is one file.
const SINGLE_FILES: [&str; 3] =
    ["model.safetensors", "consolidated.safetensors", "pytorch_model.bin"];
/// A smaller file is Git LFS's pointer to one that was not downloaded.
const MIN_FILE_BYTES: u64 = 1024;
/// As the safetensors format limits it.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// `path` is the file or its folder. Returns the folder too.
pub fn read(path: &Path) -> Result<(Model, PathBuf), String> {
    let path = if path.is_dir() { path.join("config.json") } else { path.into() };
    let mut config = files::read_json(&path)?;
    if !config.is_object() {
        return Err(format!("{} is not a model's config.json", path.display()));
    }
    let folder = path.with_file_name("");
    // Older ModelOpt checkpoints say only there that they are quantized.
    let quant_config = json_in(&folder, "hf_quant_config.json");
    if config["quantization_config"].is_null()
        && quant_config["quantization"]["quant_algo"].is_string()
    {
        config["quantization_config"] = quant_config["quantization"].clone();
    }
    Ok((Model { config, stored: stored(&folder) }, folder))
}

fn stored(folder: &Path) -> Option<StoredWeights> {
    let index = json_in(folder, "model.safetensors.index.json");
    let shard_names = index["weight_map"].as_object().into_iter().flat_map(Map::values);
    let mut shards: BTreeSet<String> =
        shard_names.filter_map(Value::as_str).map(Into::into).collect();
    if shards.is_empty() {
        shards = numbered_shards(folder).unwrap_or_default();
    }
    let of_files = |names: &mut dyn Iterator<Item = &str>| {
        let files = names.map(|name| measure(&folder.join(name))).collect::<Option<Vec<_>>>()?;
        let bytes = files.iter().map(|(bytes, _)| bytes).sum();
        let f32_bytes: Option<f64> = files.iter().map(|(_, f32_bytes)| *f32_bytes).sum();
        // A 32-bit number stands for one parameter, as a 16-bit one does.
        let bits = f32_bytes.map(|f32_bytes| 16.0 * bytes / (bytes - f32_bytes / 2.0));
        (bytes > 0.0).then_some(StoredWeights { bytes, bits, is_measured: true })
    };
    let stated = index["metadata"]["total_size"].as_f64().filter(|bytes| *bytes > 0.0);
    of_files(&mut shards.iter().map(String::as_str))
        .or_else(|| SINGLE_FILES.iter().find_map(|name| of_files(&mut [*name].into_iter())))
        .or(stated.map(|bytes| StoredWeights { bytes, bits: None, is_measured: false }))
}

/// The files named like `model-00001-of-00004.safetensors`, if all of them are there.
fn numbered_shards(folder: &Path) -> Option<BTreeSet<String>> {
    let count = |name: &str| -> Option<usize> {
        let numbers = name.strip_prefix("model-")?.strip_suffix(".safetensors")?;
        numbers.split_once("-of-")?.1.parse().ok()
    };
    let entries = folder.join(".").read_dir().ok()?.flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let names: BTreeSet<String> = names.filter(|name| count(name).is_some()).collect();
    names.iter().all(|name| count(name) == Some(names.len())).then_some(names)
}

/// A file's bytes and, if it has a safetensors header, how many of them hold 32-bit numbers.
fn measure(path: &Path) -> Option<(f64, Option<f64>)> {
    let mut file = files::open(path)?;
    let length = file.metadata().ok()?.len();
    let mut header = || {
        let mut size = [0; 8];
        file.read_exact(&mut size).ok()?;
        let size = Some(u64::from_le_bytes(size)).filter(|size| *size <= MAX_HEADER_BYTES)?;
        let mut bytes = Vec::new();
        file.by_ref().take(size).read_to_end(&mut bytes).ok()?;
        serde_json::from_slice::<Map<String, Value>>(&bytes).ok()
    };
    let tensors = header().unwrap_or_default();
    let size = |tensor: &Value| {
        let offset = |end: usize| tensor["data_offsets"][end].as_f64().unwrap_or(0.0);
        (offset(1) - offset(0)).max(0.0)
    };
    let bytes: f64 = tensors.values().map(size).sum();
    if bytes > 0.0 {
        let f32_bytes = tensors.values().filter(|tensor| tensor["dtype"] == "F32").map(size).sum();
        return Some((bytes, Some(f32_bytes)));
    }
    (length >= MIN_FILE_BYTES).then_some((length as f64, None))
}
