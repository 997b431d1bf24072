//! How many requests had each combination of TTFT, TPOT and latency.
//!
//! An SLO limits the three at once, which their separate histograms cannot judge. A time is rounded
//! up to three significant digits, and a step is the number of such a value. Every tenth step has
//! two digits, so limits as people write them still lie between steps when those are widened.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

/// Steps are widened whenever there are more combinations than this.
const MAX_COMBINATIONS: usize = 16_384;
/// Each is a multiple of the one before.
const WIDTHS: [u16; 4] = [1, 10, 20, 100];
const STEPS_PER_DECADE: u16 = 900;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Listed", into = "Listed")]
pub struct TimeCounts {
    /// An index into `WIDTHS`.
    widened: usize,
    counts: BTreeMap<[u16; 3], u64>,
}

#[derive(Serialize, Deserialize)]
struct Listed(usize, Vec<([u16; 3], u64)>);

impl TimeCounts {
    /// A request's TTFT, TPOT and latency. One that it does not have is within any limit.
    pub fn record(&mut self, times: [Option<Duration>; 3]) {
        self.add(times.map(|time| time.map_or(0, step)), 1);
    }

    pub fn merge(&mut self, other: &Self) {
        while self.widened < other.widened {
            self.widen();
        }
        other.counts().for_each(|(steps, count)| self.add(steps, count));
    }

    /// Each combination, by the last of the [`Self::width`] steps that each of its times may have had.
    pub fn counts(&self) -> impl Iterator<Item = ([u16; 3], u64)> {
        self.counts.iter().map(|(steps, count)| (*steps, *count))
    }

    pub fn width(&self) -> u16 {
        WIDTHS[self.widened]
    }

    /// The longest time of a step, in microseconds.
    pub fn micros(step: u16) -> f64 {
        let decade = step.saturating_sub(101) / STEPS_PER_DECADE;
        f64::from(step - decade * STEPS_PER_DECADE) * 10_f64.powi(decade.into())
    }

    fn add(&mut self, steps: [u16; 3], count: u64) {
        let width = self.width();
        let steps = steps.map(|step| step.checked_next_multiple_of(width).unwrap_or(step));
        *self.counts.entry(steps).or_default() += count;
        if self.counts.len() > MAX_COMBINATIONS && self.widened + 1 < WIDTHS.len() {
            self.widen();
        }
    }

    fn widen(&mut self) {
        self.widened += 1;
        for (steps, count) in std::mem::take(&mut self.counts) {
            self.add(steps, count);
        }
    }
}

fn step(time: Duration) -> u16 {
    let (mut digits, mut decade) = (time.as_nanos().div_ceil(1000), 0);
    while digits > 1000 {
        (digits, decade) = (digits.div_ceil(10), decade + 1);
    }
    decade * STEPS_PER_DECADE + digits as u16
}

impl From<TimeCounts> for Listed {
    fn from(times: TimeCounts) -> Self {
        Self(times.widened, times.counts.into_iter().collect())
    }
}

impl From<Listed> for TimeCounts {
    fn from(Listed(widened, counts): Listed) -> Self {
        Self { widened: widened.min(WIDTHS.len() - 1), counts: counts.into_iter().collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_rounded_up_to_three_digits() {
        for (micros, rounded) in [
            (0, 0.0),
            (1000, 1e3),
            (1001, 1010.0),
            (300_000, 3e5),
            (300_001, 301e3),
            (9_999_999, 1e7),
        ] {
            assert_eq!(TimeCounts::micros(step(Duration::from_micros(micros))), rounded);
        }
    }

    #[test]
    fn many_different_requests_are_all_counted_in_bounded_memory() {
        let mut times = TimeCounts::default();
        for number in 0..20_000 {
            times
                .record([number % 701, number % 89, 900].map(|ms| Some(Duration::from_millis(ms))));
        }
        let mut merged = TimeCounts::default();
        merged.merge(&serde_json::from_value(serde_json::json!(times)).unwrap());
        assert!(merged == times && merged.width() > 1 && merged.counts.len() <= MAX_COMBINATIONS);
        assert_eq!(merged.counts.values().sum::<u64>(), 20_000);
    }
}
