//! The concurrency ladder: double until throughput is saturated, bisect around any limit, and then
//! confirm the best load with a long point.
//!
//! Only a confirming point gives the score. The best of many short ones would read high by chance.

use super::{
    outcome::{FailedShare, Outcome, is_invalid_at_any_load},
    point_size::PointSizer,
    step::{ScenarioProgress, Step},
};
use crate::{
    analysis::MIN_GAIN,
    api::status::{CutReason, Load, Point, Purpose},
    plan::{MAX_DOUBLINGS, Scenario},
};

/// The points of a whole ladder, and how many of them may go to exploring.
pub const MAX_LADDER_POINTS: usize = 26;
const MAX_EXPLORING_POINTS: usize = 18;
/// A higher load that slows each token by less than this factor did not enlarge the engine's batch.
const SAME_BATCH_TPOT_RATIO: f64 = 1.25;
/// Bisection ends once the two loads, or their throughputs, are within these factors.
const MIN_LOAD_RATIO: f64 = 1.04;
const MIN_THROUGHPUT_RATIO: f64 = 1.015;
/// The lowest load within this factor of the best is confirmed, since more only adds to latency.
const EQUIVALENT_THROUGHPUT_RATIO: f64 = 1.005;
/// A confirming point this far below the short one at its load was disturbed.
const DISTURBANCE_RATIO: f64 = 1.1;
/// The first step down after a confirming point has failed, as a share. Each further one doubles it.
const FIRST_STEP_DOWN: f64 = 0.08;

pub fn next_step(progress: ScenarioProgress<'_>) -> Option<Step> {
    let ScenarioProgress { candidate, scenario, measured, .. } = progress;
    let ladder = Ladder { scenario, measured, replicas: candidate.topology.serving_replicas() };
    let sizer = PointSizer::new(progress);
    // Twice the short point's prompts must be left, so that its load can still be confirmed.
    let may_explore = |slots: u32| progress.has_prompts_for(sizer.exploring(2 * slots));
    let (purpose, slots) = ladder.next(may_explore)?;
    let load = Load::at_concurrency(slots);
    let size = match purpose {
        Purpose::Explore => sizer.exploring(slots),
        Purpose::Confirm => {
            let short = measured.iter().find(|point| point.load == load);
            sizer.confirming(slots, short.and_then(|point| point.request_rate()).unwrap_or(0.0))
        }
    };
    progress.has_prompts_for(size).then_some(Step {
        load,
        size,
        search: None,
        purpose: Some(purpose),
    })
}

struct Ladder<'a> {
    scenario: &'a Scenario,
    replicas: u32,
    measured: &'a [&'a Point],
}

fn slots(point: &Point) -> u32 {
    point.load.concurrency.unwrap_or(0)
}

fn throughput(point: &Point) -> f64 {
    point.throughput().unwrap_or(0.0)
}

/// The throughput that met any SLO. In tokens, which vary much less with the lengths than requests do.
fn throughput_within_slo(point: &Point) -> f64 {
    let served = (1.0 - point.failed_share()).max(f64::EPSILON);
    throughput(point) * point.slo.map_or(1.0, |slo| slo.attainment / served)
}

fn has_same_batch(lower: &Point, higher: &Point) -> bool {
    let both = lower.figures.tpot_ms.zip(higher.figures.tpot_ms);
    both.is_some_and(|(lower, higher)| higher.mean < SAME_BATCH_TPOT_RATIO * lower.mean)
}

impl<'a> Ladder<'a> {
    /// The next concurrency and its purpose. `may_explore` says whether the dataset allows a short
    /// point at a concurrency.
    fn next(&self, may_explore: impl Fn(u32) -> bool) -> Option<(Purpose, u32)> {
        if self.measured.len() >= MAX_LADDER_POINTS
            || is_invalid_at_any_load(self.scenario, self.measured)
        {
            return None;
        }
        if self.points(Purpose::Confirm).next().is_some() {
            return Some((Purpose::Confirm, self.next_confirmation()?));
        }
        let exploring = self.next_doubling().or_else(|| self.next_bisection());
        match exploring
            .filter(|slots| self.measured.len() < MAX_EXPLORING_POINTS && may_explore(*slots))
        {
            Some(slots) => Some((Purpose::Explore, slots)),
            None => {
                let enough = throughput_within_slo(self.best()?) / EQUIVALENT_THROUGHPUT_RATIO;
                let as_good =
                    self.eligible().filter(|point| throughput_within_slo(point) >= enough);
                Some((Purpose::Confirm, as_good.map(slots).min()?))
            }
        }
    }

    fn clearly_fails(&self, point: &Point) -> bool {
        Outcome::of(self.scenario, point) == Outcome::ClearFailure
    }

