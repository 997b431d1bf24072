//! Why each candidate that has no place in a ranking has none.

use std::collections::HashSet;

use super::{
    number,
    ranking::{Entry, contest_variant, grouped},
    standing::CandidateScore,
};
use crate::api::{
    spec::{Objective, RankBy},
    status::{Exclusion, Failure, Phase, Point, Reason, Trial, WarningReason, shorten},
};

pub(super) const NOT_FINISHED: &str = "NotFinished";

/// Whether a failure in one repeat keeps the others from competing too.
pub(super) fn disqualifies(failure: &Failure) -> bool {
    matches!(failure.reason, Reason::ServerExited | Reason::OutOfMemory | Reason::Stalled)
}

/// `entries` are the points that compete. Candidates that have yet to finish come last.
pub(super) fn of(
    entries: &[Entry<'_>],
    standings: &[CandidateScore<'_>],
    trials: &[&Trial],
    objective: &Objective,
) -> Vec<Exclusion> {
    let Some(&(first, example)) = entries.first() else { return Vec::new() };
    let variant = contest_variant(first, objective);
    let ranked: HashSet<&String> = standings.iter().map(|own| &own.trial.spec.candidate).collect();
    let others = trials.iter().copied().filter(|trial| {
        contest_variant(trial, objective) == variant && !ranked.contains(&trial.spec.candidate)
    });
    let exclusion = |repeats: Vec<&Trial>| {
        let (reason, message) = cause(&repeats, example, objective)?;
        let candidate = repeats.first()?.spec.candidate.clone();
        Some(Exclusion { candidate, reason, message: shorten(&message, 300) })
    };
    let candidates = grouped(others, |trial| &trial.spec.candidate);
    let mut all: Vec<Exclusion> = candidates.into_iter().filter_map(exclusion).collect();
    all.sort_by_key(|exclusion| exclusion.reason == NOT_FINISHED);
    all
}

/// None for a candidate of a variant that does not have the scenario of `example`.
fn cause(repeats: &[&Trial], example: &Point, objective: &Objective) -> Option<(String, String)> {
    let statuses = || repeats.iter().map(|trial| &trial.status);
    let failures = || statuses().filter_map(|status| status.failure.as_ref());
    let succeeded = || statuses().filter(|status| status.phase == Phase::Succeeded);
    let only_failed = failures().next().filter(|_| succeeded().next().is_none());
    if let Some(failure) = failures().find(|failure| disqualifies(failure)).or(only_failed) {
        return Some((failure.reason.to_string(), failure.message.clone()));
    }
    let competes = |point: &&Point| {
        point.scenario == example.scenario
            && point.api.counts_tokens() == example.api.counts_tokens()
    };
    let points: Vec<&Point> = succeeded().flat_map(|own| &own.points).filter(competes).collect();
    let mut cuts = succeeded().flat_map(|status| &status.cut_short);
    let left_out = cuts.find(|cut| cut.scenario == example.scenario);
    let (reason, message) = if points.iter().any(|point| !point.is_probe()) {
        without_a_score(&points, objective)
    } else if let Some(cut) = left_out {
        ("NotMeasured", cut.message.clone())
    } else if !points.is_empty() {
        ("NoValidPoint", why_not_valid(&points))
    } else if succeeded().next().is_some() {
        return None;
    } else if statuses().any(|status| !status.phase.is_finished()) {
        (NOT_FINISHED, "its trial has not finished".into())
    } else {
        ("Skipped", statuses().next()?.message.clone())
    };
    Some((reason.into(), message))
}

fn without_a_score(points: &[&Point], objective: &Objective) -> (&'static str, String) {
    let mut scored = points.iter().filter(|point| point.score().is_some()).peekable();
    if scored.peek().is_some() {
        let by_energy = objective.rank_by == Some(RankBy::Energy);
        if by_energy && scored.any(|point| point.energy_joules.is_none()) {
            return ("NoEnergyReading", "its GPUs' energy was not measured".into());
        }
        let missed =
            points.iter().any(|point| point.valid && point.slo.is_some_and(|slo| !slo.met));
        return match missed {
            true => ("SloMissed", "no load met the SLO every time that it was measured".into()),
            false => ("FailedInSomeRepeats", why_not_valid(points)),
        };
    }
    let judged = points.iter().filter(|point| point.valid && !point.is_probe());
    let judged = judged.filter_map(|point| Some((point, point.slo?.attainment)));
    match judged.rev().max_by(|a, b| a.1.total_cmp(&b.1)) {
        Some((point, attainment)) => {
            let queue = if point.warns_of(WarningReason::QueueGrowing) {
                ", with a growing queue"
            } else {
                ""
            };
            let share = number(100.0 * attainment);
            let nearest =
                format!("{share}% of its requests were within it at {}{queue}", point.load);
            ("SloMissed", format!("it met the SLO at no load; at best, {nearest}"))
        }
        None => ("NoValidPoint", why_not_valid(points)),
    }
}

/// The first scenario of a trial that has no valid point to rank, and why.
pub fn unusable_scenario(points: &[Point]) -> Option<(&str, String)> {
    let scenarios = grouped(points, |point| &point.scenario);
    let unusable = scenarios.iter().find(|own| {
        own.iter().any(|point| !point.valid)
            && own.iter().all(|point| !point.valid || point.is_probe())
    })?;
    Some((&unusable.first()?.scenario, why_not_valid(unusable)))
}

/// The warnings of the last of these points that is not valid.
fn why_not_valid(points: &[&Point]) -> String {
    let Some(point) = points.iter().rfind(|point| !point.valid) else {
        return "no point measured any throughput".into();
    };
    let warnings = point.warnings.iter().filter(|own| own.reason != WarningReason::FewSamples);
    let messages = Vec::from_iter(warnings.map(|warning| warning.message.as_str()));
    format!("its point at {} is not valid: {}", point.load, messages.join("; "))
}
