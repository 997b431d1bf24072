//! What a tuned sweep's status says: the best so far, which axes matter, and what was never tried.

use std::collections::HashSet;

use super::{
    encoding::Encoding,
    goals::Goal,
    history::{Entry, History},
    model::{Advisor, Effect},
    pruning,
};
use crate::{
    api::status::{
        AxisEffect, BestSoFar, Phase, QualityOutcome, Stage, Trials, Tuning, TuningSearch, Untried,
        rounded, shorten,
    },
    plan::Plan,
    secrets::SpecSecrets,
};

/// These keep the status small.
const MAX_SEARCHES: usize = 32;
const MAX_STEPS: usize = 24;
const MAX_VALUES: usize = 16;
const MAX_TEXT: usize = 100;

/// None for a sweep that is not tuned.
pub fn summary(plan: &Plan, stored: &Trials) -> Option<Tuning> {
    plan.spec.tune()?;
    let history = History::new(plan, stored);
    let unfinished = history.entries.iter().filter(|it| !it.trial.status.phase.is_finished());
    let stages = unfinished.map(|entry| entry.planned.stage.unwrap_or(Stage::Confirm));
    let distinct = |which: fn(&Entry<'_, '_>) -> bool| {
        history.entries.iter().filter(|it| which(it)).map(|it| it.id).collect::<HashSet<_>>().len()
            as u32
    };
    Some(Tuning {
        stage: stages.max_by_key(|stage| *stage as u8),
        tried: distinct(|entry| {
            entry.trial.status.attempt > 0 || !entry.trial.status.points.is_empty()
        }),
        confirmed: distinct(|entry| {
            !entry.is_screening() && entry.trial.status.phase == Phase::Succeeded
        }),
        limited_by_budget: plan.spec.budget.is_some()
            && history.is_finished()
            && super::round::next(&history).lacks_budget,
        ..Tuning::clone(&plan.memo.get(history.fingerprint(), || of_finished_trials(&history)))
    })
}

fn of_finished_trials(all: &History<'_, '_>) -> Tuning {
    let finished = all.entries.iter().filter(|entry| entry.trial.status.phase.is_finished());
    let mut history = History { entries: finished.copied().collect(), ..*all };
    history.entries.sort_by_key(|entry| entry.trial.status.finished_at);
    let (plan, secrets) = (history.plan, SpecSecrets::in_spec(&history.plan.spec));
    let shown =
        |axis: &str, value: &str| shorten(&secrets.conceal_matrix_value(axis, value), MAX_TEXT);
    let mut tuning = Tuning {
        candidates: plan.space.count() as u32,
        pruned: pruning::of(&history).reasons(),
        untried: untried(&history, &shown),
        ..Tuning::default()
    };
    for goal in Goal::all(plan) {
        if tuning.searches.len() < MAX_SEARCHES {
            tuning.searches.extend(searches(&history, &Encoding::new(plan, goal), &shown));
        }
    }
    tuning.searches.truncate(MAX_SEARCHES);
    tuning
}

/// A value of an axis, without secrets.
type Shown<'a> = &'a dyn Fn(&str, &str) -> String;

