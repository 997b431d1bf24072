//! One scenario at one load level.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Bottleneck, GpuUsage, Interval, Limits, Load, MeanAndPeak, Percentiles, Requests, RouterUsage,
    ServerRole, SideUsage, SloOutcome, TurnPoint, Warning, WarningReason, rounded,
};
use crate::api::spec::{Api, Routing, Time, WorkUnit};

/// One scenario at one load level, measured on all replicas at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Point {
    /// The scenario's name.
    pub scenario: String,
    /// The API that was called.
    pub api: Api,
    pub load: Load,
    /// How requests were shared among the replicas.
    #[serde(default)]
    pub routing: Routing,
    /// The attempt in which the point was measured. Each attempt starts new servers.
    pub attempt: u32,
    /// The trial that measured the point, if this one took it over after an edit of the listed loads. `attempt` is then that trial's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured_in: Option<String>,
    /// The node that the servers ran on, or the first if there were several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// The models of the GPUs that it was measured on, where they are known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gpu_models: Vec<String>,
    /// When the first request was sent.
    pub started_at: Timestamp,
    /// The seconds from the first request to the last reply.
    pub duration_seconds: f64,
    #[serde(flatten)]
    pub figures: Figures,
    /// The figures for the time in which the full load was on, without its build-up and its end. Candidates are ranked by these. This is absent if that time was too short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steady: Option<Steady>,
    /// How the point did against `objective.slo`. In a mix, each request is judged by its class's SLO, and every class must meet its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slo: Option<SloOutcome>,
    /// A packed histogram of the requests' TTFT, TPOT and latency together, from which `gpusweep report --slo` judges other limits. In a mix, each class has its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_times: Option<String>,
    /// The 95% interval of the throughput, in output tokens per second for text, inputs per second for embeddings, and otherwise in requests per second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput_interval: Option<Interval>,
    /// The 95% interval of the goodput.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goodput_interval: Option<Interval>,
    /// The step of the rate search that the point belongs to. A `probe` is not ranked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<SearchStep>,
    /// In a concurrency ladder or a rate search, short points `explore`. Long points `confirm` the best load, and give the score.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purpose: Option<Purpose>,
    /// The relative standard error of the rate that a search finds with points of this length.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_error: Option<f64>,
    /// How many unmeasured requests led into the measured ones. Only the figures under `engine` include them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warmup_requests: Option<u64>,
    /// The standard deviation of the lengths divided by their mean, for prompts or replies, whichever gives more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length_spread: Option<f64>,
    /// Why the point ended before its planned length.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_short: Option<Cut>,
    /// The method that gave the synthetic prompts their length in tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_sizing: Option<Sizing>,
    /// How many of the dataset's prompts the trial had used by the end of this point.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompts_used: Option<u64>,
    /// How many requests the dataset had left at the end of this point.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompts_left: Option<u64>,
    /// How late the requests of a `rate` or `trace` were sent, in milliseconds. Their latencies include this delay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub send_lag_ms: Option<Percentiles>,
    /// The fraction of one core that the busiest client used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_cpu: Option<f64>,
    /// The energy that all the trial's GPUs used, in joules. It is absent unless it is known for each GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub energy_joules: Option<f64>,
    /// The energy for each successful request, in joules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub energy_per_request_joules: Option<f64>,
    /// The energy for each output token, or for embeddings each input token, in joules.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub energy_per_token_joules: Option<f64>,
    /// Whether the figures can be trusted. Only valid points are ranked.
    pub valid: bool,
    /// Why the point is not valid, and what else to know about it.
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// Under `workload.mix`, the same figures for each class.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<ClassPoint>,
    /// For conversations: the main figures of each turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<TurnPoint>,
    /// How busy each side of a disaggregated layout was.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sides: Vec<SideUsage>,
    /// The side that limited this point. It is absent if neither was shown to be at its limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limited_by: Option<Bottleneck>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub router: Option<RouterUsage>,
    /// The same figures for each replica. Behind a router, a replica has only those under `engine`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replicas: Vec<ReplicaPoint>,
    /// The readings of each GPU during the point.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gpus: Vec<GpuUsage>,
}

