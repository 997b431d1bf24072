//! Reads the records of a prompt file, in whatever format, encoding and line endings it was saved.
//!
//! Each format has one file, which hands on every record as JSON. What a record means is decided in
//! `prompts`. To add a format, write its file, and recognise it in `each_record`.

mod error;
mod json_lines;
mod json_list;

use std::io::{BufRead, BufReader, Read};

use error::FormatError;
use serde_json::Value;

/// Calls `take` with each record. An error starts with its line's number.
pub fn each_record(
    source: impl Read,
    take: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), String> {
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    let mut reader = BufReader::new(decoded);
    let skipped = skip_blank_start(&mut reader).map_err(|error| format!("1: {error}"))?;
    let read = match reader.buffer() {
        [b'[', ..] => json_list::read(reader, take),
        _ => json_lines::read(reader, take),
    };
    read.map_err(|FormatError { line, message }| format!("{}: {message}", skipped + line))
}

/// Returns how many lines were skipped.
fn skip_blank_start(reader: &mut impl BufRead) -> std::io::Result<usize> {
    let mut lines = 0;
    while let Some(&blank) = reader.fill_buf()?.first().filter(|byte| byte.is_ascii_whitespace()) {
        lines += usize::from(blank == b'\n');
        reader.consume(1);
    }
    Ok(lines)
}
