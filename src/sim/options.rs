//! The simulated engine's flags, and the speeds that follow from them.

use std::{path::PathBuf, time::Duration};

use super::faults::Fault;
use crate::{api::spec::Span, system::flags::within};

/// vLLM's limit on a large GPU. Without one, a prefill server would never show a queue.
const PREFILL_SERVER_TOKENS: u32 = 8192;

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Prefill,
    Decode,
    Both,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Prefill => "prefill",
            Self::Decode => "decode",
            Self::Both => "both",
        }
    }
}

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
    /// Data-parallel size: ranks behind one port, each with its own batch, queue and prefix cache
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=4096))]
    pub dp: u32,
    /// Spread the experts over the data-parallel ranks, which then step together
    #[arg(long)]
    pub ep: bool,
    /// Its side of a disaggregated layout: a prefill server gives KV caches, and a decode server takes them
    #[arg(long, value_enum, default_value_t = Role::Both)]
    pub role: Role,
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
    /// What compiling adds to that, unless --compile-cache has the kernels for this TP
    #[arg(long, default_value = "0s")]
    pub compile_time: Span,
    /// The folder in which compiled kernels are kept
    #[arg(long, env = "GPUSWEEP_SIMULATED_CACHE", value_name = "DIR")]
    pub compile_cache: Option<PathBuf>,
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
    /// The prompt tokens that one step reads; a longer prompt takes several [default: 8192 on a prefill server, else no limit]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_prefill_tokens: Option<u32>,
    /// The tokens that the prefix cache holds per GPU; 0 turns it off
    #[arg(long, default_value_t = 65536)]
    pub cache_tokens: u32,
    /// Decode speculatively, with this many draft tokens for each request and step; each costs as much as a further request in the batch
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u32).range(0..=64))]
    pub draft_tokens: u32,
    /// The share of the draft tokens that are accepted
    #[arg(long, default_value_t = 0.6, value_parser = within(0.0, 1.0))]
    pub draft_acceptance: f64,
    /// With --ep, the share of the model's work that is in its experts
    #[arg(long, default_value_t = 0.8, value_parser = within(0.0, 1.0))]
    pub expert_share: f64,
    /// With --ep, what sending tokens to the experts and back adds to each step
    #[arg(long, default_value = "1ms")]
    pub exchange_time: Span,
    /// With --ep, what it adds for each token of the rank that has most
    #[arg(long, default_value = "0.001ms")]
    pub exchange_token_time: Span,
    /// The time for one token's KV cache to reach a decode server
    #[arg(long, default_value = "0.002ms")]
    pub kv_transfer_time: Span,
    /// One video at TP 1, or a list by TP such as 8=131s,4=310s; one runs at a time, and an image takes a tenth of it
    #[arg(long, default_value = "2s", value_delimiter = ',', action = clap::ArgAction::Set, value_parser = video_time)]
    pub video_time: Vec<(u32, Span)>,
    /// Know the answers to the questions in this file, which is read as quality.dataset is
    #[arg(long, value_name = "FILE")]
    pub answers: Option<PathBuf>,
    /// The share of those questions that it answers rightly
    #[arg(long, default_value_t = 1.0, value_parser = within(0.0, 1.0), requires = "answers")]
    pub accuracy: f64,
    /// Decides which those are; engines with different seeds make unrelated mistakes
    #[arg(long, default_value_t = 0, requires = "answers")]
    pub answer_seed: u32,
    /// Misbehave; see --help for the list
    #[arg(long, value_name = "KIND[=N][,role=ROLE][,replica=I][,rank=R][,tp=T]")]
    pub fault: Vec<Fault>,
    /// A folder in which to record the GPUs that this server holds, for the test NVML library
    #[arg(long, env = "GPUSWEEP_GPU_LEDGER", hide = true)]
    pub gpu_ledger: Option<PathBuf>,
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
    pub fn at_own_tp(&self, time: Duration, measured_at: u32) -> Duration {
        self.scaled(time)
            .div_f64((f64::from(self.tp) / f64::from(measured_at)).powf(self.tp_scaling))
    }

    pub fn batch_limit(&self) -> usize {
        self.max_batch as usize * (self.tp * self.pp) as usize
    }

    pub fn prefill_limit(&self) -> u32 {
        let usual = if self.role == Role::Prefill { PREFILL_SERVER_TOKENS } else { u32::MAX };
        self.max_prefill_tokens.unwrap_or(usual)
    }

    /// The tokens in one rank's prefix cache.
    pub fn cache_limit(&self) -> usize {
        self.cache_tokens as usize * (self.tp * self.pp) as usize
    }

    /// Scaled from the nearest TP that is listed.
    pub fn video(&self) -> Duration {
        let nearest = self.video_time.iter().min_by_key(|(tp, _)| tp.abs_diff(self.tp));
        nearest.map_or(Duration::ZERO, |(tp, time)| self.at_own_tp(time.0, *tp))
    }
}

#[cfg(test)]
pub mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::Options;

    pub fn options(flags: &str) -> Options {
        let command = Options::augment_args(Command::new("simulate").no_binary_name(true));
        let matches = command.try_get_matches_from(flags.split_whitespace()).unwrap();
        Options::from_arg_matches(&matches).unwrap()
    }
}
