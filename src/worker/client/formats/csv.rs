//! CSV, whose header names the columns. Every cell is handed on as text, or as null if empty.

use std::{
    collections::HashSet,
    io::{self, Read},
};

use serde_json::Value;

use super::{
    error::{FormatError, Place},
    limit::{NOT_UTF8, RowBytes},
};
use crate::api::status::shorten;

const SEPARATORS: [u8; 4] = *b"|;\t,";
const MAX_LINES_ABOVE_HEADER: usize = 10;

/// The separator that gives a header the most names, and those names.
pub fn split_header(line: &str) -> (u8, Vec<String>) {
    let split = |separator: u8| {
        let mut reader = reader(separator, line.as_bytes());
        let names = reader.records().next().and_then(Result::ok).unwrap_or_default();
        (separator, Vec::from_iter(names.iter().map(String::from)))
    };
    SEPARATORS.map(split).into_iter().max_by_key(|(_, names)| names.len()).unwrap_or_default()
}

/// The line that names the columns.
pub struct Header {
    text: String,
    /// From 1, or 0 if it is not in the file.
    number: usize,
}

impl Header {
    /// A title or a note above the header names no known column, and has fewer cells than it.
    pub fn find(start: &str, is_column: &dyn Fn(&str) -> bool) -> Self {
        let start = start.replace("\r\n", "\n");
        let lines =
            (1..).zip(start.split(['\n', '\r'])).filter(|(_, line)| !line.trim().is_empty());
        let mut widest = 0;
        let is_header = |(_, line): &(usize, &str)| {
            let names = split_header(line).1;
            let width = names.iter().filter(|name| !name.trim().is_empty()).count();
            let is_widest = width > widest;
            widest = widest.max(width);
            is_widest && names.iter().any(|name| is_column(name.trim()))
        };
        let found = lines.clone().take(MAX_LINES_ABOVE_HEADER + 1).find(is_header);
        let (number, text) = found.or(lines.take(1).next()).unwrap_or((1, ""));
        Self { text: text.into(), number }
    }

    /// For a file that has none of its own.
    pub fn given(text: &str) -> Self {
        Self { text: text.into(), number: 0 }
    }

    pub fn names(&self) -> Vec<String> {
        split_header(&self.text).1
    }
}

fn reader<R: Read>(separator: u8, source: R) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(source)
}

pub fn read(
    source: impl Read,
    header: &Header,
    mut take: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), FormatError> {
    let (separator, names) = split_header(&header.text);
    let skips_spaces = names.len() > 1 && names[1..].iter().all(|name| name.starts_with(' '));
    let bytes = RowBytes::default();
    let source = Quotes {
        source: bytes.limit(source),
        separator,
        skips_spaces,
        at: At::CellStart,
        follows_cr: false,
    };
    let (mut reader, mut record) = (reader(separator, source), csv::StringRecord::new());
    let mut columns = (header.number == 0).then_some(names);
    loop {
        let before = reader.position().line() as usize;
        let read = reader.read_record(&mut record);
        bytes.end_row();
        // The reader's own position for a record is before any blank lines above it.
        let own_lines = 1 + memchr::memchr_iter(b'\n', record.as_slice().as_bytes()).count();
        let after = if read.is_ok() { reader.position().line() as usize } else { 0 };
        let line = before.max(after.saturating_sub(own_lines));
        let place = Place::Line(line);
        match read.map_err(csv::Error::into_kind) {
            Ok(false) => return Ok(()),
            Ok(true) if line < header.number => continue,
            Ok(true) if record.iter().all(|cell| cell.trim().is_empty()) => continue,
            Ok(true) => {}
            Err(csv::ErrorKind::Io(error)) => return Err(place.error(error)),
            Err(_) => return Err(place.error(NOT_UTF8)),
        }
        match &columns {
            None => columns = Some(column_names(&record).map_err(|message| place.error(message))?),
            Some(names) => {
                row(names, &record).and_then(&mut take).map_err(|message| place.error(message))?
            }
        }
    }
}

fn column_names(record: &csv::StringRecord) -> Result<Vec<String>, String> {
    let (mut names, mut seen) = (Vec::from_iter(record.iter().map(str::trim)), HashSet::new());
    if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(**name)) {
        return Err(format!("two columns are named `{}`", shorten(name, 60)));
    }
    while names.pop_if(|name| name.is_empty()).is_some() {}
    Ok(names.into_iter().map(String::from).collect())
}

fn row(names: &[String], record: &csv::StringRecord) -> Result<Value, String> {
    let has_more = record.iter().skip(names.len()).any(|cell| !cell.trim().is_empty());
    if has_more || record.len() < names.len() {
        return Err(format!(
            "the row has {} cell(s), but the header has {} (`{}`); the first line must name the columns, and a cell with a separator in it must be in quotes",
            record.len(),
            names.len(),
            shorten(&names.join("`, `"), 200)
        ));
    }
    let cell = |text: &str| if text.trim().is_empty() { Value::Null } else { text.into() };
    // pandas writes its index as a column without a name.
    let named = names.iter().zip(record).filter(|(name, _)| !name.is_empty());
    Ok(named.map(|(name, text)| (name.clone(), cell(text))).collect())
}

#[derive(Clone, Copy, PartialEq)]
enum At {
    CellStart,
    Unquoted,
    Quoted,
    AfterQuote,
}

/// Does what the `csv` crate does not: it skips the spaces after a separator, ends each row with
/// LF so that lines are counted, and refuses a quote that is never closed, which would make one cell
/// of the rest of the file.
struct Quotes<R> {
    source: R,
    separator: u8,
    skips_spaces: bool,
    at: At,
    follows_cr: bool,
}

impl<R: Read> Read for Quotes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (count, mut kept) = (self.source.read(buffer)?, 0);
            if count == 0 && self.at == At::Quoted {
                return Err(io::Error::other("a cell's opening quote is never closed"));
            }
            for index in 0..count {
                let is_cr = buffer[index] == b'\r' && self.at != At::Quoted;
                if std::mem::replace(&mut self.follows_cr, is_cr) && buffer[index] == b'\n' {
                    continue;
                }
                let byte = if is_cr { b'\n' } else { buffer[index] };
                self.at = match (self.at, byte) {
                    (At::CellStart, b' ') if self.skips_spaces => continue,
                    (At::Quoted, b'"') => At::AfterQuote,
                    (At::Quoted, _) | (At::CellStart | At::AfterQuote, b'"') => At::Quoted,
                    (_, b'\n') => At::CellStart,
                    _ if byte == self.separator => At::CellStart,
                    _ => At::Unquoted,
                };
                buffer[kept] = byte;
                kept += 1;
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}
