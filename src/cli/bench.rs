//! `gpusweep bench`: the client alone, against a server that is already running.
//!
//! The flags are turned into a sweep of one replica, so they mean what its fields mean.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{bench_output::Output, exit::BadInput, stdio::note};
use crate::{
    api::spec::{DeviceRequest, Problem, Slo},
    backend::bench::Bench,
    plan::Plan,
};

#[derive(clap::Args)]
#[command(
    after_help = "The flags have the same meanings as a workload's fields; see docs/workloads.md.\n\
    Exit codes: 0 measured (the result may still be invalid), 1 every request of a point failed, 2 bad input, 130 interrupted."
)]
pub struct Options {
    /// The server's address, such as http://localhost:8000, or the whole URL of its API route
    #[arg(long)]
    url: String,
    /// The API to call
    #[arg(long, default_value = "chat", value_parser = ["chat", "completions", "embeddings", "video", "images"])]
    api: String,
    /// The model that requests name; by default, the first that the server lists
    #[arg(long)]
    model: Option<String>,
    /// Print JSON: the point for one load, and otherwise the document of results.json
    #[arg(long)]
    json: bool,
    /// Write results.json and the reports to this folder, which `gpusweep report` can compare with a sweep's
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Append a line of JSON for each request to this file
    #[arg(long, value_name = "FILE")]
    records: Option<PathBuf>,
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    prompts: PromptFlags,
    #[command(flatten)]
    requests: RequestFlags,
    #[command(flatten)]
    deployment: DeploymentFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The deployment behind the URL")]
struct DeploymentFlags {
    /// How many GPUs it has in all. Without this, no figure is per GPU
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096))]
    gpus: Option<u32>,
    /// How many equal replicas share those GPUs [default: 1]
    #[arg(long, value_name = "N", requires = "gpus", value_parser = clap::value_parser!(u32).range(1..))]
    replicas: Option<u32>,
    /// The price of one of its GPUs for an hour
    #[arg(long, value_name = "PRICE", requires = "gpus", value_parser = finite)]
    price_per_gpu_hour: Option<f64>,
    /// Say how many of its replicas carry this many requests per second
    #[arg(long, value_name = "RATE", requires = "gpus", value_parser = finite)]
    target_rate: Option<f64>,
    /// The spare capacity to size for, as a fraction of --target-rate [default: 0]
    #[arg(long, value_name = "SHARE", requires = "target_rate", value_parser = finite)]
    headroom: Option<f64>,
    /// Its name as a candidate in the results
    #[arg(long, default_value = "current")]
    name: String,
    /// The variant of a sweep that `gpusweep report` is to compare it with
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// The scenario of a sweep that `gpusweep report` is to compare it with
    #[arg(long, value_name = "NAME")]
    scenario: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Load")]
