//! Which class of a mix each prompt belongs to. Pure, and the same in every lane.
//!
//! Prompts come in blocks. A block has each class's exact share, in a random order. Independent draws
//! would let the number of long documents in a point, and so its load, vary by chance.

use parking_lot::Mutex;
use rand::{RngExt, seq::SliceRandom};

use crate::{
    protocol::{Lane, Length, Pace, RequestShape},
    worker::client::random::generator,
};

/// Bounds the time that shuffling one block takes.
const MAX_BLOCK: u64 = 1024;
const RECENT_BLOCKS: usize = 32;
/// An open loop whose length is not given goes on until every class has had this many prompts.
pub const MIN_PROMPTS_OF_A_CLASS: u32 = 5;

pub struct ClassOrder {
    shares: Vec<f64>,
    /// For each class, the first that reads the same file, or else itself.
    sources: Vec<usize>,
    /// For each class, how many of its source's prompts one of the point's takes: a batch's size.
    rows: Vec<u64>,
    key: [u64; 2],
    block: u64,
    /// The last block of a point ends with it.
    total: Option<u64>,
    /// The first prompt and the places of some recent blocks. Requests are made ahead, and tallied
    /// when they end, so several blocks are in use at once.
    recent: Mutex<[(u64, Vec<Place>); RECENT_BLOCKS]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub class: usize,
    /// How many of its source's prompts were taken before it.
    pub nth: u64,
}

impl ClassOrder {
    pub fn new(shape: &RequestShape, lane: &Lane) -> Self {
        let classes = shape.classes();
        let source = |(index, own): (usize, &RequestShape)| {
            let shares_its_file = |other: &RequestShape| {
                own.prompt_file.is_some() && other.prompt_file == own.prompt_file
            };
            classes.iter().position(shares_its_file).unwrap_or(index)
        };
        // A length that the user gave counts each turn of a conversation, as does a rate.
        let prompts = |requests: f64| (requests / shape.mean_turns()).round() as u64;
        let total =
            lane.length.and_then(Length::requests).map(|length| match lane.default_length {
                Some(_) => length.into(),
                None => prompts(length.into()),
            });
        let block = match (lane.pace, lane.length) {
            // Short blocks give each replica's run of prompts the same shares.
            (Pace::Closed { .. }, _) => shape.prompts_for_every_class(1).into(),
            // Long ones let a class's arrivals bunch together, as independent arrivals do.
            _ if let Some(total) = total => total,
            (Pace::Rate(rate), Some(Length::Duration(duration))) => {
                prompts(rate * duration.0.as_secs_f64() / 2.0)
            }
            _ => shape.prompts_for_every_class(MIN_PROMPTS_OF_A_CLASS).into(),
        };
        Self {
            shares: classes.iter().map(RequestShape::share).collect(),
            sources: classes.iter().enumerate().map(source).collect(),
            rows: classes.iter().map(|class| class.inputs_per_request().into()).collect(),
            key: [shape.seed.into(), lane.scenario as u64],
            block: block.clamp(1, MAX_BLOCK),
            total,
            recent: Mutex::default(),
        }
    }

    /// Each class's share of so many prompts. No count falls as `prompts` grows.
    fn counts(&self, prompts: u64) -> Vec<u64> {
        let mut rarest_first = Vec::from_iter(0..self.shares.len());
        rarest_first.sort_by(|a, b| self.shares[*a].total_cmp(&self.shares[*b]));
        let (mut counts, mut left) = (vec![0; self.shares.len()], prompts);
        for (position, class) in rarest_first.iter().enumerate() {
            let rest: f64 = rarest_first[position..].iter().map(|class| self.shares[*class]).sum();
            counts[*class] = (left as f64 * (self.shares[*class] / rest)).round() as u64;
            left = left.saturating_sub(counts[*class]);
        }
        counts
    }

    /// For each class, how many of its source's prompts a point of this length takes.
    pub fn needed(&self, prompts: u64) -> Vec<u64> {
        let counts = self.counts(prompts).into_iter().zip(&self.rows);
        let counts = Vec::from_iter(counts.map(|(count, rows)| count * rows));
        let from = |source: &usize| {
            let readers = self.sources.iter().zip(&counts).filter(|(other, _)| *other == source);
            readers.map(|(_, count)| count).sum()
        };
        self.sources.iter().map(from).collect()
    }

    /// The same for the first `prompts` of this point.
    pub fn taken(&self, prompts: u64) -> Vec<u64> {
        let start = self.block_of(prompts).start;
        let mut taken = self.needed(start);
        for class in (start..prompts).map(|number| self.place(number).class) {
            let source = self.sources[class];
            let readers = self.sources.iter().zip(&mut taken).filter(|(own, _)| **own == source);
            readers.for_each(|(_, count)| *count += self.rows[class]);
        }
        taken
    }

