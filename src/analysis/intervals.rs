//! Confidence intervals of a point's figures, from the variation within the point.

use std::ops::RangeInclusive;

use super::{figures, statistics};
use crate::{
    api::{
        spec::Api,
        status::{Basis, CutReason, Interval, Point, rounded},
    },
    protocol::{LaneResult, RequestShape, Rounds, Window, Work},
};

/// Into how many slices the steady part is cut, if each can last two lifetimes of a request.
const MAX_SLICES: f64 = 10.0;
/// Lengths that vary by less than this share count as equal.
const MAX_EQUAL_LENGTH_SPREAD: f64 = 0.1;

impl Interval {
    pub(super) fn new(range: RangeInclusive<f64>, basis: Basis) -> Self {
        Self { low: rounded(*range.start()), high: rounded(*range.end()), basis }
    }
}

pub fn served(api: Api) -> fn(&Work) -> f64 {
    if api.unit_within_request().is_some() { |work| work.tokens } else { |work| work.ok }
}

/// The rate of `amount` over all loops, in each of the batches that all of them have filled.
///
/// By Little's law a loop's rate is its slots over the time that a request holds one. Unlike a count
/// over the clock, that leaves out the idle slots at the point's end.
pub fn batch_rates(loops: &[&Rounds], amount: fn(&Work) -> f64) -> Vec<f64> {
    let count = loops.iter().map(|rounds| rounds.batches.len()).min().unwrap_or(0);
    let rate = |rounds: &Rounds, index: usize| {
        let edge = |index: usize| index * rounds.batches.len() / count;
        let work: Work = rounds.batches[edge(index)..edge(index + 1)].iter().copied().sum();
        f64::from(rounds.slots) * amount(&work) / work.seconds
    };
    // The first batch of many slots starts in a burst, and the last has ever fewer neighbours.
    let ends = usize::from(count >= 5 && loops.iter().any(|rounds| rounds.slots > 1));
    (ends..count - ends).map(|index| loops.iter().map(|rounds| rate(rounds, index)).sum()).collect()
}

/// 95% intervals of throughput and of goodput.
type Ranges = (Option<RangeInclusive<f64>>, Option<RangeInclusive<f64>>);

/// Fills in the intervals of a point that has its figures.
pub fn add(point: &mut Point, lanes: &[&LaneResult], window: Window, precision: Option<f64>) {
    let loops: Vec<&Rounds> = lanes.iter().filter_map(|lane| lane.rounds.as_ref()).collect();
    let of_rounds = |amount| statistics::of_mean(&batch_rates(&loops, amount));
    let by_rounds: Ranges = (of_rounds(served(point.api)), of_rounds(|work| work.good));
    let by_slices = by_slices(point, lanes, window);
    let is_closed = point.load.concurrency.is_some();
    // Replies of one length can come in waves, which slices of time would take for noise. Those of
    // many lengths end out of order, so that a round is no sample of its own.
    let in_rounds =
        is_closed && (point.length_spread < Some(MAX_EQUAL_LENGTH_SPREAD) || by_slices.0.is_none());
    let steady = if in_rounds { by_rounds.clone() } else { by_slices.clone() };
    let whole = if is_closed { by_rounds } else { by_slices };

    // A point that ends as soon as it looks precise tends to end when chance has made it look so.
    let ended_precise = point.was_cut_for(CutReason::PreciseEnough);
    let min_error = precision.filter(|_| ended_precise).unwrap_or(0.0);
    let including = |figure: Option<f64>, range: Option<RangeInclusive<f64>>| {
        let (figure, range) = figure.zip(range)?;
        let (low, high) = (figure * (1.0 - min_error), figure * (1.0 + min_error));
        Some(Interval::new(range.start().min(low)..=range.end().max(high), Basis::WithinRun))
    };
    // These figures include the ramp and the drain, so they can lie outside what the rest shows.
    let figures = &point.figures;
    point.throughput_interval = including(figures.throughput(point.api), whole.0);
    point.goodput_interval = including(figures.goodput_per_second, whole.1);
    let intervals = (including(point.throughput(), steady.0), including(point.goodput(), steady.1));
    if let Some(steady) = &mut point.steady {
        (steady.throughput_interval, steady.goodput_interval) = intervals;
    }
}

