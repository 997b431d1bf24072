//! A lane: one of a client's streams of load, with its pace, its length and its share of a point.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::spec::Span;

/// One loop of requests. Every lane works out the point's whole sequence, and sends its share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lane {
    /// Each request goes to the one of these replicas that has the fewest open.
    pub replicas: Vec<u32>,
    /// The replicas whose metrics this lane scrapes.
    pub scrapes: Vec<u32>,
    pub scenario: usize,
    pub pace: Pace,
    /// The length of the whole point. If none, a trace runs to its end and a rate for several lifetimes.
    pub length: Option<Length>,
    pub share: Share,
    /// How many of the file's prompts earlier points have used.
    pub prompts_used: u64,
    /// The same for each class of a mix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub class_prompts_used: Vec<u64>,
    /// Whether random arrivals are stretched so that the point as a whole has exactly its rate.
    #[serde(default)]
    pub exact_rate: bool,
    /// Set where gpusweep chose the length. It then counts prompts, so conversations are sent whole.
    #[serde(default)]
    pub default_length: Option<DefaultLength>,
    /// Whether each turn of a conversation follows the last at once, to keep the server busy.
    #[serde(default)]
    pub skips_think_time: bool,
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
    /// It takes at most 1/`file_parts` of the other prompts that are left.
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
    /// About how long a request takes. An open loop's conversations lead in for as long as they
    /// last, since only then do their later turns come at the full rate.
    pub lifetime_seconds: f64,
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

/// The fewest and the most requests on each replica that warm an open loop up.
const OPEN_LOOP_WARMUP_RANGE: [usize; 2] = [4, 256];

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
                let [least, most] = OPEN_LOOP_WARMUP_RANGE.map(|batch| batch * replicas);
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
