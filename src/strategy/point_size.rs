//! How long a point is, and how it is warmed up.

use super::{
    outcome::{FailedShare, Outcome},
    spread::Spreads,
    step::ScenarioProgress,
};
use crate::{
    api::{
        spec::{Slo, Time},
        status::{Point, Purpose},
    },
    plan::{self, PointSize, Scenario},
    protocol::{DefaultLength, Length, PointWarmup, RequestShape},
};

/// A round is one request for each slot. These are the rounds of a point whose lengths are all alike.
const EXPLORE_ROUNDS: f64 = plan::MIN_ROUNDS as f64;
const LISTED_ROUNDS: f64 = plan::LISTED_ROUNDS as f64;
const CONFIRM_ROUNDS: f64 = 10.0;
/// The rounds of a point that `earlyStop.precision` may end sooner.
const EARLY_STOP_ROUNDS: f64 = 20.0;
/// Bounds the time that a point at a low concurrency takes to reach its number of requests.
const MAX_ROUNDS: f64 = 100.0;
/// A brief disturbance of the machine must not decide a score.
const MIN_CONFIRM_SECONDS: f64 = 2.0;

/// The standard error to reach in the mean length. Goodput counts requests, so it has all of that
/// error. Tokens per second have only the part that is due to prefill.
const LENGTH_ERROR_FOR_GOODPUT: f64 = 0.02;
const LENGTH_ERROR_FOR_TOKENS: f64 = 0.04;
/// Lengths that vary this much take slots out of step within a round or two.
const DESYNCHRONIZING_SPREAD: f64 = 0.3;

/// A point is made long enough for its limit to allow this many misses or failures. If four are
/// allowed and none is seen, the limit holds with 95% confidence. With thirty allowed, a share that
/// is a third below the limit can be told from the limit.
const ALLOWED_MISSES_IF_NONE_SEEN: f64 = 4.0;
const ALLOWED_MISSES_IF_SOME_SEEN: f64 = 30.0;
/// Points for an attainment of 100% are as long as those for 99.9%.
const MIN_MISS_SHARE: f64 = 0.001;

/// The least that a search's point has, so that a queue has time to show.
const MIN_SEARCH_REQUESTS: f64 = plan::MIN_SEARCH_REQUESTS as f64;
const MIN_SEARCH_SECONDS: f64 = 5.0;
const MIN_SEARCH_LIFETIMES: f64 = 12.0;
/// The same for synthetic conversations: how many it has, and for how many of their lifetimes.
const MIN_SEARCH_CONVERSATIONS: f64 = 20.0;
const MIN_SEARCH_CONVERSATION_LIFETIMES: f64 = 2.0;
/// An exploring point is long enough to allow this many misses, but lasts at most this long.
const EXPLORE_MISSES: f64 = 3.0;
const MAX_EXPLORE_SECONDS: f64 = 120.0;
/// Most misses come from a few bursts. A point too short to contain any passes at too high a rate,
/// so a confirming one allows this many misses for each unit of variance in arrivals and lengths.
const CONFIRM_MISSES: f64 = 50.0;
/// A confirming point lasts no longer than this, unless it would then have fewer requests than this.
const MAX_CONFIRM_SECONDS: f64 = 900.0;
const MIN_CONFIRM_REQUESTS: f64 = 400.0;
/// The share of a search's point that is sent first to fill the queues, and not measured.
const SEARCH_WARMUP_SHARE: f64 = 0.1;
/// The shortest and the longest such warm-up, in request lifetimes.
const SEARCH_WARMUP_LIFETIMES: [f64; 2] = [2.0, 20.0];

/// The fewest prompts that each class of a mix gets in a point that explores, and in any other.
const EXPLORE_PROMPTS_OF_A_CLASS: u32 = 2;
const MIN_PROMPTS_OF_A_CLASS: u32 = 5;

/// The size of a closed-loop point whose length gpusweep chooses.
struct ClosedLoop {
    slots: u32,
    rounds: f64,
    warmup_rounds: f64,
    /// It takes at most one part in this many of the prompts that a dataset has left.
    file_parts: u32,
}

/// Sizes the points of one scenario, from those that a trial has measured in it.
pub struct PointSizer<'a> {
    scenario: &'a Scenario,
    measured: &'a [&'a Point],
    stops_when_precise: bool,
    is_screening: bool,
}