/// From equal slices of the steady part.
fn by_slices(point: &Point, lanes: &[&LaneResult], whole: Window) -> Ranges {
    let Some((steady, latency)) =
        figures::steady_window(lanes, whole).zip(point.figures.latency_ms)
    else {
        return (None, None);
    };
    // A request's work is spread over its lifetime, which would make shorter slices look alike.
    let slices = (steady.seconds() * 1e3 / (2.0 * latency.mean)).min(MAX_SLICES) as u32;
    let width = steady.seconds() / f64::from(slices);
    let rates = |slice: u32| {
        let start = f64::from(slice) * width;
        let (requests, tokens) = figures::work(lanes, steady.from, start..start + width);
        (requests / width, tokens / width)
    };
    let (requests, tokens): (Vec<f64>, Vec<f64>) = (0..slices).map(rates).unzip();
    // What smoothing is left takes a third of a lifetime per slice out of their variance.
    let smoothed = 1.0 - latency.mean / 1e3 / (3.0 * width);
    let of_slices = |rates: &[f64]| {
        let (mean, range) = statistics::mean(rates).zip(statistics::of_mean(rates))?;
        let half_width = (range.end() - mean) / smoothed.sqrt();
        Some((mean - half_width).max(0.0)..=mean + half_width)
    };
    let goodput = of_slices(&requests).zip(point.slo).map(|(rate, slo)| {
        // The errors of the rate and of the share that met the SLO add as squares.
        let share = (slo.attainment / (1.0 - point.failed_share())).min(1.0);
        let shares = statistics::of_share(share, point.figures.requests.ok.max(1) as f64);
        let (mean, half_width) =
            (rate.start().midpoint(*rate.end()), (rate.end() - rate.start()) / 2.0);
        let towards = |end: f64| (half_width * share).hypot(mean * (end - share));
        (mean * share - towards(*shares.start())).max(0.0)..=mean * share + towards(*shares.end())
    });
    (
        of_slices(if point.api.unit_within_request().is_some() { &tokens } else { &requests }),
        goodput,
    )
}

/// The standard error, as a share, of the rate at which a search's verdict changes.
///
/// Near its limit a server's backlog moves like a reflected Brownian motion, and a request misses
/// when the backlog is above some level. For a miss share m, with L = ln(1/m), the share of time
/// above that level then varies as much as if the rate had been off by k·√(v/n), where
/// k² = 2(1 − m − mL) / (mL²), and v is the relative variance of the gaps plus that of the lengths.
/// The gaps' own mean adds no error, since a point is sent at exactly its rate.
pub fn rate_error(point: &Point, shape: &RequestShape, arrivals: u64) -> Option<f64> {
    point.search.and(point.load.rate)?;
    // In a mix, only the requests of the class that decides can show where the limit is.
    let (judged, slo) = point.deciding()?;
    let own_share = judged.class.map_or(1.0, |_| judged.sent() as f64 / point.sent() as f64);
    let arrivals = (arrivals as f64 * own_share).max(1.0);
    let on_each = slo.needed.map(|needed| 1.0 - needed - judged.failed_share());
    let on_all = slo.percentile.map(|percentile| percentile.statistic.share_over());
    let share = on_each.into_iter().chain(on_all).reduce(f64::min)?.max(1.0 / arrivals).min(0.5);
    let log = -share.ln();
    let factor = 2.0 * (1.0 - share - share * log) / (share * log * log);
    let (gaps, lengths) = (shape.gap_variance(), point.length_spread.unwrap_or(0.0).powi(2));
    Some(rounded((((gaps + lengths) * factor - gaps) / arrivals).sqrt()))
}
