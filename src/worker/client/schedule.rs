//! Which prompts a lane sends, and when. Pure.
//!
//! Every lane walks the point's whole sequence and keeps its share. Together they then send the same
//! prompts at the same times, however many replicas and clients there are.

use std::time::Duration;

use rand_distr::{Distribution, Exp1, Gamma};
use rand_pcg::Pcg64Mcg;

use super::{
    prompts::{FIRST_WARMUP_NUMBER, Outline},
    random::generator,
};
use crate::{
    api::spec::Arrival,
    protocol::{Lane, Length, Pace, RequestShape, Share},
};

/// With no length given, a rate runs for this many lifetimes, and at least this long and this many requests.
const DEFAULT_LIFETIMES: u32 = 5;
const MIN_DURATION: Duration = Duration::from_secs(10);
const MIN_REQUESTS: f64 = 20.0;
/// So many warm-up prompts show what a point's conversations are like.
const SAMPLED_PROMPTS: u64 = 256;
/// An open loop leads in until this share of the conversations that began with it have ended.
const LEAD_IN_SHARE: f64 = 0.9;
/// Multiples of the golden ratio fill the range from 0 to 1 evenly, however few there are.
const GOLDEN_RATIO: f64 = 0.618_034;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Item {
    pub number: u64,
    /// The most turns of its conversation to send.
    pub turns: u32,
    /// From each reply to the next turn.
    pub think: Duration,
    /// When an open loop sends it.
    pub due: Option<Duration>,
}

impl Item {
    pub fn is_measured(self) -> bool {
        self.number < FIRST_WARMUP_NUMBER
    }
}

/// Gaps between arrivals, whose mean is 1.
#[derive(Clone)]
enum Gaps {
    Even,
    Exponential(Pcg64Mcg),
    Gamma(Gamma<f64>, Pcg64Mcg),
}

impl Gaps {
    fn new(shape: &RequestShape, purpose: u64) -> Self {
        let random = generator([shape.seed.into(), purpose, u64::MAX, u64::MAX]);
        let gamma = shape.burstiness.filter(|burstiness| *burstiness != 1.0);
        match gamma.and_then(|burstiness| Gamma::new(burstiness, burstiness.recip()).ok()) {
            _ if shape.arrival == Arrival::Constant => Self::Even,
            Some(gamma) => Self::Gamma(gamma, random),
            None => Self::Exponential(random),
        }
    }

    fn next(&mut self) -> f64 {
        match self {
            Self::Even => 1.0,
            Self::Exponential(random) => Exp1.sample(random),
            Self::Gamma(gamma, random) => gamma.sample(random),
        }
    }

    /// What to multiply the gaps by, so that a point of this length has exactly its rate.
    fn stretch(
        mut self,
        lane: &Lane,
        length: u32,
        outline: impl Fn(u64) -> Option<Outline>,
    ) -> f64 {
        let (mut counted, mut even, mut drawn) = (0, 0.0, 0.0);
        for Outline { turns, .. } in (0..).map_while(outline) {
            counted += if lane.default_length.is_some() { 1 } else { u64::from(turns) };
            if counted >= length.into() {
                break;
            }
            (even, drawn) = (even + f64::from(turns), drawn + self.next() * f64::from(turns));
        }
        Some(even / drawn).filter(|stretch| stretch.is_normal()).unwrap_or(1.0)
    }
}

/// What a point's conversations are like, if it has any.
#[derive(Clone, Copy)]
struct Conversations {
    /// Over all prompts, single requests too.
    mean_turns: f64,
    longest_think: Duration,
    lead_in_seconds: f64,
}

impl Conversations {
    fn sample(lane: &Lane, outline: impl Fn(u64) -> Option<Outline>) -> Option<Self> {
        let numbers = FIRST_WARMUP_NUMBER..FIRST_WARMUP_NUMBER + SAMPLED_PROMPTS;
        let all = Vec::from_iter(numbers.map_while(outline));
        let lifetime = |&Outline { turns, think, .. }: &Outline| {
            f64::from(turns) * lane.warmup.lifetime_seconds
                + f64::from(turns - 1) * think.as_secs_f64()
        };
        let mut lifetimes = Vec::from_iter(all.iter().filter(|one| one.turns > 1).map(lifetime));
        lifetimes.sort_by(f64::total_cmp);
        Some(Self {
            lead_in_seconds: *lifetimes.get((LEAD_IN_SHARE * lifetimes.len() as f64) as usize)?,
            mean_turns: all.iter().map(|one| f64::from(one.turns)).sum::<f64>() / all.len() as f64,
            longest_think: all.iter().map(|one| one.think).max()?,
        })
    }
}

