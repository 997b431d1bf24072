//! `gpusweep plan --check`: what would keep a valid sweep from running here.
//!
//! A check changes nothing and downloads nothing. What it could not look at is reported as such.

mod checkpoint;
mod cluster;
mod demand;
mod finding;
mod machine;
mod model;
mod nodes;
mod operator;
mod quota;
mod references;
mod weights;
mod workload;

use std::path::PathBuf;

pub use finding::Findings;
pub use workload::refusal;

use crate::{
    api::spec::Amount, backend::cluster::access::Target, cli::BadInput, plan::file::SweepFile,
};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Place {
    /// The cluster if a kubeconfig names one, else this machine
    Auto,
    Cluster,
    Machine,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Preflight options")]
#[group(id = "preflight")]
pub struct Options {
    /// Also check that the sweep can run on the cluster, or on this machine
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "auto", conflicts_with = "pods")]
    check: Option<Place>,
    /// The model's config.json, or its folder, to check heads, weights, context and chat template; once for each model
    #[arg(long, requires = "check", value_name = "[VARIANT=]PATH")]
    model_config: Vec<PathBuf>,
    /// The memory of one GPU, such as 80Gi; by default, as NVML or the nodes' labels give it
    #[arg(long, requires = "check", value_name = "SIZE", value_parser = gpu_memory)]
    gpu_memory: Option<u64>,
    /// The devices to check on this machine, as for `run`
    #[arg(long, requires = "check", value_delimiter = ',', value_name = "0,1,…", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    devices: Option<Vec<String>>,
    #[command(flatten)]
    target: Target,
}

/// The smallest and the largest of the GPUs that a trial could get, in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
struct GpuMemory {
    least: u64,
    most: u64,
}

impl GpuMemory {
    /// Unknown if any of them is.
    fn over(sizes: impl IntoIterator<Item = Option<u64>>) -> Option<Self> {
        let sizes: Vec<u64> = sizes.into_iter().collect::<Option<_>>()?;
        Some(Self { least: *sizes.iter().min()?, most: *sizes.iter().max()? })
    }
}

fn gpu_memory(text: &str) -> Result<u64, String> {
    match Amount::parse(text)?.units() {
        bytes if bytes < 1 << 20 => Err("give it with its unit, such as 80Gi".into()),
        bytes => Ok(bytes),
    }
}

/// None if no check was asked for. `own_image` stands in for the operator's, if that is not found.
pub async fn run(
    options: Options,
    leading: Target,
    file: &SweepFile,
    own_image: &str,
) -> anyhow::Result<Option<Findings>> {
    let mut target = options.target.or(leading);
    let on_cluster = match options.check {
        None if target.is_given() => {
            return Err(BadInput("the cluster options need --check".into()).into());
        }
        None => return Ok(None),
        Some(Place::Auto) => {
            target.is_given() || (options.devices.is_none() && target.has_a_current_context())
        }
        Some(place) => place == Place::Cluster,
    };
    if on_cluster && options.devices.is_some() {
        return Err(BadInput("--devices is for this machine, not for a cluster".into()).into());
    } else if !on_cluster && target.is_given() {
        return Err(BadInput("the cluster options do not go with --check=machine".into()).into());
    }
    let models =
        model::Configs::read(&file.plan, &options.model_config, !on_cluster).map_err(BadInput)?;
    let (mut findings, memory) = if on_cluster {
        if let Some((given, written)) = target
            .namespace
            .as_ref()
            .zip(file.namespace.as_ref())
            .filter(|(given, written)| given != written)
        {
            return Err(BadInput(format!(
                "--namespace is {given}, but the file's metadata.namespace is {written}"
            ))
            .into());
        }
        target.namespace = target.namespace.or(file.namespace.clone());
        cluster::check(&target.connect().await?, file, own_image).await
    } else {
        machine::check(file, options.devices)
    };
    let memory = options.gpu_memory.map(|bytes| GpuMemory { least: bytes, most: bytes }).or(memory);
    let memory = model::Memory { gpu: memory, host: machine::memory().filter(|_| !on_cluster) };
    let mut reader = workload::Reader::new(!on_cluster);
    models.check(&file.plan, memory, &mut reader, &mut findings);
    workload::check(&file.plan, &models, &mut reader, &mut findings);
    Ok(Some(findings))
}
