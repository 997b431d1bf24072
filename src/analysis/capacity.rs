//! Whether a candidate's score is its capacity, and if not, which load would tell.

use super::{load_level::LoadLevel, sample::MIN_GAIN, score::CandidateScore};
use crate::api::status::{Load, Point, WarningReason, rounded};

/// Loads that are nearer than this factor leave nothing worth measuring between them.
const MIN_LOAD_RATIO: f64 = 1.1;

/// The load to add, if the candidate may serve more than its score. `measured` is all of its
/// points, and `curve` its valid ones.
pub fn load_to_add(
    scored: &CandidateScore<'_>,
    curve: &[LoadLevel<'_>],
    measured: &[&Point],
) -> Option<Load> {
    // A search that found no limit has a caveat of its own.
    let best = scored.point().filter(|point| point.search.is_none())?;
    let level = best.load.level();
    let higher = measured.iter().filter(|point| point.load.level() > level);
    let next = higher
        .filter(|point| !point.blames_the_client())
        .min_by(|a, b| a.load.level().total_cmp(&b.load.level()));
    match next {
        // A ladder has narrowed down on its limit already.
        Some(next) if best.purpose.is_none() && hides_a_better_load(best, next) => {
            Some(at_level(best.load, level.midpoint(next.load.level())))
                .filter(|load| *load != best.load)
        }
        Some(_) => None,
        None => still_gains(scored, best, curve).then(|| at_level(best.load, 2.0 * level)),
    }
}

fn hides_a_better_load(best: &Point, next: &Point) -> bool {
    let serves_more = next.throughput() > best.throughput().map(|throughput| throughput * MIN_GAIN);
    next.score().is_none() && serves_more && next.load.level() > MIN_LOAD_RATIO * best.load.level()
}

/// Whether nothing shows that the servers were saturated at `best`, the highest load measured.
fn still_gains(scored: &CandidateScore<'_>, best: &Point, curve: &[LoadLevel<'_>]) -> bool {
    let of_all = best.figures.engine.and_then(|engine| Some(engine.queue_depth?.mean));
    let mut queues = best.sides.iter().filter_map(|side| side.queue_depth).chain(of_all);
    if best.warns_of(WarningReason::QueueGrowing) || queues.any(|waiting| waiting >= 1.0) {
        return false;
    }
    let gains_on = |lower: &LoadLevel<'_>| {
        let doublings = (best.load.level() / lower.mean(|point| Some(point.load.level()))?).log2();
        let gain = scored.mean(Point::throughput)? / lower.mean(Point::throughput)?;
        Some(gain > MIN_GAIN.powf(doublings.min(1.0)))
    };
    let is_lower = |level: &&LoadLevel<'_>| {
        level.points.iter().all(|point| point.load.level() < best.load.level())
    };
    // Not every server batches, and a trace at one speed is not a question about capacity.
    let alone = best.load.rate.is_some()
        || (best.api.descriptor().is_batched && best.load.concurrency.is_some());
    curve.iter().rfind(is_lower).and_then(gains_on).unwrap_or(alone)
}

pub fn at_level(load: Load, level: f64) -> Load {
    Load {
        concurrency: load.concurrency.map(|_| level as u32),
        rate: load.rate.map(|_| rounded(level)),
        trace_speed: load.trace_speed.map(|_| rounded(level)),
    }
}
