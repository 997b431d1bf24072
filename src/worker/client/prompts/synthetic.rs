//! Prompts of random words, as long in tokens as was asked.
//!
//! Tokenizers split at spaces before anything else, so a prompt made of words that are each one
//! token has exactly as many tokens as words. No prompt needs tokenizing while the clock runs.

use std::{cell::Cell, path::Path, time::Instant};

use rand::RngExt;
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

use super::{lengths::draw, pictures::picture_urls};
use crate::{
    api::status::Sizing,
    protocol::RequestShape,
    worker::client::{
        api::{self, Parts, Turn},
        connection::{Connection, Payload},
        outcome::Detail,
        random::generator,
    },
};

const WORDS: &str = include_str!("words.txt");
/// With fewer words, two prompts might begin alike.
const MIN_WORDS: usize = 32;

pub struct Vocabulary {
    words: Vec<&'static str>,
    tokens_per_word: f64,
    pub sizing: Sizing,
}

impl Default for Vocabulary {
    /// Takes each word for one token, as it is in the usual vocabularies.
    fn default() -> Self {
        Self {
            words: WORDS.split_whitespace().collect(),
            tokens_per_word: 1.0,
            sizing: Sizing::Words,
        }
    }
}

impl Vocabulary {
    /// Keeps the words that are one token both first and after a space, given the count of each
    /// word said twice.
    fn exact(counts: impl IntoIterator<Item = usize>, sizing: Sizing) -> Option<Self> {
        let words: Vec<&str> = WORDS
            .split_whitespace()
            .zip(counts)
            .filter_map(|(word, count)| (count == 2).then_some(word))
            .collect();
        (words.len() >= MIN_WORDS).then_some(Self { words, tokens_per_word: 1.0, sizing })
    }

    pub fn by_tokenizer(path: &Path) -> Result<Self, String> {
        let file = if path.is_dir() { path.join("tokenizer.json") } else { path.into() };
        let unusable = |why: &dyn std::fmt::Display| {
            format!("cannot use the tokenizer {}: {why}", file.display())
        };
        let mut tokenizer =
            tokenizers::Tokenizer::from_file(&file).map_err(|error| unusable(&error))?;
        tokenizer.with_padding(None);
        let counts = WORDS.split_whitespace().map(|word| {
            tokenizer.encode(format!("{word} {word}"), false).map_or(0, |tokens| tokens.len())
        });
        Self::exact(counts, Sizing::Tokenizer)
            .ok_or_else(|| unusable(&"too few English words are one token in it"))
    }

    pub async fn by_server(connection: &mut Connection, model: Option<&str>) -> Option<Self> {
        let mut counts = Vec::new();
        for text in WORDS.split_whitespace().map(|word| format!("{word} {word}")) {
            // llama.cpp's field names, and those of vLLM and SGLang.
            let mut question = json!({"content": text, "add_special": false, "prompt": text, "add_special_tokens": false});
            json_patch::merge(&mut question, &json!({"model": model}));
            let answer: Value = serde_json::from_slice(
                &connection.ask("/tokenize", Some(Payload::json(&question))).await?,
            )
            .ok()?;
            counts.push(answer["tokens"].as_array()?.len());
        }
        Self::exact(counts, Sizing::Server)
    }

    /// Sends two prompts, whose difference in `usage` leaves out what the server adds to each.
    pub async fn by_usage(
        connection: &mut Connection,
        shape: &RequestShape,
        model: Option<&str>,
    ) -> Option<Self> {
        let plain = Self::default();
        let longer = draw(shape.input_tokens, &mut generator([0; 4])).clamp(32, 1024) / 2;
        let mut counts = Vec::new();
        for words in [4, 4 + longer] {
            let mut random = generator([shape.seed.into(), u64::MAX, words.into(), 0]);
            let text = plain.text(words, 0.0, &mut random.clone(), &mut random);
            counts.push(f64::from(prompt_tokens(connection, shape, model, text, &[]).await?));
        }
        let tokens_per_word = (counts[1] - counts[0]) / f64::from(longer);
        (tokens_per_word >= 0.1).then_some(Self { tokens_per_word, sizing: Sizing::Usage, ..plain })
    }

    /// The first `shared_part` of the words come from `shared`, and the rest from `own`.
    pub fn text(
        &self,
        tokens: u32,
        shared_part: f64,
        shared: &mut Pcg64Mcg,
        own: &mut Pcg64Mcg,
    ) -> String {
        let count = (f64::from(tokens) / self.tokens_per_word).round().max(1.0);
        let in_common = (count * shared_part).round() as u32;
        let mut text = String::with_capacity(count as usize * 7);
        for position in 0..count as u32 {
            let random = if position < in_common { &mut *shared } else { &mut *own };
            text.push_str(self.words[random.random_range(0..self.words.len())]);
            text.push(' ');
        }
        text.pop();
        text
    }
}

/// The tokens that the server counts beyond a synthetic prompt's text, where that is known.
#[derive(Clone, Copy, Default)]
pub struct AddedTokens {
    /// Its chat template, with any system prompt.
    pub template: Option<u32>,
    /// The pictures of one message.
    pub images: Option<u32>,
}

impl AddedTokens {
    /// Knows both or neither, since a point's own prompts can only show their sum.
    pub async fn measure(
        connection: &mut Connection,
        shape: &RequestShape,
        model: Option<&str>,
    ) -> Option<Self> {
        // One token in any vocabulary, and too short for a server to truncate.
        let plain = prompt_tokens(connection, shape, model, "a".into(), &[]).await?;
        let mut added = Self { template: Some(plain.checked_sub(1)?), images: None };
        if let Some(images) = shape.images {
            let pictures = [picture_urls(images, &mut rand::make_rng()).ok()?];
            let counted = prompt_tokens(connection, shape, model, "a".into(), &pictures).await?;
            added.images = Some(counted.saturating_sub(plain));
        }
        Some(added)
    }
}

/// The server's count of a prompt, from a request for one token.
async fn prompt_tokens(
    connection: &mut Connection,
    shape: &RequestShape,
    model: Option<&str>,
    text: String,
    pictures: &[Vec<String>],
) -> Option<u32> {
    let turns = [Turn::user(text)];
    let parts =
        Parts { turns: &turns, output_tokens: 1, model, own_fields: None, uploads: &[], pictures };
    let (probe, progress) = (api::prepare(shape, &parts), Cell::new(Instant::now()));
    let reply = api::request(connection, shape, &probe, &progress);
    let reply = tokio::time::timeout(shape.stall_timeout.0, reply).await.ok()?.ok()?;
    match reply.detail {
        Detail::Text(tokens) => Some(tokens.usage?.input),
        Detail::Vectors(vectors) => vectors.input_tokens,
        _ => None,
    }
}
