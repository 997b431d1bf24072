//! Parquet, read row by row without Arrow.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::Timestamp;
use parquet::{
    file::reader::{ChunkReader, SerializedFileReader},
    record::{Field, Row, reader::RowIter},
};
use serde_json::Value;

use super::{
    error::{FormatError, Place},
    limit::{MAX_ROW_BYTES, too_large},
};
use crate::api::status::shorten;

pub fn read(
    source: impl ChunkReader + 'static,
    mut take: impl FnMut(Value) -> Result<(), String>,
) -> Result<(), FormatError> {
    let file =
        guarded(|| SerializedFileReader::new(source)).map_err(|why| Place::File.error(why))?;
    let mut rows = RowIter::from_file_into(Box::new(file));
    for place in (1..).map(Place::Row) {
        let Some(row) = guarded(|| rows.next().transpose()).map_err(|why| place.error(why))? else {
            break;
        };
        if row_bytes(&row) > MAX_ROW_BYTES {
            return Err(place.error(too_large()));
        }
        take(object(&row)).map_err(|message| place.error(message))?;
    }
    Ok(())
}

/// The crate panics on some damaged files, and on types that it does not know.
fn guarded<T>(read: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, String> {
    let why = match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => shorten(&error.to_string(), 200),
        Err(_) => "its data makes no sense to the reader".into(),
    };
    Err(format!(
        "cannot read it as Parquet ({why}); it must be whole, and uncompressed or compressed with Snappy, gzip or Zstandard"
    ))
}

fn row_bytes(row: &Row) -> usize {
    row.get_column_iter().map(|(_, field)| field_bytes(field)).sum()
}

fn field_bytes(field: &Field) -> usize {
    match field {
        Field::Str(text) => text.len(),
        Field::Bytes(bytes) => bytes.len(),
        Field::Group(row) => row_bytes(row),
        Field::ListInternal(list) => list.elements().iter().map(field_bytes).sum(),
        Field::MapInternal(map) => map.entries().iter().map(|(_, value)| field_bytes(value)).sum(),
        _ => 4,
    }
}

fn object(row: &Row) -> Value {
    // Every row has every column and every field of a struct, with null for those that it lacks.
    let present = row.get_column_iter().filter(|(_, field)| **field != Field::Null);
    present.map(|(name, field)| (name.clone(), value(field))).collect()
}

fn value(field: &Field) -> Value {
    let date = |at: Result<Timestamp, _>| at.map_or(Value::Null, |at| at.to_string().into());
    match field {
        Field::Null => Value::Null,
        Field::Bool(value) => (*value).into(),
        Field::Int(number) => (*number).into(),
        Field::Long(number) => (*number).into(),
        Field::Double(number) => (*number).into(),
        Field::Str(text) => text.as_str().into(),
        // Some writers do not mark their text as such.
        Field::Bytes(bytes) => str::from_utf8(bytes.data()).ok().into(),
        Field::TimestampMillis(at) => date(Timestamp::from_millisecond(*at)),
        Field::TimestampMicros(at) => date(Timestamp::from_microsecond(*at)),
        Field::Group(row) => object(row),
        Field::ListInternal(list) => list.elements().iter().map(value).collect(),
        Field::MapInternal(map) => {
            let key = |key: &Field| value(key).as_str().map_or_else(|| key.to_string(), Into::into);
            map.entries().iter().map(|(name, field)| (key(name), value(field))).collect()
        }
        // The rarer kinds of number print as JSON does.
        other => other.to_string().parse().unwrap_or_else(|_| other.to_string().into()),
    }
}
