//! Work done over time, in a fixed number of buckets that widen as a point goes on.

use std::ops::Range;

use serde::{Deserialize, Serialize};

const BUCKETS: usize = 256;
const FIRST_WIDTH: f64 = 0.001;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// How often the buckets have doubled in width.
    doublings: u8,
    buckets: Vec<Bucket>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Bucket {
    /// Each request is spread over its lifetime, and its tokens over their generation.
    requests: f64,
    tokens: f64,
    /// The requests that were sent in this bucket, and the sum of their waits.
    sent: f64,
    wait: f64,
}

impl Timeline {
    fn width(&self) -> f64 {
        FIRST_WIDTH * 2_f64.powi(self.doublings.into())
    }

    /// Times are seconds from the timeline's start. `wait` is until the first sign of the reply.
    pub fn record(&mut self, lifetime: Range<f64>, generation: Range<f64>, tokens: f64, wait: f64) {
        while lifetime.end.max(generation.end) >= self.width() * BUCKETS as f64 {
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
        self.spread(&generation, |bucket, share| bucket.tokens += tokens * share);
        self.spread(&lifetime, |bucket, share| bucket.requests += share);
        self.spread(&(lifetime.start..lifetime.start), |bucket, _| {
            (bucket.sent, bucket.wait) = (bucket.sent + 1.0, bucket.wait + wait)
        });
    }

    fn spread(&mut self, span: &Range<f64>, add: impl Fn(&mut Bucket, f64)) {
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
    fn work_is_kept_whole_and_in_its_place_as_the_buckets_widen() {
        let mut timeline = Timeline::default();
        // Ten requests a second for 1,000 s, each lasting 2 s.
        for start in (0..10_000).map(|request| f64::from(request) / 10.0) {
            timeline.record(start..start + 2.0, start + 1.0..start + 2.0, 50.0, 2.0);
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
