//! One JSON list of records, as in ShareGPT's files.

use std::io::BufRead;

use serde::{Deserializer, de};
use serde_json::Value;

use super::error::FormatError;

pub fn read(
    reader: impl BufRead,
    take: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), FormatError> {
    let mut list = serde_json::Deserializer::from_reader(reader);
    list.deserialize_seq(Items(take))
        .and_then(|()| list.end())
        .map_err(|error| FormatError::of_json(error.line(), &error))
}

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
