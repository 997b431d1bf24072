//! The search for the highest arrival rate that meets the SLO: probe, bracket, bisect.
//!
//! Short points find the answer roughly, and long ones that start from there decide it.

use super::{
    outcome::{FailedShare, Outcome, is_invalid_at_any_load},
    point_size::PointSizer,
    step::{ScenarioProgress, Step},
};
use crate::{
    analysis::Bracket,
    api::{
        spec::Search,
        status::{FailureKind, Load, Point, Purpose, SearchStep},
    },
    plan::{Candidate, MAX_SEARCH_STEPS, Scenario},
};

/// The short points that may come before the long ones.
const MAX_EXPLORING_POINTS: usize = 8;
/// Few SLOs hold at saturation, so the first rate is this share of the probe's.
const FIRST_RATE_SHARE: f64 = 0.75;
/// The rate is multiplied or divided by these in turn, until one rate has passed and one has failed.
/// The first is small, since the answer is usually near.
const STEP_FACTORS: [f64; 3] = [1.47, 2.15, 4.7];
const STEP_FACTORS_AFTER_EXPLORING: [f64; 5] = [1.1, 1.1, 1.22, 1.47, 2.15];
/// Short points cannot tell rates apart that are nearer than this.
const MIN_EXPLORING_RATIO: f64 = 1.25;
/// With fewer requests than this in flight on a replica they rarely overlap, so a lower rate is no help.
const MIN_IN_FLIGHT_PER_REPLICA: f64 = 0.05;
/// Failures that are due to load become much rarer when the rate is lowered by a step.
const UNCHANGED_FAILURES_RATIO: f64 = 0.7;

pub fn next_step(progress: ScenarioProgress<'_>, search: Search) -> Option<Step> {
    let sizer = PointSizer::new(progress);
    if progress.measured.is_empty() {
        let (slots, requests) = progress.candidate.probe(progress.scenario);
        let (load, size) = (Load::at_concurrency(slots), sizer.probe(requests));
        return Some(Step { load, size, search: Some(SearchStep::Probe), purpose: None });
    }
    let (step, purpose, rate) = next_rate(progress, search)?;
    let (load, size) = (Load::at_rate(rate), sizer.at_rate(rate, purpose));
    // A probe alone is no answer, so the first rate is not given up for a later scenario.
    let reserved_prompts = if progress.measured.len() == 1 { 0 } else { progress.reserved_prompts };
    let has_prompts = ScenarioProgress { reserved_prompts, ..progress }.has_prompts_for(size);
    has_prompts.then_some(Step { load, size, search: Some(step), purpose: Some(purpose) })
}

/// Rates are powers of 1 + precision, so that candidates and repeats are measured at the same ones.
pub struct RateGrid {
    pub ratio: f64,
    pub min: f64,
    pub max: f64,
}

impl RateGrid {
    pub fn nearest(&self, rate: f64) -> f64 {
        let exact = self.ratio.powf(rate.log(self.ratio).round());
        format!("{exact:.3e}").parse().unwrap_or(exact).clamp(self.min, self.max)
    }

    /// The rate to try after a bracket; none if its ends are within `ratio`, or at a limit.
    pub fn next(&self, bracket: Bracket<'_>, factor: f64, ratio: f64) -> Option<(SearchStep, f64)> {
        let (factor, level) = (factor.max(self.ratio), |point: &Point| point.load.level());
        let (step, low, high, rate) = match (bracket.passed.map(level), bracket.failed.map(level)) {
            // Rounding to four digits can put neighbours a little further apart than the ratio.
            (Some(low), Some(high)) if high / low > ratio * 1.001 => {
                (SearchStep::Bisect, low, high, (low * high).sqrt())
            }
            (Some(low), None) => (SearchStep::Bracket, low, f64::INFINITY, low * factor),
            (None, Some(high)) => (SearchStep::Bracket, 0.0, high, high / factor),
            _ => return None,
        };
        Some((step, self.nearest(rate))).filter(|(_, rate)| low < *rate && *rate < high)
    }
}

