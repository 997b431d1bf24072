//! One ranking of a tuned sweep, and all that is known about it.

use super::{
    encoding::Encoding,
    history::History,
    model::{Advisor, Observation},
};

pub struct Search<'a> {
    pub history: &'a History<'a, 'a>,
    pub encoding: &'a Encoding<'a>,
    /// Of every ranking of its goal.
    pub observations: &'a [Observation],
    pub advisor: &'a Advisor<'a>,
    pub ranking: usize,
}

impl Search<'_> {
    pub fn own(&self) -> impl Iterator<Item = &Observation> + Clone {
        self.observations.iter().filter(|seen| seen.choice.ranking == self.ranking)
    }

    pub fn candidates(&self) -> usize {
        self.encoding.pairings(self.ranking).map(|pairing| pairing.ids().len()).sum()
    }

    /// Whether every candidate is a finalist anyway.
    pub fn needs_no_screening(&self) -> bool {
        self.history.plan.spec.tune().is_some_and(|tune| self.candidates() <= tune.finalists())
    }
}
