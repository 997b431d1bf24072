//! Keeps the text of a streamed reply, for the next turn's history. Pure.
//!
//! Other replies are only measured, so `events` copies no text, and these events are read twice.

use std::borrow::Cow;

use serde::Deserialize;

/// Text past this is not kept. It is about 250,000 tokens.
const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct ReplyText {
    answer: String,
    reasoning: String,
}

#[derive(Deserialize)]
struct Event<'a> {
    choices: Vec<Choice<'a>>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    index: Option<u64>,
    text: Option<Cow<'a, str>>,
    delta: Option<Delta<'a>>,
}

#[derive(Default, Deserialize)]
struct Delta<'a> {
    content: Option<Cow<'a, str>>,
    reasoning: Option<Cow<'a, str>>,
    reasoning_content: Option<Cow<'a, str>>,
}

impl ReplyText {
    /// Of several `choices`, the first is kept.
    pub fn add(&mut self, event: &[u8], choices: u64) {
        let Ok(event) = serde_json::from_slice::<Event<'_>>(event) else { return };
        let is_first = |choice: &Choice<'_>| choices == 1 || choice.index.unwrap_or(0) == 0;
        for choice in event.choices.into_iter().filter(is_first) {
            let delta = choice.delta.unwrap_or_default();
            for (kept, piece) in [
                (&mut self.answer, delta.content.max(choice.text)),
                (&mut self.reasoning, delta.reasoning.max(delta.reasoning_content)),
            ] {
                kept.extend(piece.filter(|piece| kept.len() + piece.len() <= MAX_BYTES));
            }
        }
    }

    /// A reply that reached its limit while still reasoning has no answer, and the history would
    /// not grow by it.
    pub fn finish(self) -> String {
        if self.answer.trim().is_empty() { self.reasoning } else { self.answer }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_choices_answer_is_kept_or_else_its_reasoning() {
        let thought = r#""delta": {"reasoning": "hm", "reasoning_content": "hm", "content": null}"#;
        let (answer, other) = (r#""delta": {"content": "a\"b"}"#, r#""index": 1, "text": "x""#);
        for (events, choices, expected) in [
            (&[thought, answer, answer][..], 1, "a\"ba\"b"),
            (&[thought, thought], 1, "hmhm"),
            (&[other, r#""index": 0, "text": "y""#], 2, "y"),
            (&[other, r#""delta": {"content": [1]}"#], 1, "x"),
        ] {
            let mut text = ReplyText::default();
            for choice in events {
                text.add(format!(r#"{{"choices": [{{{choice}}}]}}"#).as_bytes(), choices);
            }
            assert_eq!(text.finish(), expected);
        }
    }
}
