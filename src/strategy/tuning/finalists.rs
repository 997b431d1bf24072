//! Which candidates to measure at full size.

use super::{
    history::History,
    model::{Choice, LAYOUT},
    search::Search,
    spending::Durations,
};
use crate::{plan::CandidateId, strategy::cost::Cost};

/// Beyond `tune.finalists`, another is confirmed while it is expected to add this share to the best score.
const MIN_GAIN: f64 = 0.0003;
/// So is one that screened this many times as well as the best has done at full size.
const CONTRADICTION_RATIO: f64 = 1.05;
/// The most that are added in those ways, and the most that may fail.
pub(super) const MAX_ADDED: usize = 4;
const MAX_FAILED: usize = 6;

/// `left` is what the budget has left.
pub fn next(history: &History<'_, '_>, searches: &[Search<'_>], left: Cost) -> Vec<CandidateId> {
    let plan = history.plan;
    let seconds = Durations::of(history).map_or(0.0, |own| own.shortest_full_size);
    let mut round: Vec<CandidateId> = Vec::new();
    for search in searches {
        let has_answer = search.own().any(|seen| seen.is_full_size && seen.is_usable());
        for (place, id) in of_ranking(search).into_iter().enumerate() {
            // Without its first finalist a ranking has no answer, so that gets whatever is left.
            let needed = if has_answer || place > 0 { seconds } else { 0.0 };
            let cost = Cost::of_gpus(plan.spec.gpus, needed)
                .side_by_side(round.len() + 1, plan.parallelism());
            if left.covers(cost) && !round.contains(&id) {
                round.push(id);
            }
        }
    }
    round
}

/// Only as many as can run at once, since each result helps to choose the next.
fn of_ranking(search: &Search<'_>) -> Vec<CandidateId> {
    let Search { history, encoding, advisor, ranking, .. } = *search;
    let has_trial =
        |id: CandidateId| history.entries.iter().any(|it| it.id == id && !it.is_screening());
    if search.needs_no_screening() {
        let all = encoding.pairings(ranking).flat_map(|pairing| pairing.ids());
        return all.filter(|id| !has_trial(*id)).collect();
    }
    let has_result = |choice: &Choice| {
        search
            .own()
            .any(|seen| seen.is_full_size && seen.is_usable() && seen.choice.id == choice.id)
    };
    let (tried, mut screened): (Vec<Choice>, Vec<Choice>) =
        advisor.leaders(ranking).into_iter().partition(|choice| has_trial(choice.id));
    let confirmed = Vec::from_iter(tried.into_iter().filter(has_result));
    let is_own = |id: CandidateId| encoding.choice(id).is_some_and(|own| own.ranking == ranking);
    let firsts = history.entries.iter().filter(|it| {
        !it.is_screening() && it.trial.spec.repeat == 0 && it.trial.spec.stage.is_some()
    });
    let started = firsts.filter(|entry| is_own(entry.id)).count();
    let wanted = history.plan.spec.tune().unwrap_or_default().finalists();
    // A trial measures every scenario, so the others' finalists are among these.
    let scenarios =
        encoding.pairings(ranking).map(|own| own.variant.scenarios.len()).max().unwrap_or(1);
    if started >= confirmed.len() + scenarios * MAX_FAILED
        || (started >= scenarios * (wanted + MAX_ADDED) && !confirmed.is_empty())
    {
        return Vec::new();
    }
    let Some(leader) = confirmed.first().or(screened.first()).cloned() else {
        return nearest_to_the_slo(search)
            .filter(|id| started == 0 && !has_trial(*id))
            .into_iter()
            .collect();
    };
    if let Some(next) = ahead_of_every_finalist(search, &screened) {
        return vec![next];
    }
    let mut round = Vec::from_iter(confirmed.is_empty().then(|| screened.remove(0).id));
    while round.len() < history.plan.parallelism()
        && let Some((next, gain)) = advisor.challenger(&leader, &screened)
        && (confirmed.len() + round.len() < wanted || (round.is_empty() && gain >= MIN_GAIN))
    {
        let id = next.id;
        round.push(id);
        screened.retain(|choice| choice.id != id);
    }
    round
}

/// The first of `screened` that would win, since the finalists fell short of their screening.
///
/// It is expected to fall short too only if two finalists have shown that: one of them in its own
/// layout, or both in different ones. Otherwise the shortfall may be that of one candidate or layout.
fn ahead_of_every_finalist(search: &Search<'_>, screened: &[Choice]) -> Option<CandidateId> {
    let score_of = |id: CandidateId, is_full_size: bool| {
        let mut own =
            search.own().filter(|seen| seen.choice.id == id && seen.is_full_size == is_full_size);
        own.next()?.score().filter(|score| *score > 0.0)
    };
    let mut finalists =
        Vec::from_iter(search.own().filter(|seen| seen.is_full_size).map(|seen| &seen.choice));
    finalists.sort_by_key(|choice| choice.id);
    finalists.dedup_by_key(|choice| choice.id);
    let kept = |choice: &&Choice| {
        Some((choice.values[LAYOUT], score_of(choice.id, true)? / score_of(choice.id, false)?))
    };
    let kept: Vec<(usize, f64)> = finalists.iter().filter_map(kept).collect();
    let expected = |choice: &Choice| {
        let most = |layout: Option<usize>| {
            kept.iter()
                .filter(|it| layout.is_none_or(|own| own == it.0))
                .map(|it| it.1)
                .reduce(f64::max)
        };
        let has_two_layouts = kept.iter().any(|it| it.0 != kept[0].0);
        let share = most(Some(choice.values[LAYOUT]))
            .filter(|_| kept.len() > 1)
            .or(most(None).filter(|_| has_two_layouts));
        Some(score_of(choice.id, false)? * share.unwrap_or(1.0) / CONTRADICTION_RATIO)
    };
    let measured =
        Vec::from_iter(finalists.iter().filter_map(|own| Some((*own, score_of(own.id, true)?))));
    let would_win = |choice: &&Choice| {
        expected(choice).is_some_and(|score| {
            measured.iter().all(|(rival, theirs)| score > choice.score_to_beat(rival, *theirs))
        })
    };
    screened.iter().find(would_win).filter(|_| !measured.is_empty()).map(|choice| choice.id)
}

/// If no candidate met the SLO, one is still measured in full, so that the sweep can say how near it came.
fn nearest_to_the_slo(search: &Search<'_>) -> Option<CandidateId> {
    let ran =
        |id: CandidateId| search.own().any(|seen| seen.choice.id == id && seen.score().is_some());
    let each = search.history.entries.iter().filter(|entry| ran(entry.id)).flat_map(|entry| {
        let points = entry.trial.status.points.iter();
        let points = points
            .filter(|point| point.valid && point.scenario == search.encoding.goal.scenario.name);
        points.filter_map(|point| {
            Some((entry.id, point.slo?.attainment, point.figures.latency_ms?.mean))
        })
    });
    Some(each.max_by(|a, b| a.1.total_cmp(&b.1).then(b.2.total_cmp(&a.2)))?.0)
}
