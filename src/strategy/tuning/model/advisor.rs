//! Chooses the trials that are expected to improve the answer most for their GPU time.

use std::collections::HashMap;

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::{
    inputs::{Axis, Choice, Observation, Outcome},
    scores::{Prediction, Sample, ScoreModel},
    starts::StartModel,
};

/// Only this many of the most promising candidates are judged again for each further trial of a round.
const SHORTLIST: usize = 100;
/// A trial fills free GPUs only if it is worth this share of the best that does not fit.
const MIN_SHARE_OF_THE_BEST: f64 = 0.3;
/// A model that has seen few trials is too sure. So this often, a trial is taken to move a score by
/// this many times what the model expects.
const CHANCE_OF_SURPRISE: f64 = 0.1;
const SIZE_OF_SURPRISE: f64 = 3.0;
/// A finalist is worth only what it gains beyond this share, so that equals are not all confirmed.
const MARGIN_OF_A_FINALIST: f64 = 0.01;

/// How the leader's predicted score changes with one axis.
pub struct Effect {
    pub axis: usize,
    pub best: usize,
    pub worst: usize,
    pub loss: f64,
}

pub struct Advisor<'a> {
    observations: &'a [Observation],
    scores: ScoreModel<'a>,
    starts: StartModel<'a>,
    /// By ranking, the score that the model calls 1.
    units: HashMap<usize, f64>,
}

impl<'a> Advisor<'a> {
    pub fn new(axes: &'a [Axis], observations: &'a [Observation]) -> Self {
        let mut units = HashMap::new();
        for (seen, score) in observations.iter().filter_map(|seen| Some((seen, seen.score()?))) {
            let best: &mut (bool, f64) = units.entry(seen.choice.ranking).or_insert((false, 0.0));
            if score > 0.0 && (!seen.is_full_size, score) > *best {
                *best = (!seen.is_full_size, score);
            }
        }
        let units: HashMap<usize, f64> = units
            .into_iter()
            .filter(|(_, best)| best.1 > 0.0)
            .map(|(ranking, best)| (ranking, best.1))
            .collect();
        let sample = |seen: &Observation| {
            let value = seen.score()? / units.get(&seen.choice.ranking)?;
            Some(Sample { choice: seen.choice.clone(), is_full_size: seen.is_full_size, value })
        };
        let scores = ScoreModel::fit(axes, observations.iter().filter_map(sample).collect());
        Self { observations, scores, starts: StartModel::fit(axes, observations), units }
    }

    pub fn chance_to_run(&self, choice: &Choice) -> f64 {
        self.starts.chance(choice)
    }

    /// The candidates that have had a score in every trial, the best by prediction first.
    pub fn leaders(&self, ranking: usize) -> Vec<Choice> {
        let own = || self.observations.iter().filter(|seen| seen.choice.ranking == ranking);
        let mut each = Vec::from_iter(own().map(|seen| &seen.choice));
        each.retain(|choice| {
            let known = || {
                own().filter(|seen| seen.choice.id == choice.id && seen.outcome != Outcome::Unknown)
            };
            known().next().is_some() && known().all(Observation::is_usable)
        });
        each.sort_by_key(|choice| choice.id);
        each.dedup_by_key(|choice| choice.id);
        let mut each =
            Vec::from_iter(each.into_iter().map(|it| (it, self.scores.predict(it).mean())));
        let cost =
            |(choice, mean): &(&Choice, f64)| choice.cost(mean * self.unit(choice)).unwrap_or(0.0);
        each.sort_by(|a, b| cost(a).total_cmp(&cost(b)).then(b.1.total_cmp(&a.1)));
        each.into_iter().map(|(choice, _)| choice.clone()).collect()
    }

