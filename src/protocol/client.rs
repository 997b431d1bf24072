//! The client's configuration, jobs and report.
//!
//! `GET /status`, `POST /job`, `POST /start`, `POST /cut`. A job is prepared first and started later, so that all
//! of a trial's clients can start at one instant. Its result stays until the next job arrives.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{LaneResult, PromptFacts, Rounds};
use crate::api::{
    spec::{Api, Arrival, Dialect, InputFile, Object, Slo, Span, Tokens, Uploads},
    status::{Cut, Digests, Failure},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientConfig {
    pub targets: Vec<Target>,
    /// The model to name in requests; if none, the first that the server lists.
    pub model: Option<String>,
    /// One for each scenario.
    pub shapes: Vec<RequestShape>,
    /// How long warm-up keeps trying a server that is healthy but cannot serve yet.
    pub warmup_patience: Span,
    /// The variable that holds the API key.
    pub api_key_variable: Option<String>,
    /// Variables that hold the server's secrets, which it may quote in an error.
    pub secret_variables: Vec<String>,
    /// The route of the engine's Prometheus metrics.
    pub metrics_path: String,
    /// Where to write a line for each measured request.
    pub records: Option<PathBuf>,
    /// The layout's `SWEEP_…` variables, for `api: command`.
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub replica: u32,
    /// What comes before `/v1`.
    pub url: String,
}

/// What the requests of one scenario look like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestShape {
    pub scenario: String,
    pub api: Api,
    pub input_tokens: Tokens,
    /// If none, a dataset's recorded reply decides, or else the default.
    pub output_tokens: Option<Tokens>,
    pub shared_prefix: f64,
    pub tokenizer: Option<PathBuf>,
    /// A dataset, or a trace.
    pub prompt_file: Option<PathBuf>,
    pub is_trace: bool,
    pub reuse_prompts: bool,
    pub seed: u32,
    pub body: Object,
    pub dialect: Dialect,
    pub files: Vec<InputFile>,
    pub headers: BTreeMap<String, String>,
    pub command: Vec<String>,
    /// Whether the user chose the number of requests, and so expects a command to send its share.
    pub requests_are_set: bool,
    pub arrival: Arrival,
    pub slo: Option<Slo>,
    /// Also whether requests may be sent to calibrate prompts.
    pub warmup_requests: u32,
    pub poll_interval: Span,
    pub timeout: Span,
    pub stall_timeout: Span,
}

impl RequestShape {
    pub fn can_upload(&self) -> bool {
        match self.api.descriptor().uploads {
            Uploads::Never => false,
            Uploads::IfMultipart => self.dialect == Dialect::Multipart,
            Uploads::Always => true,
        }
    }
}

/// Orders a trial's jobs: a client refuses to go back, so none is run twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JobId {
    Warmup,
    /// The number of points that the trial had before this one.
    Point(u32),
}

/// One client's part of the warm-up or of a point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub lanes: Vec<Lane>,
}

/// One loop of requests. Every lane works out the point's whole sequence, and sends its share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lane {
    /// Each request goes to the one with the fewest open.
    pub replicas: Vec<u32>,
    /// The replicas whose metrics this lane scrapes.
    pub scrapes: Vec<u32>,
    pub scenario: usize,
    pub pace: Pace,
    /// Of the whole point. If none, a trace runs to its end and a rate for several lifetimes.
    pub length: Option<Length>,
    pub share: Share,
    /// How many of the file's prompts earlier points have used.
    pub prompts_used: u64,
    /// Whether random arrivals are stretched so that the point as a whole has exactly its rate.
    #[serde(default)]
    pub exact_rate: bool,
    /// Set where gpusweep chose the length. It then counts prompts, so conversations are sent whole.
    #[serde(default)]
    pub default_length: Option<DefaultLength>,
    #[serde(default)]
    pub warmup: PointWarmup,
}

/// How far a point is shortened if its file has too few prompts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DefaultLength {
    /// The requests that it needs at least.
    pub least: u32,
    /// The prompts that later points need at least.
    pub reserved: u64,
    /// Of the others that are left, it takes one part in this many.
    pub file_parts: u32,
}