fn searches(
    history: &History<'_, '_>,
    encoding: &Encoding<'_>,
    shown: Shown<'_>,
) -> Vec<TuningSearch> {
    let observations = encoding.observations(history);
    let advisor = Advisor::new(&encoding.axes, &observations);
    let named = |Effect { axis, best, worst, loss }: Effect| {
        let axis = &encoding.names[axis];
        let [best, worst] = [best, worst].map(|value| shown(&axis.name, &axis.values[value]));
        AxisEffect {
            axis: axis.name.clone(),
            best,
            worst,
            estimated_loss: (100.0 * loss).round() / 100.0,
        }
    };
    let search = |(ranking, variant): (usize, &Option<&str>)| {
        let progress =
            Some(progress(history, encoding, ranking)).filter(|steps| !steps.is_empty())?;
        let leaders = advisor.leaders(ranking);
        // The answer, once there is one.
        let confirmed = progress.iter().rfind(|(_, step)| step.stage == Stage::Confirm);
        let leader =
            leaders.iter().find(|own| Some(own.id) == confirmed.map(|it| it.0)).or(leaders.first());
        let effects = leader.map(|leader| {
            advisor.effects(leader, |axis, value| encoding.with_value(leader, axis, value))
        });
        Some(TuningSearch {
            variant: variant.map(Into::into),
            scenario: encoding.goal.scenario.name.clone(),
            api: encoding.goal.scenario.shape.api,
            ranked_by: encoding.rank_by(history),
            under_slo: (history.entries.iter().flat_map(|entry| &entry.trial.status.points))
                .any(|point| point.scenario == encoding.goal.scenario.name && point.slo.is_some()),
            progress: progress.into_iter().map(|(_, step)| step).collect(),
            effects: effects.into_iter().flatten().map(named).collect(),
        })
    };
    encoding.goal.rankings.iter().enumerate().filter_map(search).collect()
}

fn progress(
    history: &History<'_, '_>,
    encoding: &Encoding<'_>,
    ranking: usize,
) -> Vec<(usize, BestSoFar)> {
    let rank_by = encoding.rank_by(history);
    let (mut steps, mut best) = (Vec::new(), [0.0, 0.0]);
    for entry in history.entries.iter().filter(|entry| entry.trial.spec.repeat == 0) {
        let (status, best) = (&entry.trial.status, &mut best[usize::from(entry.is_screening())]);
        if status.phase == Phase::Succeeded
            && status.quality_outcome().is_none_or(QualityOutcome::passes)
            && encoding.choice(entry.id).is_some_and(|own| own.ranking == ranking)
            && let Some((_, score)) = encoding.best_point(entry, rank_by).filter(|it| it.1 > *best)
        {
            *best = score;
            let ended = history.stored.values().map(|trial| &trial.status);
            let ended = ended.filter(|other| {
                other.finished_at.is_some() && other.finished_at <= status.finished_at
            });
            let step = BestSoFar {
                candidate: entry.trial.spec.candidate.clone(),
                stage: entry.planned.stage.unwrap_or(Stage::Confirm),
                score: rounded(score),
                gpu_hours: rounded(ended.filter_map(|other| Some(other.gpu_hours?.total)).sum()),
            };
            steps.push((entry.id, step));
        }
    }
    steps.split_off(steps.len().saturating_sub(MAX_STEPS))
}

fn untried(history: &History<'_, '_>, shown: Shown<'_>) -> Vec<Untried> {
    let started = history
        .entries
        .iter()
        .filter(|it| it.trial.status.attempt > 0 || !it.trial.status.points.is_empty());
    let mut seen = HashSet::new();
    for candidate in started.map(|entry| &entry.planned.candidate) {
        seen.extend([
            ("layout", candidate.layout.name.clone()),
            ("variant", candidate.variant.name.clone()),
        ]);
        seen.extend(candidate.matrix.iter().map(|(axis, value)| (axis.as_str(), value.clone())));
    }
    let mut untried: Vec<Untried> = Vec::new();
    // These have every value that is not excluded.
    for candidate in history.plan.candidates() {
        let has_variants = !history.plan.spec.variants.is_empty();
        let variant = has_variants.then_some(("variant", &candidate.variant.name));
        let matrix = candidate.matrix.iter().map(|(axis, value)| (axis.as_str(), value));
        for (axis, value) in
            [("layout", &candidate.layout.name)].into_iter().chain(variant).chain(matrix)
        {
            if !seen.insert((axis, value.clone())) {
                continue;
            }
            let place = untried.iter().position(|own| own.axis == axis).unwrap_or_else(|| {
                untried.push(Untried { axis: axis.into(), count: 0, values: Vec::new() });
                untried.len() - 1
            });
            let own = &mut untried[place];
            own.count += 1;
            own.values.extend((own.values.len() < MAX_VALUES).then(|| shown(axis, value)));
        }
    }
    untried
}