    /// Those of `pool` to screen side by side, which together take at most `room` full-size trials' GPUs.
    /// Each is expected to add at least `min_gain` to the score of `leader`, for a full-size trial's GPUs.
    pub fn screening_round(
        &self,
        leader: &Choice,
        pool: &[Choice],
        mut room: f64,
        min_gain: f64,
        most: usize,
    ) -> Vec<Choice> {
        let mut shortlist =
            Vec::from_iter(pool.iter().map(|choice| (choice, self.starts.chance(choice), 0.0)));
        let (mut scores, mut round) = (self.scores.clone(), Vec::new());
        while round.len() < most {
            let rival = scores.predict(leader);
            for (choice, chance, worth) in &mut shortlist {
                let gain = self.gain(&scores, &scores.predict(choice), &rival, false);
                // The chance counts twice, since scores are predicted to go on rising where servers fail.
                // The root, since a small trial takes as long as a large one, and delays the next round.
                *worth = chance.powi(2) * gain / choice.share.sqrt();
            }
            shortlist.sort_by(|a, b| b.2.total_cmp(&a.2));
            shortlist.truncate(SHORTLIST);
            // A much worse trial is not worth running only because it fits beside the others.
            let least =
                min_gain.max(MIN_SHARE_OF_THE_BEST * shortlist.first().map_or(0.0, |best| best.2));
            let next = shortlist
                .iter()
                .position(|(choice, _, worth)| *worth >= least && choice.share <= room + 1e-9);
            let Some((choice, ..)) = next.map(|place| shortlist.remove(place)) else { break };
            scores.suppose(choice);
            room -= choice.share;
            round.push(choice.clone());
        }
        round
    }

    /// Of `screened`, the one whose trial at full size is expected to add most to the score of
    /// `leader`, and that gain.
    pub fn challenger<'c>(
        &self,
        leader: &Choice,
        screened: &'c [Choice],
    ) -> Option<(&'c Choice, f64)> {
        let rival = self.scores.predict(leader);
        let gain =
            |choice| (choice, self.gain(&self.scores, &self.scores.predict(choice), &rival, true));
        screened.iter().map(gain).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// For each axis on which a trial has measured another value than the leader's. `with` gives the
    /// leader with one value changed, unless there is no such candidate.
    pub fn effects(
        &self,
        leader: &Choice,
        with: impl Fn(usize, usize) -> Option<Choice>,
    ) -> Vec<Effect> {
        let best = self.scores.predict(leader).mean();
        let effect = |axis: usize| {
            let measured = self.observations.iter().filter(|seen| seen.score().is_some());
            let mut values = Vec::from_iter(measured.map(|seen| seen.choice.values[axis]));
            values.sort_unstable();
            values.dedup();
            let others = values.into_iter().filter(|value| *value != leader.values[axis]);
            let each = others
                .filter_map(|value| Some((value, self.scores.predict(&with(axis, value)?).mean())));
            let (worst, mean) = each.min_by(|a, b| a.1.total_cmp(&b.1))?;
            Some(Effect {
                axis,
                best: leader.values[axis],
                worst,
                loss: (1.0 - mean / best).clamp(0.0, 1.0),
            })
        };
        let mut effects = Vec::from_iter((0..leader.values.len()).filter_map(effect));
        effects.sort_by(|a, b| b.loss.total_cmp(&a.loss));
        effects
    }

    /// How much a trial of `own` is expected to improve on `rival`, as a share of the best score.
    fn gain(
        &self,
        scores: &ScoreModel<'_>,
        own: &Prediction,
        rival: &Prediction,
        is_full_size: bool,
    ) -> f64 {
        let (normal, contrasts) = (Normal::standard(), scores.contrasts(own, rival, is_full_size));
        let unit = self.unit(&own.choice);
        let each = contrasts.iter().map(|contrast| {
            let margin = if is_full_size { MARGIN_OF_A_FINALIST } else { 0.0 };
            let lead = contrast.own
                - margin
                - own.choice.score_to_beat(&rival.choice, contrast.rival * unit) / unit;
            let at = |deviation: f64| {
                let ratio = (lead / deviation.max(1e-9)).max(-30.0);
                deviation * (normal.pdf(ratio) + ratio * normal.cdf(ratio))
            };
            (1.0 - CHANCE_OF_SURPRISE) * at(contrast.deviation)
                + CHANCE_OF_SURPRISE * at(SIZE_OF_SURPRISE * contrast.deviation)
        });
        each.sum::<f64>() / contrasts.len() as f64
    }

    fn unit(&self, choice: &Choice) -> f64 {
        self.units.get(&choice.ranking).copied().unwrap_or(1.0)
    }
}