    fn points(&self, purpose: Purpose) -> impl Iterator<Item = &'a Point> + Clone {
        let points = self.measured.iter().copied();
        points.filter(move |point| point.purpose.unwrap_or(Purpose::Explore) == purpose)
    }

    /// The short points whose load may be confirmed. Twice the load that fills the engine's batch
    /// keeps it full, so any gain at four times that load or more is noise.
    fn eligible(&self) -> impl Iterator<Item = &'a Point> {
        let passing = self.points(Purpose::Explore).filter(|point| !self.clearly_fails(point));
        let lower = passing.clone();
        passing.filter(move |point| {
            !lower.clone().any(|full| {
                4 * slots(full) <= slots(point)
                    && has_same_batch(full, point)
                    && throughput(point) <= MIN_GAIN * throughput(full)
            })
        })
    }

    fn best(&self) -> Option<&'a Point> {
        self.eligible().max_by(|a, b| throughput_within_slo(a).total_cmp(&throughput_within_slo(b)))
    }

    /// Throughput can stay level for a doubling or two and then grow again, as when an engine stops
    /// speculating. So it takes three doublings without gain, or two if the last only made a queue
    /// or failed.
    fn next_doubling(&self) -> Option<u32> {
        let (points, count) = (self.measured, self.measured.len());
        let only_doubled =
            (0..).zip(points).all(|(step, point)| slots(point) == self.replicas << step);
        if count >= MAX_DOUBLINGS || !only_doubled {
            return None;
        }
        let no_gain = |index: &usize| {
            let before = index.checked_sub(1).map_or(0.0, |index| throughput(points[index]));
            self.clearly_fails(points[*index]) || throughput(points[*index]) <= before * MIN_GAIN
        };
        let needed = match points {
            [.., last] if self.clearly_fails(last) => 2,
            [.., before, last] if has_same_batch(before, last) => 2,
            _ => 3,
        };
        ((0..count).rev().take_while(no_gain).count() < needed).then_some(self.replicas << count)
    }

    /// Halfway from the best load to a neighbour, if a load between them may do better. That is so if
    /// the higher of the two lost throughput to SLO misses, failed, or served less.
    fn next_bisection(&self) -> Option<u32> {
        let (best, explored) = (self.best()?, self.points(Purpose::Explore));
        let loses_to_misses = |higher: &Point| {
            let misses = self.clearly_fails(higher)
                || throughput(higher) > MIN_THROUGHPUT_RATIO * throughput_within_slo(higher);
            misses && throughput(higher) > MIN_THROUGHPUT_RATIO * throughput_within_slo(best)
        };
        let above = explored.clone().filter(|point| slots(point) > slots(best));
        let above = above.min_by_key(|point| slots(point)).filter(|above| {
            let overloaded = !above.valid && self.clearly_fails(above);
            loses_to_misses(above) || overloaded || MIN_GAIN * throughput(above) < throughput(best)
        });
        let below = explored.map(slots).filter(|level| *level < slots(best)).max();
        let upwards = above.and_then(|above| self.between(slots(best), slots(above)));
        upwards.or_else(|| self.between(below.filter(|_| loses_to_misses(best))?, slots(best)))
    }

    /// The midpoint, unless the two are too near. Every replica gets the same number of slots.
    fn between(&self, low: u32, high: u32) -> Option<u32> {
        let middle = u32::midpoint(low, high) / self.replicas * self.replicas;
        (middle > low && f64::from(high) > MIN_LOAD_RATIO * f64::from(low)).then_some(middle)
    }

    /// A long point can show rare misses that a short one hid. The load is then lowered until a long
    /// point passes, and bisected with long points.
    fn next_confirmation(&self) -> Option<u32> {
        let confirming = self.points(Purpose::Confirm);
        let last = confirming.clone().last()?;
        let at = |level: u32| confirming.clone().filter(move |point| slots(point) == level);
        if at(slots(last)).count() == 1 && self.needs_second_try(last) {
            return Some(slots(last));
        }
        let (passed, failed): (Vec<u32>, Vec<u32>) = (confirming.clone().map(slots))
            .partition(|level| at(*level).last().is_some_and(|point| point.score().is_some()));
        let lowest_failed = *failed.iter().min()?;
        if let Some(highest_passed) = passed.into_iter().max() {
            return self.between(highest_passed, lowest_failed);
        }
        let share = (FIRST_STEP_DOWN * 2_f64.powi(failed.len() as i32 - 1)).min(0.5);
        let per_replica = lowest_failed / self.replicas;
        let lower = ((f64::from(per_replica) * (1.0 - share)) as u32).max(1);
        (lower < per_replica).then_some(lower * self.replicas)
    }

    fn needs_second_try(&self, point: &Point) -> bool {
        let short = self.points(Purpose::Explore).find(|short| short.load == point.load);
        let slower =
            short.is_some_and(|short| throughput(short) > DISTURBANCE_RATIO * throughput(point));
        let few_failed =
            !point.valid && FailedShare::of(self.scenario, point) == FailedShare::SlightlyOver;
        (few_failed && !point.was_cut_for(CutReason::SloMissed))
            || point.blames_the_client()
            || (slower && point.score().is_some())
    }
}
