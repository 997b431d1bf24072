//! The ladder and the search of release 0826859, as a baseline for GPU time and for answers.

use rand::SeedableRng;
use rand_distr::{Distribution, Exp1};
use rand_pcg::Pcg64Mcg;

use super::{
    engine::{Engines, Model, Request, lengths},
    running_trial::STOP_SECONDS,
};
use crate::protocol::{RequestShape, Timeline};

/// One start of one layout.
pub struct Released<'a> {
    shape: &'a RequestShape,
    engines: Engines,
    replicas: usize,
    random: Pcg64Mcg,
    prompts: u64,
    /// How long its GPUs have been held.
    pub seconds: f64,
}

#[derive(Default)]
struct Counts {
    sent: f64,
    ok: f64,
    good: f64,
    tokens: f64,
    latency: f64,
    seconds: f64,
    start: f64,
    waits: Timeline,
}

impl Counts {
    fn is_valid(&self) -> bool {
        self.sent - self.ok <= 0.01 * self.sent
    }
}

impl<'a> Released<'a> {
    pub fn start(model: Model, replicas: u32, shape: &'a RequestShape, seed: u64) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let engines = Engines::start(model, replicas, Pcg64Mcg::from_rng(&mut random));
        let seconds = model.load_seconds + STOP_SECONDS;
        let mut released =
            Self { shape, engines, replicas: replicas as usize, random, prompts: 0, seconds };
        released.closed(1, shape.warmup_requests as usize);
        released
    }

    fn send(&mut self, replica: usize, counts: &mut Counts) -> bool {
        (counts.sent, self.prompts) = (counts.sent + 1.0, self.prompts + 1);
        let lengths = lengths(self.shape, 0, self.prompts);
        let is_taken = !self.engines.fails();
        if is_taken {
            self.engines.send(Request::new(0, replica, lengths, self.seconds));
        }
        is_taken
    }

    /// Counts the next request to end before `until`, and returns its replica.
    fn end(&mut self, until: f64, counts: &mut Counts) -> Option<usize> {
        let (_, replica) = Some(self.engines.next_end()).filter(|(end, _)| *end < until)?;
        let request = self.engines.end(replica);
        self.seconds = request.ended;
        counts.ok += 1.0;
        counts.good += f64::from(self.shape.slo.is_some_and(|slo| request.meets(slo)));
        counts.tokens += f64::from(request.tokens);
        counts.latency += request.ended - request.sent;
        counts.waits.record_wait(request.sent - counts.start, request.first_token - request.sent);
        Some(replica)
    }

    fn closed(&mut self, slots: usize, rounds: usize) -> Counts {
        let (start, mut counts) = (self.seconds, Counts::default());
        let mut left = vec![slots * rounds; self.replicas];
        let mut free: Vec<usize> =
            (0..slots * self.replicas).map(|slot| slot % self.replicas).collect();
        while let Some(replica) = free.pop().or_else(|| self.end(f64::INFINITY, &mut counts)) {
            if left[replica] > 0 {
                left[replica] -= 1;
                free.extend((!self.send(replica, &mut counts)).then_some(replica));
            }
        }
        Counts { seconds: self.seconds - start, ..counts }
    }

    /// Doubles, with five rounds each, until a point is not valid or gains under 5%. Returns the score.
    pub fn ladder(&mut self) -> f64 {
        let (mut before, mut best) = (0.0, 0.0_f64);
        for doubling in 0..11 {
            let counts = self.closed(1 << doubling, 5);
            let throughput = counts.tokens / counts.seconds;
            best = best.max(match self.shape.slo {
                _ if !counts.is_valid() => break,
                Some(slo) if counts.good < slo.attainment() * counts.sent => 0.0,
                Some(_) => counts.good / counts.seconds,
                None => throughput,
            });
            if throughput <= 1.05 * std::mem::replace(&mut before, throughput) {
                break;
            }
        }
        best
    }

    /// The goodput at a rate, or zero if it misses the SLO. It ends once it can no longer pass.
    fn open(&mut self, rate: f64, requests: f64, wanted: f64) -> f64 {
        let gaps: Vec<f64> = Exp1.sample_iter(&mut self.random).take(requests as usize).collect();
        let (stretch, mut counts) = (requests / gaps.iter().sum::<f64>() / rate, Counts::default());
        counts.start = self.seconds;
        for gap in gaps {
            let due = self.seconds + gap * stretch;
            while self.end(due, &mut counts).is_some() {}
            if counts.ok - counts.good > (1.0 - wanted) * requests {
                break;
            }
            self.seconds = due;
            let emptiest = (0..self.replicas).min_by_key(|&replica| self.engines.open(replica));
            self.send(emptiest.unwrap(), &mut counts);
        }
        while self.end(f64::INFINITY, &mut counts).is_some() {}
        let attainment = counts.good / requests.floor();
        let (first, last) = counts.waits.wait_trend().unwrap_or_default();
        let queue_grew = last > 1.5 * first && last - first > 0.05 * requests / rate;
        if attainment >= wanted && counts.is_valid() && !queue_grew {
            rate * attainment
        } else {
            0.0
        }
    }

    /// Probes, brackets and bisects to 5%. Returns the score.
    pub fn search(&mut self, gpus_per_replica: u32) -> f64 {
        let (probe, wanted) =
            (self.closed(32 * gpus_per_replica as usize, 2), self.shape.slo.unwrap().attainment());
        let shortest = (12.0 * probe.latency / probe.ok).max(5.0);
        let (mut rate, mut best) = (0.75 * probe.ok / probe.seconds, 0.0);
        let (mut low, mut high) = (0.0, f64::INFINITY);
        for step in 0..15 {
            let requests = (10.0 / (1.0 - wanted)).min(300.0 * rate).max(shortest * rate).max(50.0);
            match self.open(rate, requests, wanted) {
                0.0 => high = rate,
                goodput => (low, best) = (rate, goodput),
            }
            let stride = [1.47, 2.15, 4.7][step.min(2)];
            rate = match (low, high) {
                _ if high <= 1.051 * low => break,
                (0.0, _) => high / stride,
                (_, f64::INFINITY) => low * stride,
                _ => (low * high).sqrt(),
            };
        }
        best
    }
}
