//! JSON whose rows may span lines: one list of them, or one after another as `jq` prints them.

use std::io::Read;

use serde::{Deserializer, de};
use serde_json::Value;

use super::{
    error::{FormatError, Place},
    limit::RowBytes,
};

pub fn read_list(
    source: impl Read,
    mut take: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), FormatError> {
    let bytes = RowBytes::default();
    let mut list = serde_json::Deserializer::from_reader(bytes.limit(source));
    let items = Items(|row| {
        bytes.end_row();
        take(row)
    });
    list.deserialize_seq(items).and_then(|()| list.end()).map_err(|error| placed(&error))
}

pub fn read_values(
    source: impl Read,
    mut take: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), FormatError> {
    let bytes = RowBytes::default();
    let rows = serde_json::Deserializer::from_reader(bytes.limit(source)).into_iter();
    (1..).zip(rows).try_for_each(|(number, row)| {
        bytes.end_row();
        take(row.map_err(|error| placed(&error))?)
            .map_err(|message| Place::Row(number).error(message))
    })
}

fn placed(error: &serde_json::Error) -> FormatError {
    if error.line() == 0 { Place::File } else { Place::Line(error.line()) }.json_error(error, None)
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
