//! Makes each request of a scenario, from its file or from random words.
//!
//! A prompt's lengths depend only on the seed and its number, so every layout gets the same work
//! however many points it has measured before. Its words depend on the job too, so that none repeats.

use std::{sync::Arc, time::Duration};

use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::{
    file::{Content, Dataset, DatasetEntry, mark_fields, mark_turns, text_of_blocks, up_to},
    lengths::{DEFAULT_OUTPUT_TOKENS, synthetic_turns, turn_lengths},
    pictures::picture_urls,
    synthetic::{AddedTokens, Vocabulary},
    turns,
};
use crate::{
    api::status::Sizing,
    protocol::{JobId, Length, RequestShape},
    worker::client::{
        api::{self, Parts, Prepared, Turn, Upload},
        connection::Payload,
        random::generator,
        word_count::count_words,
    },
};

/// For a prompt whose length does not matter, or is not known.
const SHORT_PROMPT_TOKENS: u32 = 24;
/// Prompts from this number on warm a point up. They take nothing from a file of text.
pub const FIRST_WARMUP_NUMBER: u64 = 1 << 62;
/// Each of these changes the key of a prompt's words into that of another random stream.
const STAND_IN_KEY: u64 = 1 << 41;
const PICTURES_KEY: u64 = 1 << 42;
const SESSION_KEY: u64 = 1 << 43;
const PREFIX_KEY: u64 = 1 << 44;

/// The prompts of one scenario in one job. A prompt is one request, or one conversation.
pub struct Prompts {
    pub shape: RequestShape,
    pub model: Option<String>,
    pub vocabulary: Arc<Vocabulary>,
    /// None where every prompt comes from a file.
    pub sizing: Option<Sizing>,
    pub added_tokens: AddedTokens,
    pub uploads: Vec<Upload>,
    pub dataset: Option<Arc<Dataset>>,
    /// How many of the dataset's entries earlier points have used.
    pub used: u64,
    pub job: JobId,
    /// Different for each scenario, and for each class of a mix.
    pub scenario: usize,
}

/// What a schedule needs to know of a prompt.
#[derive(Default)]
pub struct Outline {
    pub turns: u32,
    /// From each reply to the next turn.
    pub think: Duration,
    /// In a trace, seconds from its start.
    pub at: Option<f64>,
}

impl Prompts {
    /// The file's entry for a prompt: `Some(None)` if it is synthetic, and none past the file's end.
    fn entry(&self, number: u64) -> Option<Option<&DatasetEntry>> {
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
        let entry = self.entry(number)?;
        let turns = match entry.or_else(|| self.entry_for_warmup(number)) {
            _ if self.job == JobId::Warmup => 1,
            Some(entry) => entry.turns(),
            None => synthetic_turns(&self.shape, self.scenario, number),
        };
        let think = self.shape.think_time.filter(|_| turns > 1).map(|think| think.0);
        Some(Outline {
            turns,
            think: think.unwrap_or_default(),
            at: entry.filter(|_| self.shape.is_trace).map(|entry| entry.at),
        })
    }

