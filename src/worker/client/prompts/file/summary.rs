//! A file's traffic in figures, for `gpusweep plan`. Pure.

use serde::Serialize;
use serde_json::Value;

use super::{
    blocks::{SeenPrefixes, hash},
    chat::{self, request_ends},
    dataset::Dataset,
    entry::{BYTES_PER_TOKEN, Content, DatasetEntry},
};
use crate::{api::status::rounded, protocol::RequestShape};

/// Texts are compared in pieces about as long as a block of vLLM's prefix cache.
const BLOCK_BYTES: usize = 16 * BYTES_PER_TOKEN;
/// The peak rate of a trace is that of its busiest window. Many record their times only to a
/// second or more, so the window is the longer of these unless the trace is short.
const PEAK_WINDOW_SECONDS: [f64; 2] = [1.0, 10.0];
const MIN_WINDOWS: f64 = 6.0;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileSummary {
    pub format: String,
    pub form: Option<&'static str>,
    pub rows: u64,
    pub requests: u64,
    #[serde(skip)]
    pub headline: String,
    pub details: Vec<String>,
    /// Absent where the workload gives them, and not the file.
    pub prompt_tokens: Option<Lengths>,
    pub reply_tokens: Option<Lengths>,
    /// Only for a trace that takes some time.
    pub arrivals: Option<Arrivals>,
    /// The share of the prompts' tokens that a prefix cache of any size could serve.
    pub repeated_prefix_share: Option<f64>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Lengths {
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub max: u64,
    /// Whether any is worked out from the size of a text.
    pub estimated: bool,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Arrivals {
    pub span_seconds: f64,
    pub mean_rate: f64,
    pub peak_rate: f64,
    pub peak_window_seconds: f64,
}

#[derive(Default)]
struct Counts {
    tokens: Vec<u64>,
    estimated: bool,
}

impl Counts {
    fn add(&mut self, tokens: u64, is_estimate: bool) {
        self.tokens.push(tokens);
        self.estimated |= is_estimate;
    }

    fn lengths(mut self) -> Option<Lengths> {
        self.tokens.sort_unstable();
        let (max, count) = (*self.tokens.last()?, self.tokens.len());
        let [p50, p90, p99] =
            [50, 90, 99].map(|rank| self.tokens[(count * rank).div_ceil(100) - 1]);
        Some(Lengths { p50, p90, p99, max, estimated: self.estimated })
    }
}

pub fn summarize(shape: &RequestShape, dataset: &Dataset) -> FileSummary {
    let Dataset { entries, reading, .. } = dataset;
    let (mut prompts, mut replies, mut repeated) = (Counts::default(), Counts::default(), 0);
    let text_bytes: usize =
        entries.iter().map(|entry| text_of(entry, &entry.fields()).0.len()).sum();
    let mut seen = SeenPrefixes::for_blocks(text_bytes / BLOCK_BYTES);
    for entry in entries.iter().filter(|_| shape.api.descriptor().has_token_prompts) {
        let fields = entry.fields();
        let (text, ends) = text_of(entry, &fields);
        let mut known_bytes = BLOCK_BYTES * seen.add(text.chunks_exact(BLOCK_BYTES).map(hash));
        for end in ends {
            prompts.add(end.div_ceil(BYTES_PER_TOKEN) as u64, true);
            repeated += (known_bytes.min(end) / BYTES_PER_TOKEN) as u64;
            known_bytes = known_bytes.max(end);
        }
        if let (Content::Synthetic, Some(tokens)) = (&entry.content, entry.input_tokens) {
            prompts.add(tokens.into(), false);
            repeated += u64::from(entry.blocks.repeated_tokens);
        }
        for turn in (0..entry.turns()).filter(|_| shape.api.descriptor().streams_tokens) {
            let given = fields["max_tokens"].as_u64().or(entry.output_tokens(turn).map(u64::from));
            let recorded =
                entry.recorded_reply_tokens(turn).filter(|_| shape.output_tokens.is_none());
            given
                .or(recorded.map(u64::from))
                .into_iter()
                .for_each(|tokens| replies.add(tokens, given.is_none()));
        }
    }
    let total: u64 = prompts.tokens.iter().sum();
    let shows_prefixes = total > 0 && (prompts.estimated || dataset.block_tokens > 0);
    FileSummary {
        format: reading.format.clone(),
        form: reading.form,
        rows: reading.rows,
        requests: entries.iter().map(|entry| u64::from(entry.turns())).sum(),
        headline: reading.headline(),
        details: reading.details.clone(),
        prompt_tokens: prompts.lengths(),
        reply_tokens: replies.lengths(),
        arrivals: arrivals(entries),
        repeated_prefix_share: shows_prefixes.then(|| rounded(repeated as f64 / total as f64)),
    }
}

/// An entry's own text, and where each of its requests ends in that.
fn text_of(entry: &DatasetEntry, fields: &Value) -> (Vec<u8>, Vec<usize>) {
    let mut text = Vec::new();
    match &entry.content {
        Content::Synthetic => return Default::default(),
        Content::Conversation(turns) => {
            let (mut ends, mut added) = (Vec::new(), 0);
            for end in request_ends(turns) {
                turns[added..end].iter().for_each(|turn| text.extend(turn.text.bytes()));
                added = end;
                ends.push(text.len());
            }
            return (text, ends);
        }
        Content::Body => {}
    }
    let list = |name: &str| fields[name].as_array().into_iter().flatten();
    list("messages").flat_map(chat::texts).for_each(|part| text.extend(part.bytes()));
    for item in list("prompt").chain(list("input")) {
        match item.as_u64() {
            Some(id) => text.extend(&id.to_le_bytes()[..BYTES_PER_TOKEN]),
            None => text.extend(item.as_str().unwrap_or_default().bytes()),
        }
    }
    let end = text.len();
    (text, vec![end])
}

fn arrivals(entries: &[DatasetEntry]) -> Option<Arrivals> {
    let span = Some(entries.last()?.at).filter(|span| *span > 0.0)?;
    let [short, long] = PEAK_WINDOW_SECONDS;
    let window = if span < MIN_WINDOWS * long { short } else { long };
    let in_window = |(index, first): (usize, &DatasetEntry)| {
        entries[index..].partition_point(|entry| entry.at < first.at + window)
    };
    let (peak, mean) =
        (entries.iter().enumerate().map(in_window).max()?, (entries.len() - 1) as f64 / span);
    Some(Arrivals {
        span_seconds: rounded(span),
        mean_rate: rounded(mean),
        peak_rate: rounded(peak as f64 / window.min(span)),
        peak_window_seconds: rounded(window.min(span)),
    })
}
