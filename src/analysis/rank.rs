//! Puts the candidates of each variant and scenario in order of their scores, or of what they
//! cost at a target rate.

use super::{
    caveats, exclusions, frontier,
    grouping::{TrialPoint, grouped},
    load_level::LoadLevel,
    ranking::Ranking,
    score::{CandidateScore, Denominator},
    sections::{section_variant, sections},
    sizing, sizing_words,
};
use crate::api::{spec::Objective, status::Trial};

/// One for each ranking section that has a winner.
pub fn rankings<'a>(trials: &[&'a Trial], objective: &Objective) -> Vec<Ranking<'a>> {
    let sections = sections(trials, objective);
    sections.iter().filter_map(|entries| rank(entries, trials, objective)).collect()
}

pub(super) fn rank<'a>(
    entries: &[TrialPoint<'a>],
    trials: &[&Trial],
    objective: &Objective,
) -> Option<Ranking<'a>> {
    let (trial, point) = *entries.first()?;
    let denominator = Denominator::new(objective, entries);
    let candidates = grouped(entries.iter().copied(), |(trial, _)| &trial.spec.candidate);
    let mut scores: Vec<CandidateScore<'a>> =
        candidates.iter().filter_map(|entries| CandidateScore::of(entries, denominator)).collect();
    scores.sort_by(|a, b| b.score.total_cmp(&a.score));
    CandidateScore::pool_variances(&mut scores);
    sizing::order_by_expense(&mut scores, objective);
    let (best, others) = scores.split_first_mut()?;
    for other in others {
        other.compare_with(best, objective.tie_margin());
    }
    sizing::untie_the_dearer(&mut scores, objective);
    let curves: Vec<_> = candidates.iter().map(|entries| LoadLevel::all(entries)).collect();
    let mut ranking = Ranking {
        variant: section_variant(trial, objective),
        scenario: &point.scenario,
        api: point.api,
        ranked_by: denominator.rank_by,
        under_slo: entries.iter().any(|(_, point)| point.slo.is_some()),
        device: objective.device.unwrap_or("GPU"),
        excluded: exclusions::of(entries, &scores, trials, objective),
        scores,
        frontier: frontier::of(&curves, objective),
        curves,
        caveats: Vec::new(),
    };
    ranking.caveats = caveats::of(&ranking, entries, trials, objective);
    ranking.caveats.extend(sizing_words::caveats(&ranking));
    Some(ranking)
}
