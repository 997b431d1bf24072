//! A point's `requestTimes`: the joint histogram of its requests' TTFT, TPOT and latency, as short text.
//!
//! Each time has bins of its own, which are merged until the text fits. Those of the slowest tenth
//! stay the finest, since that is where an SLO is decided.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};

use crate::{
    api::{
        spec::{Slo, Span},
        status::Point,
    },
    protocol::{LaneResult, TimeCounts},
};

/// The characters of one point's text, and the fewest that a class of a mix gets of twice as many.
const MAX_LENGTH: usize = 4096;
const MIN_LENGTH: usize = 512;
/// Tried in turn: how many requests a bin of the tail may hold for each request that is slower.
const BIN_SHARES: [f64; 11] = [0.0, 0.03, 0.06, 0.1, 0.15, 0.25, 0.4, 0.7, 1.5, 4.0, 50.0];
/// No SLO is decided among a smaller share of the slowest requests, so their bins need be no finer.
const MIN_TAIL_SHARE: f64 = 0.003;

/// The first and the last step of [`TimeCounts`] in a bin.
#[derive(Clone, Copy)]
struct Bin {
    first: u16,
    last: u16,
}

pub struct RequestTimes {
    /// For each time, the slowest first.
    bins: [Vec<Bin>; 3],
    /// The requests in each combination of bins.
    counts: BTreeMap<[usize; 3], u64>,
}

/// How many requests were within an SLO's limits. Those in a bin that a limit divides may or may not be.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Within {
    pub least: f64,
    pub estimate: f64,
    pub most: f64,
}

impl Within {
    pub fn exactly(count: f64) -> Self {
        Self { least: count, estimate: count, most: count }
    }
}

/// The text for the requests of these lanes, which are one of `classes` classes of their point.
/// None unless every lane has counted them.
pub fn of_lanes(lanes: &[&LaneResult], classes: usize) -> Option<String> {
    let mut all = TimeCounts::default();
    for lane in lanes.iter().filter(|lane| lane.ok > 0) {
        all.merge(lane.times.as_ref()?);
    }
    let max_length = (2 * MAX_LENGTH / classes).clamp(MIN_LENGTH, MAX_LENGTH);
    Some(RequestTimes::from(&all).fitted(max_length))
}

/// Makes a point's request times as short as is still of use.
pub fn shorten_request_times(point: &mut Point) {
    let classes = point.classes.iter_mut().map(|class| &mut class.request_times);
    for text in classes.chain([&mut point.request_times]) {
        if let Some(times) = text.as_deref().and_then(RequestTimes::decode) {
            *text = Some(times.fitted(MIN_LENGTH));
        }
    }
}

impl From<&TimeCounts> for RequestTimes {
    fn from(times: &TimeCounts) -> Self {
        let bins: [Vec<Bin>; 3] = std::array::from_fn(|axis| {
            let used = BTreeSet::from_iter(times.counts().map(|(steps, _)| steps[axis]));
            let bin = |last: u16| Bin { first: last.saturating_sub(times.width() - 1), last };
            used.into_iter().rev().map(bin).collect()
        });
        let in_bins = |(steps, count): ([u16; 3], u64)| {
            let index = |axis: usize| bins[axis].partition_point(|bin| bin.last > steps[axis]);
            ([0, 1, 2].map(index), count)
        };
        let counts = times.counts().map(in_bins).collect();
        Self { bins, counts }
    }
}

impl RequestTimes {
    pub fn within(&self, slo: Slo) -> Within {
        let limits = [slo.ttft, slo.tpot, slo.latency];
        let shares: [Vec<f64>; 3] = std::array::from_fn(|axis| {
            self.bins[axis].iter().map(|bin| bin.share_within(limits[axis])).collect()
        });
        let mut within = Within::default();
        for ([ttft, tpot, latency], count) in &self.counts {
            let share = shares[0][*ttft] * shares[1][*tpot] * shares[2][*latency];
            let count = *count as f64;
            within.least += share.floor() * count;
            within.estimate += share * count;
            within.most += share.ceil() * count;
        }
        within
    }

