//! The loads of a screening trial: a few short points around the concurrency that was best for a
//! similar candidate. Nothing confirms them, since they only choose the finalists.

use super::{
    outcome::{Outcome, is_invalid_at_any_load},
    point_size::PointSizer,
    step::{ScenarioProgress, Step},
};
use crate::{
    api::status::{Load, Point, Purpose},
    plan::{Candidate, MAX_DOUBLINGS, Scenario},
};

const MAX_POINTS: usize = 12;
/// As high as the concurrency ladder goes, for each replica.
const MAX_SLOTS: u32 = 1 << (MAX_DOUBLINGS - 1);
/// Where the first trial begins, for each GPU or core.
const FIRST_SLOTS_PER_GPU: u32 = 16;
const FIRST_SLOTS_PER_CORE: u32 = 1;
/// This many times a full batch keeps it full, with some requests in prefill.
const SLOTS_FOR_A_BATCH: f64 = 1.5;
/// Twice the load is tried again only if it raised the score by more than this factor.
const MIN_GAIN: f64 = 1.03;
/// The same if the batch grew by less than the second factor, when a small gain is likely to be noise.
const MIN_GAIN_OF_A_QUEUE: f64 = 1.1;
const SAME_BATCH_RATIO: f64 = 1.15;
/// Bisection ends once the two loads, or their throughputs, are within these factors.
const MIN_LOAD_RATIO: f64 = 1.05;
const MIN_THROUGHPUT_RATIO: f64 = 1.02;

pub fn next_step(progress: ScenarioProgress<'_>, first_slots: Option<u32>) -> Option<Step> {
    let ScenarioProgress { candidate, scenario, measured, .. } = progress;
    let replicas = candidate.topology.serving_replicas().max(1);
    let slots = match measured.len() {
        0 => first_slots.unwrap_or_else(|| usual_slots(candidate, scenario)),
        MAX_POINTS.. => return None,
        _ if is_invalid_at_any_load(scenario, measured) => return None,
        _ if let Some(slots) = disturbed_load(measured) => slots / replicas,
        _ => {
            let counts = |(index, point): &(usize, &&Point)| {
                measured[index + 1..].iter().all(|later| later.load != point.load)
            };
            let latest = measured.iter().enumerate().filter(counts).map(|(_, point)| point);
            let level = |point: &&Point| Level::of(scenario, point, replicas);
            next_slots(&Vec::from_iter(latest.map(level)))?
        }
    };
    let (slots, sizer) =
        (slots.clamp(1, MAX_SLOTS).saturating_mul(replicas), PointSizer::new(progress));
    let size = sizer.exploring(slots);
    let step = Step {
        load: Load::at_concurrency(slots),
        size,
        search: None,
        purpose: Some(Purpose::Explore),
    };
    progress.has_prompts_for(size).then_some(step)
}

/// The last concurrency, if its client was held up and it has not had a second try.
fn disturbed_load(measured: &[&Point]) -> Option<u32> {
    let (last, earlier) = measured.split_last()?;
    let is_first_try = earlier.iter().all(|point| point.load != last.load);
    last.load.concurrency.filter(|_| last.blames_the_client() && is_first_try)
}

fn usual_slots(candidate: &Candidate, scenario: &Scenario) -> u32 {
    let devices = candidate.layout.gpus() / candidate.topology.serving_replicas().max(1);
    // A dataset may have no more prompts than the ladder's first point needs.
    let may_run_out = scenario.files().next().is_some() && !scenario.shape.reuse_prompts;
    match scenario.shape.api.descriptor().is_batched && !may_run_out {
        true if candidate.devices().is_cores() => FIRST_SLOTS_PER_CORE * devices,
        true => FIRST_SLOTS_PER_GPU * devices,
        false => 1,
    }
}

/// The load that a point had for each replica, and what it served.
#[derive(Clone, Copy)]
struct Level {
    slots: u32,
    throughput: f64,
    /// Zero if the load is too high.
    score: f64,
    /// How many requests were generating at once, on average. The others were waiting, or in prefill.
    batch: Option<f64>,
}

impl Level {
    fn of(scenario: &Scenario, point: &Point, replicas: u32) -> Self {
        Self {
            slots: point.load.concurrency.unwrap_or(0) / replicas,
            throughput: point.throughput().unwrap_or(f64::INFINITY),
            score: short_score(scenario, point).unwrap_or(0.0),
            batch: point
                .token_rate()
                .zip(point.figures.tpot_ms)
                .map(|(rate, tpot)| rate * tpot.mean / 1e3 / f64::from(replicas)),
        }
    }
}

