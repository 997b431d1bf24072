//! Which format a file has, from its first bytes and its name. Pure.

use std::path::Path;

use serde::de::IgnoredAny;

use super::csv::split_header;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    JsonLines,
    JsonList,
    JsonValues,
    Csv,
    Text,
}

pub const GZIP_START: &[u8] = b"\x1f\x8b";
pub const PARQUET_START: &[u8] = b"PAR1";

/// How files begin that are easily mistaken for a dataset.
const UNREADABLE: [(&[u8], &str); 7] = [
    (b"PK\x03\x04", "a zip archive or an Excel workbook; unpack it, or save it as CSV"),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard; unpack it, or use gzip"),
    (b"\xfd7zXZ", "compressed with xz; unpack it, or use gzip"),
    (b"BZh9", "compressed with bzip2; unpack it, or use gzip"),
    (b"ARROW1", "an Arrow file; save it as Parquet"),
    (b"\xff\xff\xff\xff", "an Arrow file; save it as Parquet"),
    (b"version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"),
];

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::JsonLines => "JSON Lines",
            Self::JsonList | Self::JsonValues => "JSON",
            Self::Csv => "CSV",
            Self::Text => "plain text",
        }
    }
}

/// The format of a text that begins with `start`.
pub fn of_text(
    path: &Path,
    start: &[u8],
    is_column: &dyn Fn(&str) -> bool,
) -> Result<Format, String> {
    if let Some((_, what)) = UNREADABLE.iter().find(|(bytes, _)| start.starts_with(bytes)) {
        return Err(format!("this is {what}"));
    } else if start.iter().take(512).filter(|byte| **byte == 0).count() > 4 {
        return Err("this is not Parquet or UTF-8 text; unpack it, or save it as UTF-8".into());
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, end)| end);
    let says_json = ["json", "jsonl", "ndjson"].contains(&extension);
    let says_csv = ["csv", "tsv"].contains(&extension);

    let start = String::from_utf8_lossy(start);
    let text = start.trim_start();
    let line = text.split(['\n', '\r']).next().unwrap_or_default();
    let opens = |bracket: char, next: &[char]| {
        let rest = text.strip_prefix(bracket).map(str::trim_start);
        rest.is_some_and(|rest| says_json || rest.is_empty() || rest.starts_with(next))
    };
    let parsed = serde_json::from_str::<IgnoredAny>(line);
    let is_open = parsed.as_ref().is_err_and(serde_json::Error::is_eof);
    let (separator, names) = split_header(line);
    let known = names.iter().filter(|name| is_column(name.trim())).count();
    // A prompt such as "Question, please" must not pass for a header.
    let is_header = known > usize::from(extension == "txt" && separator != b'\t');
    Ok(match () {
        () if opens('[', &['{', '"', ']']) => Format::JsonList,
        () if opens('{', &['"']) && is_open && text.contains(['\n', '\r']) => Format::JsonValues,
        () if opens('{', &['"']) || says_json || text.is_empty() => Format::JsonLines,
        () if says_csv || is_header => Format::Csv,
        () if text.starts_with('"') && (parsed.is_ok() || !text.contains('\n')) => {
            Format::JsonLines
        }
        () if extension == "txt" => Format::Text,
        () => {
            return Err("this is not JSON or Parquet, and its first line names no known column; end its name with .csv for a table, or with .txt for one prompt on each line".into());
        }
    })
}
