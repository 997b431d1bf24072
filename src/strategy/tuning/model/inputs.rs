//! Candidates and trials, as far as the models need to know them.

/// The first two axes. Those of the matrix follow.
pub const LAYOUT: usize = 0;
pub const VARIANT: usize = 1;

/// The layouts, the variants, or one flag's values.
pub struct Axis {
    /// For each value that is a number, its place among the numbers, from 0 to 1. A layout's number is
    /// the GPUs of one replica.
    pub places: Vec<Option<f64>>,
}

impl Axis {
    pub fn new(numbers: &[Option<f64>]) -> Self {
        let mut sorted = Vec::from_iter(numbers.iter().flatten().copied());
        sorted.sort_by(f64::total_cmp);
        sorted.dedup();
        let place = |number: f64| {
            let below = sorted.partition_point(|other| *other < number);
            (sorted.len() > 1).then(|| below as f64 / (sorted.len() - 1) as f64)
        };
        Self { places: numbers.iter().map(|number| place((*number)?)).collect() }
    }
}

/// A candidate.
#[derive(Clone, Debug)]
pub struct Choice {
    pub id: usize,
    /// For each axis, the index of its value.
    pub values: Vec<usize>,
    /// Only candidates with the same number here compete with each other.
    pub ranking: usize,
    /// The GPUs that screening it takes, as a share of a full-size trial's.
    pub share: f64,
    /// How far, as a share, its score at full size may be from what screening shows.
    pub scaling_error: f64,
    /// With a target rate: the cost of a replica, and the score at which one replica carries the rate.
    pub sizing: Option<(f64, f64)>,
}

impl Choice {
    /// With a target rate: what the replicas cost that carry it, at this score.
    pub fn cost(&self, score: f64) -> Option<f64> {
        let (replica_cost, alone) = self.sizing?;
        Some(replica_cost * (alone / score.max(f64::MIN_POSITIVE)).ceil())
    }

    /// The score that ranks it above a `rival` that has `score`. A sizing pays for whole replicas, so
    /// that may be more or less.
    pub fn score_to_beat(&self, rival: &Self, score: f64) -> f64 {
        let Some(((replica_cost, alone), cost)) = self.sizing.zip(rival.cost(score)) else {
            return score;
        };
        let (as_dear, cheaper) =
            ((cost / replica_cost + 1e-9).floor(), (cost / replica_cost - 1e-9).floor());
        (alone / as_dear).max(score).min(alone / cheaper)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// It is zero if the server ran, but met the SLO at no load.
    Score(f64),
    OutOfMemory,
    /// It failed in another way, or may not be recommended.
    Unusable,
    /// It says nothing about its candidate: the budget ended it too soon, or its client was too slow.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub choice: Choice,
    pub is_full_size: bool,
    pub outcome: Outcome,
}

impl Observation {
    pub fn is_usable(&self) -> bool {
        self.score() > Some(0.0)
    }

    pub fn score(&self) -> Option<f64> {
        match self.outcome {
            Outcome::Score(score) => Some(score),
            _ => None,
        }
    }
}
