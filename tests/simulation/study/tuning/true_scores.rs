//! Each candidate's true score at full size. One that takes a long run is worked out only if it is needed.

use std::{cell::RefCell, collections::HashMap};

use super::{
    super::truth::Truth,
    space::{Goal, Space},
};

/// The length of the runs that give a score under an SLO.
const LADDER_REQUESTS: u64 = 12_000;
const SEARCH_REQUESTS: u64 = 40_000;

/// Candidates that differ only in flags that do nothing share one.
struct Deployment {
    truth: Truth,
    replicas: u32,
    /// The most that its score can be.
    ceiling: f64,
    score: RefCell<Option<f64>>,
}

pub struct TrueScores {
    goal: Goal,
    deployments: Vec<Deployment>,
    /// For each candidate that starts, its place in `deployments`.
    places: Vec<Option<usize>>,
    /// The best candidate, and its score in requests per second.
    pub best: (usize, f64),
}

impl TrueScores {
    pub fn new(space: &Space) -> Self {
        let goal = space.goal;
        let requests =
            space.requests(if goal == Goal::Search { SEARCH_REQUESTS } else { LADDER_REQUESTS });
        let (mut deployments, mut known) = (Vec::new(), HashMap::new());
        let place = |index| {
            let (model, replicas) =
                (space.full_size(index)?, space.axes.choice(index).layout.replicas());
            Some(*known.entry(format!("{model:?} {replicas}")).or_insert_with(|| {
                let truth = requests.of(model);
                let ceiling = truth.ceiling() * f64::from(replicas);
                deployments.push(Deployment {
                    truth,
                    replicas,
                    ceiling,
                    score: RefCell::default(),
                });
                deployments.len() - 1
            }))
        };
        let places = (0..space.servers.len()).map(place).collect();
        let mut scores = Self { goal, deployments, places, best: (0, f64::MIN_POSITIVE) };
        let ceiling = |index: &usize| scores.deployment(*index).map_or(0.0, |own| own.ceiling);
        let mut highest_first = Vec::from_iter(0..space.servers.len());
        highest_first.sort_by(|a, b| ceiling(b).total_cmp(&ceiling(a)));
        for index in highest_first {
            if scores.reaches(index, 1.0) {
                scores.best = (index, scores.score(index));
            }
        }
        assert!(scores.score(scores.best.0) > 0.0, "seed {}: nothing meets the SLO", space.seed);
        scores
    }

    fn deployment(&self, index: usize) -> Option<&Deployment> {
        Some(&self.deployments[self.places[index]?])
    }

    fn score(&self, index: usize) -> f64 {
        let Some(own) = self.deployment(index) else { return 0.0 };
        *own.score.borrow_mut().get_or_insert_with(|| match self.goal {
            Goal::Throughput => own.ceiling,
            Goal::Slo => own.truth.capacity() * f64::from(own.replicas),
            Goal::Search => own.truth.highest_rate(own.replicas).1,
        })
    }

    /// Of the best's score.
    pub fn share(&self, index: usize) -> f64 {
        self.score(index) / self.best.1
    }

    /// False if it surely has less than this share. It takes one run at most.
    pub fn may_reach(&self, index: usize, share: f64) -> bool {
        let rate = share * self.best.1;
        let Some(own) = self.deployment(index).filter(|own| own.ceiling >= rate) else {
            return false;
        };
        match (*own.score.borrow(), self.goal) {
            (Some(score), _) => score >= rate,
            (None, Goal::Throughput) => true,
            (None, Goal::Slo) => own.truth.sustains(rate / f64::from(own.replicas)),
            (None, Goal::Search) => {
                rate < 1e-9 || own.truth.attainment_at(own.replicas, rate) > 0.0
            }
        }
    }

    pub fn reaches(&self, index: usize, share: f64) -> bool {
        self.may_reach(index, share) && self.share(index) >= share
    }
}