impl Point {
    /// Whether it is a short point, which only guides a concurrency ladder or a rate search.
    pub fn explores(&self) -> bool {
        self.purpose == Some(Purpose::Explore)
    }

    /// What candidates are ranked by: goodput under an SLO, else throughput. None if this point
    /// cannot compete.
    pub fn score(&self) -> Option<f64> {
        match self.slo {
            _ if !self.valid || self.is_probe() => None,
            Some(slo) => self.goodput().filter(|_| slo.met),
            None => self.throughput(),
        }
        .filter(|score| *score > 0.0)
    }

    pub fn is_probe(&self) -> bool {
        self.search == Some(SearchStep::Probe)
    }

    pub fn warns_of(&self, reason: WarningReason) -> bool {
        self.warnings.iter().any(|warning| warning.reason == reason)
    }

    /// False for a command whose requests nothing counted.
    pub fn has_counts(&self) -> bool {
        !self.warns_of(WarningReason::CountsAssumed)
    }

    pub fn was_cut_for(&self, reason: CutReason) -> bool {
        self.cut_short.as_ref().is_some_and(|cut| cut.reason == reason)
    }

    /// Whether its latencies would stay as they are if the load went on.
    pub fn is_sustainable(&self) -> bool {
        !self.was_cut_for(CutReason::SloMissed) && !self.warns_of(WarningReason::QueueGrowing)
    }

    /// Whether the client, and not the server, is why it is not valid.
    pub fn blames_the_client(&self) -> bool {
        self.warns_of(WarningReason::ClientBehind) || self.warns_of(WarningReason::ClientsOutOfStep)
    }

    pub fn sent(&self) -> u64 {
        self.figures.requests.ok + self.figures.requests.failed
    }

    pub fn failed_share(&self) -> f64 {
        self.figures.requests.failed as f64 / self.sent().max(1) as f64
    }

    /// The steady part, if the point is ranked by it. The figures that follow are then its.
    pub fn ranked_part(&self) -> Option<&Steady> {
        self.steady.as_ref().filter(|steady| steady.ranked)
    }

    /// Output tokens per second for text, inputs for embeddings, and else requests.
    pub fn throughput(&self) -> Option<f64> {
        match self.api.descriptor().unit {
            WorkUnit::Token => self.token_rate(),
            WorkUnit::Input => self.input_rate(),
            WorkUnit::Clip | WorkUnit::Request => self.request_rate(),
        }
    }

    pub fn input_rate(&self) -> Option<f64> {
        let steady = self.ranked_part().and_then(|steady| steady.inputs_per_second);
        steady.or(self.figures.inputs_per_second)
    }

    /// For embeddings: the inputs per second, times their mean length.
    pub fn input_token_rate(&self) -> Option<f64> {
        let length = self.figures.input_tokens? as f64 / self.figures.inputs? as f64;
        Some(self.input_rate()? * length)
    }

    pub fn request_rate(&self) -> Option<f64> {
        let steady = self.ranked_part().map(|steady| steady.requests_per_second);
        steady.or(self.figures.requests_per_second)
    }

    pub fn token_rate(&self) -> Option<f64> {
        let steady = self.ranked_part().and_then(|steady| steady.output_tokens_per_second);
        steady.or(self.figures.output_tokens_per_second)
    }

    pub fn goodput(&self) -> Option<f64> {
        let steady = self.ranked_part().and_then(|steady| steady.goodput_per_second);
        // The drain after a search's point says nothing about the rate that can be kept up.
        let offered = || Some(self.search.and(self.load.rate)? * self.slo?.attainment);
        steady.or_else(offered).or(self.figures.goodput_per_second)
    }

