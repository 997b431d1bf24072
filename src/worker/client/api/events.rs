//! The JSON of one event of a streamed reply, as engines and gateways write it. Pure.

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use crate::worker::client::word_count::count_words;

#[derive(Deserialize)]
pub struct Event {
    #[serde(default)]
    pub choices: Option<Vec<Choice>>,
    pub usage: Option<Counts>,
    error: Option<Value>,
    /// llama.cpp's, in a reply's last event.
    timings: Option<Box<Value>>,
}

#[derive(Deserialize)]
pub struct Choice {
    pub index: Option<u64>,
    #[serde(default)]
    pub text: Text,
    pub delta: Option<Delta>,
    pub finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct Delta {
    pub role: Option<de::IgnoredAny>,
    #[serde(default)]
    pub content: Text,
    #[serde(default)]
    pub reasoning: Text,
    #[serde(default)]
    pub reasoning_content: Text,
    #[serde(default)]
    pub tool_calls: Text,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Counts {
    pub prompt_tokens: Option<u32>,
    pub completion_tokens: Option<u32>,
    total_tokens: Option<u32>,
    /// SGLang's place for it.
    reasoning_tokens: Option<u32>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
}

#[derive(Clone, Copy, Deserialize)]
struct Details {
    cached_tokens: Option<u32>,
    reasoning_tokens: Option<u32>,
}

impl Event {
    /// The reply's draft tokens under speculative decoding, and how many of them were accepted.
    pub fn drafts(&self) -> Option<(u32, u32)> {
        let count = |name: &str| u32::try_from(self.timings.as_ref()?[name].as_u64()?).ok();
        count("draft_n").zip(count("draft_n_accepted"))
    }

    /// Some gateways put an `error` with nothing in it into every event.
    pub fn error(&self) -> Option<String> {
        let error = self.error.as_ref().filter(|error| !is_blank(error))?;
        let message = error["message"].as_str().or(error.as_str()).filter(|text| !text.is_empty());
        Some(message.map_or_else(|| error.to_string(), Into::into))
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(set) => !set,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(fields) => fields.values().all(is_blank),
    }
}

impl Counts {
    pub fn cached(&self) -> Option<u32> {
        self.prompt_tokens_details?.cached_tokens
    }

    pub fn reasoning(&self) -> u32 {
        let in_details =
            self.completion_tokens_details.and_then(|details| details.reasoning_tokens);
        in_details.max(self.reasoning_tokens).unwrap_or(0)
    }

    /// The reasoning tokens that `completion_tokens` leaves out, given whether the stream had
    /// reasoning, and how many of its chunks had text.
    pub fn reasoning_apart(&self, reasoned: bool, text_chunks: u32) -> u32 {
        let (completion, reasoning) = (self.completion_tokens.unwrap_or(0), self.reasoning());
        let in_total_only = self
            .total_tokens
            .zip(self.prompt_tokens)
            .map_or(0, |(total, prompt)| total.saturating_sub(prompt).saturating_sub(completion));
        let is_apart = in_total_only >= reasoning
            || reasoning > completion
            || text_chunks.saturating_sub(completion) > reasoning / 2;
        match reasoning {
            0 if reasoned => in_total_only,
            _ if is_apart => reasoning,
            _ => 0,
        }
    }
}

/// The size of a string, found without copying it. A list with anything in it counts as one word.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text {
    /// At least 1 if there is any text.
    pub words: u32,
    pub bytes: usize,
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Measure(count_words))
    }
}

/// Whether a string or list has anything in it, found without copying or reading it.
#[derive(Default)]
pub struct NonEmpty(pub bool);

impl<'de> Deserialize<'de> for NonEmpty {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Measure(|_| 1)).map(|text| Self(text.words > 0))
    }
}

struct Measure(fn(&str) -> u32);

impl<'de> de::Visitor<'de> for Measure {
    type Value = Text;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("text, a list or null")
    }

    fn visit_str<E>(self, text: &str) -> Result<Text, E> {
        let words = if text.is_empty() { 0 } else { self.0(text).max(1) };
        Ok(Text { words, bytes: text.len() })
    }

    fn visit_unit<E>(self) -> Result<Text, E> {
        Ok(Text::default())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Text, A::Error> {
        let mut filled = false;
        while items.next_element::<de::IgnoredAny>()?.is_some() {
            filled = true;
        }
        Ok(Text { words: filled.into(), bytes: 0 })
    }
}
