//! Reads a streamed reply, in whatever pieces it arrives. Pure: the caller supplies the times.

use std::time::{Duration, Instant};

use super::{
    body::Prepared,
    events::{Choice, Counts, Event},
    reply_text::ReplyText,
    timing::{self, Chunk},
};
use crate::{
    api::status::FailureKind,
    worker::client::outcome::{Detail, Reply, RequestError, Tokens, Usage},
};

/// The limit on one line, and on one event.
pub const MAX_EVENT_BYTES: usize = 1 << 20;
/// A gateway may split a token into several events, and add some of its own.
const MAX_EVENTS_PER_TOKEN: u64 = 5;
const SPARE_EVENTS: u64 = 100;
/// Room for what comes before the answer, since not every server holds reasoning to `max_tokens`.
const MAX_REASONING_EVENTS: u64 = 1 << 16;
/// Empty events that come faster than this are tokens, and not there to keep the connection alive.
const MIN_KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(500);
/// The limit on a reply whose request sets none.
const MAX_TOKENS: u64 = 1 << 18;

pub struct Stream {
    sent: Instant,
    /// How many choices were asked for, and the most tokens in all of them together.
    choices: u64,
    limit: Option<u64>,
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    /// The data lines of the current event.
    data: Vec<u8>,
    /// Those of the first choice, which stands for all in timing.
    chunks: Vec<Chunk>,
    /// Over all choices: the chunks that had text, and the fewest tokens in all chunks.
    text_chunks: u32,
    min_tokens: u64,
    /// All events, and those that `max_tokens` limits on any server.
    events: u64,
    answer_events: u64,
    first_text: Option<Instant>,
    first_answer: Option<Instant>,
    reasoned: bool,
    counts: Option<Counts>,
    drafts: Option<(u32, u32)>,
    text: Option<Box<ReplyText>>,
    /// By choice, for those that have begun.
    finish_reasons: Vec<(u64, Option<String>)>,
    /// The latest event that was not `[DONE]`.
    pub last_event: Option<Instant>,
    pub done: bool,
}

impl Stream {
    pub fn new(request: &Prepared, sent: Instant) -> Self {
        Self {
            sent,
            choices: request.choices,
            limit: request.asked_output,
            line: Vec::new(),
            data: Vec::new(),
            chunks: Vec::new(),
            text_chunks: 0,
            min_tokens: 0,
            events: 0,
            answer_events: 0,
            first_text: None,
            first_answer: None,
            reasoned: false,
            counts: None,
            drafts: None,
            text: request.keeps_reply.then(Box::default),
            finish_reasons: Vec::new(),
            last_event: None,
            done: false,
        }
    }

