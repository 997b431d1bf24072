//! Reads JSON Lines, or one JSON list, in whatever encoding and line endings it was saved.

use std::io::{BufRead, BufReader, Read};

use serde::{Deserializer, de};
use serde_json::Value;

/// Hands over a list's items one by one, since the whole of ShareGPT is too large to hold twice.
struct Items<F>(F);

impl<'de, F: FnMut(Value) -> Result<(), String>> de::Visitor<'de> for Items<F> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            (self.0)(item).map_err(de::Error::custom)?;
        }
        Ok(())
    }
}

/// Calls `take` with each line or item. An error starts with its line's number.
pub fn each_record(
    source: impl Read,
    mut take: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), String> {
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    let mut reader = BufReader::new(decoded);
    let located = |line: usize, error: &serde_json::Error| {
        format!("{line}: {}", error.to_string().split(" at line ").next().unwrap_or_default())
    };
    let mut blank_lines = 0;
    while let Some(&blank) = reader
        .fill_buf()
        .map_err(|error| format!("1: {error}"))?
        .first()
        .filter(|byte| byte.is_ascii_whitespace())
    {
        blank_lines += usize::from(blank == b'\n');
        reader.consume(1);
    }
    if reader.buffer().starts_with(b"[") {
        let mut list = serde_json::Deserializer::from_reader(reader);
        return list
            .deserialize_seq(Items(take))
            .and_then(|()| list.end())
            .map_err(|error| located(blank_lines + error.line(), &error));
    }
    for (number, line) in (blank_lines + 1..).zip(reader.lines()) {
        let line = line.map_err(|error| format!("{number}: {error}"))?;
        if !line.trim().is_empty() {
            take(serde_json::from_str(&line).map_err(|error| located(number, &error))?)
                .map_err(|message| format!("{number}: {message}"))?;
        }
    }
    Ok(())
}
