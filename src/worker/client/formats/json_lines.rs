//! JSON Lines: one row on each line that is not blank.

use std::io::Read;

use serde_json::{Deserializer, Value};

use super::{error::FormatError, limit::each_line};

pub fn read(
    source: impl Read,
    mut take: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), FormatError> {
    each_line(source, |line, place| {
        // A line has several rows if only CR parts them, or if two files were joined.
        Deserializer::from_str(line).into_iter().try_for_each(|row| {
            take(row.map_err(|error| place.json_error(&error, Some(line)))?)
                .map_err(|message| place.error(message))
        })
    })
}