impl<'a> PointSizer<'a> {
    pub fn new(
        ScenarioProgress { candidate, scenario, measured, .. }: ScenarioProgress<'a>,
    ) -> Self {
        let stops_when_precise = candidate.common.spec.objective().precision().is_some();
        Self { scenario, measured, stops_when_precise, is_screening: candidate.is_screening() }
    }

    /// A listed load, of which `loads_left` are still to come, this one included.
    pub fn listed(&self, slots: Option<u32>, loads_left: u32) -> PointSize {
        self.listed_with_rounds(slots, loads_left, 0.0)
    }

    /// The same load again, long enough to judge its share of failed requests.
    pub fn second_try(&self, slots: Option<u32>, loads_left: u32) -> PointSize {
        let min_rounds = slots.map_or(0.0, |slots| self.rounds_for_limits(slots));
        self.listed_with_rounds(slots, loads_left, min_rounds)
    }

    fn listed_with_rounds(
        &self,
        slots: Option<u32>,
        loads_left: u32,
        min_rounds: f64,
    ) -> PointSize {
        let Scenario { length, shape, .. } = self.scenario;
        let Some(slots) = slots.filter(|_| length.is_none()) else {
            let warmup = PointWarmup { before: self.warms_up_before(), ..PointWarmup::default() };
            return PointSize { length: *length, default_length: None, warmup };
        };
        let base_rounds = match (self.is_screening, self.stops_when_precise) {
            (true, _) => EXPLORE_ROUNDS,
            (false, true) => EARLY_STOP_ROUNDS,
            (false, false) => LISTED_ROUNDS,
        };
        let base_rounds = base_rounds.max(self.rounds_for_classes(slots, MIN_PROMPTS_OF_A_CLASS));
        if !shape.api.descriptor().is_batched {
            let length = Some(Length::Requests(slots.saturating_mul(base_rounds as u32)));
            return PointSize { length, ..PointSize::default() };
        }
        let variance = self.spread().powi(2);
        let for_spread = (self.requests_for_spread() / f64::from(slots)).min(25.0 * variance);
        let rounds = (base_rounds + 2.0 * variance).max(for_spread.min(MAX_ROUNDS)).max(min_rounds);
        self.closed(ClosedLoop {
            slots,
            rounds,
            warmup_rounds: 1.0 + variance,
            file_parts: loads_left,
        })
    }

    /// A short point of the ladder, which only has to show where throughput is going.
    pub fn exploring(&self, slots: u32) -> PointSize {
        let variance = self.spread().powi(2);
        let size = self.closed(ClosedLoop {
            slots,
            rounds: (EXPLORE_ROUNDS + 2.0 * variance)
                .max(self.rounds_for_classes(slots, EXPLORE_PROMPTS_OF_A_CLASS)),
            warmup_rounds: 1.0 + variance,
            file_parts: 4,
        });
        match self.scenario.length {
            length @ Some(Length::Duration(_)) => {
                PointSize { length, default_length: None, ..size }
            }
            _ => size,
        }
    }

    /// The long point of the ladder that gives the score. `rate` is what a short one served.
    pub fn confirming(&self, slots: u32, rate: f64) -> PointSize {
        let seconds = match self.scenario.length {
            Some(Length::Duration(duration)) => duration.0.as_secs_f64(),
            _ => 0.0,
        };
        let variance = self.spread().powi(2);
        let rounds = (self.requests_for_spread() / f64::from(slots))
            .min(MAX_ROUNDS)
            .max(CONFIRM_ROUNDS + 4.0 * variance)
            .max(self.rounds_for_limits(slots))
            .max(self.rounds_for_classes(slots, MIN_PROMPTS_OF_A_CLASS))
            .max(rate * seconds.max(MIN_CONFIRM_SECONDS) / f64::from(slots));
        self.closed(ClosedLoop {
            slots,
            rounds,
            warmup_rounds: 2.0 + 2.0 * variance,
            file_parts: 2,
        })
    }

    /// The point with which a search finds where to start.
    pub fn probe(&self, requests: u32) -> PointSize {
        let length = Some(Length::Requests(requests));
        PointSize { length, ..self.listed(None, 1) }
    }

