//! Counts each request into its replica's result. Pure.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::{
    api::Prepared,
    outcome::{Detail, Reply, RequestError, Tokens, Vectors},
    steady::record_work,
};
use crate::{
    api::{
        spec::{Slo, Span},
        status::FailureKind,
    },
    protocol::{LaneResult, LiveTotals, Timings},
};

/// A prompt or a reply with less than this share of its tokens was cut short.
const MIN_TOKEN_SHARE: f64 = 0.9;
/// Room for the error in a short prompt's estimated length.
const SPARE_PROMPT_TOKENS: f64 = 8.0;
/// A quicker reply may be read in one piece, though the server streamed it.
const MIN_BUFFERED_LATENCY: Duration = Duration::from_millis(50);

/// One request that has ended.
pub struct Exchange<'a> {
    pub request: &'a Prepared,
    /// When it was due, which in a closed loop is when it was sent. Every time counts from here.
    pub due: Instant,
    pub ended: Instant,
    pub is_steady: bool,
    pub outcome: &'a Result<Reply, RequestError>,
}

/// A request's own figures, as its line in the file of requests has them.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<FailureKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    met_slo: Option<bool>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cut_short: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    inputs: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttft_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tpot_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    latency_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    generation_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    download_ms: Option<f64>,
}

impl Figures {
    /// Its TTFT, TPOT and latency.
    pub fn times_ms(&self) -> [Option<f64>; 3] {
        [self.ttft_ms, self.tpot_ms, self.latency_ms]
    }

    /// Brings a replica's running totals up to date with its result, which has this request in it.
    pub fn update_live(&self, result: &LaneResult, live: &mut LiveTotals) {
        (live.ok, live.good, live.output_tokens) = (result.ok, result.good, result.output_tokens);
        live.failed += u64::from(!self.ok);
        live.latency_seconds += self.latency_ms.unwrap_or(0.0) / 1e3;
        live.ttft_seconds += self.ttft_ms.unwrap_or(0.0) / 1e3;
    }
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1e3
}

/// `started` is the start of the lane.
pub fn count(
    result: &mut LaneResult,
    exchange: &Exchange<'_>,
    slo: Option<Slo>,
    started: Instant,
) -> Figures {
    let Exchange { due, ended, .. } = *exchange;
    result.last_turn = result.last_turn.max(exchange.request.turn);
    let reply = match exchange.outcome {
        Ok(reply) => reply,
        Err(error) => {
            *result.failed.entry(error.kind).or_default() += 1;
            result.first_error.get_or_insert_with(|| error.message.clone());
            return Figures {
                failure: Some(error.kind),
                error: Some(error.message.clone()),
                met_slo: slo.map(|_| false),
                ..Figures::default()
            };
        }
    };
    let latency = ended - due;
    let mut figures = Figures { ok: true, latency_ms: Some(millis(latency)), ..Figures::default() };
    let (mut ttft, mut tpot) = (None, None);
    // The longest that a token can have taken, where the stream does not show how long it took.
    let mut max_tpot = None;
    match &reply.detail {
        Detail::Text(tokens) => {
            count_tokens(result, exchange, tokens);
            let counted = tokens.usage.map(|usage| usage.input);
            let prompt_was_cut = count_prompt(result, exchange.request, counted, 1);
            figures.cut_short = count_reply(result, exchange.request, tokens) || prompt_was_cut;
            (ttft, tpot) = (tokens.first.map(|first| first - due), tokens.tpot);
            let input = tokens.usage.map_or(0, |usage| usage.input);
            result.length_spread.record(input.into(), tokens.output as f64);
            max_tpot = (tpot.is_none() && tokens.timed > 1)
                .then(|| latency.div_f64((tokens.timed - 1) as f64));
            figures.input_tokens = tokens.usage.map(|usage| usage.input).filter(|count| *count > 0);
            figures.output_tokens = tokens.usage.map(|usage| usage.output);
        }
        Detail::Vectors(vectors) => {
            count_vectors(result, vectors);
            figures.cut_short =
                count_prompt(result, exchange.request, vectors.input_tokens, vectors.count as u32);
            (figures.inputs, figures.input_tokens) = (Some(vectors.count), vectors.input_tokens);
        }
        Detail::Video { generation, download } => {
            if let Some(generation) = generation.map(|generation| generation.min(latency)) {
                result.generation.record(generation);
                result.queue.record(latency - generation);
                figures.generation_ms = Some(millis(generation));
            }
            result.download.record(*download);
            figures.download_ms = Some(millis(*download));
        }
        Detail::None => {}
    }
    let record = |timings: &mut Timings| {
        timings.latency.record(latency);
        ttft.into_iter().for_each(|ttft| timings.ttft.record(ttft));
        tpot.into_iter().for_each(|tpot| timings.tpot.record(tpot));
    };
    record(&mut result.all);
    if exchange.is_steady {
        record(&mut result.steady);
    }
    record_work(&mut result.timeline, reply, due, started);
    // Later turns wait longer for their longer prompts, which would look like a growing queue.
    if exchange.request.turn == 0 {
        let wait = ttft.unwrap_or(latency);
        result.timeline.record_wait((due - started).as_secs_f64(), wait.as_secs_f64());
    }

    let within = |time: Option<Duration>, limit: Option<Span>| {
        time.zip(limit).is_none_or(|(time, limit)| time <= limit.0)
    };
    // For a text reply with no token in it, the whole latency counts as its TTFT.
    let first_token = matches!(reply.detail, Detail::Text(_)).then(|| ttft.unwrap_or(latency));
    let tpot_unknown = !within(max_tpot, slo.and_then(|slo| slo.tpot));
    let met_slo = slo.map(|slo| {
        within(first_token, slo.ttft)
            && within(tpot, slo.tpot)
            && within(Some(latency), slo.latency)
            && !tpot_unknown
            && !figures.cut_short
    });
    let times = result.times.get_or_insert_default();
    if !figures.cut_short {
        times.record([first_token, tpot.or(max_tpot), Some(latency)]);
    }
    result.tpot_unknown += u64::from(tpot_unknown);
    result.buffered +=
        u64::from(tpot_unknown || (max_tpot.is_some() && latency >= MIN_BUFFERED_LATENCY));
    result.ok += 1;
    result.good += u64::from(met_slo == Some(true));
    Figures { met_slo, ttft_ms: ttft.map(millis), tpot_ms: tpot.map(millis), ..figures }
}

