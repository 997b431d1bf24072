//! A trace's timestamps, and the unit that they are in. Pure.

use std::{collections::HashMap, ops::RangeInclusive};

use jiff::Timestamp;

use super::{
    blocks::hash,
    names::{self, Role, Times},
    row::{Cell, Row, Table, name_list},
};
use crate::api::spec::TimeUnit;

/// From 2001 to 2096. No trace that counts from its own start begins in this range in any unit.
const UNIX_SECONDS: RangeInclusive<f64> = 1e9..=4e9;
/// A longer trace has a wrong unit or a stray row, and its replay would seem to hang.
const MAX_SPAN_DAYS: f64 = 1000.0;
/// Whole seconds pass for milliseconds that come this close together, over a short span. A day of
/// them is shorter than this span.
const DOUBTFUL_GAP_MS: f64 = 20.0;
const DOUBTFUL_SPAN_MS: f64 = 100_000.0;
/// Closer still, and they are far more likely to be seconds.
const MIN_GAP_MS: f64 = 1.0;

/// What a trace's timestamps have been like so far.
#[derive(Default)]
pub struct TimeReader {
    are_dates: Option<bool>,
    has_fraction: bool,
    /// Whether any is written like 12.0.
    has_point: bool,
    /// The latest time of each session, by the hash of its id. Rows without one are one session.
    latest: HashMap<u64, f64>,
}

/// The unit of a trace's timestamps.
pub struct Scale {
    pub per_second: f64,
    /// The unit and the reason for it, in words.
    pub description: String,
}

impl TimeReader {
    /// A row's time: a date's seconds, or the number as it is.
    pub fn read(&mut self, row: &mut Row) -> Result<f64, String> {
        let session = row.cells.iter().find(|cell| cell.column.name == "session_id");
        let session = session.map_or(0, |cell| hash(&cell.value));
        let time = if let Some(cell) = row.take(Role::Timestamp) {
            self.timestamp(&cell)?
        } else if let Some(cell) = row.take(Role::Delay) {
            let delay = cell.number().filter(|delay| *delay >= 0.0);
            self.latest.get(&session).unwrap_or(&0.0)
                + delay.ok_or_else(|| cell.should_be("milliseconds"))?
        } else if let Some(column) = row.empty(&[Role::Timestamp]) {
            return Err(format!("{column} is empty"));
        } else {
            return Err(format!(
                "a trace needs a `timestamp` in every row, and this one has {}; name the column in workload.columns.timestamp",
                name_list(row.cells.iter().map(|cell| &*cell.column))
            ));
        };
        self.latest.insert(session, time);
        Ok(time)
    }

    fn timestamp(&mut self, cell: &Cell) -> Result<f64, String> {
        let number = cell.number();
        let time = number.or_else(|| date(cell.value.as_str()?)).ok_or_else(|| {
            cell.should_be("a number, or a date and time such as 2026-01-31T12:00:00Z")
        })?;
        if *self.are_dates.get_or_insert(number.is_none()) != number.is_none() {
            let earlier = if number.is_none() { "a number" } else { "a date and time" };
            return Err(cell.should_be(&format!("{earlier}, as in the rows before it")));
        }
        self.has_fraction |= time.fract() != 0.0;
        self.has_point |=
            cell.value.as_str().map_or(cell.value.is_f64(), |text| text.contains('.'));
        Ok(time)
    }

    /// `times` is from the least to the greatest of `count` timestamps.
    pub fn scale(
        &self,
        table: &Table<'_>,
        chosen: Option<TimeUnit>,
        times: RangeInclusive<f64>,
        count: usize,
    ) -> Result<Scale, String> {
        let scale = match self.are_dates {
            Some(true) => Scale { per_second: 1.0, description: "dates".into() },
            _ => {
                let (unit, why) = self.unit(table, chosen, &times, count)?;
                Scale { per_second: unit.per_second(), description: format!("{unit}{why}") }
            }
        };
        if let Some(delay) = table.used_as(Role::Delay).next()
            && scale.per_second != TimeUnit::Milliseconds.per_second()
        {
            return Err(format!("{delay} is in milliseconds, so the timestamps must be too"));
        }
        let days = (times.end() - times.start()) / scale.per_second / 86_400.0;
        if days > MAX_SPAN_DAYS {
            return Err(format!(
                "read as {}, the timestamps span more than {MAX_SPAN_DAYS} days; correct the first or the last, or set workload.traceTimeUnit",
                scale.description
            ));
        }
        Ok(scale)
    }

    fn unit(
        &self,
        table: &Table<'_>,
        chosen: Option<TimeUnit>,
        times: &RangeInclusive<f64>,
        count: usize,
    ) -> Result<(TimeUnit, String), String> {
        let column = table.used_as(Role::Timestamp).next();
        let Some(column) = column.filter(|_| table.used_as(Role::Delay).next().is_none()) else {
            return Ok((chosen.unwrap_or(TimeUnit::Milliseconds), String::new()));
        };
        let is_unix = |unit: &TimeUnit| {
            [times.start(), times.end()]
                .map(|time| UNIX_SECONDS.contains(&(time / unit.per_second())))
                == [true; 2]
        };
        if let Some(unit) = chosen.or(names::without_unit(&column.name).map(|(_, unit)| unit)) {
            return Ok((unit, String::new()));
        } else if let Some(unit) = TimeUnit::ALL.into_iter().find(is_unix) {
            return Ok((unit, " of Unix time".into()));
        }
        let span = times.end() - times.start();
        let gap = span / count.saturating_sub(1).max(1) as f64;
        let is_doubtful = gap < DOUBTFUL_GAP_MS && span < DOUBTFUL_SPAN_MS;
        let looks_like_seconds =
            self.has_fraction || (is_doubtful && (self.has_point || gap < MIN_GAP_MS));
        let usual = match table.form() {
            Some(form) => form.times,
            // Nothing but times, and perhaps the replies' lengths.
            None if table.used_as(Role::InputTokens).next().is_none() => Times::UsuallyMilliseconds,
            None => Times::Unknown,
        };
        match usual {
            Times::In(unit) => Ok((unit, String::new())),
            _ if span == 0.0 => Ok((TimeUnit::Milliseconds, String::new())),
            Times::UsuallyMilliseconds if column.key == "timestamp" && !looks_like_seconds => {
                let doubt = "; if they are seconds, set workload.traceTimeUnit to s";
                Ok((TimeUnit::Milliseconds, if is_doubtful { doubt } else { "" }.into()))
            }
            _ => Err(format!(
                "{column} goes from {} to {}, which may be seconds or milliseconds; set workload.traceTimeUnit to s, ms, us or ns (the columns are {})",
                times.start(),
                times.end(),
                table.names()
            )),
        }
    }
}

/// Seconds of Unix time. A time with no zone is in UTC.
fn date(text: &str) -> Option<f64> {
    let parse = |text: &str| text.parse::<Timestamp>().or_else(|_| format!("{text}Z").parse()).ok();
    // As databases export it: "2026/01/31 12:00:00 UTC", or with a space before the offset.
    let tidied =
        || text.replace('/', "-").replace(" UTC", "").replace(" +", "+").replace(" -", "-");
    let time = parse(text.trim()).or_else(|| parse(tidied().trim()))?;
    Some(time.as_duration().as_secs_f64())
}
