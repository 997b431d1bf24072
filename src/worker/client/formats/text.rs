//! Plain text: one prompt on each line that is not blank.

use std::io::Read;

use serde_json::Value;

use super::{error::FormatError, limit::each_line};

pub fn read(
    source: impl Read,
    mut take: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), FormatError> {
    each_line(source, |line, place| {
        let mut prompts = line.split('\r').filter(|prompt| !prompt.trim().is_empty());
        prompts.try_for_each(|prompt| take(prompt.into())).map_err(|message| place.error(message))
    })
}
