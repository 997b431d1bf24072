//! Which prompts a lane sends, and when. Pure.
//!
//! Every lane walks the point's whole sequence and keeps its share. Together they then send the same
//! prompts at the same times, however many replicas and clients there are.

use std::time::Duration;

use rand_distr::{Distribution, Exp1};
use rand_pcg::Pcg64Mcg;

use super::{
    prompts::{FIRST_WARMUP_NUMBER, Outline},
    random::generator,
};
use crate::{
    api::spec::Arrival,
    protocol::{Lane, Length, Pace, Share},
};

/// With no length given, a rate runs for this many lifetimes, and at least this long and this many requests.
const DEFAULT_LIFETIMES: u32 = 5;
const MIN_DURATION: Duration = Duration::from_secs(10);
const MIN_REQUESTS: u64 = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Item {
    pub number: u64,
    /// The most turns of its conversation to send.
    pub turns: u32,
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
struct Gaps(Option<Pcg64Mcg>);

impl Gaps {
    fn next(&mut self) -> f64 {
        self.0.as_mut().map_or(1.0, |random| Exp1.sample(random))
    }
}

pub struct Schedule {
    lane: Lane,
    /// Two streams, so that the length of the warm-up does not change the measured arrivals.
    gaps: Gaps,
    warmup_gaps: Gaps,
    /// Multiplies every gap between measured arrivals.
    stretch: f64,
    warmed: u64,
    prompts: u64,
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
    pub fn new(lane: &Lane, arrival: Arrival, seed: u32) -> Self {
        let gaps = |purpose: u64| {
            let random = generator([seed.into(), purpose, u64::MAX, u64::MAX]);
            Gaps((arrival == Arrival::Poisson).then_some(random))
        };
        let stretch = match lane.length {
            Some(Length::Requests(requests @ 2..)) if lane.exact_rate => {
                let mut gaps = gaps(0);
                f64::from(requests - 1) / (1..requests).map(|_| gaps.next()).sum::<f64>()
            }
            _ => 1.0,
        };
        Self {
            lane: lane.clone(),
            gaps: gaps(0),
            warmup_gaps: gaps(1),
            stretch,
            warmed: 0,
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
        self.next_of_warmup().or_else(|| self.next_measured(outline, elapsed, lifetime))
    }

    /// The number of this lane's `nth` warm-up prompt, which no other lane has.
    pub fn warmup_number(&self, nth: u64) -> u64 {
        let lane = match self.lane.share {
            Share::Run { first, .. } => first,
            Share::Every { nth, .. } => nth,
        };
        FIRST_WARMUP_NUMBER + (lane << 30) + nth
    }

    fn next_of_warmup(&mut self) -> Option<Item> {
        let requests = self.lane.warmup.overlapping;
        loop {
            let (nth, clock) = (self.warmed, self.clock);
            let item = match (self.lane.pace, self.lane.share) {
                (Pace::Closed { slots, .. }, _) if nth < u64::from(requests) * u64::from(slots) => {
                    Some(Item { number: self.warmup_number(nth), turns: 1, due: None })
                }
                (Pace::Rate(rate), Share::Every { nth: ours, of }) if nth < requests.into() => {
                    self.clock += self.warmup_gaps.next() / rate;
                    let due = Duration::try_from_secs_f64(clock).ok();
                    let item = Item { number: FIRST_WARMUP_NUMBER + nth, turns: 1, due };
                    (nth % of.max(1) == ours).then_some(item)
                }
                _ => return None,
            };
            self.warmed += 1;
            if item.is_some() {
                return item;
            }
        }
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
            let Some(Outline { turns, at }) = outline(self.prompts) else {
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
                (None, Pace::Rate(_)) if self.counted >= MIN_REQUESTS => {
                    lifetime.map_or(Duration::MAX, |reply| {
                        MIN_DURATION
                            .max(reply.saturating_mul(DEFAULT_LIFETIMES).mul_f64(self.mean_turns()))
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
            let item = Item { number: self.prompts, turns, due };
            let ours = match self.lane.share {
                Share::Run { first, .. } => self.counted >= first,
                Share::Every { nth, of } => self.prompts % of.max(1) == nth,
            };
            self.prompts += 1;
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

    fn mean_turns(&self) -> f64 {
        self.counted as f64 / self.prompts.max(1) as f64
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
            let mut schedule = Schedule::new(lane, candidate.variant.scenarios[0].shape.arrival, 0);
            items.extend(std::iter::from_fn(|| {
                schedule.next(
                    |_| Some(Outline { turns, at: None }),
                    Duration::ZERO,
                    Some(Duration::from_secs(4)),
                )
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
        for (arrival, expected_spread) in [("poisson", 1.0), ("constant", 0.0)] {
            let items = sent(8, &format!("rate: [50], duration: 200s, arrival: {arrival}"), 1);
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
    fn a_search_sends_at_exactly_its_rate_however_few_its_requests() {
        let lane = Lane {
            replicas: vec![0],
            scrapes: Vec::new(),
            scenario: 0,
            pace: Pace::Rate(2.0),
            length: Some(Length::Requests(21)),
            share: Share::Every { nth: 0, of: 1 },
            prompts_used: 0,
            class_prompts_used: Vec::new(),
            exact_rate: true,
            default_length: None,
            warmup: PointWarmup { overlapping: 5, ..PointWarmup::default() },
        };
        let mut schedule = Schedule::new(&lane, Arrival::Poisson, 7);
        let next = || schedule.next(|_| Some(Outline { turns: 1, at: None }), Duration::ZERO, None);
        let items: Vec<Item> = std::iter::from_fn(next).collect();
        let (warmup, [first, .., last]) = items.split_at(5) else { panic!() };
        let span = last.due.unwrap() - first.due.unwrap();
        assert!(warmup.iter().all(|item| !item.is_measured() && item.due < first.due));
        assert_eq!((last.number, (span.as_secs_f64() * 1e3).round()), (20, 10_000.0));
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
    }
}
