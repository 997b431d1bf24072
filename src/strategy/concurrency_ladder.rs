//! The concurrency ladder: double until throughput is saturated, narrow down on any limit, and then
//! confirm the best load with a long point.
//!
//! Only a confirming point gives the score. The best of many short ones would read high by chance.
//! Each step follows from the trial's stored points alone, so a restart carries on where it was.

use crate::{
    analysis::MIN_GAIN,
    api::status::{CutReason, Point, Purpose},
    plan::{MAX_DOUBLINGS, Scenario},
};

/// The points of a whole ladder, and how many of them may go to exploring.
const MAX_POINTS: usize = 26;
const MAX_EXPLORING: usize = 18;
/// A higher load that slows each token by less than this factor did not enlarge the engine's batch.
const SAME_BATCH: f64 = 1.25;
/// Narrowing ends once the two loads, or their throughputs, are within these factors.
const NEAR_LOAD: f64 = 1.04;
const NEAR_THROUGHPUT: f64 = 1.015;
/// The lowest load within this factor of the best is confirmed, since more only adds to latency.
const AS_GOOD: f64 = 1.005;
/// A confirming point this far below the short one at its load was disturbed.
const DISTURBED: f64 = 1.1;
/// The first step down after a confirming point has failed, as a share. Each further one doubles it.
const FIRST_STEP_DOWN: f64 = 0.08;

pub(super) struct Ladder<'a> {
    pub scenario: &'a Scenario,
    pub replicas: u32,
    pub measured: &'a [&'a Point],
}

fn slots(point: &Point) -> u32 {
    point.load.concurrency.unwrap_or(0)
}

fn throughput(point: &Point) -> f64 {
    point.throughput().unwrap_or(0.0)
}

/// The throughput that met any SLO. In tokens, which vary much less with the lengths than requests do.
fn useful_throughput(point: &Point) -> f64 {
    let served = (1.0 - point.failed_share()).max(f64::EPSILON);
    throughput(point) * point.slo.map_or(1.0, |slo| slo.attainment / served)
}

fn has_same_batch(lower: &Point, higher: &Point) -> bool {
    let both = lower.figures.tpot_ms.zip(higher.figures.tpot_ms);
    both.is_some_and(|(lower, higher)| higher.mean < SAME_BATCH * lower.mean)
}

impl<'a> Ladder<'a> {
    /// The next concurrency, and what it is measured for. `may_explore` says whether there are prompts for that.
    pub fn next(&self, may_explore: impl Fn(u32) -> bool) -> Option<(Purpose, u32)> {
        if self.measured.len() >= MAX_POINTS || self.scenario.is_invalid_at_any_load(self.measured)
        {
            return None;
        }
        if self.of(Purpose::Confirm).next().is_some() {
            return Some((Purpose::Confirm, self.next_confirmation()?));
        }
        let exploring = self.next_doubling().or_else(|| self.next_bisection());
        match exploring.filter(|slots| self.measured.len() < MAX_EXPLORING && may_explore(*slots)) {
            Some(slots) => Some((Purpose::Explore, slots)),
            None => {
                let enough = useful_throughput(self.best()?) / AS_GOOD;
                let as_good = self.usable().filter(|point| useful_throughput(point) >= enough);
                Some((Purpose::Confirm, as_good.map(slots).min()?))
            }
        }
    }