/// A point's score or, if it was too short to show whether it meets the SLO, its goodput.
pub fn short_score(scenario: &Scenario, point: &Point) -> Option<f64> {
    let is_undecided = point.valid
        && point.slo.is_some_and(|slo| slo.undecided)
        && Outcome::of(scenario, point) != Outcome::ClearFailure;
    point.score().or(point.goodput().filter(|goodput| is_undecided && *goodput > 0.0))
}

fn next_slots(levels: &[Level]) -> Option<u32> {
    let best =
        levels.iter().max_by(|a, b| a.score.total_cmp(&b.score).then(b.slots.cmp(&a.slots)))?;
    let below = levels.iter().filter(|it| it.slots < best.slots).max_by_key(|it| it.slots);
    let above = levels.iter().filter(|it| it.slots > best.slots).min_by_key(|it| it.slots);
    let halved = (best.slots > 1).then_some(best.slots / 2);
    match above {
        _ if best.score == 0.0 => halved,
        None => {
            let has_grown = below.is_none_or(|below| {
                let batches = below.batch.zip(best.batch);
                let only_queued =
                    batches.is_some_and(|(below, best)| best < SAME_BATCH_RATIO * below);
                best.score > below.score * if only_queued { MIN_GAIN_OF_A_QUEUE } else { MIN_GAIN }
            });
            (has_grown && best.slots < MAX_SLOTS).then(|| (2 * best.slots).min(MAX_SLOTS))
        }
        Some(above) if above.score == 0.0 => {
            let middle = (f64::from(best.slots) * f64::from(above.slots)).sqrt().round() as u32;
            let may_gain = f64::from(above.slots) > MIN_LOAD_RATIO * f64::from(best.slots)
                && above.throughput > MIN_THROUGHPUT_RATIO * best.throughput;
            (may_gain && best.slots < middle && middle < above.slots).then_some(middle)
        }
        // More load cost throughput, so less may give more.
        Some(above) => halved.filter(|_| below.is_none() && best.score > MIN_GAIN * above.score),
    }
}

/// The least load, for each replica, that scores about as well as any of these points.
pub fn best_slots(scenario: &Scenario, points: &[&Point], replicas: u32) -> Option<u32> {
    let levels = points.iter().map(|point| Level::of(scenario, point, replicas.max(1)));
    let best = levels.clone().map(|level| level.score).fold(0.0, f64::max);
    let good =
        levels.filter(|level| MIN_GAIN * level.score > best).min_by_key(|level| level.slots)?;
    // A queue only makes a point longer.
    let needed = good.batch.map_or(good.slots, |batch| (SLOTS_FOR_A_BATCH * batch).ceil() as u32);
    Some(needed.clamp(good.slots.div_ceil(4), good.slots))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The loads that it tries from `first`, on a server that batches `batch` and meets its SLO up to `limit`.
    fn tried(first: u32, batch: u32, limit: u32) -> Vec<u32> {
        let level = |slots: u32| {
            let running = f64::from(slots.min(batch));
            let throughput = running / (1.0 + 0.01 * running);
            Level {
                slots,
                throughput,
                batch: Some(running),
                score: if slots <= limit { throughput } else { 0.0 },
            }
        };
        let mut levels = vec![level(first)];
        while let Some(slots) = next_slots(&levels) {
            levels.push(level(slots));
        }
        levels.iter().map(|level| level.slots).collect()
    }

    #[test]
    fn a_good_first_load_takes_two_points() {
        assert_eq!(tried(64, 64, u32::MAX), [64, 128]);
        assert_eq!(tried(16, 64, u32::MAX), [16, 32, 64, 128]);
        assert_eq!(tried(512, 4096, u32::MAX), [512, 1024]);
    }

    #[test]
    fn the_limit_of_an_slo_is_found_from_either_side() {
        assert_eq!(tried(32, 256, 50), [32, 64, 45, 54, 49, 51]);
        assert_eq!(tried(128, 256, 50), [128, 64, 32, 45, 54, 49, 51]);
        assert_eq!(tried(4, 256, 0), [4, 2, 1]);
    }
}