    fn fitted(&self, max_length: usize) -> String {
        let mut text = self.encode();
        if text.len() <= max_length {
            return text;
        }
        let two_digits =
            self.merged(|slower, bin, _, _| slower.last.div_ceil(10) == bin.last.div_ceil(10));
        let all: f64 = self.counts.values().map(|count| *count as f64).sum();
        for share in BIN_SHARES {
            let fits = |_, _, slower: f64, together: f64| {
                together <= share * slower.max(MIN_TAIL_SHARE * all) * (1.0 + 10.0 * slower / all)
            };
            text = two_digits.merged(fits).encode();
            if text.len() <= max_length {
                break;
            }
        }
        text
    }

    /// `joins` says whether a merged bin takes in the next. It is given the two, the requests that are
    /// slower than both, and the requests in both.
    fn merged(&self, joins: impl Fn(Bin, Bin, f64, f64) -> bool) -> Self {
        let mut bins: [Vec<Bin>; 3] = Default::default();
        let mut new_index: [Vec<usize>; 3] = Default::default();
        for (axis, (bins, new_index)) in bins.iter_mut().zip(&mut new_index).enumerate() {
            let mut sizes = vec![0.0; self.bins[axis].len()];
            self.counts.iter().for_each(|(cell, count)| sizes[cell[axis]] += *count as f64);
            let (mut slower, mut held) = (0.0, 0.0);
            for (bin, size) in self.bins[axis].iter().zip(sizes) {
                match bins.last_mut().filter(|open| joins(**open, *bin, slower, held + size)) {
                    Some(open) => (open.first, held) = (bin.first, held + size),
                    None => {
                        bins.push(*bin);
                        (slower, held) = (slower + held, size);
                    }
                }
                new_index.push(bins.len() - 1);
            }
        }
        let mut counts: BTreeMap<[usize; 3], u64> = BTreeMap::new();
        for (cell, count) in &self.counts {
            let total =
                counts.entry([0, 1, 2].map(|axis| new_index[axis][cell[axis]])).or_default();
            *total = total.saturating_add(*count);
        }
        Self { bins, counts }
    }

