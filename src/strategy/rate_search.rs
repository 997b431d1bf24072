//! The search for the highest arrival rate that meets the SLO: probe, bracket, bisect.
//!
//! Short points find the answer roughly, and long ones that start from there decide it. Each step
//! follows from the trial's stored points alone, so a restart carries on where it was.

use super::point_size::Sizer;
use crate::{
    analysis::Bracket,
    api::{
        spec::Search,
        status::{FailureKind, Point, Purpose, SearchStep},
    },
    plan::{Candidate, MAX_SEARCH_STEPS, Scenario},
};

/// The short points that may come before the long ones.
const MAX_EXPLORING: usize = 8;
/// Few SLOs hold at saturation, so the first rate is this share of the probe's.
const FIRST_SHARE: f64 = 0.75;
/// The first stride is short, since the answer is usually near; later ones cover more ground.
const STRIDES: [f64; 3] = [1.47, 2.15, 4.7];
const STRIDES_AFTER_EXPLORING: [f64; 5] = [1.1, 1.1, 1.22, 1.47, 2.15];
/// Short points cannot tell rates apart that are nearer than this.
const EXPLORING_RATIO: f64 = 1.25;
/// With fewer requests than this in flight on a replica they hardly meet, and a lower rate is no help.
const MIN_IN_FLIGHT_PER_REPLICA: f64 = 0.05;
/// Failures that are due to load become much rarer when the rate is lowered by a stride.
const UNCHANGED_FAILURES: f64 = 0.7;

/// Rates are powers of 1 + precision, so that candidates and repeats are measured at the same ones.
struct Rates {
    ratio: f64,
    least: f64,
    most: f64,
}

impl Rates {
    fn nearest(&self, rate: f64) -> f64 {
        let exact = self.ratio.powf(rate.log(self.ratio).round());
        format!("{exact:.3e}").parse().unwrap_or(exact).clamp(self.least, self.most)
    }

    /// The rate to try after a bracket; none if its ends are within `ratio`, or at a limit.
    fn next(&self, bracket: Bracket<'_>, stride: f64, ratio: f64) -> Option<(SearchStep, f64)> {
        let (stride, level) = (stride.max(self.ratio), |point: &Point| point.load.level());
        let (step, low, high, rate) = match (bracket.passed.map(level), bracket.failed.map(level)) {
            // Rounding to four digits can put neighbours a little further apart than the ratio.
            (Some(low), Some(high)) if high / low > ratio * 1.001 => {
                (SearchStep::Bisect, low, high, (low * high).sqrt())
            }
            (Some(low), None) => (SearchStep::Bracket, low, f64::INFINITY, low * stride),
            (None, Some(high)) => (SearchStep::Bracket, 0.0, high, high / stride),
            _ => return None,
        };
        Some((step, self.nearest(rate))).filter(|(_, rate)| low < *rate && *rate < high)
    }
}

/// The rate after the probe and the rates so far; none once the search has ended.
pub(super) fn next_rate(
    candidate: &Candidate,
    search: Search,
    sizer: &Sizer<'_>,
) -> Option<(SearchStep, Purpose, f64)> {
    let (scenario, (probe, tried)) = (sizer.scenario, sizer.measured.split_first()?);
    let rates = Rates {
        ratio: 1.0 + search.precision.unwrap_or(0.05),
        least: search.min_rate.unwrap_or(0.00001),
        most: search.max_rate.unwrap_or(1e6),
    };
    let saturated = probe.request_rate()?;
    let Some(last) = tried.last() else {
        let rate = rates.nearest(FIRST_SHARE * saturated);
        let purpose = if sizer.search_explores(rate) { Purpose::Explore } else { Purpose::Confirm };
        return Some((SearchStep::Bracket, purpose, rate));
    };
    let (short, long): (Vec<&Point>, Vec<&Point>) = tried.iter().partition(|own| own.explores());
    let stride = |strides: &[f64], tried: &[&Point]| strides[tried.len().min(strides.len()) - 1];
    // A point that was cut has too few requests to show that its failures were rare.
    let passes = |point: &Point| {
        let is_whole = point.explores() && point.cut_short.is_none();
        point.score().is_some() || (is_whole && scenario.missed_by_chance(point))
    };
    let bracket = Bracket::by(if long.is_empty() { &short } else { &long }.iter().copied(), passes);
    let no_lower_rate_helps = (search.min_rate.is_none() && is_idle(candidate, last, saturated))
        || scenario.is_invalid_at_any_load(sizer.measured)
        || fails_at_any_rate(scenario, tried);
    if (bracket.passed.is_none() && no_lower_rate_helps) || long.len() + 1 >= MAX_SEARCH_STEPS {
        return None;
    }
    if long.is_empty() {
        let next = rates.next(bracket, stride(&STRIDES, &short), EXPLORING_RATIO);
        return match next.filter(|_| short.len() < MAX_EXPLORING) {
            Some((step, rate)) => Some((step, Purpose::Explore, rate)),
            None => Some((SearchStep::Bracket, Purpose::Confirm, bracket.passed?.load.level())),
        };
    }
    let strides: &[f64] = if short.is_empty() { &STRIDES } else { &STRIDES_AFTER_EXPLORING };
    let (step, rate) = rates.next(bracket, stride(strides, &long), rates.ratio)?;
    Some((step, Purpose::Confirm, rate))
}

fn is_idle(candidate: &Candidate, point: &Point, saturated: f64) -> bool {
    let rate = point.load.level();
    let in_flight = point.figures.latency_ms.map(|latency| rate * latency.mean / 1e3);
    let least = MIN_IN_FLIGHT_PER_REPLICA * f64::from(candidate.layout.replicas);
    rate < saturated / 200.0 || in_flight.is_some_and(|open| open < least)
}

/// Whether lowering the rate has left the share of failed requests as it was.
fn fails_at_any_rate(scenario: &Scenario, tried: &[&Point]) -> bool {
    tried.last_chunk().is_some_and(|[higher, lower]| {
        [higher, lower].iter().all(|point| scenario.clearly_too_many_failed(point))
            && !lower.figures.requests.failed_by_kind.contains_key(&FailureKind::Timeout)
            && lower.failed_share() >= UNCHANGED_FAILURES * higher.failed_share()
    })
}
