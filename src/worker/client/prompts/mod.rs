//! What to send: synthetic prompts, or those of a file.
//!
//! A prompt's lengths depend only on the seed and its number, so every layout gets the same work
//! however many points it has measured before. Its words depend on the job too, so that none repeats.

mod body;
mod dataset;
mod json_lines;
mod lengths;
mod survey;
mod synthetic;
mod words;

use std::sync::Arc;

pub use body::{Prepared, Upload};
pub use dataset::Dataset;
use dataset::{Content, Entry, Turn};
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
pub use survey::survey;
pub use synthetic::{Vocabulary, measure_template};
pub use words::count_words;

use crate::{
    api::status::Sizing,
    protocol::{JobId, Length, RequestShape},
};

const DEFAULT_OUTPUT_TOKENS: u32 = 256;
const SHORT_PROMPT: u32 = 24;
/// Prompts from this number on warm a point up. They take nothing from a file of text.
pub const FIRST_WARMUP_NUMBER: u64 = 1 << 62;

/// The prompts of one scenario in one job. A prompt is one request, or one conversation.
pub struct Prompts {
    pub shape: RequestShape,
    pub model: Option<String>,
    pub vocabulary: Arc<Vocabulary>,
    /// None where every prompt comes from a file.
    pub sizing: Option<Sizing>,
    /// What the server adds to a synthetic prompt, if that was measured.
    pub template_tokens: Option<u32>,
    pub uploads: Vec<Upload>,
    pub dataset: Option<Arc<Dataset>>,
    /// How many of the dataset's entries earlier points have used.
    pub used: u64,
    pub job: JobId,
    pub scenario: usize,
}

/// What a schedule needs to know of a prompt.
pub struct Outline {
    pub turns: u32,
    /// In a trace, seconds from its start.
    pub at: Option<f64>,
}

/// A generator for one purpose. Nearby keys give unrelated numbers.
pub fn generator(key: [u64; 4]) -> Pcg64Mcg {
    let mix = |state: u64, part: u64| {
        rand::RngExt::random::<u64>(&mut Pcg64Mcg::seed_from_u64(state ^ part))
    };
    Pcg64Mcg::seed_from_u64(key.into_iter().fold(0, mix))
}

/// The input and output tokens of a prompt whose file does not give them.
pub fn synthetic_lengths(shape: &RequestShape, scenario: usize, number: u64) -> (u32, Option<u32>) {
    let mut random = generator([shape.seed.into(), scenario as u64, u64::MAX - 2, number]);
    let output = shape.output_tokens.map(|tokens| lengths::draw(tokens, &mut random));
    (lengths::draw(shape.input_tokens, &mut random), output)
}

impl Prompts {
    /// The file's entry for a prompt: `Some(None)` if it is synthetic, and none past the file's end.
    fn entry(&self, number: u64) -> Option<Option<&Entry>> {
        let Some(entries) = self.dataset.as_ref().map(|dataset| &dataset.entries) else {
            return Some(None);
        };
        let index = match self.job == JobId::Warmup || number >= FIRST_WARMUP_NUMBER {
            // A text prompt would be in the prefix cache when its turn came.
            true if self.shape.api.descriptor().has_token_prompts => return Some(None),
            true => number % entries.len() as u64,
            _ if self.shape.is_trace => number,
            _ if self.shape.reuse_prompts => (self.used + number) % entries.len() as u64,
            _ => self.used + number,
        };
        entries.get(usize::try_from(index).ok()?).map(Some)
    }

    pub fn outline(&self, number: u64) -> Option<Outline> {
        Some(self.entry(number)?.map_or(Outline { turns: 1, at: None }, |entry| Outline {
            turns: entry.turns(),
            at: entry.at,
        }))
    }

    /// The entries that no point has used; none if the file cannot run out.
    fn unused(&self) -> Option<&[Entry]> {
        let runs_out = !self.shape.reuse_prompts && !self.shape.is_trace;
        let entries = &self.dataset.as_ref().filter(|_| runs_out)?.entries;
        Some(entries.get(self.used as usize..).unwrap_or_default())
    }

    pub fn prompts_left(&self) -> Option<u64> {
        Some(self.unused()?.len() as u64)
    }

    pub fn requests_left_after(&self, prompts: u64) -> Option<u64> {
        let left = self.unused()?.iter().skip(prompts as usize);
        Some(left.map(|entry| u64::from(entry.turns())).sum())
    }

