//! A closed loop's work in consecutive batches, whose spread gives a point its interval.
//!
//! A round is as many requests as the loop has slots. Requests that are in flight together slow
//! each other alike, so they are one sample and not many.

use serde::{Deserialize, Serialize};

/// At this many batches, neighbours are merged. Longer batches also depend less on one another.
const MAX_BATCHES: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// The time that the requests held their slots for, added up.
    pub seconds: f64,
    pub squared_seconds: f64,
    pub requests: f64,
    pub ok: f64,
    pub good: f64,
    /// Output tokens, or for embeddings, inputs.
    pub tokens: f64,
}

impl Work {
    /// One request, and for one that succeeded its tokens and whether it met the SLO.
    pub fn request(seconds: f64, served: Option<(u64, bool)>) -> Self {
        let (tokens, good) = served.unwrap_or_default();
        Self {
            seconds,
            squared_seconds: seconds * seconds,
            requests: 1.0,
            ok: served.is_some().into(),
            good: good.into(),
            tokens: tokens as f64,
        }
    }
}

impl std::iter::Sum for Work {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            seconds: a.seconds + b.seconds,
            squared_seconds: a.squared_seconds + b.squared_seconds,
            requests: a.requests + b.requests,
            ok: a.ok + b.ok,
            good: a.good + b.good,
            tokens: a.tokens + b.tokens,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rounds {
    pub slots: u32,
    /// The batches that are complete.
    pub batches: Vec<Work>,
    rounds_per_batch: u64,
    filling: Work,
}

impl Rounds {
    pub fn new(slots: u32) -> Self {
        Self { slots, batches: Vec::new(), rounds_per_batch: 1, filling: Work::default() }
    }

    /// How many rounds have a request that has been sent, while every slot is busy.
    pub fn begun(&self) -> u64 {
        let filling = (self.filling.requests as u64).div_ceil(self.slots.max(1).into());
        self.batches.len() as u64 * self.rounds_per_batch + filling + 1
    }

    pub fn record(&mut self, request: Work) {
        self.filling = [self.filling, request].into_iter().sum();
        if (self.filling.requests as u64) < self.rounds_per_batch * u64::from(self.slots) {
            return;
        }
        self.batches.push(std::mem::take(&mut self.filling));
        if self.batches.len() == MAX_BATCHES {
            self.batches = self.batches.chunks(2).map(|pair| pair.iter().copied().sum()).collect();
            self.rounds_per_batch *= 2;
        }
    }
}