#[derive(Clone)]
pub struct Schedule {
    lane: Lane,
    /// Two streams, so that the length of the warm-up does not change the measured arrivals.
    gaps: Gaps,
    warmup_gaps: Gaps,
    /// Multiplies every gap between measured arrivals.
    stretch: f64,
    conversations: Option<Conversations>,
    /// The fewest requests of a rate with no length.
    min_requests: u64,
    /// The unmeasured prompts so far, and their requests.
    warmed: u64,
    warmed_requests: u64,
    prompts: u64,
    /// The seconds that the measured conversations so far spend between turns.
    thought: f64,
    /// Requests so far, or prompts where the length counts those.
    counted: u64,
    clock: f64,
    /// When the first measured prompt was taken.
    start: Option<Duration>,
    /// The least that a rate with no length sends.
    min_prompts: u64,
    /// Whether the prompts ended before the point did.
    pub ran_out: bool,
}

impl Schedule {
    pub fn new(
        lane: &Lane,
        shape: &RequestShape,
        outline: impl Fn(u64) -> Option<Outline>,
    ) -> Self {
        let gaps = Gaps::new(shape, 0);
        // A few bursts would otherwise come at quite another rate than was asked for.
        let is_exact = lane.exact_rate || matches!(gaps, Gaps::Gamma(..));
        let stretch = match (lane.length, lane.pace) {
            (Some(Length::Requests(length)), Pace::Rate(_)) if is_exact => {
                gaps.clone().stretch(lane, length, &outline)
            }
            _ => 1.0,
        };
        Self {
            lane: lane.clone(),
            gaps,
            warmup_gaps: Gaps::new(shape, 1),
            stretch,
            conversations: Conversations::sample(lane, outline),
            min_requests: (MIN_REQUESTS * shape.gap_variance().max(1.0)) as u64,
            warmed: 0,
            warmed_requests: 0,
            thought: 0.0,
            prompts: 0,
            counted: 0,
            clock: 0.0,
            start: None,
            min_prompts: 0,
            ran_out: false,
        }
    }

    pub fn with_min_prompts(self, min_prompts: u32) -> Self {
        Self { min_prompts: min_prompts.into(), ..self }
    }

    /// `elapsed` ends a closed loop by duration, and `lifetime` is the mean of the lane's replies.
    pub fn next(
        &mut self,
        outline: impl Fn(u64) -> Option<Outline>,
        elapsed: Duration,
        lifetime: Option<Duration>,
    ) -> Option<Item> {
        self.next_unmeasured(&outline, Self::is_leading_in)
            .or_else(|| self.next_measured(outline, elapsed, lifetime))
    }

    /// One more unmeasured prompt after the measured ones, if conversations have led in.
    ///
    /// The last conversations would otherwise send their longest turns to a server that is emptying.
    pub fn lead_out(&mut self, outline: impl Fn(u64) -> Option<Outline>) -> Option<Item> {
        self.next_unmeasured(outline, Self::leads_out)
    }

    pub fn leads_out(&self) -> bool {
        self.conversations.is_some() && self.lane.warmup.overlapping > 0
    }

    pub fn think_time(&self) -> Duration {
        self.thinking(self.conversations.map_or(Duration::ZERO, |all| all.longest_think))
    }

    fn thinking(&self, think: Duration) -> Duration {
        if self.lane.skips_think_time { Duration::ZERO } else { think }
    }

    /// The number of a prompt of the round before the point. The lead-in's are others, or it would
    /// find them in the prefix cache, and the point would count those hits.
    pub fn number_before(&self, nth: u32) -> u64 {
        self.warmup_number((1 << 29) + u64::from(nth))
    }

