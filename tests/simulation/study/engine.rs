//! Replicas that batch and queue, as events in simulated time.

use std::collections::VecDeque;

use rand::RngExt;
use rand_distr::{Distribution, StandardNormal};
use rand_pcg::Pcg64Mcg;

use crate::{protocol::RequestShape, worker::client::synthetic_lengths};

/// How one layout's replicas serve. A video server is one with a batch of one, and one step a clip.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    pub load_seconds: f64,
    /// For each prompt token.
    pub prefill_seconds: f64,
    pub step_seconds: f64,
    /// The share by which each further request in the batch lengthens a step.
    pub batch_cost: f64,
    pub max_batch: usize,
    /// The share of a request's steps that pass before its first token.
    pub silent_share: f64,
    /// Up to this batch the engine speculates, which makes a step this many times faster.
    pub speculation: (usize, f64),
    /// The engine stops for this long at its first batch above each power of two.
    pub compile_seconds: f64,
    /// The share of requests that fail at once.
    pub error_share: f64,
    /// The relative spread of a request's speed, and of one start's speed.
    pub request_noise: f64,
    pub restart_noise: f64,
}

impl Model {
    /// The same with all work taking `factor` times as long.
    pub fn slowed(self, factor: f64) -> Self {
        let (prefill_seconds, step_seconds) =
            (self.prefill_seconds * factor, self.step_seconds * factor);
        Self { prefill_seconds, step_seconds, ..self }
    }

    pub fn step(&self, batch: usize) -> f64 {
        let speed = if batch <= self.speculation.0 { self.speculation.1 } else { 1.0 };
        self.step_seconds * (1.0 + self.batch_cost * batch.saturating_sub(1) as f64) / speed
    }
}

/// The input and output tokens of a prompt. A clip is one step with no prompt.
pub fn lengths(shape: &RequestShape, scenario: usize, number: u64) -> (u32, u32) {
    if !shape.api.descriptor().has_token_prompts {
        return (0, 1);
    }
    let (input, output) = synthetic_lengths(shape, scenario, number);
    (input, output.unwrap())
}

/// A factor whose mean is 1.
pub fn jitter(spread: f64, random: &mut Pcg64Mcg) -> f64 {
    let normal: f64 = StandardNormal.sample(random);
    (spread * normal - spread * spread / 2.0).exp()
}

#[derive(Clone, Copy, Default)]
pub struct Request {
    pub lane: usize,
    pub replica: usize,
    pub is_measured: bool,
    pub input_tokens: u32,
    pub tokens: u32,
    pub sent: f64,
    pub first_token: f64,
    pub ended: f64,
    /// The steps that it needs, and the replica's count of steps at which it ends.
    steps: f64,
    last_step: f64,
    /// Its admission's place in the replica's history.
    admitted: usize,
}

impl Request {
    pub fn new(lane: usize, replica: usize, (input_tokens, tokens): (u32, u32), sent: f64) -> Self {
        Self { lane, replica, input_tokens, tokens, sent, is_measured: true, ..Self::default() }
    }

    pub fn meets(&self, slo: crate::api::spec::Slo) -> bool {
        let within = |seconds: f64, limit: Option<crate::api::spec::Span>| {
            limit.is_none_or(|limit| seconds <= limit.0.as_secs_f64())
        };
        within(self.first_token - self.sent, slo.ttft)
            && within((self.ended - self.first_token) / f64::from(self.tokens), slo.tpot)
            && within(self.ended - self.sent, slo.latency)
    }
}

#[derive(Default)]
struct Replica {
    /// The first to end is last.
    running: Vec<Request>,
    waiting: VecDeque<Request>,
    /// The steps taken by the time `at`. A prefill holds the batch up by moving that into the future.
    steps: f64,
    at: f64,
    next_end: f64,
    /// Each `steps` and `at` since it was last idle.
    history: Vec<(f64, f64)>,
    largest_compiled: usize,
}

pub struct Engines {
    model: Model,
    slowness: f64,
    replicas: Vec<Replica>,
    random: Pcg64Mcg,
    /// How many requests have ended, and their seconds.
    ended: (f64, f64),
}