    /// The requests in a length that counts prompts, if they come from a file.
    pub fn requests_in(&self, length: Length) -> Option<u64> {
        let prompts = self.dataset.as_ref().and(length.requests())?;
        let outlines = (0..prompts.into()).map_while(|number| self.outline(number));
        Some(outlines.map(|outline| u64::from(outline.turns)).sum())
    }

    /// The entry whose lengths a point's warm-up prompt takes, so that it loads the server alike.
    fn model_for(&self, number: u64) -> Option<&Entry> {
        let entries = &self.dataset.as_ref().filter(|_| number >= FIRST_WARMUP_NUMBER)?.entries;
        entries.get((number % entries.len() as u64) as usize)
    }

    /// Why the file cannot supply a point of this many requests, if it cannot.
    pub fn shortage(&self, requests: Option<u32>) -> Option<String> {
        let (dataset, path) = self
            .dataset
            .as_ref()
            .zip(self.shape.prompt_file.as_ref())
            .filter(|_| self.job != JobId::Warmup && !self.shape.reuse_prompts)?;
        if self.shape.is_trace {
            let has_text =
                dataset.entries.iter().any(|entry| !matches!(entry.content, Content::Synthetic));
            return (self.used > 0 && has_text).then(|| {
                format!("the prompts of {} were already sent in this trial", path.display())
            });
        }
        let left: u64 = dataset
            .entries
            .iter()
            .skip(self.used as usize)
            .map(|entry| u64::from(entry.turns()))
            .sum();
        let needed = requests.unwrap_or(1);
        (left < needed.into()).then(|| {
            format!(
                "{} has {left} distinct request(s) left, and this point needs {needed}",
                path.display()
            )
        })
    }

    pub fn request(&self, number: u64, turn: u32) -> Result<Prepared, String> {
        let shape = &self.shape;
        let job = match self.job {
            JobId::Warmup => u64::MAX,
            JobId::Point(point) => point.into(),
        };
        let mut random = generator([shape.seed.into(), self.scenario as u64, job, number]);
        let entry = self.entry(number).flatten();
        let (drawn_input, drawn_output) = synthetic_lengths(shape, self.scenario, number);
        let like = entry.or_else(|| self.model_for(number));
        let output_tokens = (like.and_then(|entry| entry.output_tokens).or(drawn_output))
            .or_else(|| like?.recorded_reply_tokens(turn))
            .unwrap_or(DEFAULT_OUTPUT_TOKENS);
        // A warm-up in place of a file's prompts must fit any context that those do.
        let stand_in = || match like.map(|entry| &entry.content) {
            _ if self.dataset.is_none() || entry.is_some() => None,
            Some(Content::Synthetic) => None,
            Some(Content::Conversation(turns)) => {
                let words = dataset::up_to(turns, 0).iter().flat_map(|t| t.text.split_whitespace());
                Some(words.count().max(1) as u32)
            }
            Some(Content::Body) | None => Some(SHORT_PROMPT),
        };
        let input_tokens =
            like.and_then(|entry| entry.input_tokens).or_else(stand_in).unwrap_or(drawn_input);

        let written;
        let (turns, asked_input): (&[Turn], _) = match entry.map(|entry| &entry.content) {
            Some(Content::Conversation(turns)) => (dataset::up_to(turns, turn), None),
            Some(Content::Body) => (&[], None),
            _ => {
                let text = if shape.api.descriptor().has_token_prompts {
                    let mut shared =
                        generator([shape.seed.into(), self.scenario as u64, u64::MAX - 1, 0]);
                    self.vocabulary.text(
                        input_tokens,
                        shape.shared_prefix,
                        &mut shared,
                        &mut random,
                    )
                } else {
                    self.vocabulary.text(SHORT_PROMPT, 0.0, &mut random.clone(), &mut random)
                };
                written = [Turn::user(text)];
                (&written, Some(input_tokens))
            }
        };
        let own_files = entry
            .iter()
            .flat_map(|entry| &entry.files)
            .map(|(field, path)| Upload::read(field, path));
        let uploads =
            self.uploads.iter().cloned().map(Ok).chain(own_files).collect::<Result<Vec<_>, _>>();
        let parts = body::Parts {
            turns,
            output_tokens,
            model: self.model.as_deref(),
            own_fields: entry.map(|entry| &entry.fields),
            uploads: &uploads?,
        };
        let prepared = body::prepare(shape, &parts);
        Ok(Prepared {
            asked_input,
            min_input: prepared.min_input.min(asked_input.unwrap_or(u32::MAX)),
            // A file's own system message may take the place of the template's.
            template_tokens: asked_input.and(self.template_tokens),
            ..prepared
        })
    }
}
