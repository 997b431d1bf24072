//! The limit on a row's size, which is enforced while the row is read.

use std::{
    cell::Cell,
    io::{self, BufRead, BufReader, Read},
};

use super::error::{FormatError, Place};

/// Room for a prompt of a few million tokens, or a few pictures.
pub const MAX_ROW_BYTES: usize = 16 << 20;
pub const NOT_UTF8: &str = "the text is not valid UTF-8; save the file as UTF-8";
const BUFFER_BYTES: usize = 8 << 10;

pub fn too_large() -> String {
    format!("a row may have at most {} MiB", MAX_ROW_BYTES >> 20)
}

/// Calls `take` with each line that is not blank, and its place.
pub fn each_line(
    source: impl Read,
    mut take: impl FnMut(&str, Place) -> Result<(), FormatError>,
) -> Result<(), FormatError> {
    let (mut reader, mut bytes) = (BufReader::new(source), Vec::new());
    for place in (1..).map(Place::Line) {
        bytes.clear();
        let mut line = reader.by_ref().take(MAX_ROW_BYTES as u64 + 3);
        if line.read_until(b'\n', &mut bytes).map_err(|error| place.error(error))? == 0 {
            break;
        }
        let line = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if line.len() > MAX_ROW_BYTES {
            return Err(place.error(too_large()));
        }
        let text = str::from_utf8(line).map_err(|_| place.error(NOT_UTF8))?;
        if !text.trim().is_empty() {
            take(text, place)?;
        }
    }
    Ok(())
}

/// The bytes read since the last row ended, for a parser that finds the rows' ends itself.
#[derive(Default)]
pub struct RowBytes(Cell<usize>);

impl RowBytes {
    pub fn end_row(&self) {
        self.0.set(0);
    }

    /// A reader that fails once a row is too large.
    pub fn limit<R: Read>(&self, source: R) -> BufReader<Limited<'_, R>> {
        BufReader::with_capacity(BUFFER_BYTES, Limited { source, row: self })
    }
}

pub struct Limited<'a, R> {
    source: R,
    row: &'a RowBytes,
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The parser asks for more only when the row takes up all that it has been given.
        if self.row.0.get() > MAX_ROW_BYTES {
            return Err(io::Error::other(too_large()));
        }
        let count = self.source.read(buffer)?;
        self.row.0.update(|bytes| bytes + count);
        Ok(count)
    }
}