impl Engines {
    pub fn start(model: Model, replicas: u32, mut random: Pcg64Mcg) -> Self {
        let idle =
            |_| Replica { next_end: f64::INFINITY, largest_compiled: 1, ..Replica::default() };
        let slowness = 1.0 / jitter(model.restart_noise, &mut random);
        Self {
            model,
            slowness,
            replicas: (0..replicas).map(idle).collect(),
            random,
            ended: (0.0, 0.0),
        }
    }

    /// Serves as another model from here on, and keeps the speed that this start happened to have.
    pub fn set_model(&mut self, model: Model) {
        self.model = model;
    }

    pub fn open(&self, replica: usize) -> usize {
        self.replicas[replica].running.len() + self.replicas[replica].waiting.len()
    }

    /// When the next request ends, and where.
    pub fn next_end(&self) -> (f64, usize) {
        let mut first = (f64::INFINITY, 0);
        for (index, replica) in self.replicas.iter().enumerate() {
            if replica.next_end < first.0 {
                first = (replica.next_end, index);
            }
        }
        first
    }

    /// Of the requests that have ended since it was last taken.
    pub fn take_mean_lifetime(&mut self) -> f64 {
        let (requests, seconds) = std::mem::take(&mut self.ended);
        seconds / requests.max(1.0)
    }

    /// Whether the next request fails.
    pub fn fails(&mut self) -> bool {
        self.model.error_share > 0.0 && self.random.random_bool(self.model.error_share)
    }

    pub fn send(&mut self, request: Request) {
        let steps = f64::from(request.tokens) * jitter(self.model.request_noise, &mut self.random);
        if self.open(request.replica) == 0 {
            self.replicas[request.replica].history.clear();
        }
        self.catch_up(request.replica, request.sent);
        self.replicas[request.replica].waiting.push_back(Request { steps, ..request });
        self.admit(request.replica);
    }

    /// When a request that has just ended had got this share of its tokens.
    pub fn time_of(&self, request: &Request, share: f64) -> f64 {
        let history = &self.replicas[request.replica].history[request.admitted..];
        if history.len() < 2 {
            return request.ended;
        }
        let step = request.last_step - request.steps * (1.0 - share);
        let after = history.partition_point(|(steps, _)| *steps < step).clamp(1, history.len() - 1);
        let (from, to) = (history[after - 1], history[after]);
        let time = from.1 + (to.1 - from.1) * (step - from.0) / (to.0 - from.0);
        time.max(request.first_token).min(request.ended)
    }

    pub fn end(&mut self, replica: usize) -> Request {
        let ended = self.replicas[replica].next_end;
        self.catch_up(replica, ended);
        let request = self.replicas[replica].running.pop().unwrap();
        self.admit(replica);
        self.ended = (self.ended.0 + 1.0, self.ended.1 + ended - request.sent);
        let silence = self.model.silent_share * (ended - request.first_token);
        Request { ended, first_token: (request.first_token + silence).min(ended), ..request }
    }

    fn step(&self, replica: usize) -> f64 {
        self.slowness * self.model.step(self.replicas[replica].running.len())
    }

    fn catch_up(&mut self, index: usize, now: f64) {
        let (step, replica) = (self.step(index), &mut self.replicas[index]);
        if now > replica.at {
            (replica.steps, replica.at) = (replica.steps + (now - replica.at) / step, now);
            replica.history.push((replica.steps, replica.at));
        }
    }

    fn admit(&mut self, index: usize) {
        while self.replicas[index].running.len() < self.model.max_batch
            && let Some(mut request) = self.replicas[index].waiting.pop_front()
        {
            let replica = &mut self.replicas[index];
            replica.at +=
                self.slowness * self.model.prefill_seconds * f64::from(request.input_tokens);
            if replica.running.len() == replica.largest_compiled {
                replica.largest_compiled *= 2;
                replica.at += self.model.compile_seconds;
            }
            request.admitted = replica.history.len();
            replica.history.push((replica.steps, replica.at));
            (request.first_token, request.last_step) = (replica.at, request.steps + replica.steps);
            let place =
                replica.running.partition_point(|other| other.last_step > request.last_step);
            replica.running.insert(place, request);
        }
        let (step, replica) = (self.step(index), &mut self.replicas[index]);
        let end = |first: &Request| replica.at + (first.last_step - replica.steps).max(0.0) * step;
        replica.next_end = replica.running.last().map_or(f64::INFINITY, end);
    }
}
