//! Work done over time, in a fixed number of buckets that widen as a point goes on.
//!
//! Times are seconds from the timeline's start.

use std::ops::Range;

use serde::{Deserialize, Serialize};

const BUCKETS: usize = 256;
const INITIAL_WIDTH: f64 = 0.001;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// How often the buckets have doubled in width.
    doublings: u8,
    buckets: Vec<Bucket>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Bucket {
    /// Each request, and its output tokens or inputs, are spread over the time in which they were served.
    requests: f64,
    tokens: f64,
    /// The requests that were sent in this bucket, and the sum of their waits.
    sent: f64,
    wait: f64,
}

impl Timeline {
    fn width(&self) -> f64 {
        INITIAL_WIDTH * 2_f64.powi(self.doublings.into())
    }

    /// A request that was sent at `sent`, and saw the first sign of its reply after `wait`.
    pub fn record_wait(&mut self, sent: f64, wait: f64) {
        self.spread(&(sent..sent), |bucket, _| {
            (bucket.sent, bucket.wait) = (bucket.sent + 1.0, bucket.wait + wait)
        });
    }

    /// A `share` of a request that has `tokens` in all, which was served during `span`.
    pub fn record_work(&mut self, span: &Range<f64>, share: f64, tokens: f64) {
        self.spread(span, |bucket, part| {
            bucket.requests += share * part;
            bucket.tokens += tokens * share * part;
        });
    }

    fn widen_to(&mut self, end: f64) {
        while end >= self.width() * BUCKETS as f64 {
            let add = |a: Bucket, b: &Bucket| Bucket {
                requests: a.requests + b.requests,
                tokens: a.tokens + b.tokens,
                sent: a.sent + b.sent,
                wait: a.wait + b.wait,
            };
            self.buckets = self
                .buckets
                .chunks(2)
                .map(|pair| pair.iter().fold(Bucket::default(), add))
                .collect();
            self.doublings += 1;
        }
    }

    fn spread(&mut self, span: &Range<f64>, add: impl Fn(&mut Bucket, f64)) {
        self.widen_to(span.end);
        let width = self.width();
        let (first, last) = ((span.start / width) as usize, (span.end / width) as usize);
        self.buckets.resize(self.buckets.len().max(last + 1), Bucket::default());
        for index in first..=last {
            add(
                &mut self.buckets[index],
                if first == last {
                    1.0
                } else {
                    overlap(index, width, span) / (span.end - span.start)
                },
            );
        }
    }

    pub fn has_work(&self) -> bool {
        self.buckets.iter().any(|bucket| bucket.requests > 0.0)
    }

    /// The requests and tokens that were served between two times.
    pub fn work(&self, from: f64, to: f64) -> (f64, f64) {
        let width = self.width();
        self.buckets.iter().enumerate().fold((0.0, 0.0), |(requests, tokens), (index, bucket)| {
            let share = overlap(index, width, &(from..to)) / width;
            (requests + bucket.requests * share, tokens + bucket.tokens * share)
        })
    }

    /// The mean wait of the first third of the requests, and of the last third.
    pub fn wait_trend(&self) -> Option<(f64, f64)> {
        let third = self.buckets.iter().map(|bucket| bucket.sent).sum::<f64>() / 3.0;
        let mean = |buckets: &mut dyn Iterator<Item = &Bucket>| {
            let mut sums = buckets.scan((0.0, 0.0), |sums, bucket| {
                *sums = (sums.0 + bucket.sent, sums.1 + bucket.wait);
                Some(*sums)
            });
            sums.find(|(sent, _)| *sent >= third.max(1.0)).map(|(sent, wait)| wait / sent)
        };
        mean(&mut self.buckets.iter()).zip(mean(&mut self.buckets.iter().rev()))
    }
}

fn overlap(index: usize, width: f64, span: &Range<f64>) -> f64 {
    let start = index as f64 * width;
    (span.end.min(start + width) - span.start.max(start)).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_and_their_times_are_kept_as_the_buckets_widen() {
        let mut timeline = Timeline::default();
        // Ten requests a second for 1,000 s, each lasting 2 s.
        for start in (0..10_000).map(|request| f64::from(request) / 10.0) {
            timeline.record_work(&(start..start + 2.0), 1.0, 50.0);
            timeline.record_wait(start, 2.0);
        }
        let ((all, _), (requests, tokens)) =
            (timeline.work(0.0, 2000.0), timeline.work(100.0, 900.0));
        assert!(timeline.buckets.len() <= BUCKETS && (all - 10_000.0).abs() < 1e-6);
        assert!(
            (requests - 8000.0).abs() < 1.0 && (tokens - 400_000.0).abs() < 50.0,
            "{requests} {tokens}"
        );
        let (first, last) = timeline.wait_trend().unwrap();
        assert!((first - 2.0).abs() < 1e-9 && (last - 2.0).abs() < 1e-9);
    }
}