    /// The entries that no point has used; none if the file cannot run out.
    fn unused(&self) -> Option<&[DatasetEntry]> {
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

    /// The requests in a length that counts prompts, if the two can differ.
    pub fn requests_in(&self, length: Length) -> Option<u64> {
        let prompts =
            length.requests().filter(|_| self.dataset.is_some() || self.shape.turns.is_some())?;
        let outlines = (0..prompts.into()).map_while(|number| self.outline(number));
        Some(outlines.map(|outline| u64::from(outline.turns)).sum())
    }

    /// The requests in a replay of the trace at this speed.
    pub fn requests_in_replay(&self, length: Option<Length>, speed: f64) -> Option<u64> {
        let end = match length {
            Some(Length::Duration(duration)) => duration.0.as_secs_f64() * speed,
            _ => f64::INFINITY,
        };
        let entries = self.dataset.as_ref()?.entries.iter().take_while(|entry| entry.at < end);
        let requests: u64 = entries.map(|entry| u64::from(entry.turns())).sum();
        Some(length.and_then(Length::requests).map_or(requests, |most| requests.min(most.into())))
    }

    /// What tells this replay of a trace's own prompts from the trial's earlier ones, if it has any.
    fn replay_mark(&self) -> Option<u32> {
        let JobId::Point(point) = self.job else { return None };
        let shape = &self.shape;
        let is_cached = shape.api.descriptor().has_token_prompts && !shape.reuse_prompts;
        (shape.is_trace && self.used > 0 && is_cached).then_some(point)
    }

    /// A prompt that shares blocks with the others of this job, and of this pass through the file.
    fn text_of_blocks(&self, number: u64, tokens: u32, job: u64, own: &Pcg64Mcg) -> Option<String> {
        let (dataset, entry) = self.dataset.as_ref().zip(self.entry(number).flatten())?;
        let pass = match self.shape.is_trace {
            true => 0,
            false => (self.used + number) / dataset.entries.len() as u64,
        };
        // The top bit keeps these apart from the prompts' own numbers.
        let key = |id: u32| 1 << 63 | pass << 32 | u64::from(id);
        let of_block = |id| generator([self.shape.seed.into(), self.scenario as u64, job, key(id)]);
        let blocks = (&entry.blocks, dataset.block_tokens);
        (!entry.blocks.is_empty())
            .then(|| text_of_blocks(&self.vocabulary, tokens, blocks, of_block, own.clone()))
    }

    /// The entry whose lengths a point's warm-up prompt takes, so that it is as much work.
    fn entry_for_warmup(&self, number: u64) -> Option<&DatasetEntry> {
        let entries = &self.dataset.as_ref().filter(|_| number >= FIRST_WARMUP_NUMBER)?.entries;
        entries.get((number % entries.len() as u64) as usize)
    }

    /// Why the file cannot supply a point of this many requests, if it cannot.
    pub fn shortage(&self, requests: Option<u32>) -> Option<String> {
        let (dataset, path) = self
            .dataset
            .as_ref()
            .zip(self.shape.prompt_file.as_ref())
            .filter(|_| self.job != JobId::Warmup && self.unused().is_some())?;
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

    /// The tokens of a turn's new message, if it is synthetic, and of its reply.
    fn lengths(&self, number: u64, turn: u32) -> (u32, u32) {
        let entry = self.entry(number).flatten();
        let (drawn_input, drawn_output) = turn_lengths(&self.shape, self.scenario, number, turn);
        let sized_by = entry.or_else(|| self.entry_for_warmup(number));
        let output_tokens = (sized_by.and_then(|entry| entry.output_tokens(turn)).or(drawn_output))
            .or_else(|| sized_by?.recorded_reply_tokens(turn))
            .unwrap_or(DEFAULT_OUTPUT_TOKENS);
        // A warm-up prompt that stands in for a file's must fit any context that the file's do.
        let stand_in = || match sized_by.map(|entry| &entry.content) {
            _ if self.dataset.is_none() || entry.is_some() => None,
            Some(Content::Synthetic) => None,
            Some(Content::Conversation(turns)) => {
                let history = turn.checked_sub(1).map_or(0, |last| up_to(turns, last).len() + 1);
                let new = up_to(turns, turn).iter().skip(history);
                Some(new.map(|turn| count_words(&turn.text)).fold(0, u32::saturating_add).max(1))
            }
            Some(Content::Body) | None => Some(SHORT_PROMPT_TOKENS),
        };
        let input_tokens =
            sized_by.and_then(|entry| entry.input_tokens).or_else(stand_in).unwrap_or(drawn_input);
        (input_tokens, output_tokens)
    }

    /// `replies` has the text of each earlier turn's reply, or is empty where that was not kept.
    pub fn request(&self, number: u64, turn: u32, replies: &[String]) -> Result<Prepared, String> {
        let shape = &self.shape;
        let job = match self.job {
            JobId::Warmup | JobId::Quality => u64::MAX,
            JobId::Point(point) => point.into(),
        };
        let stream = |key| generator([shape.seed.into(), self.scenario as u64, job ^ key, number]);
        let (mut random, entry) = (stream(0), self.entry(number).flatten());
        let (input_tokens, output_tokens) = self.lengths(number, turn);
        let stand_in = |turn: u32| {
            let mut random = stream(STAND_IN_KEY + u64::from(turn));
            self.vocabulary.text(
                self.lengths(number, turn).1,
                0.0,
                &mut random.clone(),
                &mut random,
            )
        };
        let message = |turn: u32| {
            if !shape.api.descriptor().has_token_prompts {
                return self.vocabulary.text(
                    SHORT_PROMPT_TOKENS,
                    0.0,
                    &mut random.clone(),
                    &mut random,
                );
            }
            if let Some(text) = self.text_of_blocks(number, input_tokens, job, &random) {
                return text;
            }
            let prefixes = shape.shared_prefix_count.map_or(1, u64::from).max(1);
            let prefix = stream(PREFIX_KEY).random_range(0..prefixes);
            let mut shared =
                generator([shape.seed.into(), self.scenario as u64, u64::MAX - 1, prefix]);
            let shared_part = if turn == 0 { shape.shared_prefix } else { 0.0 };
            self.vocabulary.text(
                self.lengths(number, turn).0,
                shared_part,
                &mut shared,
                &mut random,
            )
        };

        let written;
        let (turns, asked_input, needs_replies): (&[Turn], _, _) =
            match entry.map(|entry| &entry.content) {
                Some(Content::Conversation(recorded)) if turns::lacks_replies(recorded) => {
                    written = turns::completed(up_to(recorded, turn), replies, stand_in);
                    (&written, None, true)
                }
                Some(Content::Conversation(recorded)) => (up_to(recorded, turn), None, false),
                Some(Content::Body) => (&[], None, false),
                _ => {
                    written = turns::generated(replies, message, stand_in);
                    (&written, Some(input_tokens), true)
                }
            };
        let (mut fields, mark) = (entry.map(DatasetEntry::fields), self.replay_mark());
        fields.as_mut().zip(mark).into_iter().for_each(|(fields, mark)| mark_fields(fields, mark));
        let marked = mark.filter(|_| asked_input.is_none()).map(|mark| mark_turns(turns, mark));
        let turns = marked.as_deref().unwrap_or(turns);
        let mut pictures = Vec::new();
        if let Some(images) = shape.images {
            let mut random = stream(PICTURES_KEY);
            for _ in 0..=turn {
                pictures.push(picture_urls(images, &mut random)?);
            }
        }
        let own_files = entry
            .iter()
            .flat_map(|entry| entry.files())
            .map(|(field, path)| Upload::read(field, path));
        let uploads =
            self.uploads.iter().cloned().map(Ok).chain(own_files).collect::<Result<Vec<_>, _>>();
        let parts = Parts {
            turns,
            output_tokens,
            model: self.model.as_deref(),
            own_fields: fields.as_ref(),
            uploads: &uploads?,
            pictures: &pictures,
        };
        let prepared = api::prepare(shape, &parts);
        let all_turns = self.outline(number).map_or(1, |outline| outline.turns);
        let session = (all_turns > 1).then(|| stream(SESSION_KEY).random());
        let history = (0..turn).map(|turn| self.lengths(number, turn));
        let history = history.flat_map(<[u32; 2]>::from);
        let most = asked_input.map(|asked| history.fold(asked, u32::saturating_add));
        Ok(Prepared {
            payload: Payload { session, ..prepared.payload },
            turn,
            keeps_reply: needs_replies && turn + 1 < all_turns,
            asked_input,
            repeated_input: entry.map_or(0, |entry| entry.blocks.repeated_tokens),
            min_input: prepared.min_input.min(most.unwrap_or(u32::MAX)),
            // A file's own system message may take the place of the template's.
            template_tokens: asked_input.and(self.added_tokens.template),
            image_tokens: self.added_tokens.images,
            ..prepared
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::planned;

    #[test]
    fn a_warmup_prompt_is_as_long_as_the_files_in_any_script() {
        let plan = planned("gpus: 1, server: {engine: simulated}, workload: {dataset: f}").unwrap();
        let shape = &plan.candidates().next().unwrap().variant.scenarios[0].shape;
        for prompt in ["word ".repeat(200), "巴黎".repeat(200)] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, serde_json::json!(prompt).to_string()).unwrap();
            let prompts = Prompts {
                shape: shape.clone(),
                model: None,
                vocabulary: Arc::default(),
                sizing: None,
                added_tokens: AddedTokens::default(),
                uploads: Vec::new(),
                dataset: Some(Arc::new(Dataset::read(file.path(), shape).unwrap())),
                used: 0,
                job: JobId::Point(0),
                scenario: 0,
            };
            let warmup = prompts.request(FIRST_WARMUP_NUMBER, 0, &[]).unwrap();
            assert_eq!(warmup.asked_input, Some(200), "{prompt}");
        }
    }
}
