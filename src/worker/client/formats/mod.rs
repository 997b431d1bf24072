//! Reads the rows of a file, in whatever format, encoding and line endings it was saved.
//!
//! Each format has one file, which hands on every row as JSON. What a row means is decided in
//! `prompts`. To add a format, write its file, recognise it in `detect`, and list it in `RowFile`.

mod csv;
mod detect;
mod error;
mod json;
mod json_lines;
mod limit;
mod parquet;
mod text;

use std::{
    fs::File,
    io::{self, Cursor, Read},
    path::Path,
};

use detect::{Format, GZIP_START, PARQUET_START};
use error::Place;
use serde_json::Value;

/// How much of a file decides its format.
const START_BYTES: u64 = 64 << 10;

/// A file whose format is known. Each of its errors starts with its path, and the line or row.
pub struct RowFile<'a> {
    path: &'a Path,
    source: Source,
    is_gzipped: bool,
}

enum Source {
    Text {
        format: Format,
        header: csv::Header,
        text: Box<dyn Read>,
    },
    Parquet(File),
    /// Parquet's index is at its end, so what cannot seek is read into memory.
    ParquetBytes(Vec<u8>),
}

impl<'a> RowFile<'a> {
    /// `is_column` tells a CSV header from a prompt.
    pub fn open(path: &'a Path, is_column: &dyn Fn(&str) -> bool) -> Result<Self, String> {
        let unreadable = |error: io::Error| format!("cannot read {}: {error}", path.display());
        let (start, bytes) = File::open(path).and_then(peek).map_err(unreadable)?;
        let is_gzipped = start.starts_with(GZIP_START);
        let bytes: Box<dyn Read> = match is_gzipped {
            true => Box::new(Gzip(flate2::read::MultiGzDecoder::new(bytes))),
            false => Box::new(bytes),
        };
        let (start, mut bytes) = peek(bytes).map_err(unreadable)?;
        let source = if !start.starts_with(PARQUET_START) {
            let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
                .utf8_passthru(true)
                .strip_bom(true)
                .build(bytes);
            let (start, text) = peek(text).map_err(unreadable)?;
            let format = detect::of_text(path, &start, is_column);
            Source::Text {
                format: format.map_err(|why| Place::File.error(why).in_file(path))?,
                header: csv::Header::find(&String::from_utf8_lossy(&start), is_column),
                text: Box::new(text),
            }
        } else if is_gzipped || !path.is_file() {
            let mut whole = Vec::new();
            bytes.read_to_end(&mut whole).map_err(unreadable)?;
            Source::ParquetBytes(whole)
        } else {
            Source::Parquet(File::open(path).map_err(unreadable)?)
        };
        Ok(Self { path, source, is_gzipped })
    }

    pub fn format_name(&self) -> String {
        let name =
            if let Source::Text { format, .. } = self.source { format.name() } else { "Parquet" };
        format!("{}{name}", if self.is_gzipped { "gzipped " } else { "" })
    }

    /// False where every cell is text, whatever it stands for.
    pub fn is_typed(&self) -> bool {
        !matches!(self.source, Source::Text { format: Format::Csv, .. })
    }

    /// The cells of the line that is taken for a CSV file's header. None for another format.
    pub fn header(&self) -> Option<Vec<String>> {
        match &self.source {
            Source::Text { format: Format::Csv, header, .. } => Some(header.names()),
            _ => None,
        }
    }

    /// Names a CSV file's columns, and takes every line for a row.
    pub fn with_header(mut self, line: &str) -> Self {
        if let Source::Text { header, .. } = &mut self.source {
            *header = csv::Header::given(line);
        }
        self
    }

    pub fn each_row(self, take: impl FnMut(Value) -> Result<(), String>) -> Result<(), String> {
        let read = match self.source {
            Source::Parquet(file) => parquet::read(file, take),
            Source::ParquetBytes(whole) => parquet::read(bytes::Bytes::from(whole), take),
            Source::Text { format, header, text } => match format {
                Format::JsonLines => json_lines::read(text, take),
                Format::JsonList => json::read_list(text, take),
                Format::JsonValues => json::read_values(text, take),
                Format::Csv => csv::read(text, &header, take),
                Format::Text => text::read(text, take),
            },
        };
        read.map_err(|error| error.in_file(self.path))
    }
}

/// The start of `source`, and a reader of the whole. A pipe cannot be rewound.
fn peek(mut source: impl Read) -> io::Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    source.by_ref().take(START_BYTES).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(source)))
}

/// Says in its errors that the compression is at fault.
struct Gzip<R>(R);

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged =
            |error| io::Error::other(format!("the gzip data is damaged or cut short: {error}"));
        self.0.read(buffer).map_err(damaged)
    }
}