    fn of(&self, purpose: Purpose) -> impl Iterator<Item = &'a Point> + Clone {
        let points = self.measured.iter().copied();
        points.filter(move |point| point.purpose.unwrap_or(Purpose::Explore) == purpose)
    }

    /// Once a load has filled the batch, twice that keeps it full. Any gain beyond is noise.
    fn usable(&self) -> impl Iterator<Item = &'a Point> {
        let passing = self.of(Purpose::Explore).filter(|point| !self.scenario.clearly_fails(point));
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
        self.usable().max_by(|a, b| useful_throughput(a).total_cmp(&useful_throughput(b)))
    }

    /// Throughput can stay level for a doubling or two and then grow again, as when an engine stops
    /// speculating. So it takes three doublings without gain, or two if the last only made a queue
    /// or failed.
    fn next_doubling(&self) -> Option<u32> {
        let (points, count) = (self.measured, self.measured.len());
        let only_doubled = (0..).zip(points).all(|(step, own)| slots(own) == self.replicas << step);
        if count >= MAX_DOUBLINGS || !only_doubled {
            return None;
        }
        let no_gain = |index: &usize| {
            let before = index.checked_sub(1).map_or(0.0, |index| throughput(points[index]));
            self.scenario.clearly_fails(points[*index])
                || throughput(points[*index]) <= before * MIN_GAIN
        };
        let needed = match points {
            [.., last] if self.scenario.clearly_fails(last) => 2,
            [.., before, last] if has_same_batch(before, last) => 2,
            _ => 3,
        };
        ((0..count).rev().take_while(no_gain).count() < needed).then_some(self.replicas << count)
    }

    /// Halfway from the best load to a neighbour, if a load between them may do better. It may where
    /// misses cost the higher one some of its throughput, or where that one failed or served less.
    fn next_bisection(&self) -> Option<u32> {
        let (best, explored) = (self.best()?, self.of(Purpose::Explore));
        let loses_to_misses = |higher: &Point| {
            let misses = self.scenario.clearly_fails(higher)
                || throughput(higher) > NEAR_THROUGHPUT * useful_throughput(higher);
            misses && throughput(higher) > NEAR_THROUGHPUT * useful_throughput(best)
        };
        let above = explored.clone().filter(|point| slots(point) > slots(best));
        let above = above.min_by_key(|point| slots(point)).filter(|above| {
            let overloaded = !above.valid && self.scenario.clearly_fails(above);
            loses_to_misses(above) || overloaded || MIN_GAIN * throughput(above) < throughput(best)
        });
        let below = explored.map(slots).filter(|level| *level < slots(best)).max();
        let upwards = above.and_then(|above| self.between(slots(best), slots(above)));
        upwards.or_else(|| self.between(below.filter(|_| loses_to_misses(best))?, slots(best)))
    }

    /// Every replica gets the same number of slots.
    fn between(&self, low: u32, high: u32) -> Option<u32> {
        let middle = u32::midpoint(low, high) / self.replicas * self.replicas;
        (middle > low && f64::from(high) > NEAR_LOAD * f64::from(low)).then_some(middle)
    }

    /// A long point shows rare misses that a short one hid, and the limit is then found with long ones.
    fn next_confirmation(&self) -> Option<u32> {
        let confirming = self.of(Purpose::Confirm);
        let last = confirming.clone().last()?;
        let at = |level: u32| confirming.clone().filter(move |point| slots(point) == level);
        if at(slots(last)).count() == 1 && self.is_doubtful(last) {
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

    fn is_doubtful(&self, point: &Point) -> bool {
        let short = self.of(Purpose::Explore).find(|short| short.load == point.load);
        let slower = short.is_some_and(|short| throughput(short) > DISTURBED * throughput(point));
        (self.scenario.is_invalid_by_chance(point) && !point.was_cut_for(CutReason::SloMissed))
            || point.blames_the_client()
            || (slower && point.score().is_some())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{api::status::TrialStatus, plan::tests::planned, strategy::next_point};

    /// The ladder's loads, where throughput grows with the load and only those up to `limit` are valid.
    fn loads(limit: u32) -> Vec<u32> {
        let plan = planned("gpus: 1, server: {engine: simulated}").unwrap();
        let mut status = TrialStatus::default();
        while let Some(next) = next_point(&plan.trial(0, 0).candidate, &status) {
            let slots = next.load.concurrency.unwrap();
            let point = json!({
                "scenario": "default", "api": "chat", "load": next.load, "purpose": next.purpose, "attempt": 1,
                "startedAt": "2026-01-01T00:00:00Z", "durationSeconds": 1, "requests": {"ok": 100, "failed": 0},
                "outputTokensPerSecond": 10 * slots, "valid": slots <= limit,
            });
            status.points.push(serde_json::from_value(point).unwrap());
        }
        status.points.iter().filter_map(|point| point.load.concurrency).collect()
    }

    #[test]
    fn invalid_points_end_the_ladder_only_if_no_load_was_valid() {
        assert_eq!(loads(15), [1, 2, 4, 8, 16, 32, 12, 14, 15, 15]);
        assert_eq!(loads(0), [1, 2]);
    }
}