    fn block_of(&self, number: u64) -> std::ops::Range<u64> {
        let start = number / self.block * self.block;
        let end = start + self.block;
        match self.total.filter(|total| (start..end).contains(total)) {
            Some(total) if number < total => start..total,
            Some(total) => total..end,
            None => start..end,
        }
    }

    pub fn place(&self, number: u64) -> Place {
        let (block, mut recent) = (self.block_of(number), self.recent.lock());
        let known = &mut recent[(block.start / self.block) as usize % RECENT_BLOCKS];
        if known.0 != block.start || known.1.is_empty() {
            let counts = self.counts(block.start).into_iter().zip(self.counts(block.end));
            let mut classes = Vec::from_iter(
                counts.enumerate().flat_map(|(class, (from, to))| (from..to).map(move |_| class)),
            );
            classes.shuffle(&mut generator([self.key[0], self.key[1], u64::MAX - 16, block.start]));
            let mut next = self.needed(block.start);
            let place = |class: usize| {
                let next = &mut next[self.sources[class]];
                *next += self.rows[class];
                Place { class, nth: *next - self.rows[class] }
            };
            *known = (block.start, classes.into_iter().map(place).collect());
        }
        known.1[(number - block.start) as usize]
    }

    /// For a prompt outside the point's sequence, a class at random by its share.
    pub fn draw(&self, number: u64) -> usize {
        let mut left: f64 = generator([self.key[0], self.key[1], u64::MAX - 17, number]).random();
        let found = self.shares.iter().position(|share| {
            left -= share;
            left < 0.0
        });
        found.unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{plan::tests::planned, strategy::next_point};

    fn order(workload: &str) -> ClassOrder {
        let spec = format!("gpus: 1, server: {{engine: simulated}}, workload: {{{workload}}}");
        let plan = planned(&spec).unwrap();
        let candidate = &plan.trial(0, 0).candidate;
        let jobs = candidate.point_jobs(&next_point(candidate, &Default::default()).unwrap());
        ClassOrder::new(&candidate.variant.scenarios[0].shape, &jobs[0].lanes[0])
    }

    fn classes(order: &ClassOrder, prompts: u64) -> Vec<usize> {
        (0..prompts).map(|number| order.place(number).class).collect()
    }

    #[test]
    fn a_point_has_each_classs_exact_share_whatever_its_load() {
        let mix = "mix: [{name: a, weight: 0.6}, {name: b, weight: 0.03}, {name: c, weight: 0.37}]";
        for (load, requests) in [("rate: [9]", 100), ("rate: [9]", 2500), ("concurrency: [7]", 100)]
        {
            let sent = classes(&order(&format!("{mix}, {load}, requests: {requests}")), requests);
            let count = |class| sent.iter().filter(|sent| **sent == class).count() as u64;
            assert_eq!([0, 1, 2].map(count), [60, 3, 37].map(|share| share * requests / 100));
        }
    }

    #[test]
    fn a_length_in_requests_has_the_exact_shares_of_conversations() {
        let order =
            order("mix: [{name: a, weight: 9, turns: 5}, {name: b}], rate: [9], requests: 92");
        assert_eq!(classes(&order, 20).iter().sum::<usize>(), 2);
    }

    #[test]
    fn a_rare_class_bunches_under_a_rate_and_reaches_every_replica() {
        let mix = "mix: [{name: a, weight: 9}, {name: b}], requests: 10000";
        let open = classes(&order(&format!("{mix}, rate: [9]")), 10_000);
        let pairs = open.windows(2).filter(|pair| pair == &[1, 1]).count();
        assert!((70..130).contains(&pairs), "independent arrivals make 100 pairs, not {pairs}");
        let closed = classes(&order(&format!("{mix}, concurrency: [9]")), 10_000);
        assert!(closed.chunks(10).all(|block| block.iter().sum::<usize>() == 1));
        let on_one_of_ten: usize = closed.iter().step_by(10).sum();
        assert!((70..130).contains(&on_one_of_ten), "{on_one_of_ten}");
    }

    #[test]
    fn classes_that_share_a_file_take_its_prompts_in_turn() {
        let order = order(
            "dataset: f, rate: [9], requests: 50, mix: [{name: a}, {name: b, inputTokens: 5}, {name: c, weight: 2}]",
        );
        // Past the point's end too, where a schedule may look.
        let places = Vec::from_iter((0..120).map(|number| order.place(number)));
        let from_file = |places: &[Place]| {
            Vec::from_iter(places.iter().filter(|place| place.class != 1).map(|place| place.nth))
        };
        assert_eq!(from_file(&places), Vec::from_iter(0..from_file(&places).len() as u64));
        for prompts in [0, 17, 50, 51, 120] {
            let read = from_file(&places[..prompts as usize]).len() as u64;
            assert_eq!(order.taken(prompts), [read, prompts - read, read]);
        }
        assert_eq!(order.place(3), places[3], "the order does not depend on who asks first");
    }
}
