//! What a client measured. Its size does not grow with the number of requests.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{LengthSpread, Rounds, Samples, TimeCounts, Timeline, Window};
use crate::api::status::{Cut, EngineFigures, FailureKind, Percentiles, Sizing};

/// What one lane measured of one replica. Token counts and samples are of successful requests only.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LaneResult {
    pub replica: u32,
    /// From the first request sent to the last reply.
    pub window: Option<Window>,
    pub ok: u64,
    /// Successful requests that met every limit of the SLO.
    pub good: u64,
    pub failed: BTreeMap<FailureKind, u64>,
    pub first_error: Option<String>,
    /// Whether the replica showed any sign of work.
    pub progressed: bool,
    pub simulated: bool,

    /// The texts that were embedded.
    pub inputs: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: Option<u64>,
    /// Under speculative decoding, where replies count them.
    pub draft_tokens: u64,
    pub accepted_draft_tokens: u64,
    pub asked_input_tokens: u64,
    pub asked_output_tokens: u64,
    /// Of the synthetic prompts' tokens, those that their file says repeat an earlier prompt's start.
    pub repeated_input_tokens: u64,
    /// What the server adds to a synthetic prompt, if a request of its own measured that.
    pub template_tokens: Option<u32>,
    /// The same for the pictures of one message.
    pub image_tokens: Option<u32>,
    pub with_history: WithHistory,
    /// The least and the most by which the server's count exceeded a synthetic prompt's length.
    pub added_tokens: Option<(i64, i64)>,
    pub cut_prompts: CutShort,
    pub cut_replies: CutShort,
    /// Replies of several tokens that arrived all at once, and so have no TPOT.
    pub buffered: u64,
    /// Buffered replies that were too slow overall to prove that they met the TPOT limit.
    pub tpot_unknown: u64,
    /// Replies without `usage`, whose tokens were estimated from their text.
    pub without_usage: u64,
    /// Requests whose prompt came from a file.
    pub from_file: u64,
    /// Whether any reply began with reasoning.
    pub reasoned: bool,

    pub all: Timings,
    /// Of the requests that were sent after the lane's first reply, and ended before its last request.
    pub steady: Timings,
    /// Of the requests that can meet an SLO, as it judges them. None if there was no successful request.
    pub times: Option<TimeCounts>,
    pub first_answer: Samples,
    pub itl: Samples,
    pub queue: Samples,
    pub generation: Samples,
    pub download: Samples,
    /// From when each request of an open loop was due until it was sent.
    pub send_lag: Samples,
    /// Counted from `started`.
    pub timeline: Timeline,
    pub engine: Option<EngineFigures>,
    /// If the lane sent to a router: the figures of each replica behind it that the lane scraped.
    pub behind: BTreeMap<u32, EngineFigures>,
    pub command: Option<CommandResult>,
    /// For a command whose requests were not counted: how many it was told to send, or 0.
    pub assumed: Option<u64>,
    /// Whether a command's requests were counted, and found to have made less than a token each.
    pub made_no_tokens: bool,

    /// When the lane began.
    #[serde(rename = "released")]
    pub started: Option<Timestamp>,
    /// The end of the lane's ramp, and the start of its drain.
    pub steady_from: Option<Timestamp>,
    pub steady_until: Option<Timestamp>,
    pub sizing: Option<Sizing>,
    pub prompts_used: Option<u64>,
    /// The requests that its file has left; none if they are used again.
    pub prompts_left: Option<u64>,
    pub ran_out_of_prompts: bool,
    pub length_spread: LengthSpread,
    /// Requests that followed another in their conversation.
    pub later_turns: u64,
    /// The latest turn of any request, from 0.
    pub last_turn: u32,
    /// Unmeasured requests just before the measured ones. The timeline and the engine's figures include them.
    pub warmup_requests: u64,
    /// Whether those were conversations, which also followed the measured ones.
    pub leads_out: bool,
    /// The most requests that were in flight together. Given once per lane.
    pub peak_open: u32,
    /// Only for a closed loop. Given once per lane.
    pub rounds: Option<Rounds>,
    /// Why the lane was ended early.
    pub cut: Option<Cut>,
    /// Some of the lane's requests, tallied again over all its replicas. Given once per lane.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subsets: Vec<(Subset, LaneResult)>,

    /// How late a timer on the client's thread fired. Given once per client, as are the next two.
    pub wake_delay: Samples,
    /// The share of a core that the client used.
    pub client_cpu: Option<f64>,
    pub records_error: Option<String>,
}

impl LaneResult {
    /// The output tokens or the inputs, whichever its API has.
    pub fn units(&self) -> u64 {
        self.output_tokens + self.inputs
    }
}

/// Requests of a point that get figures of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Subset {
    /// By its index in the mix.
    Class(u32),
    /// The turns of conversations from this one, counted from 0, up to the next subset's.
    Turn(u32),
}

/// The turns that begin a subset. Late turns share one, so that a result stays small.
const FIRST_TURNS: [u32; 12] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64];

impl Subset {
    pub fn of_turn(turn: u32) -> Self {
        Self::Turn(FIRST_TURNS.into_iter().rfind(|first| *first <= turn).unwrap_or(0))
    }
}

/// The later turns of synthetic conversations. Only their new message has a length that was asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WithHistory {
    pub requests: u64,
    /// The tokens of their whole prompts, and those asked for in their new messages.
    pub tokens: u64,
    pub asked: u64,
}

/// The prompts or the replies that the server cut short.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CutShort {
    pub requests: u64,
    /// The tokens that they had, and those that they should have had.
    pub tokens: u64,
    pub expected: u64,
}

impl CutShort {
    pub fn add(&mut self, tokens: u64, expected: u64) {
        self.requests += 1;
        self.tokens += tokens;
        self.expected = self.expected.saturating_add(expected);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timings {
    pub ttft: Samples,
    pub tpot: Samples,
    pub latency: Samples,
}

/// The times in the result file of an `api: command`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommandResult {
    pub ttft: Option<Percentiles>,
    pub tpot: Option<Percentiles>,
    pub itl: Option<Percentiles>,
    pub latency: Option<Percentiles>,
}

impl Window {
    /// From the first request of any lane to the last reply of any.
    pub fn over<'a>(lanes: impl IntoIterator<Item = &'a LaneResult>) -> Option<Self> {
        lanes.into_iter().filter_map(|lane| lane.window).reduce(Self::union)
    }
}