    pub fn feed(&mut self, mut bytes: &[u8], now: Instant) -> Result<(), RequestError> {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            check_length(self.line.len() + end)?;
            if self.line.is_empty() {
                self.take_line(&bytes[..end], now)?;
            } else {
                let mut line = std::mem::take(&mut self.line);
                line.extend_from_slice(&bytes[..end]);
                self.take_line(&line, now)?;
            }
            bytes = &bytes[end + 1..];
        }
        check_length(self.line.len() + bytes.len())?;
        self.line.extend_from_slice(bytes);
        Ok(())
    }

    fn take_line(&mut self, line: &[u8], now: Instant) -> Result<(), RequestError> {
        let line = line.trim_ascii_end();
        if let Some(data) = line.strip_prefix(b"data:") {
            check_length(self.data.len() + data.len())?;
            self.data.extend_from_slice(data);
        } else if line.is_empty() && !self.data.is_empty() {
            let mut data = std::mem::take(&mut self.data);
            self.take_event(data.trim_ascii_start(), now)?;
            data.clear();
            self.data = data;
        }
        Ok(())
    }

    fn take_event(&mut self, data: &[u8], now: Instant) -> Result<(), RequestError> {
        if data == b"[DONE]" {
            self.done = true;
            return Ok(());
        }
        // Checked as a whole, which is quicker than string by string.
        let event: Event = std::str::from_utf8(data)
            .map_or_else(|_| serde_json::from_slice(data), serde_json::from_str)
            .map_err(|error| {
                let start = String::from_utf8_lossy(&data[..data.len().min(100)]);
                RequestError::new(
                    FailureKind::Malformed,
                    format!("an event is not a chunk ({error}): {start}"),
                )
            })?;
        if let Some(message) = event.error() {
            return Err(RequestError::new(
                FailureKind::ErrorEvent,
                format!("error event: {message}"),
            ));
        }
        if let Some(text) = &mut self.text {
            text.add(data, self.choices);
        }
        self.drafts = event.drafts().or(self.drafts);
        let pause = now - self.last_event.replace(now).unwrap_or(self.sent);
        let counts = event.usage.filter(|counts| counts.completion_tokens.is_some());
        self.counts = counts.or(self.counts);
        let choices = event.choices.unwrap_or_default();
        self.count_events(choices.len().max(1) as u64, pause)?;
        choices.into_iter().for_each(|choice| self.take_choice(choice, counts, now));
        Ok(())
    }

    /// Fails a stream that has gone far past the length that was asked for.
    fn count_events(&mut self, events: u64, pause: Duration) -> Result<(), RequestError> {
        self.events += events;
        if self.first_answer.is_some() || (!self.reasoned && pause < MIN_KEEP_ALIVE_INTERVAL) {
            self.answer_events += events;
        }
        let tokens = self.limit.unwrap_or(MAX_TOKENS);
        let allowed = tokens.saturating_mul(MAX_EVENTS_PER_TOKEN).saturating_add(SPARE_EVENTS);
        if self.answer_events > allowed
            || self.events > allowed.saturating_add(MAX_REASONING_EVENTS)
        {
            let message = format!(
                "the stream did not end: it had {} events, for a reply of at most {tokens} tokens",
                self.events
            );
            return Err(RequestError::new(FailureKind::Malformed, message));
        }
        Ok(())
    }

    fn take_choice(&mut self, choice: Choice, counts: Option<Counts>, now: Instant) {
        let delta = choice.delta.unwrap_or_default();
        let answer = choice.text.max(delta.content).max(delta.tool_calls);
        // Some servers send the same reasoning under both names.
        let reasoning = delta.reasoning.max(delta.reasoning_content);
        let words = u16::try_from(answer.words + reasoning.words).unwrap_or(u16::MAX);
        self.first_text = self.first_text.or((words > 0).then_some(now));
        self.first_answer = self.first_answer.or((answer.words > 0).then_some(now));
        self.reasoned |= reasoning.words > 0;
        self.text_chunks = self.text_chunks.saturating_add((words > 0).into());

        // Some servers number their chunks in `index`, so it counts only if there are choices.
        let index = choice.index.unwrap_or(0).min(self.choices - 1);
        let known = self.finish_reasons.iter().position(|(own, _)| *own == index);
        let place = known.unwrap_or_else(|| {
            self.finish_reasons.push((index, None));
            self.finish_reasons.len() - 1
        });
        let (_, finish_reason) = &mut self.finish_reasons[place];
        let had_finished = finish_reason.is_some();
        let finishes = choice.finish_reason.filter(|reason| !reason.is_empty());
        let chunk = Chunk {
            micros: (now - self.sent).as_micros() as u64,
            // With several choices, a count may be that of one or of all.
            counted: counts.filter(|_| self.choices == 1).map_or(0, |counts| {
                let apart = counts.reasoning_apart(self.reasoned, self.text_chunks);
                counts.completion_tokens.unwrap_or(0).saturating_add(apart)
            }),
            words,
            bytes: u8::try_from(answer.bytes + reasoning.bytes).unwrap_or(u8::MAX),
            finishes: finishes.is_some(),
        };
        *finish_reason = finishes.or(finish_reason.take());
        let only_opens = known.is_none() && delta.role.is_some() && !chunk.finishes;
        if words == 0 && (only_opens || had_finished) {
            return;
        }
        self.min_tokens += chunk.min_tokens();
        if place == 0 {
            self.chunks.push(chunk);
        }
    }

    /// Judges the reply once the server has ended it. `[DONE]` alone does not prove success.
    pub fn finish(mut self, now: Instant) -> Result<Reply, RequestError> {
        self.feed(b"\n\n", now).map_err(|error| match error.kind {
            FailureKind::Malformed => {
                RequestError::new(FailureKind::Truncated, "the stream ended inside an event")
            }
            _ => error,
        })?;
        let Some(finished) = self.last_event else {
            return Err(RequestError::new(
                FailureKind::Malformed,
                "the reply is not a stream of events",
            ));
        };
        if let Some(reason) = ["abort", "error"].into_iter().find(|reason| self.ended_with(reason))
        {
            return Err(RequestError::new(
                FailureKind::ErrorEvent,
                format!("the server finished with `{reason}`"),
            ));
        }
        if self.finish_reasons.is_empty()
            || self.finish_reasons.iter().any(|(_, reason)| reason.is_none())
        {
            return Err(RequestError::new(
                FailureKind::Truncated,
                "the stream ended without a finish reason",
            ));
        }
        let text = self.text.take().map(|text| text.finish()).unwrap_or_default();
        Ok(Reply { finished, detail: Detail::Text(Tokens { text, ..self.tokens(finished) }) })
    }

    fn ended_with(&self, reason: &str) -> bool {
        self.finish_reasons.iter().any(|(_, own)| own.as_deref() == Some(reason))
    }

    /// The tokens of all choices, and those of the one that is timed.
    fn totals(&self, usage: Option<Usage>) -> (u64, u64) {
        let own_min: u64 = self.chunks.iter().map(Chunk::min_tokens).sum();
        let share = own_min.max(1) as f64 / self.min_tokens.max(1) as f64;
        let limit_of_each = self.limit.map(|limit| limit / self.choices);
        let Some(all) = usage.map(|usage| u64::from(usage.output)) else {
            let reached = limit_of_each.filter(|_| self.ended_with("length"));
            let own = timing::estimate_tokens(&self.chunks, reached);
            return ((own as f64 / share).round() as u64, own);
        };
        let own = limit_of_each.filter(|_| Some(all) == self.limit && share < 1.0);
        (all, own.unwrap_or((all as f64 * share).round() as u64))
    }

    fn tokens(&self, finished: Instant) -> Tokens {
        let usage = self.counts.map(|counts| {
            let reasoning_apart = counts.reasoning_apart(self.reasoned, self.text_chunks);
            Usage {
                input: counts.prompt_tokens.unwrap_or(0),
                output: counts.completion_tokens.unwrap_or(0).saturating_add(reasoning_apart),
                reasoning_apart,
                cached: counts.cached(),
            }
        });
        let (output, own) = self.totals(usage);
        // Reasoning that is counted, and for which the stream has no room, was kept back.
        let unstreamed = self
            .counts
            .map(|counts| u64::from(counts.reasoning()))
            .filter(|reasoning| !self.reasoned && self.min_tokens + reasoning <= output + 1)
            .unwrap_or(0);
        let timing = timing::time(&self.chunks, own, unstreamed * own / output.max(1));
        let generation = timing.tpot.zip(timing.span).map(|(tpot, (_, last))| {
            let start = self.sent + last.saturating_sub(tpot.mul_f64(own.saturating_sub(1) as f64));
            start..if own < output { finished } else { self.sent + last }
        });
        Tokens {
            first: self.first_text.or(timing.span.map(|(first, _)| self.sent + first)),
            first_answer: self.first_answer,
            reasoned: self.reasoned,
            output,
            timed: own,
            tpot: timing.tpot,
            generation,
            gaps: timing.gaps,
            stopped_by_model: !self.ended_with("length") && !self.ended_with("content_filter"),
            usage,
            drafts: self.drafts,
            text: String::new(),
        }
    }
}

fn check_length(bytes: usize) -> Result<(), RequestError> {
    if bytes > MAX_EVENT_BYTES {
        Err(RequestError::new(FailureKind::Malformed, "an event is longer than 1 MiB"))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests;
