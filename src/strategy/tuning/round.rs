//! Chooses the trials that follow when all have finished: more screening, or else the next finalists.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    encoding::Encoding,
    finalists, first_round,
    goals::Goal,
    history::History,
    model::{Advisor, Choice},
    pool::Pool,
    pruning, refining,
    search::Search,
    spending::{Durations, kept_for_confirming},
};
use crate::{
    api::status::{Phase, QualityOutcome, Stage},
    plan::{CandidateId, Pairing},
    strategy::cost::{ALLOCATED_SHARE, Cost},
};

/// Once this many trials have been skipped, whatever causes that would skip any others too.
const MAX_SKIPPED: usize = 16;

/// A variant is left out once this many of its candidates have answered too poorly, and none well.
const MAX_TOO_POOR: usize = 3;

pub struct Round {
    pub trials: Vec<(CandidateId, Stage)>,
    /// Whether more would be screened, if the budget allowed it.
    pub lacks_budget: bool,
}

pub fn next(history: &History<'_, '_>) -> Arc<Round> {
    history.plan.memo.get(history.fingerprint(), || choose(history))
}

fn choose(history: &History<'_, '_>) -> Round {
    let plan = history.plan;
    let encodings =
        Vec::from_iter(Goal::all(plan).into_iter().map(|goal| Encoding::new(plan, goal)));
    let observations = Vec::from_iter(encodings.iter().map(|own| own.observations(history)));
    let each = || encodings.iter().zip(&observations);
    let advisors = Vec::from_iter(each().map(|(own, seen)| Advisor::new(&own.axes, seen)));
    let mut searches = Vec::new();
    for ((encoding, observations), advisor) in each().zip(&advisors) {
        let rankings = 0..encoding.goal.rankings.len();
        searches.extend(rankings.map(|ranking| Search {
            history,
            encoding,
            observations,
            advisor,
            ranking,
        }));
    }
    // Each ranking has the first choice in turn, so that none is left without a share of a budget.
    let turn = history.entries.len() % searches.len().max(1);
    searches.rotate_left(turn);
    searches.sort_by_key(|search| search.own().count());

    let spent = Cost::of_all(history.stored, Timestamp::MIN);
    let budget = Cost::of_budget(plan.spec.budget.unwrap_or_default());
    let for_screening =
        budget.times(ALLOCATED_SHARE) - spent - kept_for_confirming(plan, history.stored);
    let worth_screening = screening(history, &searches);
    let lacks_budget = !worth_screening.is_empty();
    let screening = within(for_screening, history, worth_screening);
    if !screening.is_empty() {
        return Round { trials: screening, lacks_budget: false };
    }
    let finalists = finalists::next(history, &searches, budget - spent);
    Round { trials: finalists.into_iter().map(|id| (id, Stage::Confirm)).collect(), lacks_budget }
}

fn screening(history: &History<'_, '_>, searches: &[Search<'_>]) -> Vec<(Choice, Stage)> {
    let statuses = history.entries.iter().map(|entry| &entry.trial.status);
    if statuses.filter(|it| it.phase == Phase::Skipped && it.attempt == 0).count() >= MAX_SKIPPED {
        return Vec::new();
    }
    let mut taken = pruning::of(history).ids.clone();
    taken.extend(history.entries.iter().map(|entry| entry.id).chain(too_poor(history)));
    let searches = Vec::from_iter(searches.iter().filter(|search| !search.needs_no_screening()));
    let mut round: Vec<(Choice, Stage)> = Vec::new();
    for search in &searches {
        let (pool, planned) = (Pool::new(search.encoding, history, &taken), round.len());
        let first = first_round::unscreened(search, &pool);
        // Another scenario's trial of the same layout and variant measures this one too.
        let is_new = |new: &Choice| {
            let pairing = |choice: &Choice| history.plan.space.pairing_index(choice.id);
            round[..planned].iter().all(|(old, _)| pairing(old) != pairing(new))
        };
        let first = Vec::from_iter(first.into_iter().filter(is_new));
        round.extend(first.into_iter().map(|choice| (choice, Stage::Screen)));
    }
    if !round.is_empty() {
        return baseline_first(history, round);
    }
    for search in &searches {
        let used: f64 = round.iter().map(|(choice, _)| choice.share).sum();
        let room = history.plan.parallelism() as f64 - used;
        let chosen = refining::next(search, &Pool::new(search.encoding, history, &taken), room);
        taken.extend(chosen.iter().map(|(choice, _)| choice.id));
        round.extend(chosen);
    }
    round
}

/// The candidates of each variant whose answers have been too poor with any flags so far.
fn too_poor(history: &History<'_, '_>) -> Vec<CandidateId> {
    let judged = history
        .entries
        .iter()
        .filter_map(|it| Some((&it.trial.spec.variant, it.trial.status.quality_outcome()?)));
    let is_too_poor = |pairing: &&Pairing| {
        let own = judged.clone().filter(|(variant, _)| **variant == pairing.variant.name);
        own.clone().all(|(_, outcome)| !outcome.passes())
            && own.filter(|(_, outcome)| *outcome == QualityOutcome::TooLow).count() >= MAX_TOO_POOR
    };
    let has_a_rival = judged.clone().any(|(_, outcome)| outcome.passes());
    history
        .plan
        .space
        .pairings()
        .iter()
        .filter(|_| has_a_rival)
        .filter(is_too_poor)
        .flat_map(Pairing::ids)
        .collect()
}

/// Under a quality check, the others could only wait for the baseline's answers.
fn baseline_first(
    history: &History<'_, '_>,
    mut round: Vec<(Choice, Stage)>,
) -> Vec<(Choice, Stage)> {
    let plan = history.plan;
    let is_baseline = |id: CandidateId| {
        Some(plan.space.pairing(id).variant.name.as_str()) == plan.spec.quality_baseline()
    };
    let has_answered =
        history.entries.iter().any(|it| is_baseline(it.id) && it.trial.status.quality.is_some());
    if !has_answered && round.iter().any(|(choice, _)| is_baseline(choice.id)) {
        round.retain(|(choice, _)| is_baseline(choice.id));
    }
    round
}

/// As much of a round as `left` pays for.
fn within(
    left: Cost,
    history: &History<'_, '_>,
    mut round: Vec<(Choice, Stage)>,
) -> Vec<(CandidateId, Stage)> {
    let (plan, durations) = (history.plan, Durations::of(history));
    if durations.is_none() && left.gpu_hours.is_finite() {
        // The cheapest trial shows how long one takes.
        round.sort_by(|a, b| a.0.share.total_cmp(&b.0.share));
        round.truncate(1);
    }
    let whole = Cost::of_gpus(plan.spec.gpus, durations.map_or(0.0, |own| own.screening));
    let mut shares = 0.0;
    round.retain(|(choice, _)| {
        let with_it: f64 = shares + choice.share;
        let turns = (with_it / plan.parallelism() as f64).ceil();
        let is_affordable = left
            .covers(Cost { gpu_hours: whole.gpu_hours * with_it, seconds: whole.seconds * turns });
        shares = if is_affordable { with_it } else { shares };
        is_affordable
    });
    round.into_iter().map(|(choice, stage)| (choice.id, stage)).collect()
}