    /// A search's point. It is counted in requests, so that the misses that it allows are known ahead.
    pub fn at_rate(&self, rate: f64, purpose: Purpose) -> PointSize {
        let confirms = purpose == Purpose::Confirm;
        let (requests, default_length) = match self.scenario.length {
            Some(Length::Requests(requests)) => (requests.into(), None),
            Some(Length::Duration(duration)) => (rate * duration.0.as_secs_f64(), None),
            None => {
                let least =
                    self.scenario.shape.prompts_for_every_class(1).max(MIN_SEARCH_REQUESTS as u32);
                let requests = self.search_requests(rate, confirms);
                (
                    requests,
                    Some(DefaultLength {
                        least,
                        reserved: 0,
                        file_parts: if confirms { 4 } else { 10 },
                    }),
                )
            }
        };
        let [min, max] = SEARCH_WARMUP_LIFETIMES.map(|count| count * rate * self.lifetime());
        let warmup = (SEARCH_WARMUP_SHARE * requests).min(max).max(min);
        // A length that gpusweep chose counts prompts.
        let turns = if default_length.is_some() { self.scenario.shape.mean_turns() } else { 1.0 };
        PointSize {
            length: Some(Length::Requests((requests / turns).round().clamp(1.0, 1e9) as u32)),
            default_length,
            // A later burst may reach a batch size that the warm-up at this rate did not.
            warmup: PointWarmup {
                before: self.warms_up_before(),
                lifetime_seconds: self.lifetime(),
                ..self.overlapping(warmup.min(requests))
            },
        }
    }

    /// Whether confirming points at about this rate would be much longer than exploring ones.
    pub fn search_explores(&self, rate: f64) -> bool {
        self.scenario.length.is_none()
            && self.search_requests(rate, true) > 2.0 * self.search_requests(rate, false)
    }

    fn closed(
        &self,
        ClosedLoop { slots, rounds, warmup_rounds, file_parts }: ClosedLoop,
    ) -> PointSize {
        let asked = self.scenario.length.and_then(Length::requests).unwrap_or(0);
        // The length counts prompts, and a conversation is several rounds of requests.
        let turns = self.scenario.shape.mean_turns();
        let (rounds, asked) =
            ((rounds / turns).max(EXPLORE_ROUNDS), (f64::from(asked) / turns).ceil() as u32);
        // Whole rounds, since slots with replies of one length keep in step, and serve in waves.
        let requests = slots.saturating_mul((rounds.ceil() as u32).max(asked.div_ceil(slots)));
        let least_rounds = EXPLORE_ROUNDS.max((self.rounds_for_classes(slots, 1) / turns).round());
        let least = slots.saturating_mul(least_rounds as u32).max(asked);
        PointSize {
            length: Some(Length::Requests(requests)),
            default_length: Some(DefaultLength { least, reserved: 0, file_parts }),
            warmup: self.closed_warmup(slots, warmup_rounds),
        }
    }

    fn closed_warmup(&self, slots: u32, rounds: f64) -> PointWarmup {
        let shape = &self.scenario.shape;
        if shape.warmup_requests == 0 {
            return PointWarmup::default();
        }
        let lower = self.measured.iter().filter(|point| point.load.level() <= f64::from(slots));
        let nearest = lower.max_by_key(|point| point.load.concurrency);
        let limits_ttft =
            shape.classes().iter().any(|class| class.slo.is_some_and(|slo| slo.limits(Time::Ttft)));
        PointWarmup {
            // A compile during the ramp would put the slots back in step.
            before: limits_ttft && self.spread() < DESYNCHRONIZING_SPREAD,
            ramp_seconds: nearest.and_then(|point| Some(point.figures.latency_ms?.mean / 1e3)),
            ..self.overlapping(if limits_ttft { rounds.max(2.0) } else { rounds })
        }
    }

    fn warms_up_before(&self) -> bool {
        self.scenario.shape.api.descriptor().is_batched
            && self.scenario.written.warmup_requests.is_none()
    }

    fn overlapping(&self, requests: f64) -> PointWarmup {
        let wanted = self.scenario.shape.warmup_requests > 0;
        let overlapping = if wanted { requests.ceil() as u32 } else { 0 };
        PointWarmup { overlapping, ..PointWarmup::default() }
    }

    fn requests_for_spread(&self) -> f64 {
        let has_slo = self.scenario.shape.slo.is_some();
        let error = if has_slo { LENGTH_ERROR_FOR_GOODPUT } else { LENGTH_ERROR_FOR_TOKENS };
        // The classes of a mix come in exact shares, so only the lengths within each add error.
        (self.spreads().within_classes / error).powi(2)
    }

