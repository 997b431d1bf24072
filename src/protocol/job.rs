//! A client's jobs, and its report on one.
//!
//! A job is prepared first and started later, so that all of a trial's clients can start at one
//! instant. Its result stays until the next job arrives.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Answers, Lane, LaneResult, Pace, Rounds};
use crate::api::{
    spec::{Slo, Statistic, Time},
    status::{Cut, Failure},
};

/// Orders a trial's jobs: a client refuses to go back, so none is run twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum JobId {
    Warmup,
    Quality,
    /// The number of points that the trial had before this one.
    Point(u32),
}

/// One client's part of the warm-up or of a point. The quality check has no lanes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub lanes: Vec<Lane>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub id: JobId,
    pub at: Timestamp,
}

/// Tells a client to start no more of a job's requests. Those in flight finish and count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CutRequest {
    pub id: JobId,
    pub cut: Cut,
    /// A closed loop first sends this many requests for each of its slots.
    pub rounds: u64,
}

impl CutRequest {
    /// The reason, if a lane that has `sent` this many requests may send no more.
    pub fn stops(&self, pace: Pace, sent: u64) -> Option<&Cut> {
        let slots = if let Pace::Closed { slots, .. } = pace { slots } else { 0 };
        (sent >= self.rounds.saturating_mul(slots.into())).then_some(&self.cut)
    }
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
    pub live: BTreeMap<u32, LiveTotals>,
    /// The work of each closed loop so far, by its index in the job.
    #[serde(default)]
    pub rounds: BTreeMap<u32, Rounds>,
    /// The first request to end early that arrived.
    #[serde(default)]
    pub cut: Option<CutRequest>,
    /// How many requests the whole point has, if conversations or a short file make that differ
    /// from its length.
    #[serde(default)]
    pub planned: Option<u64>,
    /// For each class of a mix.
    #[serde(default)]
    pub classes: Vec<ClassTotals>,
    /// By class, or 0 without a mix, and for each of its percentile limits in order: the requests that
    /// were over it, or for a mean the sum of their times divided by the limit.
    #[serde(default)]
    pub over_limits: BTreeMap<u32, Vec<f64>>,
}

/// One class's part of a job that is still running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClassTotals {
    /// The most requests that it can have in the whole point, if that is known.
    pub planned: Option<u64>,
    pub ended: u64,
    /// Successful requests that met every limit of its SLO.
    pub good: u64,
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
            classes: Vec::new(),
            over_limits: BTreeMap::new(),
        }
    }

    /// Counts a successful request, with its TTFT, TPOT and latency in milliseconds.
    pub fn count_over_limits(
        &mut self,
        class: u32,
        slo: Slo,
        [ttft, tpot, latency]: [Option<f64>; 3],
    ) {
        for (index, limit) in slo.percentile_limits().enumerate() {
            let millis = match limit.time {
                Time::Ttft => ttft,
                Time::Tpot => tpot,
                Time::Itl => None,
                Time::Latency => latency,
            };
            let share = millis.unwrap_or(0.0) / limit.millis().max(f64::EPSILON);
            let totals = self.over_limits.entry(class).or_default();
            totals.resize(totals.len().max(index + 1), 0.0);
            totals[index] +=
                if limit.statistic == Statistic::Mean { share } else { f64::from(share > 1.0) };
        }
    }
}

/// One replica's part of a job that is still running. All but `open` only grow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LiveTotals {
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
    Answered(Answers),
    Failed(Failure),
}

impl JobState {
    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Done(_) | Self::Answered(_) | Self::Failed(_))
    }
}
