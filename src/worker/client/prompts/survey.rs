//! Counts what a scenario will send, without a server. Every length is a lower bound: text
//! has at least as many tokens as words, and a chat template only adds to them.

use serde_json::{Map, Value};

use super::{
    file::{Content, Dataset, DatasetEntry, up_to},
    lengths::{DEFAULT_OUTPUT_TOKENS, draw},
};
use crate::{
    api::spec::Tokens,
    protocol::{MAX_TURNS, PromptFacts, RequestShape},
    worker::client::{random::generator, word_count::count_words},
};

/// Enough to tell a share of 1% from one of 2%.
const SAMPLE_SIZE: usize = 2000;

pub fn survey(shape: &RequestShape, dataset: Option<&Dataset>) -> PromptFacts {
    let entries = dataset.map(|dataset| &dataset.entries[..]);
    let (prompts, totals) = if shape.api.descriptor().has_token_prompts {
        sample(shape, entries)
    } else {
        Default::default()
    };
    PromptFacts {
        file_requests: entries.map(|all| all.iter().map(|entry| u64::from(entry.turns())).sum()),
        file_reading: dataset
            .zip(shape.prompt_file.as_ref())
            .map(|(dataset, path)| dataset.reading.sentence(path)),
        prompt_tokens: percentiles(prompts),
        total_tokens: percentiles(totals),
    }
}

/// The tokens of some requests' prompts, and of their prompts and replies together.
fn sample(shape: &RequestShape, entries: Option<&[DatasetEntry]>) -> (Vec<u64>, Vec<u64>) {
    let requests: Vec<(Option<&DatasetEntry>, u32)> = match entries {
        None => {
            let mut random = generator([1; 4]);
            let turns = || shape.turns.map_or(1, |turns| draw(turns, &mut random).min(MAX_TURNS));
            let conversations = (SAMPLE_SIZE as f64 / shape.mean_turns().min(10.0)) as usize;
            let each = std::iter::repeat_with(turns).take(conversations);
            each.flat_map(|turns| (0..turns).map(|turn| (None, turn))).collect()
        }
        Some(all) => (all.iter().step_by(all.len().div_ceil(SAMPLE_SIZE).max(1)))
            .flat_map(|entry| (0..entry.turns()).map(move |turn| (Some(entry), turn)))
            .collect(),
    };
    // Not the sweep's seed, so that every repeat gets the same verdict on a distribution.
    let mut random = generator([0; 4]);
    let mut asked = |own: Option<u32>, tokens| own.unwrap_or_else(|| draw(tokens, &mut random));
    let may_end_sooner = shape.body.0.get("ignore_eos").is_some_and(|forced| *forced != true);
    let mut history = 0_u64;
    let lengths = |(entry, turn): (Option<&DatasetEntry>, u32)| {
        let fields = entry.map(DatasetEntry::fields);
        let fields = fields.as_ref().and_then(Value::as_object);
        let layers = || fields.into_iter().chain([&shape.body.0]);
        let written = layers().find_map(prompt_in);
        let prompt = written.unwrap_or_else(|| match entry.map(|entry| &entry.content) {
            Some(Content::Conversation(turns)) => {
                up_to(turns, turn).iter().map(|turn| words(&turn.text)).sum()
            }
            _ => asked(entry.and_then(|entry| entry.input_tokens), shape.input_tokens).into(),
        });
        let field = |name: &str| layers().find_map(|layer| layer.get(name));
        let reply = match field("max_completion_tokens").or_else(|| field("max_tokens")) {
            Some(tokens) => tokens.as_u64().unwrap_or(1),
            None => {
                let recorded = entry.and_then(|entry| entry.recorded_reply_tokens(turn));
                let default = Tokens::Fixed(recorded.unwrap_or(DEFAULT_OUTPUT_TOKENS));
                let own = entry.and_then(|entry| entry.output_tokens(turn));
                asked(own, shape.output_tokens.unwrap_or(default)).into()
            }
        };
        let is_continued = entry.is_none() && turn > 0;
        let prompt = prompt.saturating_add(if is_continued { history } else { 0 });
        history = prompt.saturating_add(if may_end_sooner { 0 } else { reply });
        (prompt, prompt.saturating_add(reply))
    };
    requests.into_iter().map(lengths).unzip()
}

fn words(text: &str) -> u64 {
    count_words(text).into()
}

/// The length of a prompt that a request's own fields give.
fn prompt_in(fields: &Map<String, Value>) -> Option<u64> {
    let text = |value: &Value| value.as_str().map_or(0, words);
    let content = |message: &Value| match &message["content"] {
        Value::Array(parts) => parts.iter().map(|part| text(&part["text"])).sum(),
        other => text(other),
    };
    match (fields.get("messages"), fields.get("prompt")) {
        (Some(Value::Array(messages)), _) => Some(messages.iter().map(content).sum()),
        (_, Some(Value::Array(ids))) => Some(ids.iter().filter(|id| id.is_u64()).count() as u64),
        (_, prompt) => prompt.map(text),
    }
}

fn percentiles(mut lengths: Vec<u64>) -> Vec<u64> {
    lengths.sort_unstable_by(|a, b| b.cmp(a));
    (0..100).filter_map(|percent| lengths.get(lengths.len() * percent / 100).copied()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::planned;

    fn surveyed(workload: &str, lines: &str) -> PromptFacts {
        let spec = format!("gpus: 1, server: {{engine: simulated}}, workload: {{{workload}}}");
        let plan = planned(&spec).unwrap();
        let shape = &plan.trial(0, 0).candidate.variant.scenarios[0].shape;
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines).unwrap();
        let dataset =
            shape.prompt_file.as_ref().map(|_| Dataset::read(file.path(), shape).unwrap());
        survey(shape, dataset.as_ref())
    }

    #[test]
    fn each_kind_of_prompt_has_its_length() {
        let turns = r#"{"conversations": [{"from": "human", "value": "a b"},
            {"from": "gpt", "value": "c d e f"}, {"from": "human", "value": "g"}]}"#;
        let parts = r#"{"messages": [{"content": "a b"}, {"content": [{"text": "c"}]}]}"#;
        for (workload, lines, expected) in [
            ("", "", (1024, 1280)),
            ("inputTokens: 7, outputTokens: 3, body: {max_tokens: 20}", "", (7, 27)),
            ("turns: 3, inputTokens: 7, outputTokens: 3", "", (27, 30)),
            ("turns: 3, inputTokens: 7, outputTokens: 3, body: {ignore_eos: false}", "", (21, 24)),
            ("body: {prompt: a b}, outputTokens: 3", "", (2, 5)),
            ("dataset: f, outputTokens: 3", &turns.replace('\n', ""), (7, 10)),
            ("dataset: f, outputTokens: 3", parts, (3, 6)),
            ("dataset: f", r#"{"prompt": [5, 6, 7, 8], "max_tokens": 2}"#, (4, 6)),
            ("trace: f", r#"{"timestamp": 0, "input_length": 90, "output_length": 9}"#, (90, 99)),
        ] {
            let facts = surveyed(workload, lines);
            assert_eq!((facts.prompt_tokens[0], facts.total_tokens[0]), expected, "{workload}");
        }
    }

    #[test]
    fn a_distribution_gives_its_percentiles() {
        let facts = surveyed("inputTokens: {min: 1, max: 1000}, outputTokens: 10", "");
        assert!((880..920).contains(&facts.prompt_tokens[10]), "{facts:?}");
        assert_eq!(facts.total_tokens[10], facts.prompt_tokens[10] + 10);
    }
}