struct LoadFlags {
    /// How many requests to keep in flight, or a list such as 1,8,64 [default: 1]
    #[arg(long, value_name = "N", value_delimiter = ',', conflicts_with_all = ["rate", "trace", "search"])]
    concurrency: Vec<u32>,
    /// Send this many requests per second, however slowly the server answers; may be a list
    #[arg(long, value_delimiter = ',', group = "arrivals", conflicts_with = "trace")]
    rate: Vec<f64>,
    /// Search for the highest rate that meets --slo, or the highest speed of --trace
    #[arg(long, group = "arrivals", conflicts_with = "trace_speed")]
    search: bool,
    /// Raise the concurrency until throughput stops growing, or --slo is missed
    #[arg(long, conflicts_with_all = ["concurrency", "rate", "trace", "search"])]
    ladder: bool,
    /// The lowest rate that --search tries [default: one so low that requests hardly overlap]
    #[arg(long, value_name = "RATE", requires = "search", conflicts_with_all = ["trace", "rate", "concurrency", "ladder"], value_parser = finite)]
    min_rate: Option<f64>,
    /// The highest rate that --search tries [default: no limit]
    #[arg(long, value_name = "RATE", requires = "search", conflicts_with_all = ["trace", "rate", "concurrency", "ladder"], value_parser = finite)]
    max_rate: Option<f64>,
    /// The lowest speed of --trace that --search tries [default: 0.25]
    #[arg(long, value_name = "SPEED", requires_all = ["search", "trace"], value_parser = finite)]
    min_trace_speed: Option<f64>,
    /// The highest speed of --trace that --search tries [default: 10000]
    #[arg(long, value_name = "SPEED", requires_all = ["search", "trace"], value_parser = finite)]
    max_trace_speed: Option<f64>,
    /// --search ends when a load that failed is within this fraction of one that passed [default: 0.05]
    #[arg(long, value_name = "SHARE", requires = "search", conflicts_with_all = ["rate", "concurrency", "ladder", "trace_speed"], value_parser = finite)]
    precision: Option<f64>,
    /// Whether the requests of --rate arrive at random times or evenly spaced [default: poisson]
    #[arg(long, requires = "arrivals", value_parser = ["poisson", "constant"])]
    arrival: Option<String>,
    /// How evenly the requests of --rate arrive: below 1 in bursts, above 1 more evenly than Poisson [default: 1]
    #[arg(long, value_name = "SHAPE", requires = "arrivals")]
    burstiness: Option<f64>,
    /// A file of timestamped requests to replay
    #[arg(long, value_name = "FILE")]
    trace: Option<String>,
    /// How many times faster than recorded to replay the trace; may be a list [default: 1]
    #[arg(long, value_delimiter = ',', requires = "trace")]
    trace_speed: Vec<f64>,
    /// The unit of the trace's timestamps [default: the unit that the file shows]
    #[arg(long, requires = "trace", value_name = "UNIT", value_parser = ["s", "ms", "us", "ns"])]
    trace_time_unit: Option<String>,
    /// How many tokens each of the file's hash_ids stands for [default: what fits the prompts' lengths]
    #[arg(long, value_name = "N")]
    trace_block_tokens: Option<u32>,
    /// How many requests to measure [default: enough to last five times as long as one request]
    #[arg(long, value_name = "N", conflicts_with = "duration")]
    requests: Option<u32>,
    /// How long to keep starting new requests, such as 2m
    #[arg(long)]
    duration: Option<String>,
    /// How many unmeasured requests to send first [default: 1]
    #[arg(long, value_name = "N")]
    warmup_requests: Option<u32>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Prompts")]
struct PromptFlags {
    /// The length of each prompt: a number, or JSON such as '{"mean": 1024, "stddev": 200}' [default: 1024, or 128 for embeddings]
    #[arg(long, value_name = "N", value_parser = json_value)]
    input_tokens: Option<Value>,
    /// The length of each reply, in the same forms [default: 256]
    #[arg(long, value_name = "N", value_parser = json_value)]
    output_tokens: Option<Value>,
    /// For embeddings: how many inputs each request has [default: 1]
    #[arg(long, value_name = "N")]
    batch_size: Option<u32>,
    /// The fraction at the start of each prompt that is the same for all [default: 0]
    #[arg(long, value_name = "SHARE")]
    shared_prefix: Option<f64>,
    /// How many different shared prefixes there are [default: 1]
    #[arg(long, value_name = "N")]
    shared_prefix_count: Option<u32>,
    /// How many requests each conversation has, in the same forms as --input-tokens [default: 1]
    #[arg(long, value_name = "N", value_parser = json_value)]
    turns: Option<Value>,
    /// The time from a reply's end to the next turn, such as 2s [default: 0s]
    #[arg(long, value_name = "DURATION")]
    think_time: Option<String>,
    /// Pictures to send with each chat request: a number, or JSON such as '{"count": 1, "width": 1024, "height": 768}'
    #[arg(long, value_name = "N", value_parser = json_value)]
    images: Option<Value>,
    /// A tokenizer.json, or its folder, with which to give prompts their exact length
    #[arg(long, value_name = "PATH")]
    tokenizer: Option<String>,
    /// Take the prompts from this file: JSON, JSON Lines, CSV, Parquet or text, gzipped or not
    #[arg(long, value_name = "FILE")]
    dataset: Option<String>,
    /// The file's columns, where their names are not recognised, such as prompt=question,outputTokens=length
    #[arg(long, value_delimiter = ',', value_name = "FIELD=COLUMN", value_parser = pair('='))]
    columns: Vec<(String, String)>,
    /// Start the dataset again when it runs out
    #[arg(long)]
    reuse_prompts: bool,
    /// Classes of requests to send together, such as '[{"name": "chat", "weight": 9}, {"name": "documents", "inputTokens": 16000}]'
    #[arg(long, value_name = "JSON", value_parser = json_value)]
    mix: Option<Value>,
    /// The seed for prompts and arrival times [default: random, because the server may have cached the last run's prompts]
    #[arg(long)]
    seed: Option<u32>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Requests")]
struct RequestFlags {
    /// Fields to merge into each request
    #[arg(long, value_name = "JSON", value_parser = json_value)]
    body: Option<Value>,
    /// An HTTP header to send with each request; may be repeated
    #[arg(long, value_name = "NAME: VALUE", value_parser = pair(':'))]
    header: Vec<(String, String)>,
    /// The environment variable that holds the API key
    #[arg(long, value_name = "NAME")]
    api_key_env: Option<String>,
    /// How a video request is sent: json for SGLang, multipart for vllm-omni [default: json]
    #[arg(long, value_parser = ["json", "multipart"])]
    dialect: Option<String>,
    /// A file to upload; may be repeated
    #[arg(long, value_name = "FIELD=PATH", value_parser = pair('='))]
    file: Vec<(String, String)>,
    /// The time between polls of a video job [default: 1s]
    #[arg(long)]
    poll_interval: Option<String>,
    /// How long one request may take [default: 2h]
    #[arg(long)]
    timeout: Option<String>,
    /// Give up if no request makes progress for this long [default: 30m]
    #[arg(long)]
    stall_timeout: Option<String>,
    /// The fraction of requests that may fail in a valid measurement [default: 0.01]
    #[arg(long, value_name = "SHARE")]
    max_failed_share: Option<f64>,
    /// Latency limits, such as ttft=500ms,tpot=50ms,latency=60s, or ttft.p99=500ms for a percentile
    #[arg(long, value_name = "LIMIT=VALUE")]
    slo: Vec<String>,
}

fn json_value(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| format!("not a number or JSON: {error}"))
}

/// JSON would take an infinite number for an absent one.
fn finite(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a number".into())
}

fn pair(separator: char) -> impl Fn(&str) -> Result<(String, String), String> + Clone {
    move |text| {
        text.split_once(separator)
            .map(|(name, value)| (name.trim().into(), value.trim().into()))
            .ok_or(format!("expected a `{separator}`"))
    }
}

impl Options {
    fn plan(&self, seed: u32) -> Result<Plan, Vec<Problem>> {
        let Self { load, prompts, requests, deployment, .. } = self;
        let has_load = !load.rate.is_empty() || load.trace.is_some() || load.search || load.ladder;
        let concurrency = match &load.concurrency[..] {
            [] => (!has_load).then_some(&[1][..]),
            listed => Some(listed),
        };
        let files: Vec<Value> = requests
            .file
            .iter()
            .map(|(field, path)| json!({"field": field, "path": path}))
            .collect();
        let slo = (!requests.slo.is_empty()).then(|| requests.slo.join(",").parse::<Slo>());
        let problem = |message| vec![Problem { field: "spec.objective.slo".into(), message }];
        let slo = slo.transpose().map_err(problem)?;
        let images = prompts.images.as_ref().map(|images| match images {
            Value::Number(count) => json!({"count": count}),
            fields => fields.clone(),
        });
        let mut workload = json!({
            "api": self.api,
            "concurrency": concurrency,
            "rate": (!load.rate.is_empty()).then_some(&load.rate),
            "arrival": load.arrival,
            "burstiness": load.burstiness,
            "trace": load.trace,
            "traceSpeed": (!load.trace_speed.is_empty()).then_some(&load.trace_speed),
            "traceTimeUnit": load.trace_time_unit,
            "traceBlockTokens": load.trace_block_tokens,
            "requests": load.requests,
            "duration": load.duration,
            "warmupRequests": load.warmup_requests,
            "inputTokens": prompts.input_tokens,
            "outputTokens": prompts.output_tokens,
            "sharedPrefix": prompts.shared_prefix,
            "sharedPrefixCount": prompts.shared_prefix_count,
            "turns": prompts.turns,
            "thinkTime": prompts.think_time,
            "images": images,
            "tokenizer": prompts.tokenizer,
            "dataset": prompts.dataset,
            "columns": (!prompts.columns.is_empty()).then(|| serde_json::Map::from_iter(prompts.columns.iter().map(|(field, name)| (field.clone(), json!(name))))),
            "reusePrompts": prompts.reuse_prompts,
            "batchSize": prompts.batch_size,
            "mix": prompts.mix,
            "seed": seed,
            "body": requests.body,
            "headers": std::collections::BTreeMap::from_iter(requests.header.clone()),
            "apiKey": requests.api_key_env.as_ref().map(|name| json!({"env": name})),
            "dialect": requests.dialect,
            "files": (!files.is_empty()).then_some(files),
            "pollInterval": requests.poll_interval,
            "timeout": requests.timeout,
            "stallTimeout": requests.stall_timeout,
            "maxFailedShare": requests.max_failed_share,
        });
        // The command is never run, and the health timeout is how long warm-up keeps trying.
        let server = json!({"command": ["true"], "model": self.model, "health": {"timeout": "3s"}});
        workload["scenarios"] =
            json!(deployment.scenario.as_ref().map(|name| [json!({"name": name})]));
        let search = json!({
            "minRate": load.min_rate,
            "maxRate": load.max_rate,
            "minTraceSpeed": load.min_trace_speed,
            "maxTraceSpeed": load.max_trace_speed,
            "precision": load.precision,
        });
        let objective = json!({
            "slo": slo,
            "search": load.search.then_some(search),
            "pricePerGpuHour": deployment.price_per_gpu_hour,
            "targetRate": deployment.target_rate,
            "headroom": deployment.headroom,
        });
        let gpus = deployment.gpus.unwrap_or(1);
        let spec = json!({
            "gpus": gpus,
            "resource": deployment.gpus.is_none().then_some(DeviceRequest::WHOLE_DEPLOYMENT),
            "layouts": [{"name": deployment.name, "gpusPerReplica": gpus}],
            "variants": deployment.variant.as_ref().map(|name| [json!({"name": name})]),
            "server": server,
            "workload": workload,
            "objective": objective,
        });
        crate::plan::file::plan_of_spec("bench", spec)
    }