    /// The number of this lane's `nth` warm-up prompt, which no other lane has.
    fn warmup_number(&self, nth: u64) -> u64 {
        let lane = match self.lane.share {
            Share::Run { first, .. } => first,
            Share::Every { nth, .. } => nth,
        };
        FIRST_WARMUP_NUMBER + (lane << 30) + nth
    }

    fn is_leading_in(&self) -> bool {
        let requests = self.lane.warmup.overlapping;
        match (self.lane.pace, self.conversations) {
            _ if requests == 0 || self.start.is_some() => false,
            (Pace::Closed { slots, .. }, conversations) => {
                // A part of a conversation, and then at least one whole.
                let rounds = conversations.map_or(requests.into(), |conversations| {
                    ((f64::from(requests) / conversations.mean_turns).ceil() as u64).max(2)
                });
                self.warmed < rounds * u64::from(slots)
            }
            (_, conversations) => {
                self.warmed_requests < requests.into()
                    || conversations.is_some_and(|all| self.clock < all.lead_in_seconds)
            }
        }
    }

    fn next_unmeasured(
        &mut self,
        outline: impl Fn(u64) -> Option<Outline>,
        is_wanted: fn(&Self) -> bool,
    ) -> Option<Item> {
        while is_wanted(self) {
            let nth = self.warmed;
            let number = match self.lane.pace {
                Pace::Closed { .. } => self.warmup_number(nth),
                _ => FIRST_WARMUP_NUMBER + nth,
            };
            let Outline { turns, think, .. } = outline(number)?;
            let item = Item { number, turns, think: self.thinking(think), due: None };
            self.warmed += 1;
            self.warmed_requests += u64::from(turns);
            match (self.lane.pace, self.lane.share) {
                // Slots that all began at the first turn would all reach the longest one together.
                (Pace::Closed { slots, .. }, _) if nth < slots.into() => {
                    let place = nth + ((number - FIRST_WARMUP_NUMBER) >> 30);
                    let part = (place as f64 * GOLDEN_RATIO).fract();
                    return Some(Item { turns: 1 + (part * f64::from(turns)) as u32, ..item });
                }
                (Pace::Closed { .. }, _) => return Some(item),
                (Pace::Rate(rate), Share::Every { nth: ours, of }) => {
                    let due = Duration::try_from_secs_f64(self.clock).ok();
                    self.clock += self.warmup_gaps.next() * f64::from(turns) / rate;
                    if nth % of.max(1) == ours {
                        return Some(Item { due, ..item });
                    }
                }
                _ => return None,
            }
        }
        None
    }

