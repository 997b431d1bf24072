//! A dataset or a trace, read into the order in which it is sent.

use std::{collections::HashSet, path::Path};

use rand::seq::SliceRandom;

use super::{
    blocks::{self, SeenPrefixes},
    entry::{Content, DatasetEntry, EntryReader},
    names::{self, Role},
    reading::{self, LeftOut, Reading},
    row::{Row, Table, name_list},
    times::TimeReader,
};
use crate::{
    protocol::RequestShape,
    worker::client::{formats::RowFile, random::generator},
};

pub struct Dataset {
    /// Never empty. A trace's are in order of time; others are distinct, and shuffled by the seed.
    pub entries: Vec<DatasetEntry>,
    /// The tokens behind each of the entries' block ids; 0 if they have none.
    pub block_tokens: u32,
    pub reading: Reading,
}

impl Dataset {
    pub fn has_synthetic_prompts(&self) -> bool {
        self.entries.iter().any(|entry| entry.content == Content::Synthetic)
    }

    /// An error starts with the path.
    pub fn read(path: &Path, shape: &RequestShape) -> Result<Self, String> {
        let (options, in_file) = (&shape.file_options, |why| format!("{}: {why}", path.display()));
        let file = RowFile::open(path, &|name| !names::roles(name, &options.columns).is_empty())?;
        let (format, folder) = (file.format_name(), path.parent().unwrap_or(Path::new("")));
        let mut rows = Rows::new(shape, EntryReader::new(shape, folder, file.is_typed()));
        let mut table = Table::new(&options.columns);
        file.each_row(|value| {
            let read = table.each_row(value, None, &mut |row| rows.add(row));
            // A misspelt column is the likelier cause of a failure in the first row.
            read.map_err(|why| {
                table.check_chosen().err().filter(|_| rows.count <= 1).unwrap_or(why)
            })
        })?;
        let Rows { mut entries, times, count, left_out, .. } = rows;
        if entries.is_empty() {
            return Err(in_file("the file has no prompts".into()));
        }
        table.check_chosen().map_err(in_file)?;

        let mut time_unit = None;
        if shape.is_trace {
            // Sorting keys takes a fifth of the memory of sorting entries. The bits of numbers
            // that are not negative are in their order.
            let first = entries.iter().map(|entry| entry.at).fold(f64::INFINITY, f64::min);
            if !entries.is_sorted_by(|a, b| a.at <= b.at) {
                entries.sort_by_cached_key(|entry| (entry.at - first).abs().to_bits());
            }
            let last = entries[entries.len() - 1].at;
            let scale = times.scale(&table, options.time_unit, first..=last, entries.len());
            let scale = scale.map_err(in_file)?;
            entries.iter_mut().for_each(|entry| entry.at = (entry.at - first) / scale.per_second);
            time_unit = Some(scale.description);
        } else {
            entries.shuffle(&mut generator([shape.seed.into(), 0, 0, u64::MAX]));
        }
        let block_tokens =
            settle_blocks(&mut entries, &table, options.block_tokens).map_err(in_file)?;
        let details =
            reading::details(&table, shape, time_unit.as_deref(), block_tokens, &left_out);
        let form = table.form().map(|form| form.name);
        Ok(Self { entries, block_tokens, reading: Reading { format, form, rows: count, details } })
    }
}

/// A file's entries, as far as it has been read.
struct Rows<'a> {
    shape: &'a RequestShape,
    reader: EntryReader<'a>,
    times: TimeReader,
    entries: Vec<DatasetEntry>,
    fingerprints: HashSet<u64>,
    count: u64,
    left_out: LeftOut,
}

impl<'a> Rows<'a> {
    fn new(shape: &'a RequestShape, reader: EntryReader<'a>) -> Self {
        let (times, entries, fingerprints, left_out) = Default::default();
        Self { shape, reader, times, entries, fingerprints, count: 0, left_out }
    }

    fn add(&mut self, mut row: Row) -> Result<(), String> {
        self.count += 1;
        let at = if self.shape.is_trace { self.times.read(&mut row)? } else { 0.0 };
        let Some(mut entry) = self.reader.read(row)? else {
            self.left_out.empty += 1;
            return Ok(());
        };
        entry.at = at;
        let has_token_prompts = self.shape.api.descriptor().has_token_prompts;
        let is_new = self.shape.is_trace
            || entry.content == Content::Synthetic
            || self.fingerprints.insert(entry.fingerprint(has_token_prompts));
        self.left_out.duplicates += u64::from(!is_new);
        self.entries.extend(is_new.then_some(entry));
        Ok(())
    }
}

/// Finds the size of a block, and how much of each prompt repeats an earlier one.
fn settle_blocks(
    entries: &mut [DatasetEntry],
    table: &Table<'_>,
    chosen: Option<u32>,
) -> Result<u32, String> {
    let with_ids = entries.iter().filter(|entry| !entry.blocks.is_empty());
    let count: usize = with_ids.clone().map(|entry| entry.blocks.ids.len()).sum();
    if count == 0 {
        return Ok(0);
    }
    let prompts = with_ids.filter_map(|entry| Some((entry.input_tokens?, entry.blocks.ids.len())));
    let size = chosen.or_else(|| blocks::infer_size(prompts)).ok_or_else(|| {
        format!(
            "the prompts' lengths do not show how many tokens each id in {} stands for; set workload.traceBlockTokens",
            name_list(table.used_as(Role::HashIds))
        )
    })?;
    let tokens_of = |blocks: usize| (blocks as u64 * u64::from(size)).min(10_000_000) as u32;
    let mut seen = SeenPrefixes::for_blocks(count);
    for entry in entries.iter_mut().filter(|entry| !entry.blocks.is_empty()) {
        let tokens = *entry.input_tokens.get_or_insert(tokens_of(entry.blocks.ids.len()));
        let repeated = seen.add(entry.blocks.ids.iter().map(|id| u64::from(*id)));
        entry.blocks.repeated_tokens = tokens_of(repeated).min(tokens);
    }
    Ok(size)
}
