//! How much the lengths of prompts and replies vary.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LengthSpread {
    requests: f64,
    /// Of prompts, and of replies.
    sums: [f64; 2],
    squares: [f64; 2],
}

impl LengthSpread {
    pub fn record(&mut self, input_tokens: f64, output_tokens: f64) {
        let sums = [input_tokens, output_tokens];
        *self = self.merged(Self { requests: 1.0, sums, squares: sums.map(|sum| sum * sum) });
    }

    pub fn merged(self, other: Self) -> Self {
        let add = |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]];
        Self {
            requests: self.requests + other.requests,
            sums: add(self.sums, other.sums),
            squares: add(self.squares, other.squares),
        }
    }

    /// The standard deviation over the mean: that of prompts or of replies, whichever is larger.
    pub fn relative(self) -> Option<f64> {
        let of = |(sum, squares): (f64, f64)| {
            (sum > 0.0).then(|| (squares * self.requests / (sum * sum) - 1.0).max(0.0).sqrt())
        };
        self.sums.into_iter().zip(self.squares).filter_map(of).reduce(f64::max)
    }
}
