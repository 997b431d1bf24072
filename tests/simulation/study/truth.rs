//! What a layout really serves, by arithmetic or from runs far longer than a sweep's. They share
//! only the drawing of lengths with the product.

use std::sync::Arc;

use rand::SeedableRng;
use rand_distr::{Distribution, Exp1};
use rand_pcg::Pcg64Mcg;

use super::engine::{Engines, Model, Request, lengths};
use crate::protocol::RequestShape;

#[derive(Clone)]
pub struct Truth {
    model: Model,
    shape: RequestShape,
    /// The lengths of a run's requests, which are not those of any sweep.
    lengths: Arc<[(u32, u32)]>,
    mean_input: f64,
    mean_output: f64,
}

impl Truth {
    /// Each run has this many requests.
    pub fn new(model: Model, shape: &RequestShape, requests: u64) -> Self {
        let lengths: Arc<[_]> = (0..requests).map(|number| lengths(shape, 99, number)).collect();
        let mean = |of: fn(&(u32, u32)) -> u32| {
            lengths.iter().map(|tokens| f64::from(of(tokens))).sum::<f64>() / requests as f64
        };
        Self {
            model: Model { restart_noise: 0.0, compile_seconds: 0.0, ..model },
            shape: shape.clone(),
            mean_input: mean(|tokens| tokens.0),
            mean_output: mean(|tokens| tokens.1),
            lengths,
        }
    }

    /// Another model under the same requests.
    pub fn of(&self, model: Model) -> Self {
        Self { model: Model { restart_noise: 0.0, compile_seconds: 0.0, ..model }, ..self.clone() }
    }

    /// The mean seconds for each output token with this many in flight, which each other's prompts hold up.
    pub fn tpot(&self, slots: usize) -> f64 {
        let batch = slots.min(self.model.max_batch);
        let prompts = (batch - 1) as f64 * self.mean_input * self.model.prefill_seconds;
        self.model.step(batch) + prompts / self.mean_output
    }

    /// The most requests per second of a replica whose mean TPOT is about within the SLO, which is
    /// more than it serves with most requests within it.
    pub fn ceiling(&self) -> f64 {
        let limit = self.shape.slo.and_then(|slo| slo.tpot);
        let limit = limit.map_or(f64::INFINITY, |limit| 1.02 * limit.0.as_secs_f64());
        let within = (1..=self.model.max_batch).filter(|slots| self.tpot(*slots) <= limit);
        within.map(|slots| self.requests(slots)).fold(0.0, f64::max)
    }

    /// Whether a replica meets the SLO at the lowest concurrency that serves this rate.
    pub fn sustains(&self, rate: f64) -> bool {
        let slots = (1..=self.model.max_batch).find(|slots| self.requests(*slots) >= rate);
        slots.is_some_and(|slots| self.attainment(slots) >= self.shape.slo.unwrap().attainment())
    }

    /// Requests per second of a replica with this many in flight.
    pub fn requests(&self, slots: usize) -> f64 {
        let batch = slots.min(self.model.max_batch);
        let decode = self.mean_output * self.model.step(batch) / batch as f64;
        1.0 / (decode + self.mean_input * self.model.prefill_seconds)
    }

    /// Output tokens per second of the same.
    pub fn tokens(&self, slots: usize) -> f64 {
        self.requests(slots) * self.mean_output
    }

    /// The best score of a replica at any concurrency.
    pub fn capacity(&self) -> f64 {
        let Some(slo) = self.shape.slo else {
            return (1..=self.model.max_batch).map(|slots| self.tokens(slots)).fold(0.0, f64::max);
        };
        let (mut low, mut high) = (0, 2 * self.model.max_batch);
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if self.attainment(middle) >= slo.attainment() { &mut low } else { &mut high }) =
                middle;
        }
        // Just below the limit fewer requests miss, which can be worth more than the throughput.
        let lower = (0..16).map(|step| (low as f64 * 0.975_f64.powi(step)) as usize);
        let mut best = 0.0_f64;
        for slots in lower.chain([self.model.speculation.0.min(low), self.model.max_batch.min(low)])
        {
            if slots > 0 && self.requests(slots) > best {
                best =
                    best.max(self.requests(slots) * self.attainment(slots) / self.served_share());
            }
        }
        best
    }

    fn served_share(&self) -> f64 {
        1.0 - self.model.error_share
    }

    fn engines(&self, replicas: u32) -> Engines {
        Engines::start(self.model, replicas, Pcg64Mcg::seed_from_u64(1))
    }

    /// The share of requests that meet the SLO with this many in flight on a replica.
    fn attainment(&self, slots: usize) -> f64 {
        let (mut engines, slo) = (self.engines(1), self.shape.slo.unwrap());
        let (first, rest) = self.lengths.split_at(slots);
        first.iter().for_each(|lengths| engines.send(Request::new(0, 0, *lengths, 0.0)));
        let met = rest.iter().map(|lengths| {
            let request = engines.end(0);
            engines.send(Request::new(0, 0, *lengths, request.ended));
            f64::from(request.meets(slo))
        });
        let settling = rest.len() / 3;
        met.skip(settling).sum::<f64>() / (rest.len() - settling) as f64 * self.served_share()
    }

    /// The same for random arrivals that go to the emptiest replica, or zero if it is too low.
    pub fn attainment_at(&self, replicas: u32, rate: f64) -> f64 {
        let (mut engines, slo) = (self.engines(replicas), self.shape.slo.unwrap());
        let (mut random, all) = (Pcg64Mcg::seed_from_u64(2), self.lengths.len() as f64);
        let (mut arrival, mut misses) = (0.0, self.model.error_share * all);
        for lengths in self.lengths.iter() {
            while let (end, replica) = engines.next_end()
                && end < arrival
            {
                misses += f64::from(!engines.end(replica).meets(slo));
            }
            if misses > (1.0 - slo.attainment()) * all {
                return 0.0;
            }
            let emptiest = (0..replicas as usize).min_by_key(|&replica| engines.open(replica));
            engines.send(Request::new(0, emptiest.unwrap(), *lengths, arrival));
            let gap: f64 = Exp1.sample(&mut random);
            arrival += gap / rate;
        }
        1.0 - misses / all
    }

    /// The highest rate of random arrivals that meets the SLO, and the most goodput up to there.
    pub fn highest_rate(&self, replicas: u32) -> (f64, f64) {
        let fastest =
            self.requests(self.model.max_batch).max(self.requests(self.model.speculation.0.max(1)));
        let mut high = f64::from(replicas) * fastest;
        let mut low = (high / 64.0, self.attainment_at(replicas, high / 64.0));
        while low.1 > 0.0 && high / low.0 > 1.003 {
            let middle = (low.0 * high).sqrt();
            match self.attainment_at(replicas, middle) {
                0.0 => high = middle,
                attainment => low = (middle, attainment),
            }
        }
        if low.1 == 0.0 {
            return (0.0, 0.0);
        }
        let mut best = low.0 * low.1;
        for rate in (1..).map(|step| low.0 * 0.99_f64.powi(step)) {
            if rate <= best {
                break;
            }
            best = best.max(rate * self.attainment_at(replicas, rate));
        }
        (low.0, best)
    }
}
