//! Figures that only reports show, with their units.

use crate::{
    analysis::{self, duration, number},
    api::{
        spec::{Api, WorkUnit},
        status::{Percentiles, Point, SloOutcome},
    },
};

/// What an API's work is counted in.
fn work_unit(api: Api) -> &'static str {
    match api.descriptor().unit {
        WorkUnit::Token => "token",
        WorkUnit::Input => "input",
        WorkUnit::Clip => "clip",
        WorkUnit::Request => "request",
    }
}

/// The unit of [`Point::throughput`] for a whole axis, and the factor that leads to it.
pub fn rate_unit(api: Api, counts_requests: bool, highest: f64) -> (&'static str, f64) {
    match api.descriptor().unit {
        WorkUnit::Clip => ("clips/h", 3600.0),
        WorkUnit::Token if !counts_requests => ("tokens/s", 1.0),
        WorkUnit::Input if !counts_requests => ("inputs/s", 1.0),
        _ if highest < 0.1 => ("requests/h", 3600.0),
        _ => ("requests/s", 1.0),
    }
}

/// Formats a value of [`Point::score`].
pub fn work(api: Api, under_slo: bool, per_second: f64) -> String {
    if under_slo {
        analysis::request_rate(api, per_second)
    } else {
        analysis::throughput(api, per_second)
    }
}

/// Joules for each unit of work.
pub fn joules_each(point: &Point) -> Option<f64> {
    match point.api.descriptor().unit {
        WorkUnit::Token => point.energy_per_token_joules,
        WorkUnit::Input => Some(point.energy_joules? / point.figures.inputs? as f64),
        WorkUnit::Clip | WorkUnit::Request => point.energy_per_request_joules,
    }
}

/// The unit of [`joules_each`], and the factor that leads to it.
pub fn energy_unit(api: Api, joules: f64) -> (String, f64) {
    let (unit, factor) = if joules < 3600.0 { ("J", 1.0) } else { ("Wh", 1.0 / 3600.0) };
    (format!("{unit}/{}", work_unit(api)), factor)
}

pub fn energy(api: Api, joules: f64) -> String {
    let (unit, factor) = energy_unit(api, joules);
    format!("{} {unit}", number(joules * factor))
}

/// The name of a cost, and how many units of work it is for.
pub fn cost_unit(api: Api) -> (&'static str, f64) {
    match api.descriptor().unit {
        WorkUnit::Token => ("Cost per 1M tokens", 1e6),
        WorkUnit::Input => ("Cost per 1M inputs", 1e6),
        WorkUnit::Clip => ("Cost per clip", 1.0),
        WorkUnit::Request => ("Cost per 1k requests", 1e3),
    }
}

pub fn seconds(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match whole {
        0..120 => duration(seconds * 1e3),
        120..3600 => format!("{} min {} s", whole / 60, whole % 60),
        _ => format!("{} h {} min", whole / 3600, whole / 60 % 60),
    }
}

pub fn percent(share: f64) -> String {
    format!("{}%", number(100.0 * share))
}

pub fn median_and_tail(times: Option<Percentiles>) -> Option<String> {
    let times = times?;
    Some(match times.p50.zip(times.p99) {
        Some((median, tail)) => format!("{} / {}", duration(median), duration(tail)),
        None => format!("mean {}", duration(times.mean)),
    })
}

pub fn slo_outcome(slo: SloOutcome) -> String {
    let verdict = match slo.percentile.filter(|percentile| percentile.is_broken()) {
        Some(broken) => format!("missed by {} {}", broken.statistic, broken.time),
        None if slo.undecided => "undecided".into(),
        None if slo.met => "met".into(),
        None => "missed".into(),
    };
    format!("{}, {verdict}", percent(slo.attainment))
}

pub fn gibibytes(bytes: f64) -> String {
    format!("{} GiB", number(bytes / f64::from(1 << 30)))
}

/// `low` and `high` with their unit written once, if it is the same.
pub fn range(low: &str, high: &str) -> String {
    let unit = high.find(' ').map_or("", |space| &high[space..]);
    format!("{} to {high}", low.strip_suffix(unit).unwrap_or(low))
}
