//! `gpusweep plan`.

use std::path::PathBuf;

use serde_json::json;

use super::{
    cluster_options::ClusterOptions,
    exit::{BAD_INPUT, BadInput},
    stdio::{print, read_sweep},
};
use crate::{
    api::spec::{Amount, Span, suggestion},
    backend::cluster::access,
    manifests::{self, OwnImage, preview},
    output::report,
    plan::file::{SweepFile, to_yaml},
    preflight::{self, Findings, GivenMemory, ModelConfigs, Target},
    strategy::TrialTimes,
};

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 the file is valid, 2 it is not, or a check failed.")]
pub struct Options {
    /// The sweep file, or - for standard input
    file: PathBuf,
    /// Print each trial's pods as YAML, with placeholders for the node, addresses and token
    #[arg(long)]
    pods: bool,
    /// The name of gpusweep's own image in those pods
    #[arg(long, requires = "pods", default_value = concat!("gpusweep:", env!("CARGO_PKG_VERSION")))]
    image: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// For a tuned sweep's estimate: how long a trial takes to start [default: 5m]
    #[arg(long, value_name = "DURATION", conflicts_with = "pods")]
    startup_time: Option<Span>,
    /// For a tuned sweep's estimate: how long a full-size trial measures, over all its scenarios [default: 10m]
    #[arg(long, value_name = "DURATION", conflicts_with = "pods")]
    measuring_time: Option<Span>,
    #[command(flatten)]
    preflight: CheckOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Place {
    /// The cluster if a kubeconfig names one, else this machine
    Auto,
    Cluster,
    Machine,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Preflight options")]
struct CheckOptions {
    /// Also check that the sweep can run on the cluster, or on this machine
    #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_missing_value = "auto", conflicts_with = "pods")]
    check: Option<Place>,
    /// The model's config.json, or its folder, for checking heads, weights, context length and chat template; give it once for each model
    #[arg(long, requires = "check", value_name = "[VARIANT=]PATH")]
    model_config: Vec<PathBuf>,
    /// The memory of one GPU, such as 80Gi; by default, read from NVML or the nodes' labels
    #[arg(long, requires = "check", value_name = "[VARIANT=]SIZE", value_parser = gpu_memory)]
    gpu_memory: Vec<GivenMemory>,
    /// The devices to check on this machine, as for `run`
    #[arg(long, requires = "check", value_delimiter = ',', value_name = "0,1,…", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    devices: Option<Vec<String>>,
    #[command(flatten)]
    cluster: ClusterOptions,
}

fn gpu_memory(text: &str) -> Result<GivenMemory, String> {
    let (variant, size) = match text.rsplit_once('=') {
        Some((variant, size)) => (Some(variant.into()), size),
        None => (None, text),
    };
    match Amount::parse(size)?.units() {
        bytes if bytes < 1 << 20 => Err("give it with its unit, such as 80Gi".into()),
        bytes => Ok(GivenMemory { variant, bytes }),
    }
}

pub async fn run(options: Options, before_command: ClusterOptions) -> anyhow::Result<u8> {
    let file = read_sweep(&options.file)?;
    let plan = &file.plan;
    if options.startup_time.or(options.measuring_time).is_some() && plan.spec.tune().is_none() {
        let message = "--startup-time and --measuring-time are for a sweep that has objective.tune";
        return Err(BadInput(message.into()).into());
    }
    let overview = report::plan(plan).assuming(TrialTimes {
        startup: options.startup_time.map_or(TrialTimes::USUAL.startup, |time| time.0),
        measuring: options.measuring_time.map_or(TrialTimes::USUAL.measuring, |time| time.0),
    });
    let findings = check(options.preflight, before_command, &file, &options.image).await?;
    let files = if options.pods { Vec::new() } else { preflight::prompt_files(plan) };
    let questions = if options.pods { None } else { preflight::questions(plan) };
    let described = questions.as_ref().and_then(|read| read.as_ref().ok());
    if options.pods {
        manifests::check(plan).map_err(|problems| file.error(&problems))?;
        let own = OwnImage::named(options.image);
        let namespace = file.namespace.as_deref().unwrap_or("default");
        let mut pods = preview::pods(plan, namespace, &own);
        if options.json {
            print(&format!(
                "{:#}\n",
                json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(pods)})
            ))?;
        } else {
            pods.try_for_each(|pod| print(&to_yaml(&pod)))?;
        }
    } else if options.json {
        let mut printed = overview.json();
        printed["files"] = files.iter().map(report::PromptFile::json).collect();
        described.iter().for_each(|text| printed["quality"] = json!(text));
        findings.iter().for_each(|findings| printed["preflight"] = json!(findings));
        print(&format!("{printed:#}\n"))?;
    } else {
        print(&overview.to_string())?;
        files.iter().try_for_each(|file| print(&format!("\n{file}")))?;
        described.iter().try_for_each(|text| print(&format!("\nQuality: {text}\n")))?;
        findings.iter().try_for_each(|findings| print(&format!("\n{}", findings.text())))?;
    }
    let refusals = files.iter().filter_map(|file| match &file.state {
        report::FileState::Refused(message) => Some(message.as_str()),
        _ => None,
    });
    let refusals = Vec::from_iter(
        refusals.chain(questions.iter().filter_map(|read| read.as_ref().err().map(String::as_str))),
    );
    if !refusals.is_empty() {
        return Err(BadInput(refusals.join("\n")).into());
    }
    Ok(if findings.is_none_or(|findings| findings.passed()) { 0 } else { BAD_INPUT })
}

/// None without `--check`.
async fn check(
    options: CheckOptions,
    before_command: ClusterOptions,
    file: &SweepFile,
    own_image: &str,
) -> anyhow::Result<Option<Findings>> {
    let mut cluster = options.cluster.or(before_command);
    let on_cluster = match options.check {
        None if cluster.is_given() => {
            return Err(BadInput("the cluster options need --check".into()).into());
        }
        None => return Ok(None),
        Some(Place::Auto) => {
            cluster.is_given() || (options.devices.is_none() && access::has_current_context())
        }
        Some(place) => place == Place::Cluster,
    };
    if on_cluster && options.devices.is_some() {
        return Err(BadInput("--devices is for this machine, not for a cluster".into()).into());
    } else if !on_cluster && cluster.is_given() {
        return Err(BadInput("the cluster options do not go with --check=machine".into()).into());
    }
    let variants = || file.plan.variants().map(|variant| variant.name.as_str());
    let mut named = options.gpu_memory.iter().filter_map(|given| given.variant.as_deref());
    if let Some(name) = named.find(|name| variants().all(|known| known != *name)) {
        let nearest = suggestion(name, variants());
        return Err(
            BadInput(format!("--gpu-memory: there is no variant `{name}`; {nearest}")).into()
        );
    }
    let models =
        ModelConfigs::read(&file.plan, &options.model_config, !on_cluster).map_err(BadInput)?;
    if let (Some(given), Some(written)) = (&cluster.namespace, &file.namespace)
        && given != written
    {
        let message =
            format!("--namespace is {given}, but the file's metadata.namespace is {written}");
        return Err(BadInput(message).into());
    }
    let target = if on_cluster {
        cluster.namespace = cluster.namespace.or(file.namespace.clone());
        Target::Cluster { connection: cluster.connect().await?, own_image }
    } else {
        Target::Machine { devices: options.devices }
    };
    Ok(Some(preflight::run(file, target, &models, &options.gpu_memory).await))
}
