//! Ranks the candidates of each variant and scenario, and says which the data cannot separate.

use std::collections::{HashMap, HashSet};

use super::{
    caveats, exclusions, frontier,
    standing::{CandidateScore, Level, Scale},
};
use crate::api::{
    spec::{Api, Objective, RankBy},
    status::{Exclusion, FrontierPoint, Phase, Point, Trial},
};

pub struct Ranking<'a> {
    /// None where the variants compete with each other.
    pub variant: Option<&'a str>,
    pub scenario: &'a str,
    pub api: Api,
    /// As asked, unless that is energy and none was measured.
    pub ranked_by: RankBy,
    pub under_slo: bool,
    /// What a score is per, in words. Trials do not record it, so a report sets it from the spec.
    pub device: &'static str,
    /// The best first.
    pub standings: Vec<CandidateScore<'a>>,
    pub excluded: Vec<Exclusion>,
    /// Each candidate's valid loads, lowest first.
    pub curves: Vec<Vec<Level<'a>>>,
    pub frontier: Vec<FrontierPoint>,
    pub caveats: Vec<String>,
}

/// A point and the trial that measured it.
pub(super) type Entry<'a> = (&'a Trial, &'a Point);

/// One for each contest that has a winner.
pub fn rankings<'a>(trials: &[&'a Trial], objective: &Objective) -> Vec<Ranking<'a>> {
    let contests = contests(trials, objective);
    contests.iter().filter_map(|entries| rank(entries, trials, objective)).collect()
}

/// The points that compete with each other.
///
/// Only those of trials that succeeded do, and none of a candidate that crashed or hung in another
/// repeat: that is no answer.
pub(super) fn contests<'a>(trials: &[&'a Trial], objective: &Objective) -> Vec<Vec<Entry<'a>>> {
    let unreliable: HashSet<&String> = trials
        .iter()
        .filter(|trial| trial.status.failure.as_ref().is_some_and(exclusions::disqualifies))
        .map(|trial| &trial.spec.candidate)
        .collect();
    let entries = trials
        .iter()
        .filter(|trial| {
            trial.status.phase == Phase::Succeeded && !unreliable.contains(&trial.spec.candidate)
        })
        .flat_map(|trial| trial.status.points.iter().map(move |point| (*trial, point)))
        .filter(|(_, point)| !point.is_probe());
    // Tokens never compete with clips, even across variants.
    grouped(entries, |(trial, point)| {
        (contest_variant(trial, objective), &point.scenario, point.api.counts_tokens())
    })
}

pub(super) fn contest_variant<'a>(trial: &'a Trial, objective: &Objective) -> Option<&'a str> {
    (objective.across_variants != Some(true)).then_some(&trial.spec.variant)
}

pub(super) fn rank<'a>(
    entries: &[Entry<'a>],
    trials: &[&Trial],
    objective: &Objective,
) -> Option<Ranking<'a>> {
    let (trial, point) = *entries.first()?;
    let scale = Scale::new(objective, entries);
    let candidates = grouped(entries.iter().copied(), |(trial, _)| &trial.spec.candidate);
    let mut standings: Vec<CandidateScore<'a>> =
        candidates.iter().filter_map(|own| CandidateScore::of(own, scale)).collect();
    standings.sort_by(|a, b| b.score.total_cmp(&a.score));
    CandidateScore::pool_spreads(&mut standings);
    let (best, others) = standings.split_first_mut()?;
    for other in others {
        other.compare_with(best, objective.tie_margin());
    }
    let curves: Vec<_> = candidates.iter().map(|own| Level::all(own)).collect();
    let mut ranking = Ranking {
        variant: contest_variant(trial, objective),
        scenario: &point.scenario,
        api: point.api,
        ranked_by: scale.rank_by,
        under_slo: point.slo.is_some(),
        device: "GPU",
        excluded: exclusions::of(entries, &standings, trials, objective),
        standings,
        frontier: frontier::of(&curves),
        curves,
        caveats: Vec::new(),
    };
    ranking.caveats = caveats::of(&ranking, entries, trials, objective);
    Some(ranking)
}

impl Ranking<'_> {
    /// Whether a candidate of this variant belongs to this ranking in this scenario.
    pub fn is_for(&self, variant: &str, scenario: &str, api: Api) -> bool {
        self.variant.is_none_or(|own| own == variant)
            && self.scenario == scenario
            && self.api.counts_tokens() == api.counts_tokens()
    }
}

/// Groups in the order that each key first appears.
pub(super) fn grouped<T, K: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut positions = HashMap::new();
    let mut groups: Vec<Vec<T>> = Vec::new();
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        if position == groups.len() {
            groups.push(Vec::new());
        }
        groups[position].push(item);
    }
    groups
}
