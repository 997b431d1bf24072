//! Which point gives each repeat's score, and the range that the true figure may be in.

use std::ops::RangeInclusive;

use super::{bracket::Bracket, statistics::Z};
use crate::api::status::{Judged, Point, Purpose};

/// Throughputs that differ by less than this factor are taken for the same.
pub const MIN_GAIN: f64 = 1.05;

/// What one repeat says of its candidate.
#[derive(Clone)]
pub struct Sample<'a> {
    pub point: &'a Point,
    /// The 95% interval of the true [`Point::score`], as multiples of the measured one.
    pub range: Option<RangeInclusive<f64>>,
    /// The nearest higher load that did not pass.
    pub failed: Option<&'a Point>,
}

fn level(point: &Point) -> f64 {
    point.load.level()
}

/// Leaves out each point whose load was measured again.
pub fn latest<'a>(points: &[&'a Point]) -> Vec<&'a Point> {
    let is_latest = |(index, point): &(usize, &&Point)| {
        points[index + 1..].iter().all(|later| later.load != point.load)
    };
    points.iter().enumerate().filter(is_latest).map(|(_, point)| *point).collect()
}

fn highest_scoring<'a>(points: impl Iterator<Item = &'a Point>) -> Option<&'a Point> {
    let scored = points.filter_map(|point| Some((point, point.score()?)));
    scored.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(point, _)| point)
}

/// The shares by which a score may be too high and too low because its SLO's limit is not exactly at
/// its load.
///
/// The limit is below the next load with measurably more misses. If `best` had misses itself, it may
/// have passed by chance, and the limit may be as far below it. Throughput grows ever more slowly
/// with the load, so its slope up to `best` bounds what that is worth, as does any higher load's.
fn limit_error(best: &Point, points: &[&Point]) -> Option<(f64, f64)> {
    let (slo, throughput) = (best.slo?, best.throughput()?);
    let higher = || points.iter().filter(|point| level(point) > level(best));
    let misses_more = |point: &&&Point| {
        let worse = |(higher, best): (Judged<'_>, Judged<'_>)| {
            let [higher, best] = [higher, best].map(|judged| judged.slo?.interval);
            higher.zip(best).is_some_and(|(higher, best)| higher.high < best.low)
        };
        let breaks = |judged: Judged<'_>| {
            judged.slo.and_then(|slo| slo.percentile).is_some_and(|own| own.is_broken())
        };
        point.score().is_none()
            && (point.judged().zip(best.judged()).any(worse) || point.judged().any(breaks))
    };
    let limit = higher().filter(misses_more).map(|point| level(point)).reduce(f64::min)?;
    let gain =
        higher().filter_map(|point| point.throughput()).fold(throughput, f64::max) / throughput;
    let lower = points.iter().filter(|point| 1.5 * level(point) <= level(best));
    let slope = lower.max_by(|a, b| level(a).total_cmp(&level(b))).and_then(|lower| {
        Some((throughput / lower.throughput()?).log(level(best) / level(lower)).max(0.0))
    });
    let worth = |load: f64| (load / level(best)).powf(slope.unwrap_or(1.0)).clamp(1.0, gain) - 1.0;
    let step = best.replicas.iter().filter(|replica| replica.role.decodes()).count().max(1) as f64;
    Some((if slo.attainment < 1.0 { worth(limit) } else { 0.0 }, worth(limit - step)))
}

impl<'a> Sample<'a> {
    /// One point by itself.
    pub fn at(point: &'a Point) -> Self {
        let (throughput, goodput) = point.intervals();
        let interval = if point.slo.is_some() { goodput } else { throughput };
        let range = interval
            .zip(point.score())
            .map(|(interval, score)| interval.low / score..=interval.high / score);
        Self { point, range, failed: None }
    }

    /// The best of one trial's points in one scenario; none if no load passed.
    pub fn best(points: &[&'a Point]) -> Option<Self> {
        if points.iter().any(|point| point.search.is_some()) {
            return Self::searched(points);
        }
        let points = latest(points);
        let confirming =
            points.iter().copied().filter(|point| point.purpose == Some(Purpose::Confirm));
        // Short points count only where no long one passed, and only below those that failed.
        let limit = confirming.clone().filter(|point| !point.blames_the_client()).map(level);
        let limit = limit.fold(f64::INFINITY, f64::min);
        let short = points.iter().copied().filter(|point| level(point) < limit);
        let point = highest_scoring(confirming).or_else(|| highest_scoring(short))?;
        let higher = points.iter().copied().filter(|other| level(other) > level(point));
        let failed = higher.filter(|other| other.score().is_none() && !other.blames_the_client());
        let failed = failed.min_by(|a, b| level(a).total_cmp(&level(b)));
        let (down, up) = failed.and_then(|_| limit_error(point, &points)).unwrap_or_default();
        let widened = |range: RangeInclusive<f64>| {
            1.0 - (1.0 - range.start()).hypot(down)..=1.0 + (range.end() - 1.0).hypot(up)
        };
        Some(Self { point, failed, range: Self::at(point).range.map(widened) })
    }

    /// The highest rate that met the SLO. With no rate that failed, nothing bounds it.
    ///
    /// Three errors add as squares. Sampling error moves the rate at which the verdict changes. The limit
    /// is anywhere from the rate that passed to the one that failed. And the share that meets the
    /// SLO there is anywhere from the measured one down to the one that is needed.
    fn searched(points: &[&'a Point]) -> Option<Self> {
        let Bracket { passed, failed } = Bracket::of(points.iter().copied());
        let (point, slo) = (passed?, passed?.slo?);
        // Points that an earlier release stored have the error of a count of random arrivals.
        let sampling_error =
            point.rate_error.unwrap_or((point.sent().max(1) as f64).sqrt().recip());
        let range = failed.map(|failed| {
            let rates = (level(failed) / level(point)).ln();
            let shares = slo.needed.map_or(0.0, |needed| (slo.attainment / needed).ln());
            let middle = (rates - shares) / 2.0;
            let half_width = Z * sampling_error.hypot(rates.hypot(shares) / 12_f64.sqrt());
            (middle - half_width).exp().min(1.0)..=(middle + half_width).exp().max(1.0)
        });
        Some(Self { point, range, failed })
    }

    /// Whether `other` failed at a load that this one passed, by more than sampling error.
    pub fn is_contradicted_by(&self, other: &Self) -> bool {
        let upper_end = other.range.as_ref().map_or(1.0, |range| *range.end());
        other.failed.is_some_and(|failed| level(failed) <= level(self.point))
            && self.point.score() > other.point.score().map(|score| score * upper_end * MIN_GAIN)
    }
}