/// Requests at a point's own load that are not measured. An engine compiles at each new batch size,
/// and its queues start empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PointWarmup {
    /// Whether one round is sent, and ends, before the point starts.
    pub before: bool,
    /// The measured requests follow these with no pause. They are this many for each slot of a
    /// closed loop, or for the whole of an open one.
    pub overlapping: u32,
    /// Over how long a closed loop's slots start. Slots that start together and get replies of one
    /// length stay in step, and each of their prompts then waits for all the others.
    pub ramp_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Pace {
    /// This lane's `slots`, of the point's `total`, each send when their last reply has ended.
    Closed { slots: u32, total: u32 },
    /// Requests per second of the whole point.
    Rate(f64),
    /// The speed of the replay.
    Trace(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Share {
    /// The prompts whose first request has one of these numbers.
    Run { first: u64, count: u64 },
    /// One prompt in every `of`.
    Every { nth: u64, of: u64 },
}

/// The bounds of the batch, on each replica, with which an open loop is warmed up.
const OPEN_LOOP_WARMUP: [usize; 2] = [4, 256];

impl Lane {
    /// How many requests this lane sends, where that is known. Conversations can shift a few.
    pub fn requests(&self) -> Option<u64> {
        match (self.share, self.length?) {
            (Share::Run { count, .. }, _) => Some(count),
            (Share::Every { nth, of }, Length::Requests(total)) => {
                Some(u64::from(total).saturating_sub(nth).div_ceil(of.max(1)))
            }
            _ => None,
        }
    }

    /// The requests of the round that comes before the point. An open loop sends twice what it
    /// expects to have in flight, but no more than `room`.
    pub fn round_before(&self, lifetime: Duration, room: usize) -> usize {
        let replicas = self.replicas.len();
        let wanted = match self.pace {
            _ if !self.warmup.before => 0,
            Pace::Closed { slots, .. } => slots as usize,
            pace => {
                let rate = if let Pace::Rate(rate) = pace { rate } else { 0.0 };
                let [least, most] = OPEN_LOOP_WARMUP.map(|batch| batch * replicas);
                ((2.0 * rate * lifetime.as_secs_f64()) as usize).clamp(least, most).min(room)
            }
        };
        let count = self.requests().map_or(wanted, |requests| wanted.min(requests as usize));
        // The trial's own warm-up has covered a batch of one.
        if count > replicas { count } else { 0 }
    }

    /// This lane of a point that has been shortened to fit a file with `prompts_left`.
    pub fn fitted(&self, prompts_left: u64) -> Self {
        let (Some(DefaultLength { least, reserved, file_parts }), Some(Length::Requests(wanted))) =
            (self.default_length, self.length)
        else {
            return self.clone();
        };
        let allowed = (prompts_left.saturating_sub(reserved) / u64::from(file_parts.max(1)))
            .max(least.into());
        let round = if let Pace::Closed { total, .. } = self.pace { total.max(1) } else { 1 };
        let prompts = allowed.min(prompts_left).min(wanted.into()) as u32;
        let prompts = if prompts >= round { prompts / round * round } else { prompts };
        let scaled = |number: u64| number * u64::from(prompts) / u64::from(wanted.max(1));
        let share = match self.share {
            Share::Run { first, count } => {
                Share::Run { first: scaled(first), count: scaled(first + count) - scaled(first) }
            }
            every => every,
        };
        Self { length: Some(Length::Requests(prompts)), share, ..self.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Length {
    Requests(u32),
    Duration(Span),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub id: JobId,
    pub at: Timestamp,
}

/// Tells a client to start no more of a job's requests. Those in flight finish and count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CutOrder {
    pub id: JobId,
    pub cut: Cut,
    /// A closed loop first sends this many requests for each of its slots.
    pub rounds: u64,
}

impl CutOrder {
    /// The reason, if a lane that has `sent` this many requests may send no more.
    pub fn stops(&self, pace: Pace, sent: u64) -> Option<&Cut> {
        let slots = if let Pace::Closed { slots, .. } = pace { slots } else { 0 };
        (sent >= self.rounds.saturating_mul(slots.into())).then_some(&self.cut)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClientReport {
    /// Why the client can run no job, such as a bad line in its dataset.
    #[serde(default)]
    pub failure: Option<Failure>,
    pub job: Option<JobReport>,
    /// Of the scenarios' files, once they are read.
    #[serde(default)]
    pub digests: Option<Digests>,
    /// Whether it is still reading its files.
    #[serde(default)]
    pub is_reading: bool,
    /// By scenario, from when the files are read until the first job.
    #[serde(default)]
    pub prompts: Vec<PromptFacts>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobReport {
    pub id: JobId,
    pub state: JobState,
    /// Requests that have ended, well or badly.
    pub finished: u64,
    /// The replicas whose latest request failed.
    pub failing: Vec<u32>,
    /// By replica, since the job began.
    #[serde(default)]
    pub live: BTreeMap<u32, Live>,
    /// Of each closed loop so far, by its place in the job.
    #[serde(default)]
    pub rounds: BTreeMap<u32, Rounds>,
    /// The first such order that arrived.
    #[serde(default)]
    pub cut: Option<CutOrder>,
    /// The requests of the whole point, where its conversations or its file made them another
    /// number than its length.
    #[serde(default)]
    pub planned: Option<u64>,
}

impl JobReport {
    pub fn preparing(id: JobId) -> Self {
        Self {
            id,
            state: JobState::Preparing,
            finished: 0,
            failing: Vec::new(),
            live: BTreeMap::new(),
            rounds: BTreeMap::new(),
            cut: None,
            planned: None,
        }
    }
}

/// One replica's part of a job that is still running. All but `open` only grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Live {
    pub open: u32,
    pub ok: u64,
    pub failed: u64,
    /// Successful requests that met every limit of the SLO.
    pub good: u64,
    pub output_tokens: u64,
    /// The sums over the successful requests.
    pub latency_seconds: f64,
    pub ttft_seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JobState {
    Preparing,
    Prepared,
    Running,
    Done(Vec<LaneResult>),
    Failed(Failure),
}

impl JobState {
    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Done(_) | Self::Failed(_))
    }
}

impl ClientReport {
    /// Whether the client may have a connection to a server open.
    pub fn is_busy(&self) -> bool {
        self.job.as_ref().is_some_and(|job| !job.state.has_ended())
    }

    pub fn lanes(&self) -> Option<&[LaneResult]> {
        match &self.job.as_ref()?.state {
            JobState::Done(lanes) => Some(lanes),
            _ => None,
        }
    }
}

impl Length {
    pub fn requests(self) -> Option<u32> {
        match self {
            Self::Requests(requests) => Some(requests),
            Self::Duration(_) => None,
        }
    }
}

impl std::fmt::Display for Length {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Requests(requests) => write!(f, "{requests} requests"),
            Self::Duration(duration) => write!(f, "requests for {duration}"),
        }
    }
}
