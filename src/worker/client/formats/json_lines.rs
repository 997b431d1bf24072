//! JSON Lines: one record on each line that is not blank.

use std::io::BufRead;

use serde_json::Value;

use super::error::FormatError;

pub fn read(
    reader: impl BufRead,
    mut take: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), FormatError> {
    for (line, text) in (1..).zip(reader.lines()) {
        let text = text.map_err(|error| FormatError { line, message: error.to_string() })?;
        if !text.trim().is_empty() {
            let record =
                serde_json::from_str(&text).map_err(|error| FormatError::of_json(line, &error))?;
            take(record).map_err(|message| FormatError { line, message })?;
        }
    }
    Ok(())
}
