//! The candidates that the next round chooses from. In a large space they are a sample, and those near the leaders.

use std::collections::{BTreeSet, HashSet};

use rand::{RngExt, SeedableRng, seq::index};
use rand_pcg::Pcg64Mcg;

use super::{encoding::Encoding, history::History, model::Choice};
use crate::plan::{CandidateId, Pairing};

/// How many are drawn from a whole ranking, or from one pairing.
const SAMPLE: usize = 400;
/// The leaders whose surroundings are added, and how many candidates that differ in several values.
const LEADERS: usize = 4;
const VARIATIONS: usize = 200;
/// An axis with more values than this has only this many of them tried beside a leader in one round.
const MAX_VALUES: usize = 32;

pub struct Pool<'a> {
    encoding: &'a Encoding<'a>,
    /// Those that have a trial, or cannot run.
    taken: &'a HashSet<CandidateId>,
    /// Differs from round to round, and is the same whenever a round is worked out.
    seed: u64,
}

impl<'a> Pool<'a> {
    pub fn new(
        encoding: &'a Encoding<'a>,
        history: &History<'_, '_>,
        taken: &'a HashSet<CandidateId>,
    ) -> Self {
        Self { encoding, taken, seed: history.entries.len() as u64 }
    }

    /// It has the candidate with the middle number, or else the first value, of each axis.
    pub fn of_pairing(&self, pairing: &Pairing) -> Vec<Choice> {
        let middle = pairing.axes().iter().map(|axis| {
            let is_numbers =
                axis.values.iter().all(|value| value.to_string().parse::<f64>().is_ok());
            if is_numbers { axis.values.len() / 2 } else { 0 }
        });
        let middle = pairing.find(&Vec::from_iter(middle));
        self.choices(self.sample(pairing.ids()).into_iter().chain(middle))
    }

    pub fn of_ranking(&self, ranking: usize, leaders: &[Choice]) -> Vec<Choice> {
        let (encoding, mut random) = (self.encoding, Pcg64Mcg::seed_from_u64(self.seed));
        let mut ids = self.sample(encoding.pairings(ranking).flat_map(Pairing::ids));
        let leaders = &leaders[..leaders.len().min(LEADERS)];
        for leader in leaders {
            for (axis, count) in encoding.axes.iter().map(|axis| axis.places.len()).enumerate() {
                let values = index::sample(&mut random, count, count.min(MAX_VALUES)).into_iter();
                ids.extend(
                    values.filter_map(|value| Some(encoding.with_value(leader, axis, value)?.id)),
                );
            }
        }
        for leader in leaders.iter().cycle().take(VARIATIONS) {
            let varied = (0..3).fold(leader.clone(), |choice, _| {
                let axis = random.random_range(0..encoding.axes.len());
                let value = random.random_range(0..encoding.axes[axis].places.len());
                encoding.with_value(&choice, axis, value).unwrap_or(choice)
            });
            ids.push(varied.id);
        }
        self.choices(ids)
    }

    fn sample(&self, ids: impl Iterator<Item = CandidateId>) -> Vec<CandidateId> {
        let free = Vec::from_iter(ids.filter(|id| !self.taken.contains(id)));
        let mut random = Pcg64Mcg::seed_from_u64(self.seed);
        let drawn = index::sample(&mut random, free.len(), free.len().min(SAMPLE));
        drawn.into_iter().map(|place| free[place]).collect()
    }

    fn choices(&self, ids: impl IntoIterator<Item = CandidateId>) -> Vec<Choice> {
        let free = BTreeSet::from_iter(ids.into_iter().filter(|id| !self.taken.contains(id)));
        free.into_iter().filter_map(|id| self.encoding.choice(id)).collect()
    }
}
