//! Whether requests met their SLO, both when they are measured and when they are judged again.

use super::{format::duration, statistics};
use crate::api::{
    spec::{Api, PercentileLimit, Slo, Time},
    status::{Basis, Figures, Interval, PercentileOutcome, Point, SloOutcome, rounded},
};

/// For a point or a class with these figures, of whose requests `good` met every limit on a request.
/// A growing queue is for the caller to add.
pub fn outcome(slo: Slo, api: Api, figures: &Figures, good: f64) -> SloOutcome {
    let sent = (figures.requests.ok + figures.requests.failed).max(1) as f64;
    let attainment = good / sent;
    let measured = applicable(slo, api, figures).filter_map(|limit| {
        Some(PercentileOutcome {
            time: limit.time,
            statistic: limit.statistic,
            measured_ms: figures.times(limit.time)?.get(limit.statistic)?,
            limit_ms: limit.millis(),
        })
    });
    let percentile = measured.min_by(|a, b| a.margin().total_cmp(&b.margin()));
    let holds = attainment >= slo.attainment()
        && percentile.is_none_or(|percentile| !percentile.is_broken());
    let undecided = holds && why_undecided(slo, api, figures).is_some();
    SloOutcome {
        attainment: rounded(attainment),
        needed: slo.needed(),
        met: holds && !undecided,
        interval: Some(Interval::new(statistics::of_share(attainment, sent), Basis::WithinRun)),
        percentile,
        undecided,
        rejudged: false,
    }
}

/// The outcome of a point whose queue was growing.
pub fn with_backlog(outcome: SloOutcome) -> SloOutcome {
    SloOutcome { met: false, undecided: false, ..outcome }
}

/// The percentile limits on times that such requests have.
fn applicable(slo: Slo, api: Api, figures: &Figures) -> impl Iterator<Item = PercentileLimit> {
    let streams = api.descriptor().streams_tokens;
    let has_later_tokens = figures.output_tokens.is_none_or(|tokens| tokens > figures.requests.ok);
    slo.percentile_limits().filter(move |limit| match limit.time {
        Time::Latency => true,
        Time::Ttft => streams,
        Time::Tpot | Time::Itl => streams && has_later_tokens,
    })
}

/// Why these figures cannot show that a percentile is within its limit, if they cannot.
fn why_undecided(slo: Slo, api: Api, figures: &Figures) -> Option<String> {
    applicable(slo, api, figures).find_map(|PercentileLimit { time, statistic, .. }| {
        let (ok, needed) = (figures.requests.ok, statistic.requests_to_judge());
        match figures.times(time).and_then(|times| times.get(statistic)) {
            None => Some(format!("its {statistic} {time} is not known")),
            Some(_) if ok < needed => Some(format!(
                "{ok} requests are too few to judge {statistic} {time}, which takes {needed}"
            )),
            Some(_) => None,
        }
    })
}

/// The same for a point that is undecided. `slos` has one for each of [`Point::judged`].
pub fn why_point_is_undecided(
    point: &Point,
    slos: impl IntoIterator<Item = Option<Slo>>,
) -> Option<String> {
    point.slo.filter(|slo| slo.undecided)?;
    point.judged().zip(slos).find_map(|(judged, slo)| {
        let why = why_undecided(slo?, point.api, judged.figures)?;
        Some(judged.class.map(|name| format!("class {name}: ")).unwrap_or_default() + &why)
    })
}

/// Why a point did not meet its SLO, if its attainment does not say.
pub fn miss_in_words(point: &Point) -> Option<String> {
    if point.slo?.undecided {
        return Some("too little was measured or stored to judge it".into());
    }
    let (judged, outcome) = point.deciding()?;
    let PercentileOutcome { time, statistic, measured_ms, limit_ms } =
        outcome.percentile.filter(PercentileOutcome::is_broken)?;
    Some(format!(
        "{statistic} {time}{} was {} against {}",
        judged.of_class(),
        duration(measured_ms),
        duration(limit_ms)
    ))
}