    /// The goodput of the steady part, as it follows from the attainment.
    pub fn steady_goodput(&self) -> Option<f64> {
        let served = self.steady.as_ref()?.requests_per_second / (1.0 - self.failed_share());
        // A backlog that is still filling, or later turns that wait for replies, make a search's
        // rate more than what was served.
        let rate = self.search.and(self.load.rate).map_or(served, |offered| offered.min(served));
        Some(rounded(rate * self.slo?.attainment)).filter(|goodput| goodput.is_finite())
    }

    /// The 95% intervals of [`Self::throughput`] and [`Self::goodput`].
    pub fn intervals(&self) -> (Option<Interval>, Option<Interval>) {
        match self.ranked_part() {
            Some(steady) => (steady.throughput_interval, steady.goodput_interval),
            None => (self.throughput_interval, self.goodput_interval),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    /// The measured requests, without the warm-up.
    #[serde(default, skip_serializing_if = "Requests::is_empty")]
    pub requests: Requests,
    /// Successful requests per second. If `requests.assumed` is set, it is calculated from that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests_per_second: Option<f64>,
    /// Requests per second that met every limit of the SLO.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goodput_per_second: Option<f64>,
    /// Prompt tokens of the successful requests, by the server's count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens: Option<u64>,
    /// The tokens that the server adds to each synthetic prompt, such as a chat template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_tokens: Option<u32>,
    /// The tokens that the server counts for the synthetic pictures of one message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_tokens: Option<u32>,
    /// Prompt tokens that the server says came from its prefix cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cached_tokens: Option<u64>,
    /// Reply tokens of the successful requests, by the server's count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens: Option<u64>,
    /// The output tokens divided by the point's duration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens_per_second: Option<f64>,
    /// For embeddings: the inputs of the successful requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<u64>,
    /// For embeddings: the inputs divided by the point's duration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs_per_second: Option<f64>,
    /// For embeddings: the input tokens divided by the point's duration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens_per_second: Option<f64>,
    /// Time to first token, in milliseconds. It ends at the first chunk with text, reasoning or a tool call, or at the first token if there is no such chunk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttft_ms: Option<Percentiles>,
    /// For replies that begin with reasoning: the milliseconds until the first chunk of the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_answer_ms: Option<Percentiles>,
    /// Time per output token, in milliseconds: the time from the first chunk to the last token, divided by the tokens after that chunk. Each streamed request gives one sample.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tpot_ms: Option<Percentiles>,
    /// Inter-token latency, in milliseconds. Each gap between two chunks that hold tokens is one sample.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub itl_ms: Option<Percentiles>,
    /// The milliseconds from sending a request until its last chunk, or until a poll shows that its video job has completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<Percentiles>,
    /// For video: the milliseconds before generation began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_ms: Option<Percentiles>,
    /// For video: the milliseconds spent generating.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation_ms: Option<Percentiles>,
    /// For video: the milliseconds spent downloading the clip, which are not part of the latency.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub download_ms: Option<Percentiles>,
    /// Under speculative decoding: the fraction of the draft tokens that were accepted, by the counts in replies, or else by the engine's metrics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft_acceptance_rate: Option<f64>,
    /// Figures from the engine's own Prometheus metrics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<EngineFigures>,
}

impl Figures {
    pub fn times(&self, time: Time) -> Option<Percentiles> {
        match time {
            Time::Ttft => self.ttft_ms,
            Time::Tpot => self.tpot_ms,
            Time::Itl => self.itl_ms,
            Time::Latency => self.latency_ms,
        }
    }

    /// In the API's unit of work.
    pub fn throughput(&self, api: Api) -> Option<f64> {
        match api.descriptor().unit {
            WorkUnit::Token => self.output_tokens_per_second,
            WorkUnit::Input => self.inputs_per_second,
            WorkUnit::Clip | WorkUnit::Request => self.requests_per_second,
        }
    }

    /// The share of the prompt tokens that came from the prefix cache, by `usage` or else by metrics.
    pub fn cache_hit_share(&self) -> Option<f64> {
        let by_metrics = self
            .engine
            .and_then(|engine| engine.prefix_cache_hits.zip(engine.prefix_cache_queries));
        let (hits, all) = self.cached_tokens.zip(self.input_tokens).or(by_metrics)?;
        (all > 0).then(|| rounded(hits as f64 / all as f64))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Steady {
    /// The length of the steady part, in seconds.
    pub duration_seconds: f64,
    /// True if the point's score comes from this part. Points that an earlier release stored are ranked by their overall figures.
    #[serde(default, skip_serializing_if = "super::is_false")]
    pub ranked: bool,
    /// Successful requests per second. A request that was served only partly within the steady part counts in proportion.
    pub requests_per_second: f64,
    /// Output tokens per second. A chunk's tokens are taken to have been generated evenly since the previous chunk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_tokens_per_second: Option<f64>,
    /// For embeddings: inputs per second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs_per_second: Option<f64>,
    /// Requests per second that met every limit of the SLO.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goodput_per_second: Option<f64>,
    /// The 95% interval of this part's throughput.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput_interval: Option<Interval>,
    /// The 95% interval of this part's goodput.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goodput_interval: Option<Interval>,
    /// Time to first token, in milliseconds, for requests within the steady part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttft_ms: Option<Percentiles>,
    /// Time per output token, in milliseconds, for requests within the steady part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tpot_ms: Option<Percentiles>,
    /// The time for a whole request, in milliseconds, for requests within the steady part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<Percentiles>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SearchStep {
    Probe,
    Bracket,
    Bisect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Explore,
    Confirm,
}

/// Why a point ended early.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cut {
    /// The reason for ending early.
    pub reason: CutReason,
    /// The figures that led to it.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CutReason {
    SloMissed,
    PreciseEnough,
    CannotWin,
    Budget,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Sizing {
    Tokenizer,
    Server,
    Usage,
    Words,
}

/// What an engine's `/metrics` said during a point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EngineFigures {
    /// The number of requests waiting in one replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_depth: Option<MeanAndPeak>,
    /// The number of requests running in one replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running_requests: Option<MeanAndPeak>,
    /// The fraction of the time in which a replica had a request running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busy_share: Option<f64>,
    /// Behind a router: the requests that the engine finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests: Option<u64>,
    /// Behind a router: the seconds that those requests spent in the engine, added up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_seconds: Option<f64>,
    /// The fraction of one replica's KV cache that was in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kv_cache_usage: Option<MeanAndPeak>,
    /// Running requests that the engine put back in its queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preemptions: Option<u64>,
    /// Prompt tokens found in the prefix cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix_cache_hits: Option<u64>,
    /// Prompt tokens that were looked up in the prefix cache.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix_cache_queries: Option<u64>,
    /// The fraction of the draft tokens that were accepted, as the mean over the replicas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft_acceptance_rate: Option<f64>,
}

/// One class's part of a point. Its rates are over the whole point's time, so they add up to the point's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClassPoint {
    /// The class's name.
    pub name: String,
    #[serde(flatten)]
    pub figures: Figures,
    /// Its figures in the point's steady part.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steady: Option<Steady>,
    /// How it did against its SLO. This is absent if it has none, or got no request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slo: Option<SloOutcome>,
    /// The limits of that SLO.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
    /// A packed histogram of its requests' TTFT, TPOT and latency together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_times: Option<String>,
    /// How many of its dataset's prompts the trial had used by the end of this point.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompts_used: Option<u64>,
}

/// One replica's part of a point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplicaPoint {
    pub index: u32,
    /// `prefill` or `decode`, in a disaggregated layout.
    #[serde(default, skip_serializing_if = "ServerRole::is_both")]
    pub role: ServerRole,
    /// From its first request to its last reply. Behind a router, it is the point's duration.
    pub duration_seconds: f64,
    #[serde(flatten)]
    pub figures: Figures,
}
