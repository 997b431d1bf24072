//! `--answers`: the questions that the simulated engine knows, and which of them it gets right.

use std::collections::HashMap;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::options::Options;
use crate::{api::spec::QualityCheck, worker::client::Sample};

const WRONG_REPLY: &str = "No idea.";

/// The reply to each question.
#[derive(Default)]
pub struct Answers(HashMap<String, String>);

impl Answers {
    pub fn read(options: &Options) -> anyhow::Result<Self> {
        let Some(path) = &options.answers else { return Ok(Self::default()) };
        let all = QualityCheck { samples: Some(u32::MAX), ..QualityCheck::default() };
        let sample = Sample::read(path, &all).map_err(anyhow::Error::msg)?;
        let replies = sample.questions.into_iter().map(|question| {
            let is_right = difficulty(&question.text, options.answer_seed) < options.accuracy;
            let answer = question.answers.into_iter().next().filter(|_| is_right);
            (question.text, answer.unwrap_or(WRONG_REPLY.into()))
        });
        Ok(Self(replies.collect()))
    }

    /// None unless the request's last message is a known question, which an instruction may follow.
    pub fn reply_to(&self, request: &Value) -> Option<&str> {
        if self.0.is_empty() {
            return None;
        }
        let last = request["messages"].as_array().and_then(|messages| messages.last());
        let text = last.map_or(&request["prompt"], |message| &message["content"]).as_str()?;
        let shorter = text.rmatch_indices("\n\n").map(|(at, _)| &text[..at]);
        [text].into_iter().chain(shorter).find_map(|text| self.0.get(text)).map(String::as_str)
    }
}

/// From 0 up to 1. Engines with one seed agree on it, so the less accurate makes the other's mistakes too.
fn difficulty(question: &str, seed: u32) -> f64 {
    let hash = Sha256::digest(format!("{seed} {question}"));
    f64::from(u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]])) / 2_f64.powi(32)
}