/// The rate after the probe and the rates so far; none once the search has ended.
fn next_rate(progress: ScenarioProgress<'_>, search: Search) -> Option<(SearchStep, Purpose, f64)> {
    let (scenario, (probe, tried)) = (progress.scenario, progress.measured.split_first()?);
    let rates = RateGrid {
        ratio: search.ratio(),
        min: search.min_rate.unwrap_or(0.00001),
        max: search.max_rate.unwrap_or(1e6),
    };
    let saturation_rate = probe.request_rate()?;
    let Some(last) = tried.last() else {
        let rate = rates.nearest(FIRST_RATE_SHARE * saturation_rate);
        let purpose = if PointSizer::new(progress).search_explores(rate) {
            Purpose::Explore
        } else {
            Purpose::Confirm
        };
        return Some((SearchStep::Bracket, purpose, rate));
    };
    let (short, long): (Vec<&Point>, Vec<&Point>) =
        tried.iter().partition(|point| point.explores());
    let factor = |factors: &[f64], tried: &[&Point]| factors[tried.len().min(factors.len()) - 1];
    // A point that was cut has too few requests to show that its failures were rare.
    let passes = |point: &Point| {
        let is_whole = point.explores() && point.cut_short.is_none();
        point.score().is_some()
            || (is_whole && point.valid && point.slo.is_some_and(|slo| slo.undecided))
            || (is_whole && Outcome::of(scenario, point) == Outcome::FewFailedRequests)
    };
    let bracket = Bracket::by(if long.is_empty() { &short } else { &long }.iter().copied(), passes);
    let no_lower_rate_helps = (search.min_rate.is_none()
        && is_idle(progress.candidate, last, saturation_rate))
        || is_invalid_at_any_load(scenario, progress.measured)
        || fails_at_any_rate(scenario, tried);
    if (bracket.passed.is_none() && no_lower_rate_helps) || long.len() + 1 >= MAX_SEARCH_STEPS {
        return None;
    }
    if long.is_empty() {
        let next = rates.next(bracket, factor(&STEP_FACTORS, &short), MIN_EXPLORING_RATIO);
        return match next.filter(|_| short.len() < MAX_EXPLORING_POINTS) {
            Some((step, rate)) => Some((step, Purpose::Explore, rate)),
            None => Some((SearchStep::Bracket, Purpose::Confirm, bracket.passed?.load.level())),
        };
    }
    let factors: &[f64] =
        if short.is_empty() { &STEP_FACTORS } else { &STEP_FACTORS_AFTER_EXPLORING };
    let (step, rate) = rates.next(bracket, factor(factors, &long), rates.ratio)?;
    Some((step, Purpose::Confirm, rate))
}

/// Whether the servers were nearly idle at this rate.
fn is_idle(candidate: &Candidate, point: &Point, saturation_rate: f64) -> bool {
    let rate = point.load.level();
    let in_flight = point.figures.latency_ms.map(|latency| rate * latency.mean / 1e3);
    let min = MIN_IN_FLIGHT_PER_REPLICA * f64::from(candidate.topology.serving_replicas());
    rate < saturation_rate / 200.0 || in_flight.is_some_and(|open| open < min)
}

/// Whether lowering the rate has left the share of failed requests as it was.
pub fn fails_at_any_rate(scenario: &Scenario, tried: &[&Point]) -> bool {
    tried.last_chunk().is_some_and(|[higher, lower]| {
        [higher, lower]
            .iter()
            .all(|point| FailedShare::of(scenario, point) == FailedShare::ClearlyOver)
            && !lower.figures.requests.failed_by_kind.contains_key(&FailureKind::Timeout)
            && lower.failed_share() >= UNCHANGED_FAILURES_RATIO * higher.failed_share()
    })
}