    fn has_one_load(&self) -> bool {
        let LoadFlags { concurrency, rate, trace_speed, search, ladder, .. } = &self.load;
        concurrency.len() + rate.len() + trace_speed.len() <= 1 && !search && !ladder
    }

    fn replicas(&self) -> Result<u32, BadInput> {
        let DeploymentFlags { gpus, replicas, .. } = self.deployment;
        let (gpus, replicas) = (gpus.unwrap_or(1), replicas.unwrap_or(1));
        gpus.is_multiple_of(replicas).then_some(replicas).ok_or_else(|| {
            BadInput(format!("--replicas: {gpus} GPUs do not divide among {replicas} replicas"))
        })
    }
}

/// The problem's message, with the flag in place of the field that it sets.
fn in_terms_of_flags(problem: &Problem) -> String {
    let path = Vec::from_iter(problem.field.split(['.', '[']));
    let field = match path[..] {
        [_, "layouts", ..] => "name",
        [_, "variants", ..] => "variant",
        [_, _, "scenarios", _, "name"] => "scenario",
        [_, "objective"] => "search",
        [_, _, "scenarios", _, field, ..] | [_, _, "search", field, ..] | [_, _, field, ..] => {
            field
        }
        _ => "",
    };
    let flag: String = field
        .chars()
        .flat_map(|c| [c.is_uppercase().then_some('-'), Some(c.to_ascii_lowercase())])
        .flatten()
        .collect();
    let flag =
        if matches!(field, "headers" | "files") { flag.trim_end_matches('s') } else { &flag };
    let within = problem.field.split_once(".mix[").map(|(_, rest)| format!("[{rest}"));
    let message =
        problem.message.replace(" (scenario default)", "").replace("scenario default, ", "");
    format!("--{flag}{}: {message}", within.unwrap_or_default())
}

/// A message about a file, with the flags in place of the fields that it says to set.
fn with_flags(message: &str) -> String {
    let flags = [
        ("workload.columns.prompt", "--columns prompt=NAME"),
        ("workload.columns.inputTokens", "--columns inputTokens=NAME"),
        ("workload.columns.timestamp", "--columns timestamp=NAME"),
        ("workload.traceTimeUnit", "--trace-time-unit"),
        ("workload.traceBlockTokens", "--trace-block-tokens"),
        ("workload.inputTokens", "--input-tokens"),
    ];
    flags.iter().fold(message.into(), |text, (field, flag)| text.replace(field, flag))
}

pub async fn run(options: &Options) -> anyhow::Result<u8> {
    let seed = options.prompts.seed.unwrap_or_else(|| rand::random_range(0..1 << 31));
    let plan = options.plan(seed).map_err(|problems| {
        BadInput(problems.iter().map(in_terms_of_flags).collect::<Vec<_>>().join("\n"))
    })?;
    plan.notes.iter().for_each(|text| note(text));
    let bench = Bench::new(&plan, &options.url, options.replicas()?, options.records.clone())
        .map_err(|message| BadInput(with_flags(&message)))?;
    bench.file_readings().iter().for_each(|text| note(&with_flags(text)));
    let output = Output {
        folder: options.out.as_deref(),
        as_json: options.json,
        has_one_load: options.has_one_load(),
        has_sizing: options.deployment.target_rate.is_some(),
        seed,
    };
    output.follow(&plan, bench).await
}
