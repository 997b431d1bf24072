//! What can already be said of a point that is running, or of a candidate that is not finished.

use std::{collections::HashMap, ops::RangeInclusive};

use super::{
    intervals, ranking::Ranking, sample::Sample, score::CandidateScore, sizing, statistics,
};
use crate::{
    api::{
        spec::{Api, Objective, RankBy},
        status::Point,
    },
    protocol::{Rounds, Work},
};

/// The share by which a server's throughput may differ from one start to the next. A candidate is
/// dropped only if it still loses when it gains this much and the leader loses this much.
const RESTART_ERROR: f64 = 0.05;

/// A closed loop's score so far.
pub struct Estimate {
    pub range: RangeInclusive<f64>,
    /// How far from the truth the point's figure may be if it ends with this round, as a share.
    pub relative_error: f64,
}

/// None until every loop has two rounds.
pub fn estimate(loops: &[&Rounds], api: Api, under_slo: bool) -> Option<Estimate> {
    let amount = if under_slo { |work: &Work| work.good } else { intervals::served(api) };
    let rates = intervals::batch_rates(loops, amount);
    let (range, mean) = (statistics::of_mean(&rates)?, statistics::mean(&rates)?);
    // The first requests to end are the short ones, so the first rounds say little if lengths vary.
    let slots: f64 = loops.iter().map(|rounds| f64::from(rounds.slots)).sum();
    let all: Work = loops.iter().flat_map(|rounds| &rounds.batches).copied().sum();
    let spread = (all.squared_seconds * all.requests / all.seconds.powi(2) - 1.0).max(0.0).sqrt();
    let bias = spread * (2.0 * slots.ln()).sqrt() / (all.requests / slots + 1.0);
    Some(Estimate { relative_error: f64::max(range.end() / mean - 1.0, bias), range })
}

/// The most that a search may still find, once it has a rate that passed and one that failed.
pub fn search_ceiling<'a>(points: impl Iterator<Item = &'a Point>) -> Option<f64> {
    let sample = Sample::best(&Vec::from_iter(points))?;
    // A rate that the client could not send says nothing about the server.
    sample.failed.filter(|point| point.valid && point.search.is_some())?;
    Some(sample.point.load.level() * sample.range?.end())
}

impl<'a> Ranking<'a> {
    /// The candidate with the highest lower bound, if a candidate whose score is at most `ceiling` can neither win nor tie.
    pub fn beats(&self, ceiling: f64, objective: &Objective) -> Option<&CandidateScore<'a>> {
        // A sizing pays for whole replicas, so a lower score that fills its own can cost less.
        let floors = self.scores.iter().filter_map(|scored| {
            let used = scored.sizing.map_or(1.0, sizing::used_share);
            Some((scored, scored.envelope.as_ref()?.start() * used))
        });
        let (leader, floor) = floors
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|_| !self.mixes_gpu_models(objective) && self.scores_decide(objective))?;
        let floor = floor * (1.0 - RESTART_ERROR) * (1.0 - objective.tie_margin());
        (ceiling * (1.0 + RESTART_ERROR) < floor).then_some(leader)
    }

    /// False if candidates are ranked by a sizing's cost, and scored by something else.
    fn scores_decide(&self, objective: &Objective) -> bool {
        objective.target_rate.is_none()
            || match self.ranked_by {
                RankBy::Cost => true,
                RankBy::Gpu => !objective.has_variant_prices(),
                RankBy::Energy => false,
            }
    }

    /// The leader, if more repeats of this candidate cannot change the answer.
    pub fn leader_clearly_ahead_of(
        &self,
        candidate: &str,
        objective: &Objective,
    ) -> Option<&CandidateScore<'a>> {
        let scored = self.score_of(candidate)?;
        self.beats(
            *scored.envelope.as_ref().filter(|_| !scored.tied && !scored.undecided)?.end(),
            objective,
        )
    }

    /// The GPU models that its scores were measured on, each with [`Objective::hardware_of`] its variant.
    pub fn gpu_models(
        &self,
        objective: &Objective,
    ) -> impl Iterator<Item = (Option<&'a str>, &'a String)> {
        self.scores.iter().flat_map(move |scored| {
            let hardware = objective.hardware_of(&scored.trial.spec.variant);
            let models = scored.points.iter().flat_map(|point| &point.gpu_models);
            models.map(move |model| (hardware, model))
        })
    }

    /// Whether candidates that are meant to have the same GPUs were measured on different models.
    fn mixes_gpu_models(&self, objective: &Objective) -> bool {
        let mut first = HashMap::new();
        self.gpu_models(objective)
            .any(|(hardware, model)| *first.entry(hardware).or_insert(model) != model)
    }
}
