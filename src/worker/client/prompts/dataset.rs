//! A dataset or a trace, read into the order in which it is sent.

use std::{collections::HashSet, fs::File, io::Read, path::Path};

use rand::seq::SliceRandom;

use super::entry::{Content, DatasetEntry};
use crate::{
    protocol::RequestShape,
    worker::client::{formats::each_record, random::generator},
};

pub struct Dataset {
    /// Never empty. A trace's are in order of time; others are distinct, and shuffled by the seed.
    pub entries: Vec<DatasetEntry>,
}

impl Dataset {
    pub fn has_synthetic_prompts(&self) -> bool {
        self.entries.iter().any(|entry| entry.content == Content::Synthetic)
    }

    pub fn read(path: &Path, shape: &RequestShape) -> Result<Self, String> {
        let file =
            File::open(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        Self::parse(file, path.parent().unwrap_or(Path::new("")), shape)
            .map_err(|message| format!("{}:{message}", path.display()))
    }

    fn parse(source: impl Read, folder: &Path, shape: &RequestShape) -> Result<Self, String> {
        let (mut entries, mut seen) = (Vec::new(), HashSet::new());
        each_record(source, |record| {
            let is_new = |entry: &DatasetEntry| {
                shape.is_trace
                    || entry.content == Content::Synthetic
                    || seen.insert(entry.fingerprint(shape.api.descriptor().has_token_prompts))
            };
            entries.extend(DatasetEntry::parse(record, folder, shape)?.filter(is_new));
            Ok(())
        })?;
        if shape.is_trace {
            entries.sort_by(|a, b| a.at.unwrap_or(0.0).total_cmp(&b.at.unwrap_or(0.0)));
            let start = entries.first().and_then(|entry| entry.at).unwrap_or(0.0);
            entries.iter_mut().for_each(|entry| entry.at = entry.at.map(|at| at - start));
        } else {
            entries.shuffle(&mut generator([shape.seed.into(), 0, 0, u64::MAX]));
        }
        if entries.is_empty() {
            Err("1: the file has no prompts".into())
        } else {
            Ok(Self { entries })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::entry::up_to, *};
    use crate::plan::tests::planned;

    fn parse(kind: &str, bytes: impl AsRef<[u8]>) -> Result<Vec<DatasetEntry>, String> {
        let plan =
            planned(&format!("gpus: 1, server: {{engine: simulated}}, workload: {{{kind}: f}}"))
                .unwrap();
        Dataset::parse(
            bytes.as_ref(),
            Path::new(""),
            &plan.trial(0, 0).candidate.variant.scenarios[0].shape,
        )
        .map(|dataset| dataset.entries)
    }

    #[test]
    fn files_as_people_save_them_read_like_a_clean_one() {
        let clean = "{\"prompt\": \"日本\"}\n\"two\"\n{\"messages\": [], \"outputTokens\": 3}\n";
        let expected = parse("dataset", clean).unwrap();
        assert_eq!(expected.len(), 3);
        for bytes in [
            format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n")).into_bytes(),
            format!("\n \n{}", clean.trim()).into_bytes(),
            format!("\u{feff}\n[{}]", clean.trim().replace('\n', ",\n")).into_bytes(),
            format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            clean.repeat(2).into_bytes(),
            clean.replace(": 3", ": 3.0, \"inputTokens\": null").into_bytes(),
        ] {
            assert_eq!(parse("dataset", bytes).unwrap(), expected);
        }
    }

    #[test]
    fn a_bad_line_is_named_by_number() {
        for (kind, text, expected) in [
            ("dataset", &b"\n\"a\"\n\n{\"prompt\": \n"[..], "4: EOF while parsing"),
            ("dataset", b"\"a\"\n{\"question\": \"b\"}", "2: found no `prompt`"),
            ("dataset", b"\"a\"\n\"caf\xe9\"", "2: stream did not contain valid UTF-8"),
            ("dataset", b"[\n\"a\",\n7]", "3: expected an object"),
            (
                "dataset",
                b"{\"prompt\": \"a\", \"files\": {\"f\": \"/no/such.png\"}}",
                "1: cannot read /no/such.png",
            ),
            (
                "dataset",
                b"{\"prompt\": \"a\", \"files\": {\"f\": \"Cargo.toml\"}}",
                "1: `files` needs",
            ),
            ("dataset", b"\n", "1: the file has no prompts"),
            ("trace", b"{\"timestamp\": 1}\n{\"prompt\": \"a\"}", "2: a trace needs a `timestamp`"),
        ] {
            let error = parse(kind, text).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }

    #[test]
    fn a_conversation_is_one_request_for_each_turn_of_the_user() {
        let turns = ["gpt", "human", "gpt", "human", "human", "gpt"]
            .map(|from| serde_json::json!({"from": from, "value": "12345678"}));
        let entries = parse(
            "dataset",
            serde_json::json!([{"conversations": []}, {"conversations": turns}]).to_string(),
        )
        .unwrap();
        let [entry @ DatasetEntry { content: Content::Conversation(turns), .. }] = &entries[..]
        else {
            panic!()
        };
        assert_eq!(
            (
                entry.turns(),
                up_to(turns, 0).len(),
                up_to(turns, 1).len(),
                entry.recorded_reply_tokens(1)
            ),
            (2, 1, 4, Some(2))
        );
    }

    #[test]
    fn a_role_is_read_in_any_case_and_an_unknown_user_is_an_error() {
        let line = |roles: &[&str]| {
            let turns = roles.iter().map(|from| serde_json::json!({"from": from, "value": "a"}));
            serde_json::json!({"conversations": Vec::from_iter(turns)}).to_string()
        };
        let entries = parse("dataset", line(&["System", "Human", "GPT", " USER", "claude"]));
        let Content::Conversation(turns) = &entries.unwrap().remove(0).content else { panic!() };
        assert_eq!(
            Vec::from_iter(turns.iter().map(|turn| turn.role)),
            ["system", "user", "assistant", "user", "assistant"]
        );
        let error = parse("dataset", line(&["Customer", "gpt"])).unwrap_err();
        assert!(error.starts_with("1: no turn is the user's") && error.ends_with("`Customer`"));
    }

    #[test]
    fn a_trace_is_put_in_order_from_its_first_request() {
        let times = |text: &str| {
            parse("trace", text).unwrap().iter().map(|entry| entry.at.unwrap()).collect::<Vec<_>>()
        };
        assert_eq!(times("{\"timestamp\": 2500}\n{\"timestamp\": 1000}"), [0.0, 1.5]);
        assert_eq!(
            times(
                "{\"timestamp\": \"2026-01-01 12:00:02\"}\n{\"timestamp\": \"2026-01-01T13:00:00+01:00\"}"
            ),
            [0.0, 2.0]
        );
    }
}