fn count_tokens(result: &mut LaneResult, exchange: &Exchange<'_>, tokens: &Tokens) {
    result.without_usage += u64::from(tokens.usage.is_none());
    result.input_tokens += tokens.usage.map_or(0, |usage| u64::from(usage.input));
    result.output_tokens += tokens.output;
    if let Some(cached) = tokens.usage.and_then(|usage| usage.cached) {
        *result.cached_tokens.get_or_insert(0) += u64::from(cached);
    }
    if let Some((drafted, accepted)) = tokens.drafts {
        result.draft_tokens += u64::from(drafted);
        result.accepted_draft_tokens += u64::from(accepted);
    }
    result.reasoned |= tokens.reasoned;
    tokens
        .first_answer
        .into_iter()
        .for_each(|first| result.first_answer.record(first - exchange.due));
    tokens.gaps.iter().for_each(|gap| result.itl.record(*gap));
}

fn count_vectors(result: &mut LaneResult, vectors: &Vectors) {
    let tokens = vectors.input_tokens.unwrap_or(0);
    result.inputs += vectors.count;
    result.input_tokens += u64::from(tokens);
    result.without_usage += u64::from(vectors.input_tokens.is_none());
    if let Some(cached) = vectors.cached_tokens {
        *result.cached_tokens.get_or_insert(0) += u64::from(cached);
    }
    result.length_spread.record(tokens.into(), vectors.count as f64);
}

/// Compares the server's count of a request's `prompts` with what was sent. Returns whether they
/// were cut short.
fn count_prompt(
    result: &mut LaneResult,
    request: &Prepared,
    counted: Option<u32>,
    prompts: u32,
) -> bool {
    result.from_file += u64::from(request.asked_input.is_none());
    let Some(counted) = counted.filter(|counted| *counted > 0) else {
        return false;
    };
    result.template_tokens = result.template_tokens.or(request.template_tokens);
    result.image_tokens = result.image_tokens.or(request.image_tokens);
    result.asked_input_tokens += u64::from(request.asked_input.unwrap_or(0));
    result.repeated_input_tokens += u64::from(request.repeated_input);
    match request.asked_input {
        Some(asked) if request.turn > 0 => {
            result.with_history.requests += 1;
            result.with_history.tokens += u64::from(counted);
            result.with_history.asked += u64::from(asked);
        }
        Some(asked) => {
            let added = i64::from(counted) - i64::from(asked);
            let (least, most) = result.added_tokens.unwrap_or((added, added));
            result.added_tokens = Some((least.min(added), most.max(added)));
        }
        None => {}
    }
    let template = request.template_tokens.unwrap_or(0).saturating_mul(prompts);
    let template = template.saturating_add(request.image_tokens.unwrap_or(0));
    let was_cut = f64::from(counted) + SPARE_PROMPT_TOKENS
        < MIN_TOKEN_SHARE * f64::from(request.min_input) + f64::from(template);
    if was_cut {
        let sent = u64::from(request.min_input) + u64::from(template);
        result.cut_prompts.add(counted.into(), sent);
    }
    was_cut
}

/// Compares the reply's length with what was asked for. Returns whether it was cut short.
fn count_reply(result: &mut LaneResult, request: &Prepared, tokens: &Tokens) -> bool {
    let limit = request.asked_output.unwrap_or(tokens.output);
    // A server that counts reasoning apart may also leave it out of the limit.
    let apart = tokens.usage.map_or(0, |usage| u64::from(usage.reasoning_apart));
    let asked = limit.saturating_add(apart.min(tokens.output.saturating_sub(limit)));
    result.asked_output_tokens = result.asked_output_tokens.saturating_add(asked);
    // Without ignore_eos the length is only a limit, and the model may stop sooner.
    let was_cut = (request.ignores_eos || !tokens.stopped_by_model)
        && (tokens.output as f64) < MIN_TOKEN_SHARE * asked as f64
        && (request.ignores_eos || request.choices == 1);
    if was_cut {
        result.cut_replies.add(tokens.output, asked);
    }
    was_cut
}
