//! The simulated engine's flags, and the speeds that follow from them.

use std::{path::PathBuf, time::Duration};

use super::faults::Fault;
use crate::api::spec::Span;

#[derive(clap::Args, Clone, Debug)]
#[command(args_override_self = true, after_long_help = super::faults::help())]
pub struct Options {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,
    /// The port to listen on; 0 picks one and prints it
    #[arg(long, default_value_t = 8000)]
    pub port: u16,
    /// Refuse requests that name another model
    #[arg(long)]
    pub served_model_name: Option<String>,
    /// Refuse requests to /v1 without this bearer token
    #[arg(long)]
    pub api_key: Option<String>,
    /// Add each request's route, headers and body to this file, as a line of JSON
    #[arg(long, value_name = "FILE")]
    pub request_log: Option<PathBuf>,
    /// Tensor-parallel size: more speed, and room for a larger batch
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=4096))]
    pub tp: u32,
    /// Pipeline-parallel size: room for a larger batch only
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=4096))]
    pub pp: u32,
    /// How many processes make up the engine; every request passes through each
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=4096))]
    pub nodes: u32,
    /// Which of them this is; 0 leads, and serves the API
    #[arg(long, default_value_t = 0)]
    pub node_rank: u32,
    /// The leader's address
    #[arg(long, default_value = "127.0.0.1")]
    pub leader: String,
    /// The port on which the others join the leader
    #[arg(long, default_value_t = 8005)]
    pub leader_port: u16,
    /// Speed grows as TP to this power
    #[arg(long, default_value_t = 0.7, value_parser = within(0.0, 2.0))]
    pub tp_scaling: f64,
    /// Divide every time by this
    #[arg(long, default_value_t = 1.0, value_parser = within(0.01, 1e6))]
    pub speed: f64,
    /// The time to load the model
    #[arg(long, default_value = "1s")]
    pub load_time: Span,
    /// The time to exit after a signal
    #[arg(long, default_value = "0s")]
    pub stop_time: Span,
    /// Requests decoded together per GPU; the rest queue
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_batch: u32,
    /// One decode step of one request at TP 1
    #[arg(long, default_value = "10ms")]
    pub step_time: Span,
    /// The share by which each further request in the batch lengthens a step
    #[arg(long, default_value_t = 0.02, value_parser = within(0.0, 10.0))]
    pub batch_cost: f64,
    /// Prefill of one prompt token at TP 1; it holds up the whole batch
    #[arg(long, default_value = "0.02ms")]
    pub prefill_time: Span,
    /// One video at TP 1, or a list by TP such as 8=131s,4=310s; one runs at a time, and an image takes a tenth of it
    #[arg(long, default_value = "2s", value_delimiter = ',', action = clap::ArgAction::Set, value_parser = video_time)]
    pub video_time: Vec<(u32, Span)>,
    /// Misbehave; see --help for the list
    #[arg(long, value_name = "KIND[=N][,replica=I][,rank=R][,tp=T]")]
    pub fault: Vec<Fault>,
    /// A folder in which to record the GPUs that this server holds, for the test NVML library
    #[arg(long, env = "GPUSWEEP_GPU_LEDGER", hide = true)]
    pub gpu_ledger: Option<PathBuf>,
}

fn within(least: f64, most: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        text.parse()
            .ok()
            .filter(|number| (least..=most).contains(number))
            .ok_or(format!("expected a number from {least} to {most}"))
    }
}

fn video_time(text: &str) -> Result<(u32, Span), String> {
    let (tp, time) = text.split_once('=').unwrap_or(("1", text));
    Ok((
        tp.parse()
            .ok()
            .filter(|tp| (1..=4096).contains(tp))
            .ok_or(format!("`{tp}` is not a TP size"))?,
        time.parse()?,
    ))
}

impl Options {
    pub fn scaled(&self, time: Duration) -> Duration {
        time.div_f64(self.speed)
    }

    /// Work that takes `time` at TP `measured_at`.
    fn at_own_tp(&self, time: Duration, measured_at: u32) -> Duration {
        self.scaled(time)
            .div_f64((f64::from(self.tp) / f64::from(measured_at)).powf(self.tp_scaling))
    }

    pub fn batch_limit(&self) -> usize {
        self.max_batch as usize * (self.tp * self.pp) as usize
    }

    /// One step for `batch` requests, of which the new ones bring `prompt_tokens`.
    pub fn step(&self, batch: usize, prompt_tokens: u32) -> Duration {
        let decode =
            self.step_time.0.mul_f64(1.0 + self.batch_cost * batch.saturating_sub(1) as f64);
        self.at_own_tp(decode + self.prefill_time.0 * prompt_tokens, 1)
    }

    /// Scaled from the nearest TP that is listed.
    pub fn video(&self) -> Duration {
        let nearest = self.video_time.iter().min_by_key(|(tp, _)| tp.abs_diff(self.tp));
        nearest.map_or(Duration::ZERO, |(tp, time)| self.at_own_tp(time.0, *tp))
    }
}