    fn next_measured(
        &mut self,
        outline: impl Fn(u64) -> Option<Outline>,
        elapsed: Duration,
        lifetime: Option<Duration>,
    ) -> Option<Item> {
        let counts_prompts = self.lane.default_length.is_some();
        loop {
            let left = match (self.lane.length, self.lane.share) {
                (_, Share::Run { first, count }) if self.counted >= first + count => return None,
                (Some(Length::Requests(total)), _) => {
                    u64::from(total).checked_sub(self.counted).filter(|left| *left > 0)?
                }
                _ => u64::MAX,
            };
            let Some(Outline { turns, think, at }) = outline(self.prompts) else {
                self.ran_out = !matches!(self.lane.pace, Pace::Trace(_));
                return None;
            };
            let due = match self.lane.pace {
                Pace::Closed { .. } => None,
                Pace::Rate(_) => Some(self.clock),
                Pace::Trace(speed) => Some(at.unwrap_or(0.0) / speed),
            };
            let due = due.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default());
            let now = due.unwrap_or(elapsed);
            let end = match (self.lane.length, self.lane.pace) {
                (Some(Length::Duration(duration)), _) => duration.0,
                _ if self.prompts < self.min_prompts => Duration::MAX,
                (None, Pace::Rate(_)) if self.counted >= self.min_requests => {
                    lifetime.map_or(Duration::MAX, |reply| {
                        let seconds = reply.as_secs_f64() * self.counted as f64 + self.thought;
                        let mean = Duration::try_from_secs_f64(seconds / self.prompts as f64);
                        let mean = mean.unwrap_or(Duration::MAX);
                        MIN_DURATION.max(mean.saturating_mul(DEFAULT_LIFETIMES))
                    })
                }
                _ => Duration::MAX,
            };
            if now.saturating_sub(*self.start.get_or_insert(now)) >= end {
                return None;
            }

            let turns = match (self.lane.pace, self.lane.length) {
                _ if counts_prompts => turns,
                // Long conversations must leave some of the point's requests for every slot.
                (Pace::Closed { total, .. }, Some(Length::Requests(requests))) => {
                    turns.min((requests / total.max(1)).max(1)).min(left as u32)
                }
                _ => u64::from(turns).min(left) as u32,
            };
            let item = Item { number: self.prompts, turns, think: self.thinking(think), due };
            let ours = match self.lane.share {
                Share::Run { first, .. } => self.counted >= first,
                Share::Every { nth, of } => self.prompts % of.max(1) == nth,
            };
            self.prompts += 1;
            self.thought += f64::from(turns.saturating_sub(1)) * item.think.as_secs_f64();
            self.counted += if counts_prompts { 1 } else { turns.into() };
            if let Pace::Rate(rate) = self.lane.pace {
                // The rate is one of requests, so a conversation's gap is as many times longer as it has turns.
                self.clock += self.gaps.next() * f64::from(turns) * self.stretch / rate;
            }
            if ours {
                return Some(item);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{plan::tests::planned, protocol::PointWarmup};

    /// Everything that a layout's lanes send together, when every prompt has `turns` turns.
    fn sent(tp: u32, workload: &str, turns: u32) -> Vec<Item> {
        let plan = planned(&format!("gpus: 8, layouts: [{{tp: {tp}}}], server: {{engine: simulated}}, workload: {{{workload}}}")).unwrap();
        let candidate = &plan.trial(0, 0).candidate;
        let mut items = Vec::new();
        for lane in candidate
            .point_jobs(&crate::strategy::next_point(candidate, &Default::default()).unwrap())
            .iter()
            .flat_map(|job| &job.lanes)
        {
            let shape = &candidate.variant.scenarios[0].shape;
            let think = shape.think_time.map_or(Duration::ZERO, |think| think.0);
            let outline = |_| Some(Outline { turns, think, ..Outline::default() });
            let mut schedule = Schedule::new(lane, shape, outline);
            items.extend(std::iter::from_fn(|| {
                schedule.next(outline, Duration::ZERO, Some(Duration::from_secs(4)))
            }));
        }
        items.retain(|item| item.is_measured());
        items.sort_by_key(|item| item.number);
        items
    }

    #[test]
    fn every_layout_and_split_sends_the_same_prompts_at_the_same_times() {
        for (load, turns) in [
            ("concurrency: [7]", 1),
            ("concurrency: [7]", 3),
            ("rate: [5]", 1),
            ("rate: [5], burstiness: 0.2", 2),
            ("rate: [5], routing: equalShares", 3),
        ] {
            let whole = sent(8, &format!("{load}, requests: 100"), turns);
            assert_eq!(whole.iter().map(|item| item.turns).sum::<u32>(), 100);
            for (tp, clients) in [(2, 1), (2, 3), (2, 4), (1, 11)] {
                assert_eq!(
                    sent(tp, &format!("{load}, requests: 100, clients: {clients}"), turns),
                    whole,
                    "{load}, TP {tp}, {clients} clients"
                );
            }
        }
    }

    #[test]
    fn arrivals_have_the_rate_and_the_spread_of_their_kind() {
        for (arrival, expected_spread) in [
            ("duration: 200s, arrival: poisson", 1.0),
            ("duration: 200s, arrival: constant", 0.0),
            ("duration: 200s, burstiness: 4", 0.5),
            ("requests: 10000, burstiness: 0.64", 1.25),
        ] {
            let items = sent(8, &format!("rate: [50], {arrival}"), 1);
            let gaps: Vec<f64> = items
                .windows(2)
                .map(|pair| (pair[1].due.unwrap() - pair[0].due.unwrap()).as_secs_f64() * 50.0)
                .collect();
            let spread = (gaps.iter().map(|gap| (gap - 1.0).powi(2)).sum::<f64>()
                / gaps.len() as f64)
                .sqrt();
            assert!(
                items.len().abs_diff(10_000) < 300 && (spread - expected_spread).abs() < 0.05,
                "{} {spread}",
                items.len()
            );
        }
    }

    #[test]
    fn a_burstiness_of_one_is_the_default() {
        let load = "rate: [5], requests: 30";
        assert_eq!(sent(8, &format!("{load}, burstiness: 1"), 1), sent(8, load, 1));
    }

    /// The items of a lane that leads in with five requests, and then the first that leads out.
    fn led_in(pace: Pace, requests: u32, turns: u32) -> (Vec<Item>, Vec<Item>, Option<Item>) {
        let lane = Lane {
            replicas: vec![0],
            scrapes: Vec::new(),
            scenario: 0,
            pace,
            length: Some(Length::Requests(requests)),
            share: Share::Every { nth: 0, of: 1 },
            prompts_used: 0,
            class_prompts_used: Vec::new(),
            exact_rate: true,
            default_length: None,
            skips_think_time: false,
            warmup: PointWarmup { overlapping: 5, lifetime_seconds: 1.0, ..PointWarmup::default() },
        };
        let plan = planned("gpus: 1, server: {engine: simulated}, workload: {seed: 7}").unwrap();
        let shape = &plan.trial(0, 0).candidate.variant.scenarios[0].shape;
        let outline =
            |_| Some(Outline { turns, think: Duration::from_secs(10), ..Outline::default() });
        let mut schedule = Schedule::new(&lane, shape, outline);
        let items = std::iter::from_fn(|| schedule.next(outline, Duration::ZERO, None));
        let (measured, lead_in) = items.partition(|item| item.is_measured());
        (lead_in, measured, schedule.lead_out(outline))
    }

    #[test]
    fn a_search_sends_at_exactly_its_rate_however_few_its_requests() {
        for turns in [1, 4] {
            let (lead_in, measured, _) = led_in(Pace::Rate(2.0), 21 * turns, turns);
            let [first, .., last] = measured[..] else { panic!() };
            let span = (last.due.unwrap() - first.due.unwrap()).as_secs_f64() / f64::from(turns);
            assert!(lead_in.iter().all(|item| item.due < first.due));
            assert_eq!((last.number, (span * 1e3).round()), (20, 10_000.0));
        }
    }

    #[test]
    fn only_conversations_lead_in_for_their_lifetime_and_lead_out() {
        let (lead_in, _, after) = led_in(Pace::Rate(2.0), 20, 1);
        assert_eq!((lead_in.len(), after), (5, None));

        let (lead_in, measured, after) = led_in(Pace::Rate(2.0), 20, 4);
        let lifetime = Some(Duration::from_secs(4 + 3 * 10));
        assert!(lead_in.iter().all(|item| item.turns == 4 && item.due < lifetime));
        assert!(measured[0].due >= lifetime);
        assert!(after.is_some_and(|item| !item.is_measured() && item.due > measured[4].due));
    }

    #[test]
    fn slots_lead_in_to_different_turns() {
        let (lead_in, ..) = led_in(Pace::Closed { slots: 8, total: 8 }, 96, 4);
        let (parts, whole) = lead_in.split_at(8);
        assert!((1..=4).all(|turns| parts.iter().any(|item| item.turns == turns)), "{parts:?}");
        assert!(whole.len() == 8 && whole.iter().all(|item| item.turns == 4));
    }

    #[test]
    fn long_conversations_still_fill_every_slot() {
        assert_eq!(sent(2, "concurrency: [8], requests: 40", 20).len(), 8);
    }

    #[test]
    fn a_point_of_default_length_sends_its_conversations_whole() {
        let items = sent(2, "concurrency: [8]", 20);
        assert!(items.len() == 40 && items.iter().all(|item| item.turns == 20));
    }

    #[test]
    fn a_rate_with_no_length_lasts_five_lifetimes() {
        assert_eq!(sent(8, "rate: [4], arrival: constant", 1).len(), 80);
        // A conversation of three turns lives three times as long, and a third as many begin.
        assert_eq!(sent(8, "rate: [4], arrival: constant", 3).len(), 80);
        assert_eq!(sent(8, "rate: [4], arrival: constant, thinkTime: 6s", 3).len(), 160);
    }
}