    fn rounds_for_classes(&self, slots: u32, each: u32) -> f64 {
        let shape = &self.scenario.shape;
        f64::from(shape.prompts_for_every_class(each).div_ceil(slots.max(1))) * shape.mean_turns()
    }

    /// Enough to judge the SLO's attainment and, once requests have failed, `maxFailedShare`.
    fn rounds_for_limits(&self, slots: u32) -> f64 {
        let scenario = self.scenario;
        let any_failed = self.measured.iter().any(|point| {
            point.figures.requests.failed > 0
                && FailedShare::of(scenario, point) != FailedShare::ClearlyOver
        });
        let any_unclear = self.measured.iter().any(|point| {
            point.slo.is_some_and(|slo| slo.attainment < 1.0)
                && Outcome::of(scenario, point) != Outcome::ClearFailure
        });
        let allowed = match any_failed || any_unclear {
            true => ALLOWED_MISSES_IF_SOME_SEEN,
            false => ALLOWED_MISSES_IF_NONE_SEEN,
        };
        let failed_share = any_failed.then_some(scenario.max_failed_share.max(MIN_MISS_SHARE));
        let share = self.miss_share().into_iter().chain(failed_share).reduce(f64::min);
        share.map_or(0.0, |share| (allowed / share / f64::from(slots)).min(MAX_ROUNDS))
    }

    fn search_requests(&self, rate: f64, confirms: bool) -> f64 {
        let share = self.miss_share().unwrap_or(1.0);
        let shape = &self.scenario.shape;
        let lifetime = |class: &RequestShape| {
            let think = class.think_time.map_or(0.0, |think| think.0.as_secs_f64());
            class.mean_turns() * (self.lifetime() + think) - think
        };
        let (turns, conversation) =
            (shape.mean_turns(), shape.classes().iter().map(lifetime).fold(0.0, f64::max));
        let exploring = (EXPLORE_MISSES * shape.gap_variance().max(1.0) / share)
            .min(rate * MAX_EXPLORE_SECONDS)
            .max(rate * MIN_SEARCH_SECONDS.max(MIN_SEARCH_LIFETIMES * self.lifetime()))
            .max(turns * f64::from(shape.prompts_for_every_class(MIN_PROMPTS_OF_A_CLASS)))
            .max(rate * MIN_SEARCH_CONVERSATION_LIFETIMES * conversation)
            .max(MIN_SEARCH_REQUESTS.max(MIN_SEARCH_CONVERSATIONS * turns));
        // One arrival brings all the turns of its conversation.
        let variance = (shape.gap_variance() + self.spread().powi(2)) * turns;
        let for_bursts = (CONFIRM_MISSES * variance / share)
            .min(MIN_CONFIRM_REQUESTS.max(rate * MAX_CONFIRM_SECONDS));
        let had_few_failures =
            |point: &&Point| Outcome::of(self.scenario, point) == Outcome::FewFailedRequests;
        let for_failures = match self.measured.iter().any(had_few_failures) {
            true => (ALLOWED_MISSES_IF_SOME_SEEN / share).min(rate * MAX_CONFIRM_SECONDS),
            false => 0.0,
        };
        if confirms { exploring.max(for_bursts).max(for_failures) } else { exploring }
    }

    /// A request's lifetime: its mean latency in the probe, in seconds, but no more than the SLO allows.
    fn lifetime(&self) -> f64 {
        let latency = self.measured.first().and_then(|probe| probe.figures.latency_ms);
        let lifetime = latency.map_or(0.0, |latency| latency.mean / 1e3);
        let limit =
            |class: &RequestShape| Some(class.share() * class.slo?.latency?.0.as_secs_f64());
        let limit: Option<f64> = self.scenario.shape.classes().iter().map(limit).sum();
        limit.map_or(lifetime, |limit| lifetime.min(limit))
    }

    /// The share of all requests that may miss. In a mix, the class that allows the fewest decides.
    fn miss_share(&self) -> Option<f64> {
        let allowed = |class: &RequestShape| {
            let slo = class.slo.filter(Slo::has_limits)?;
            Some(class.share() * slo.miss_share().max(MIN_MISS_SHARE))
        };
        self.scenario.shape.classes().iter().filter_map(allowed).reduce(f64::min)
    }

    fn spread(&self) -> f64 {
        self.spreads().overall
    }

    fn spreads(&self) -> Spreads {
        Spreads::of(&self.scenario.shape, self.measured)
    }
}