    /// Base64 of LEB128 numbers: each time's bins, and then for each combination twice its distance
    /// from the one before, plus one if a count other than 1 follows.
    fn encode(&self) -> String {
        let mut numbers: Vec<u64> = Vec::new();
        for bins in &self.bins {
            numbers.push(bins.len() as u64);
            numbers.extend(
                bins.iter().flat_map(|bin| [bin.last, bin.last - bin.first]).map(u64::from),
            );
        }
        let mut previous = 0;
        for ([ttft, tpot, latency], count) in &self.counts {
            let place = ((ttft * self.bins[1].len() + tpot) * self.bins[2].len() + latency) as u64;
            numbers.push(2 * (place - previous) + u64::from(*count != 1));
            numbers.extend((*count != 1).then_some(*count));
            previous = place;
        }
        let mut bytes = Vec::new();
        for mut number in numbers {
            while number >= 0x80 {
                bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            bytes.push(number as u8);
        }
        STANDARD_NO_PAD.encode(bytes)
    }

    /// None if the text is damaged.
    pub fn decode(text: &str) -> Option<Self> {
        let bytes = STANDARD_NO_PAD.decode(text).ok()?;
        let number = |bytes: &[u8]| {
            bytes.iter().rev().fold(0, |number: u64, byte| (number << 7) | u64::from(byte & 0x7f))
        };
        let mut numbers = bytes.split_inclusive(|byte| *byte < 0x80).map(number);
        let mut bins: [Vec<Bin>; 3] = Default::default();
        for bins in &mut bins {
            for _ in 0..numbers.next()? {
                let last = u16::try_from(numbers.next()?).ok()?;
                let first = last.checked_sub(numbers.next()?.try_into().ok()?)?;
                if bins.last().is_some_and(|slower| slower.first <= last) {
                    return None;
                }
                bins.push(Bin { first, last });
            }
        }
        let [ttfts, tpots, latencies] = bins.each_ref().map(Vec::len);
        let places = ttfts.checked_mul(tpots)?.checked_mul(latencies)?;
        let (mut counts, mut place) = (Vec::new(), 0_usize);
        while let Some(distance) = numbers.next() {
            place = place.checked_add((distance / 2) as usize).filter(|place| *place < places)?;
            let count = if distance % 2 == 1 { numbers.next()? } else { 1 };
            counts.push((
                [place / latencies / tpots, place / latencies % tpots, place % latencies],
                count,
            ));
        }
        Some(Self { bins, counts: counts.into_iter().collect() })
    }
}

impl Bin {
    /// Its requests are taken to be spread evenly.
    fn share_within(self, limit: Option<Span>) -> f64 {
        let Some(limit) = limit.map(|limit| limit.0.as_nanos() as f64 / 1e3) else { return 1.0 };
        let [low, high] = [self.first.saturating_sub(1), self.last].map(TimeCounts::micros);
        if limit >= high { 1.0 } else { ((limit - low) / (high - low)).max(0.0) }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;

    /// Times with long tails, in seconds, and their text.
    fn measured(requests: u64) -> (Vec<[f64; 3]>, String) {
        let mut random = Pcg64Mcg::seed_from_u64(requests);
        let mut tail = || -random.random_range(1e-9..1.0_f64).ln();
        let times = Vec::from_iter((0..requests).map(|_| {
            let (ttft, tpot) = (0.05 + 0.06 * tail(), 0.02 + 0.004 * tail());
            [ttft, tpot, ttft + tpot * (50.0 + 80.0 * tail())]
        }));
        let mut counts = TimeCounts::default();
        times
            .iter()
            .for_each(|own| counts.record(own.map(|time| Some(Duration::from_secs_f64(time)))));
        let lane = LaneResult { ok: requests, times: Some(counts), ..LaneResult::default() };
        (times, of_lanes(&[&lane], 1).unwrap())
    }

    #[test]
    fn limits_on_three_times_at_once_are_judged_from_a_short_text() {
        for (requests, tolerance) in [(12, 0.0), (500, 0.0), (3000, 0.1), (20_000, 0.1)] {
            let (times, text) = measured(requests);
            let stored = RequestTimes::decode(&text).unwrap();
            assert!(text.len() <= MAX_LENGTH);
            for limits in
                [[0.35, 0.04, 12.0], [0.25, 0.033, 8.0], [0.2, 0.1, 60.0], [9.0, 9.0, 99.0]]
            {
                let slo = format!("ttft={}s,tpot={}s,latency={}s", limits[0], limits[1], limits[2]);
                let within = stored.within(slo.parse().unwrap());
                let is_good =
                    |own: &&[f64; 3]| own.iter().zip(limits).all(|(time, limit)| *time <= limit);
                let good = times.iter().filter(is_good).count() as f64;
                let error = tolerance * (requests as f64 - good);
                let case = format!("{requests} requests, {slo}: {good} against {within:?}");
                assert!(within.least <= good && good <= within.most, "{case}");
                assert!((within.estimate - good).abs() <= error, "{case}");
            }
        }
    }

    #[test]
    fn a_damaged_text_causes_no_panic() {
        let (_, text) = measured(20);
        assert!(RequestTimes::decode("").is_none() && RequestTimes::decode("é").is_none());
        for (index, letter) in (0..text.len()).flat_map(|index| [(index, "/"), (index, "A")]) {
            let mut damaged = text.clone();
            damaged.replace_range(index..=index, letter);
            if let Some(times) = RequestTimes::decode(&damaged) {
                assert!(times.within("ttft=100ms".parse().unwrap()).least >= 0.0);
                assert!(RequestTimes::decode(&times.fitted(10)).is_some());
            }
        }
    }
}
