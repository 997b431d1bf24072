//! Draws the length of a prompt or a reply, so that lengths have the mean that was asked for. Pure.

use std::f64::consts::{PI, SQRT_2};

use rand::RngExt;
use rand_distr::{Distribution, StandardNormal};
use rand_pcg::Pcg64Mcg;
use statrs::function::erf::erfc;

use crate::{
    api::spec::{Family, Tokens},
    protocol::{MAX_TURNS, RequestShape},
    worker::client::random::generator,
};

pub const DEFAULT_OUTPUT_TOKENS: u32 = Tokens::DEFAULT_REPLY;
/// A normal distribution whose mean is fewer deviations than this above zero would have many
/// draws clamped to one token. A lognormal one with the same mean and deviation is used instead.
const MIN_DEVIATIONS_ABOVE_ZERO: f64 = 2.5;
/// Beyond this many deviations, a bound changes no draw.
const MAX_DEVIATIONS: f64 = 8.0;
const BISECTIONS: u32 = 24;
/// The key of a conversation's number of turns. Those of its later turns' lengths follow it.
const TURNS_KEY: u64 = 1 << 40;

/// The input and output tokens of a prompt whose file does not give them.
#[cfg(test)]
pub fn synthetic_lengths(shape: &RequestShape, scenario: usize, number: u64) -> (u32, Option<u32>) {
    turn_lengths(shape, scenario, number, 0)
}

/// The tokens of one turn's new message and of its reply, where no file gives them.
pub fn turn_lengths(
    shape: &RequestShape,
    scenario: usize,
    number: u64,
    turn: u32,
) -> (u32, Option<u32>) {
    let key = if turn == 0 { u64::MAX - 2 } else { TURNS_KEY + u64::from(turn) };
    let mut random = generator([shape.seed.into(), scenario as u64, key, number]);
    let output = shape.output_tokens.map(|tokens| draw(tokens, &mut random));
    (draw(shape.input_tokens, &mut random), output)
}

pub fn synthetic_turns(shape: &RequestShape, scenario: usize, number: u64) -> u32 {
    let random = || generator([shape.seed.into(), scenario as u64, TURNS_KEY, number]);
    shape.turns.map_or(1, |turns| draw(turns, &mut random()).min(MAX_TURNS))
}

pub fn draw(tokens: Tokens, random: &mut Pcg64Mcg) -> u32 {
    let drawn = match tokens {
        Tokens::Fixed(count) => return count,
        Tokens::Drawn(drawn) => drawn,
    };
    let (least, most) = drawn.bounds();
    let (mean, stddev) = (drawn.mean.unwrap_or(1.0), drawn.stddev.unwrap_or(0.0));
    let mut curve = match drawn.family() {
        Family::Uniform => return random.random_range(least..=most),
        Family::Normal if mean >= MIN_DEVIATIONS_ABOVE_ZERO * stddev => {
            Curve { is_log: false, center: mean, spread: stddev }
        }
        Family::Normal | Family::Lognormal => {
            let variance = (stddev / mean).powi(2).ln_1p();
            Curve { is_log: true, center: mean.ln() - variance / 2.0, spread: variance.sqrt() }
        }
    };
    let (low, high) = (f64::from(least), f64::from(most));
    if drawn.min.or(drawn.max).is_some() && stddev > 0.0 && low < mean && mean < high {
        curve = curve.shifted_to(mean, low, high);
    }
    (curve.at(StandardNormal.sample(random)).round() as u32).clamp(least, most)
}

/// A normal distribution, of the length or of its logarithm.
#[derive(Clone, Copy)]
struct Curve {
    is_log: bool,
    center: f64,
    spread: f64,
}

impl Curve {
    fn at(self, deviations: f64) -> f64 {
        let value = self.center + self.spread * deviations;
        if self.is_log { value.exp() } else { value }
    }

    /// The expected amount by which a draw exceeds `level`.
    fn mean_excess(self, level: f64) -> f64 {
        let below = |z: f64| erfc(-z / SQRT_2) / 2.0;
        let Self { center, spread, .. } = self;
        if self.is_log {
            let z = (center - level.ln()) / spread;
            (center + spread * spread / 2.0).exp() * below(z + spread) - level * below(z)
        } else {
            let z = (center - level) / spread;
            (center - level) * below(z) + spread * (-z * z / 2.0).exp() / (2.0 * PI).sqrt()
        }
    }

    /// Moved so that its draws have `mean` once they are brought within `low` and `high`.
    fn shifted_to(self, mean: f64, low: f64, high: f64) -> Self {
        let shifted = |by: f64| Self { center: self.center + by * self.spread, ..self };
        let (mut from, mut to) = (-MAX_DEVIATIONS, MAX_DEVIATIONS);
        for _ in 0..BISECTIONS {
            let middle = from.midpoint(to);
            let curve = shifted(middle);
            if low + curve.mean_excess(low) - curve.mean_excess(high) < mean {
                from = middle;
            } else {
                to = middle;
            }
        }
        shifted(from.midpoint(to))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn draws(written: &Value) -> Vec<f64> {
        let (tokens, mut random) = (Tokens::try_from(written.clone()).unwrap(), generator([1; 4]));
        (0..40_000).map(|_| draw(tokens, &mut random).into()).collect()
    }

    fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
        let count = values.len() as f64;
        values.sum::<f64>() / count
    }

    #[test]
    fn each_distribution_has_its_mean_and_spread() {
        for (written, expected, stddev) in [
            (json!({"min": 100, "max": 300}), 200.0, 58.0),
            (json!({"mean": 500, "stddev": 50}), 500.0, 50.0),
            (json!({"distribution": "lognormal", "mean": 1000, "stddev": 600}), 1000.0, 600.0),
            (json!({"mean": 200, "stddev": 150}), 200.0, 150.0),
        ] {
            let draws = draws(&written);
            let found = mean(draws.iter().copied());
            let spread = mean(draws.iter().map(|draw| (draw - found).powi(2))).sqrt();
            assert!(
                (found / expected - 1.0).abs() < 0.02 && (spread / stddev - 1.0).abs() < 0.05,
                "{written}: {found}, {spread}"
            );
        }
    }

    #[test]
    fn a_wide_or_bounded_distribution_keeps_its_mean() {
        for written in [
            json!({"mean": 200, "stddev": 300}),
            json!({"mean": 200, "stddev": 300, "min": 100}),
            json!({"mean": 200, "stddev": 60, "max": 220}),
            json!({"distribution": "lognormal", "mean": 200, "stddev": 400, "min": 8, "max": 512}),
        ] {
            let draws = draws(&written);
            let found = mean(draws.iter().copied());
            let single = draws.iter().filter(|draw| **draw == 1.0).count();
            assert!((found - 200.0).abs() < 4.0 && single < 40, "{written}: {found}, {single}");
        }
    }
}
