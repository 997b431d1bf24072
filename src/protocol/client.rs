//! The client's configuration, jobs and report.
//!
//! `GET /status`, `POST /job`, `POST /start`. A job is prepared first and started later, so that all
//! of a trial's clients can start at one instant. Its result stays until the next job arrives.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Samples, Window};
use crate::{
    results::{Failure, FailureKind},
    spec::{Api, Object, Span},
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub replica: u32,
    /// Without a path.
    pub url: String,
}

/// What the requests of one scenario look like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestShape {
    pub api: Api,
    pub input_tokens: u32,
    pub output_tokens: u32,
    pub body: Object,
    pub poll_interval: Span,
    pub timeout: Span,
    pub stall_timeout: Span,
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

/// A closed loop of requests from one client to one replica.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lane {
    pub replica: u32,
    pub scenario: usize,
    pub concurrency: u32,
    pub length: Length,
    /// The lane sends the point's prompts `first`, `first + stride` and so on.
    pub first: u64,
    pub stride: u64,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClientReport {
    pub job: Option<JobReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JobReport {
    pub id: JobId,
    pub state: JobState,
    /// Requests that have ended, well or badly.
    pub finished: u64,
    /// The replicas on which a request has failed.
    pub failing: Vec<u32>,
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

impl ClientReport {
    /// Whether the client may have a connection to a server open.
    pub fn is_busy(&self) -> bool {
        self.job
            .as_ref()
            .is_some_and(|job| !matches!(job.state, JobState::Done(_) | JobState::Failed(_)))
    }

    pub fn lanes(&self) -> Option<&[LaneResult]> {
        match &self.job.as_ref()?.state {
            JobState::Done(lanes) => Some(lanes),
            _ => None,
        }
    }
}

/// What one lane measured. Counts and samples are of successful requests only.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LaneResult {
    pub replica: u32,
    /// From the first request sent to the last reply.
    pub window: Option<Window>,
    pub ok: u64,
    pub failed: BTreeMap<FailureKind, u64>,
    pub first_error: Option<String>,
    /// The most requests that were in flight together.
    pub peak_open: u32,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Replies without `usage`, whose chunks were counted as tokens.
    pub without_usage: u64,
    pub ttft: Samples,
    pub tpot: Samples,
    pub itl: Samples,
    pub latency: Samples,
}

impl Window {
    /// From the first request of any lane to the last reply of any.
    pub fn over<'a>(lanes: impl IntoIterator<Item = &'a LaneResult>) -> Option<Self> {
        lanes.into_iter().filter_map(|lane| lane.window).reduce(Self::union)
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
