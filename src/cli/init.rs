//! `gpusweep init`.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};

use super::{
    exit::BadInput,
    stdio::{note, print},
};
use crate::{
    api::spec::{Engine, SweepSpec},
    engines,
    plan::file::{Starter, SweepFile},
    preflight,
};

static ENGINES: LazyLock<Vec<String>> =
    LazyLock::new(|| engines::ALL.iter().map(|known| known.engine.to_string()).collect());

#[derive(clap::Args)]
pub struct Options {
    /// The engine that serves the model
    #[arg(long, default_value = "vllm", value_parser = PossibleValuesParser::new(ENGINES.iter().map(String::as_str)).try_map(|name| serde_json::from_value::<Engine>(name.into())))]
    engine: Engine,
    /// The model to load; required unless the engine is simulated or custom
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// The model's config.json, or its folder, which says whether it has experts; by default, that of a local model, or else its name decides
    #[arg(long, value_name = "PATH")]
    model_config: Option<PathBuf>,
    /// How many GPUs to divide among replicas
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096))]
    gpus: u32,
    /// The Kubernetes resource that counts as a GPU, or cpu to use CPU cores
    #[arg(long, default_value = SweepSpec::DEFAULT_RESOURCE)]
    resource: String,
    /// The server's image; by default, the engine's official one
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// The sweep's name; by default, made from the model's name
    #[arg(long)]
    name: Option<String>,
    /// Write a space of layouts and the engine's flags, for objective.tune to search
    #[arg(long)]
    tune: bool,
    /// Write to this file, which must not exist, instead of standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(options: Options) -> anyhow::Result<()> {
    let Options { engine, model, model_config, gpus, resource, image, name, tune, out } = options;
    if model.is_none() && engine.descriptor().needs_model() {
        return Err(BadInput(format!("engine {engine} needs --model")).into());
    }
    if tune && engine.descriptor().init.tuning.axes.is_empty() {
        let message = format!(
            "--tune knows no flags of engine {engine}; leave it out, and add a matrix and `objective: {{tune: {{}}}}` to the file"
        );
        return Err(BadInput(message).into());
    }
    let experts = match &model_config {
        Some(path) => preflight::experts_of(path).map_err(BadInput)?,
        None => model
            .as_ref()
            .and_then(|model| preflight::experts_of(&Path::new(model).join("config.json")).ok()?),
    };
    let has_experts = experts.map(|count| count > 0);
    let text = Starter { engine, model, has_experts, gpus, resource, image, name, tune }.text();
    SweepFile::parse("", text.as_bytes()).map_err(|error| {
        // The line numbers are of a file that the user has not seen.
        let error = error.to_string();
        let causes =
            error.lines().map(|line| line.split_once(": ").map_or(line, |(_, cause)| cause));
        BadInput(
            causes
                .collect::<Vec<_>>()
                .join("\n")
                .replace("metadata.name", "--name")
                .replace("spec.resource", "--resource"),
        )
    })?;
    let Some(path) = &out else { return print(&text) };
    File::create_new(path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| BadInput(format!("cannot write {}: {error}", path.display())))?;
    note(&format!("edit it, then run `gpusweep plan {} --check`", path.display()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_engine_is_offered() {
        let schema = crate::plan::file::sweep_schema();
        let known = schema.pointer("/properties/spec/properties/server/properties/engine/enum");
        assert_eq!(known, Some(&json!(*ENGINES)));
    }
}
