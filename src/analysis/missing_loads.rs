//! The loads to measure where the points do not show what a candidate can do within the SLO.

use super::{
    capacity::at_level,
    grouping::{TrialPoint, grouped},
    sample::MIN_GAIN,
    score::CandidateScore,
};
use crate::api::status::{Load, Point, WarningReason};

/// The SLO's limit is taken as found if a load within this factor of the best one missed it.
const NEAR_LOAD_RATIO: f64 = 1.25;
const MAX_NAMED: usize = 4;

/// A sentence that names them. `entries` are the points of one ranking section.
pub fn advice(entries: &[TrialPoint<'_>], scores: &[CandidateScore<'_>]) -> Option<String> {
    let is_open = |point: &Point| {
        point.slo.is_some_and(|slo| slo.rejudged) || point.warns_of(WarningReason::SloNotJudged)
    };
    entries.iter().find(|(_, point)| is_open(point))?;
    let candidates = grouped(entries.iter().copied(), |(trial, _)| &trial.spec.candidate);
    let missing = candidates.iter().filter_map(|entries| {
        let spec = &entries.first()?.0.spec;
        let place = scores.iter().position(|scored| scored.trial.spec.candidate == spec.candidate);
        let best = place.and_then(|place| scores[place].point());
        let points = Vec::from_iter(entries.iter().map(|(_, point)| *point));
        let replicas = spec.layout.topology().serving_replicas();
        let (load, why) =
            undecided(&points, best).or_else(|| unmeasured(&points, best, replicas))?;
        Some((place.unwrap_or(usize::MAX), format!("{} at {load} ({why})", spec.candidate)))
    });
    let mut missing = Vec::from_iter(missing);
    missing.sort_by_key(|(place, _)| *place);
    let named = Vec::from_iter(missing.iter().take(MAX_NAMED).map(|(_, text)| text.as_str()));
    let more = match missing.len() - named.len() {
        0 => String::new(),
        more => format!(", and {more} more"),
    };
    (!named.is_empty()).then(|| {
        format!(
            "The measurements leave the answer under this SLO open. Measure {}{more}.",
            named.join(", ")
        )
    })
}

fn level(point: &Point) -> f64 {
    point.load.level()
}

fn throughput(point: &Point) -> f64 {
    point.throughput().unwrap_or(0.0)
}

/// The load that served most of those that could not be judged, if it may be better than `best`.
fn undecided(points: &[&Point], best: Option<&Point>) -> Option<(Load, &'static str)> {
    let is_decided = |load: Load| {
        let mut same = points.iter().filter(|point| point.load == load);
        same.any(|point| point.slo.is_some_and(|slo| !slo.undecided))
    };
    let open = points.iter().filter(|point| {
        let is_open = point.warns_of(WarningReason::SloNotJudged)
            || point.slo.is_some_and(|slo| slo.undecided && slo.rejudged);
        is_open && !is_decided(point.load) && throughput(point) > best.map_or(0.0, throughput)
    });
    let point = open.max_by(|a, b| throughput(a).total_cmp(&throughput(b)))?;
    Some((point.load, "its point could not be judged, so put this SLO in the sweep"))
}

/// The loads were chosen for another SLO. Between listed ones, `capacity` names the load to add.
fn unmeasured(
    points: &[&Point],
    best: Option<&Point>,
    replicas: u32,
) -> Option<(Load, &'static str)> {
    let judged =
        points.iter().filter(|point| point.valid && point.slo.is_some_and(|slo| slo.rejudged));
    judged.clone().next()?;
    let higher = judged.filter(|point| level(point) > best.map_or(0.0, level));
    let next = higher.min_by(|a, b| level(a).total_cmp(&level(b)));
    let Some(best) = best else {
        let lowest = next?;
        let least = lowest.load.concurrency.map_or(0.0, |_| f64::from(replicas));
        let lower = at_level(lowest.load, (level(lowest) / 2.0).max(least));
        return (lower.level() < level(lowest)).then_some((lower, "every stored load is too high"));
    };
    best.purpose?;
    let between = next
        .filter(|next| {
            next.score().is_none()
                && level(next) > NEAR_LOAD_RATIO * level(best)
                && throughput(next) > MIN_GAIN * throughput(best)
        })
        .map(|next| at_level(best.load, level(best).midpoint(level(next))));
    match between.filter(|load| *load != best.load) {
        Some(load) => Some((load, "no stored load is near the limit")),
        None if next.is_none() && best.search.is_some() => {
            Some((at_level(best.load, 2.0 * level(best)), "every stored load is within the SLO"))
        }
        None => best.explores().then_some((best.load, "only a short point met the SLO")),
    }
}
