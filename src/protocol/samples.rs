//! Durations in a histogram that can be sent and merged.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::api::status::{Percentiles, rounded};

/// Percentiles are good to 0.1%; the mean is exact.
const SIGNIFICANT_DIGITS: u8 = 3;

/// Microseconds, in memory that does not grow with their number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Sparse", into = "Sparse")]
pub struct Samples {
    /// Made on the first sample, since many of these stay empty.
    histogram: Option<Histogram<u64>>,
    sum: u64,
}

#[derive(Serialize, Deserialize)]
struct Sparse {
    sum: u64,
    /// Pairs of a value and its count.
    buckets: Vec<(u64, u64)>,
}

impl Samples {
    pub fn record(&mut self, duration: Duration) {
        let micros = u64::try_from(duration.as_micros()).unwrap_or(u64::MAX);
        self.add(micros, 1);
        self.sum = self.sum.saturating_add(micros);
    }

    pub fn merge(&mut self, other: &Self) {
        if self.histogram.is_none() {
            // Much faster than a search for the buckets in use.
            self.histogram.clone_from(&other.histogram);
        } else {
            other.buckets().for_each(|(micros, count)| self.add(micros, count));
        }
        self.sum = self.sum.saturating_add(other.sum);
    }

    pub fn milliseconds(&self) -> Option<Percentiles> {
        let histogram = self.histogram.as_ref().filter(|histogram| !histogram.is_empty())?;
        let at = |quantile| {
            rounded(histogram.median_equivalent(histogram.value_at_quantile(quantile)) as f64 / 1e3)
        };
        let mean = rounded(self.sum as f64 / histogram.len() as f64 / 1e3);
        Some(Percentiles {
            mean,
            p50: Some(at(0.5)),
            p90: Some(at(0.9)),
            p95: Some(at(0.95)),
            p99: Some(at(0.99)),
        })
    }

    /// The sum of what each sample has over `tolerance`.
    pub fn total_over(&self, tolerance: Duration) -> Duration {
        let over = |(micros, count): (u64, u64)| {
            micros.saturating_sub(tolerance.as_micros() as u64).saturating_mul(count)
        };
        Duration::from_micros(self.buckets().map(over).fold(0, u64::saturating_add))
    }

    fn add(&mut self, micros: u64, count: u64) {
        if self.histogram.is_none() {
            self.histogram = Histogram::new(SIGNIFICANT_DIGITS).ok();
        }
        if let Some(histogram) = &mut self.histogram
            && histogram.record_n(micros, count).is_err()
        {
            histogram.saturating_record_n(micros, count);
        }
    }

    fn buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        let recorded = self.histogram.iter().flat_map(Histogram::iter_recorded);
        recorded.map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value()))
    }
}

impl From<Samples> for Sparse {
    fn from(samples: Samples) -> Self {
        Self { sum: samples.sum, buckets: samples.buckets().collect() }
    }
}

impl From<Sparse> for Samples {
    fn from(sparse: Sparse) -> Self {
        let mut samples = Self { histogram: None, sum: sparse.sum };
        sparse.buckets.into_iter().for_each(|(micros, count)| samples.add(micros, count));
        samples
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_merged_over_the_wire_and_not_averaged() {
        let sent = |millis: &[u64]| -> Samples {
            let mut samples = Samples::default();
            millis.iter().for_each(|&millis| samples.record(Duration::from_millis(millis)));
            serde_json::from_str(&serde_json::to_string(&samples).unwrap()).unwrap()
        };
        let mut all = sent(&[10; 95]);
        all.merge(&sent(&[1000; 5]));
        let merged = all.milliseconds().unwrap();
        assert_eq!(merged.mean, 59.5);
        assert!(
            (merged.p90.unwrap() - 10.0).abs() < 0.01 && (merged.p99.unwrap() - 1000.0).abs() < 1.0,
            "{merged:?}"
        );
    }

    #[test]
    fn no_samples_give_no_figures() {
        assert_eq!(Samples::default().milliseconds(), None);
    }
}
