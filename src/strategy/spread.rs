//! How much a scenario's lengths vary, which decides how long its points must be.
//!
//! A spread is the standard deviation of the lengths over their mean: that of prompts or of replies,
//! whichever is larger.

use crate::{
    api::{
        spec::{Family, Tokens},
        status::Point,
    },
    protocol::RequestShape,
};

/// For a dataset, until a point has measured its lengths.
const ASSUMED_SPREAD: f64 = 1.0;
const MAX_SPREAD: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spreads {
    pub overall: f64,
    /// Without the differences between the classes of a mix.
    pub within_classes: f64,
}

impl Spreads {
    /// Where the spec gives them, they are the same for every layout, and so are the points' lengths.
    pub fn of(shape: &RequestShape, measured: &[&Point]) -> Self {
        let is_unknown = |class: &RequestShape| {
            let ends_by_itself =
                class.body.0.get("ignore_eos").is_some_and(|forced| *forced != true);
            class.prompt_file.is_some() || ends_by_itself
        };
        let (overall, within_classes) = if !shape.api.descriptor().has_token_prompts {
            (0.0, 0.0)
        } else if shape.classes().iter().any(is_unknown) {
            let largest = measured.iter().filter(|point| point.figures.requests.ok >= 20);
            let largest = largest.max_by_key(|point| point.figures.requests.ok);
            let spread = largest.and_then(|point| point.length_spread).unwrap_or(ASSUMED_SPREAD);
            (spread, spread)
        } else {
            let prompts = written(shape, |class| {
                let (mean, spread) = mean_and_spread(class.input_tokens);
                let inputs = f64::from(class.inputs_per_request());
                (mean * inputs, spread / inputs.sqrt())
            });
            let replies = written(shape, |class| {
                mean_and_spread(class.output_tokens.unwrap_or(Tokens::Fixed(Tokens::DEFAULT_REPLY)))
            });
            let turns =
                written(shape, |class| mean_and_spread(class.turns.unwrap_or(Tokens::Fixed(1))));
            (prompts.0.max(replies.0).max(turns.0), prompts.1.max(replies.1).max(turns.1))
        };
        Self { overall: overall.min(MAX_SPREAD), within_classes: within_classes.min(MAX_SPREAD) }
    }
}

/// The spread of one of the lengths that the spec gives: overall, and within the classes.
/// `of_class` gives a class's mean and spread.
fn written(shape: &RequestShape, of_class: fn(&RequestShape) -> (f64, f64)) -> (f64, f64) {
    if shape.mix.is_empty() {
        let (_, spread) = of_class(shape);
        return (spread, spread);
    }
    let average = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
        let weighted = |class: &RequestShape| {
            let (mean, spread) = of_class(class);
            class.share() * term(mean, spread)
        };
        shape.mix.iter().map(weighted).sum()
    };
    let overall_mean = average(&|mean, _| mean);
    let within = average(&|mean, spread| (mean * spread).powi(2));
    let between = average(&|mean, _| (mean - overall_mean).powi(2));
    ((within + between).sqrt() / overall_mean, within.sqrt() / overall_mean)
}

fn mean_and_spread(tokens: Tokens) -> (f64, f64) {
    let drawn = match tokens {
        Tokens::Fixed(count) => return (count.into(), 0.0),
        Tokens::Drawn(drawn) => drawn,
    };
    let (least, most) = drawn.bounds();
    match (drawn.family(), drawn.mean.zip(drawn.stddev)) {
        (Family::Normal | Family::Lognormal, Some((mean, stddev))) => (mean, stddev / mean),
        _ => {
            let sum = f64::from(most + least);
            (sum / 2.0, f64::from(most - least) / sum / 3_f64.sqrt())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::planned;

    #[test]
    fn a_mixs_spread_has_the_differences_between_its_classes() {
        let plan = planned(
            "gpus: 1, server: {engine: simulated}, workload: {mix: [
                {name: a, inputTokens: 100}, {name: b, inputTokens: {mean: 300, stddev: 40}}]}",
        );
        let spreads = Spreads::of(&plan.unwrap().trial(0, 0).candidate.shapes(0)[0], &[]);
        // The mean is 200. The variance is 100² between the classes, and 40² ÷ 2 within them.
        assert_eq!(format!("{:.3} {:.3}", spreads.overall, spreads.within_classes), "0.520 0.141");
    }
}
