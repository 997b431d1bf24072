//! Reads a quality dataset, and draws the questions that every candidate is asked.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rand::RngExt;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::row::{Question, names_columns};
use crate::{
    api::spec::{Columns, QualityCheck, QuestionColumns},
    worker::client::{formats::RowFile, prompts::names, random::generator},
};

/// MMLU is published as CSV without a header.
const MMLU_HEADER: &str = "question,A,B,C,D,answer";
const EXTENSIONS: [&str; 7] = ["csv", "tsv", "json", "jsonl", "ndjson", "parquet", "gz"];

pub struct Sample {
    /// In a random order, so that the first few are typical.
    pub questions: Vec<Question>,
    /// How many the dataset has.
    pub rows: u64,
    pub digest: String,
}

impl Sample {
    /// Checks every row, but keeps only those that are drawn.
    pub fn read(path: &Path, check: &QualityCheck) -> Result<Self, String> {
        let columns = check.columns.clone().unwrap_or_default();
        let mut random = generator([check.seed.unwrap_or(0).into(), 0, 0, 0]);
        let (mut drawn, mut rows, mut matching) = (BTreeMap::new(), 0, check.matching);
        for file in files(path)? {
            each_row(&file, &columns, |row| {
                let question = Question::of(&row, &columns, matching)?;
                (matching, rows) = (Some(question.matching), rows + 1);
                drawn.insert((random.random::<u64>(), rows), question);
                if drawn.len() > check.samples() as usize {
                    drawn.pop_last();
                }
                Ok(())
            })?;
        }
        if rows == 0 {
            return Err(format!("{} has no questions", path.display()));
        }
        let (questions, mut hash) = (Vec::from_iter(drawn.into_values()), Sha256::new());
        serde_json::to_writer(&mut hash, &questions).map_err(|error| error.to_string())?;
        Ok(Self { questions, rows, digest: format!("sha256:{:x}", hash.finalize()) })
    }
}

/// The file itself, or a folder's files by name.
fn files(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = std::fs::read_dir(path).and_then(|all| all.collect::<Result<Vec<_>, _>>());
    let entries = entries.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let is_data = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_known = name.rsplit_once('.').is_some_and(|(_, end)| EXTENSIONS.contains(&end));
        is_known && !name.starts_with('.') && file.is_file()
    };
    let mut files = Vec::from_iter(entries.iter().map(|entry| entry.path()).filter(is_data));
    files.sort();
    Ok(files)
}

fn each_row(
    path: &Path,
    columns: &QuestionColumns,
    take: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), String> {
    let is_column = |name: &str| {
        let mut chosen = columns.prompt.iter().chain(&columns.answer);
        chosen.any(|written| names::means(written, name))
            || !names::roles(name, &Columns::default()).is_empty()
    };
    let file = RowFile::open(path, &is_column)?;
    let lacks_header = *columns == QuestionColumns::default()
        && file.header().is_some_and(|cells| !names_columns(&cells, columns));
    if !lacks_header {
        return file.each_row(take);
    }
    file.with_header(MMLU_HEADER).each_row(take).map_err(|error| {
        format!(
            "{error}. It was read as MMLU, since its first line names no question and answer; if that line is a header, set quality.columns"
        )
    })
}
