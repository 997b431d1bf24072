//! One candidate's score, and its confidence interval.

use std::ops::RangeInclusive;

use super::{
    cost::cost_per_hour,
    grouping::{TrialPoint, by_load, by_repeat},
    load_level::mean_of,
    sample::Sample,
    statistics,
};
use crate::api::{
    spec::{Objective, RankBy},
    status::{Basis, DeploymentSize, Interval, Point, Trial, rounded},
};

/// What work is divided by to make a score.
#[derive(Clone, Copy)]
pub(super) struct Denominator<'a> {
    pub rank_by: RankBy,
    objective: &'a Objective,
}

impl<'a> Denominator<'a> {
    pub fn new(objective: &'a Objective, section: &[TrialPoint<'_>]) -> Self {
        let has_energy =
            section.iter().any(|(_, point)| point.score().and(point.energy_joules).is_some());
        let asked = objective.rank_by.filter(|asked| *asked != RankBy::Energy || has_energy);
        Self { rank_by: asked.unwrap_or_default(), objective }
    }

    fn spent(self, (trial, point): TrialPoint<'_>) -> Option<f64> {
        spent_per_second(self.rank_by, self.objective, trial, point)
    }
}

/// GPU-seconds, joules or money, per second of the point.
pub fn spent_per_second(
    rank_by: RankBy,
    objective: &Objective,
    trial: &Trial,
    point: &Point,
) -> Option<f64> {
    match rank_by {
        RankBy::Gpu => Some(f64::from(trial.spec.layout.gpus())),
        RankBy::Energy => point.energy_joules.map(|joules| joules / point.duration_seconds),
        RankBy::Cost => cost_per_hour(objective, &trial.spec).map(|cost| cost / 3600.0),
    }
    .filter(|spent| spent.is_normal())
}

/// A candidate at the load where it did best.
pub struct CandidateScore<'a> {
    /// Its first repeat.
    pub trial: &'a Trial,
    /// One for each repeat. On a ladder or in a search, each repeat has a load of its own.
    pub points: Vec<&'a Point>,
    /// The mean of [`Point::score`] over the candidate's GPUs.
    pub per_gpu: f64,
    /// What it is ranked by.
    pub score: f64,
    pub interval: Option<Interval>,
    /// From the lowest end of any repeat's own interval to the highest, which more repeats hardly move.
    pub envelope: Option<RangeInclusive<f64>>,
    /// Whether it is near the best, and not far enough behind to tell them apart.
    pub tied: bool,
    /// Whether it is far behind the best, but too little was measured to rule it out.
    pub undecided: bool,
    /// Of the GPUs that it was measured on.
    pub cost_per_hour: Option<f64>,
    /// For the objective's target rate.
    pub sizing: Option<DeploymentSize>,
    /// Each repeat's score.
    repeat_scores: Vec<f64>,
    /// The narrowest that the interval across restarts may be, as multiples of the score. Repeats of a
    /// search often end on the same rate, which does not make it exact. None if a search found no limit.
    min_range: Option<RangeInclusive<f64>>,
}

impl<'a> CandidateScore<'a> {
    /// `entries` is every point of one candidate in one scenario.
    pub(super) fn of(entries: &[TrialPoint<'a>], denominator: Denominator<'_>) -> Option<Self> {
        if entries.iter().any(|(_, point)| point.search.is_some() || point.purpose.is_some()) {
            return Self::over(best_of_each_repeat(entries)?, denominator);
        }
        let at_load = |repeats: Vec<TrialPoint<'a>>| {
            let samples = repeats.into_iter().map(|(trial, point)| (trial, Sample::at(point)));
            Self::over(samples.collect(), denominator)
        };
        by_load(entries).into_iter().filter_map(at_load).max_by(|a, b| a.score.total_cmp(&b.score))
    }

