//! Reads a streamed reply, in whatever pieces it arrives. Pure: the caller supplies the times.

use std::time::Instant;

use serde::{Deserialize, Deserializer, de};

use crate::{
    client::outcome::{self, Detail, Reply, RequestError, Tokens},
    results::FailureKind,
};

/// The limit on one line, and on one event.
pub const LONGEST_EVENT: usize = 1 << 20;

#[derive(Default)]
pub struct Stream {
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    /// The data lines of the current event.
    data: Vec<u8>,
    tokens: Tokens,
    finish_reason: Option<String>,
    /// The latest event that was not `[DONE]`.
    pub last_event: Option<Instant>,
    pub done: bool,
}

#[derive(Deserialize)]
struct Chunk {
    #[serde(default)]
    choices: Option<Vec<Choice>>,
    usage: Option<Usage>,
    error: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(default)]
    text: Filled,
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
struct Delta {
    #[serde(default)]
    content: Filled,
    #[serde(default)]
    reasoning: Filled,
    #[serde(default)]
    reasoning_content: Filled,
    #[serde(default)]
    tool_calls: Filled,
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,
    prompt_tokens_details: Option<PromptDetails>,
}

#[derive(Deserialize)]
struct PromptDetails {
    cached_tokens: Option<u32>,
}

/// Whether a string or list has anything in it, found without copying it.
#[derive(Default)]
pub struct Filled(pub bool);

impl<'de> Deserialize<'de> for Filled {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Filled;
            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("text, a list or null")
            }
            fn visit_str<E>(self, text: &str) -> Result<Filled, E> {
                Ok(Filled(!text.is_empty()))
            }
            fn visit_unit<E>(self) -> Result<Filled, E> {
                Ok(Filled(false))
            }
            fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Filled, A::Error> {
                let mut filled = false;
                while items.next_element::<de::IgnoredAny>()?.is_some() {
                    filled = true;
                }
                Ok(Filled(filled))
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

impl Stream {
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
        let chunk: Chunk = std::str::from_utf8(data)
            .map_or_else(|_| serde_json::from_slice(data), serde_json::from_str)
            .map_err(|error| {
                let start = String::from_utf8_lossy(&data[..data.len().min(100)]);
                RequestError::new(
                    FailureKind::Malformed,
                    format!("an event is not a chunk ({error}): {start}"),
                )
            })?;
        if let Some(error) = chunk.error {
            let message = error["message"].as_str().map_or_else(|| error.to_string(), Into::into);
            return Err(RequestError::new(
                FailureKind::ErrorEvent,
                format!("error event: {message}"),
            ));
        }
        self.last_event = Some(now);
        let tokens = &mut self.tokens;
        if let Some(Usage {
            prompt_tokens,
            completion_tokens: Some(output),
            prompt_tokens_details,
        }) = chunk.usage
        {
            let cached = prompt_tokens_details.and_then(|details| details.cached_tokens);
            tokens.usage =
                Some(outcome::Usage { input: prompt_tokens.unwrap_or(0), output, cached });
        }
        for choice in chunk.choices.into_iter().flatten() {
            let delta = choice.delta.unwrap_or_default();
            let (answers, reasons) = (
                choice.text.0 || delta.content.0 || delta.tool_calls.0,
                delta.reasoning.0 || delta.reasoning_content.0,
            );
            if answers || reasons {
                tokens.gaps.extend(tokens.span.map(|(_, last)| now - last));
                tokens.span = Some((tokens.span.map_or(now, |(first, _)| first), now));
                tokens.first_answer = tokens.first_answer.or(answers.then_some(now));
                tokens.reasoned |= reasons;
            }
            self.finish_reason = choice.finish_reason.or(self.finish_reason.take());
        }
        Ok(())
    }

    /// Judges the reply once the server has ended it. `[DONE]` alone does not prove success.
    pub fn finish(mut self, now: Instant) -> Result<Reply, RequestError> {
        self.feed(b"\n\n", now).map_err(|error| match error.kind {
            FailureKind::Malformed => {
                RequestError::new(FailureKind::Truncated, "the stream ended inside an event")
            }
            _ => error,
        })?;
        match (self.finish_reason.as_deref(), self.last_event) {
            (Some(reason @ ("abort" | "error")), _) => Err(RequestError::new(
                FailureKind::ErrorEvent,
                format!("the server finished with `{reason}`"),
            )),
            (Some(_), Some(finished)) => Ok(Reply { finished, detail: Detail::Text(self.tokens) }),
            (_, None) => Err(RequestError::new(
                FailureKind::Malformed,
                "the reply is not a stream of events",
            )),
            (None, _) => Err(RequestError::new(
                FailureKind::Truncated,
                "the stream ended without a finish reason",
            )),
        }
    }
}

fn check_length(bytes: usize) -> Result<(), RequestError> {
    if bytes > LONGEST_EVENT {
        Err(RequestError::new(FailureKind::Malformed, "an event is longer than 1 MiB"))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests;