    /// None unless every repeat has a score: a load that met the SLO once in three is no answer.
    fn over(samples: Vec<(&'a Trial, Sample<'a>)>, denominator: Denominator<'_>) -> Option<Self> {
        let score = |(trial, sample): &(&Trial, Sample<'_>)| {
            Some(sample.point.score()? / denominator.spent((trial, sample.point))?)
        };
        let repeat_scores: Vec<f64> = samples.iter().map(score).collect::<Option<_>>()?;
        let (trial, first) = samples.first()?;
        let ranges: Option<Vec<_>> =
            samples.iter().map(|(_, sample)| sample.range.clone()).collect();
        let envelope = ranges.as_ref().and_then(|ranges| {
            let each = ranges.iter().zip(&repeat_scores);
            let each = each.map(|(range, score)| range.start() * score..=range.end() * score);
            each.reduce(|a, b| a.start().min(*b.start())..=a.end().max(*b.end()))
        });
        let min_range = match first.point.search {
            Some(_) => ranges.as_deref().and_then(range_of_mean),
            None => Some(1.0..=1.0),
        };
        let points = Vec::from_iter(samples.iter().map(|(_, sample)| sample.point));
        let mut scored = Self {
            per_gpu: mean_of(&points, Point::score)? / f64::from(trial.spec.layout.gpus().max(1)),
            score: rounded(statistics::mean(&repeat_scores)?),
            interval: envelope.clone().map(|range| Interval::new(range, Basis::WithinRun)),
            cost_per_hour: cost_per_hour(denominator.objective, &trial.spec),
            sizing: None,
            trial,
            points,
            envelope,
            tied: false,
            undecided: false,
            repeat_scores,
            min_range,
        };
        if let Some(range) = statistics::of_mean(&scored.repeat_scores) {
            scored.set_interval_across_restarts(range);
        }
        Some(scored)
    }

    fn set_interval_across_restarts(&mut self, range: RangeInclusive<f64>) {
        self.interval = self.min_range.as_ref().map(|min| {
            let (low, high) = (min.start() * self.score, min.end() * self.score);
            Interval::new(range.start().min(low)..=range.end().max(high), Basis::AcrossRestarts)
        });
    }

    /// Two repeats say little about their variance, so such candidates use the pooled variance of all.
    pub(super) fn pool_variances(all: &mut [Self]) {
        let logs = |scored: &Self| scored.repeat_scores.iter().map(|score| score.ln()).collect();
        let Some(half_width) = statistics::pooled_half_width(&Vec::from_iter(all.iter().map(logs)))
        else {
            return;
        };
        let factor = (half_width / 2_f64.sqrt()).exp();
        for scored in all.iter_mut().filter(|scored| scored.repeat_scores.len() == 2) {
            scored.set_interval_across_restarts(scored.score / factor..=scored.score * factor);
        }
    }

    /// A figure's mean over the repeats that have it.
    pub fn mean(&self, figure: impl Fn(&Point) -> Option<f64>) -> Option<f64> {
        mean_of(&self.points, figure)
    }

    /// The point to deploy for: of the loads that its repeats found, the lowest.
    pub fn point(&self) -> Option<&'a Point> {
        self.points.iter().copied().min_by(|a, b| a.load.level().total_cmp(&b.load.level()))
    }
}

/// The range of the mean of repeats that each have such a range.
fn range_of_mean(ranges: &[RangeInclusive<f64>]) -> Option<RangeInclusive<f64>> {
    let mean = |end: fn(&RangeInclusive<f64>) -> &f64| {
        statistics::mean(&Vec::from_iter(ranges.iter().map(|range| end(range).ln())))
    };
    let (low, high) = (mean(RangeInclusive::start)?, mean(RangeInclusive::end)?);
    let (middle, half_width) =
        (low.midpoint(high), (high - low) / 2.0 / (ranges.len() as f64).sqrt());
    // More repeats do not narrow the step between the rate that passed and the one that failed.
    Some((middle - half_width).min(0.0).exp()..=(middle + half_width).max(2.0 * middle).exp())
}

/// For a concurrency ladder or a rate search. A repeat with no passing load disqualifies the candidate.
fn best_of_each_repeat<'a>(entries: &[TrialPoint<'a>]) -> Option<Vec<(&'a Trial, Sample<'a>)>> {
    let mut repeats = by_repeat(entries);
    repeats.retain(|(_, points)| points.iter().any(|point| !point.blames_the_client()));
    // One that the budget ended half-way counts only if there is no other.
    let is_whole = |(trial, points): &(&Trial, Vec<&Point>)| {
        points.iter().all(|point| !trial.status.ran_out_in(&point.scenario))
    };
    if repeats.iter().any(is_whole) {
        repeats.retain(is_whole);
    }
    let best =
        |(trial, points): &(&'a Trial, Vec<&'a Point>)| Some((*trial, Sample::best(points)?));
    let samples: Vec<(&Trial, Sample<'_>)> = repeats.iter().map(best).collect::<Option<_>>()?;
    // A load that failed in another repeat is not met, so that repeat's best counts in its place.
    let uncontradicted = |(trial, sample): &(&'a Trial, Sample<'a>)| {
        let others = samples.iter().map(|(_, other)| other);
        let lower = others.filter(|other| sample.is_contradicted_by(other));
        let lowest = lower.min_by(|a, b| a.point.load.level().total_cmp(&b.point.load.level()));
        (*trial, lowest.unwrap_or(sample).clone())
    };
    Some(samples.iter().map(uncontradicted).collect())
}
