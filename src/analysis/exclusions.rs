//! Why each candidate that has no place in a ranking has none.

use std::collections::HashSet;

use super::{
    disqualification::{Cause, Disqualified, ExclusionReason, failed, not_good_enough},
    format::number,
    grouping::{TrialPoint, grouped},
    score::CandidateScore,
    sections::section_variant,
    slo::miss_in_words,
};
use crate::api::{
    spec::{Objective, RankBy},
    status::{Exclusion, Phase, Point, SloOutcome, Trial, WarningReason, shorten},
};

/// `entries` are the points that compete. Lists are cut short from their end, so the candidates that were
/// only screened come after the others, and those that have yet to finish come last.
pub(super) fn of(
    entries: &[TrialPoint<'_>],
    scores: &[CandidateScore<'_>],
    trials: &[&Trial],
    objective: &Objective,
) -> Vec<Exclusion> {
    let Some(&(first, example)) = entries.first() else { return Vec::new() };
    let variant = section_variant(first, objective);
    let ranked: HashSet<&String> =
        scores.iter().map(|scored| &scored.trial.spec.candidate).collect();
    // A variant that the quality check has left nothing of has no ranking of its own to be listed in.
    let with_ranking: HashSet<&String> = trials
        .iter()
        .filter(|trial| trial.status.phase == Phase::Succeeded && not_good_enough(trial).is_none())
        .map(|trial| &trial.spec.variant)
        .collect();
    let others = trials.iter().copied().filter(|trial| {
        let belongs = section_variant(trial, objective) == variant
            || (!with_ranking.contains(&trial.spec.variant) && not_good_enough(trial).is_some());
        belongs && !ranked.contains(&trial.spec.candidate)
    });
    let disqualified = Disqualified::among(trials);
    let exclusion = |mut repeats: Vec<&Trial>| {
        let was_only_screened = repeats.iter().all(|trial| trial.spec.is_screening());
        if !was_only_screened {
            repeats.retain(|trial| !trial.spec.is_screening());
        }
        let candidate = repeats.first()?.spec.candidate.clone();
        let cause = disqualified.cause(&candidate).cloned();
        let (reason, message) = cause.or_else(|| why_unranked(&repeats, example, objective))?;
        let needs_its_stage = was_only_screened && reason != ExclusionReason::NotConfirmed;
        let message = if needs_its_stage { format!("in screening: {message}") } else { message };
        let (reason, message) = (reason.to_string(), shorten(&message, 300));
        Some((was_only_screened, Exclusion { candidate, reason, message }))
    };
    let candidates = grouped(others, |trial| &trial.spec.candidate);
    let mut all = Vec::from_iter(candidates.into_iter().filter_map(exclusion));
    all.sort_by_cached_key(|(screened, own)| (is_unfinished(own), *screened, is_unconfirmed(own)));
    all.into_iter().map(|(_, exclusion)| exclusion).collect()
}

/// Whether nothing is wrong with the candidate, except that it is not a finalist.
pub fn is_unconfirmed(exclusion: &Exclusion) -> bool {
    exclusion.reason == ExclusionReason::NotConfirmed.to_string()
}

/// Whether the candidate may still enter the ranking.
pub(super) fn is_unfinished(exclusion: &Exclusion) -> bool {
    exclusion.reason == ExclusionReason::NotFinished.to_string()
}

/// None for a candidate of a variant that does not have the scenario of `example`.
fn why_unranked(repeats: &[&Trial], example: &Point, objective: &Objective) -> Option<Cause> {
    let statuses = || repeats.iter().map(|trial| &trial.status);
    let succeeded = || statuses().filter(|status| status.phase == Phase::Succeeded);
    if let Some(failure) = statuses().find_map(|status| status.failure.as_ref())
        && succeeded().next().is_none()
    {
        return Some(failed(failure));
    }
    let competes = |point: &&Point| {
        point.scenario == example.scenario
            && point.api.unit_within_request() == example.api.unit_within_request()
    };
    let points: Vec<&Point> =
        succeeded().flat_map(|status| &status.points).filter(competes).collect();
    let mut cuts = succeeded().flat_map(|status| &status.cut_short);
    let left_out = cuts.find(|cut| cut.scenario == example.scenario);
    let was_only_screened = repeats.iter().all(|trial| trial.spec.is_screening());
    Some(if was_only_screened && points.iter().any(|point| point.score().is_some()) {
        (ExclusionReason::NotConfirmed, "it was screened, and is not a finalist".into())
    } else if points.iter().any(|point| !point.is_probe()) {
        without_a_score(&points, objective)
    } else if let Some(cut) = left_out {
        (ExclusionReason::NotMeasured, cut.message.clone())
    } else if !points.is_empty() {
        (ExclusionReason::NoValidPoint, why_not_valid(&points))
    } else if succeeded().next().is_some() {
        return None;
    } else if statuses().any(|status| !status.phase.is_finished()) {
        (ExclusionReason::NotFinished, "its trial has not finished".into())
    } else {
        (ExclusionReason::Skipped, statuses().next()?.message.clone())
    })
}

fn without_a_score(points: &[&Point], objective: &Objective) -> Cause {
    let mut scored = points.iter().filter(|point| point.score().is_some()).peekable();
    if scored.peek().is_some() {
        let by_energy = objective.rank_by == Some(RankBy::Energy);
        if by_energy && scored.any(|point| point.energy_joules.is_none()) {
            return (ExclusionReason::NoEnergyReading, "its GPUs' energy was not measured".into());
        }
        let missed =
            points.iter().any(|point| point.valid && point.slo.is_some_and(|slo| !slo.met));
        return match missed {
            true => (
                ExclusionReason::SloMissed,
                "no load met the SLO every time that it was measured".into(),
            ),
            false => (ExclusionReason::FailedInSomeRepeats, why_not_valid(points)),
        };
    }
    let judged = points.iter().filter(|point| point.valid && !point.is_probe());
    let judged = judged.filter_map(|point| Some((point, point.deciding()?)));
    let nearness =
        |slo: SloOutcome| if slo.percentile.is_some() { slo.margin() } else { slo.attainment };
    match judged.rev().max_by(|(_, a), (_, b)| nearness(a.1).total_cmp(&nearness(b.1))) {
        Some((point, _))
            if let Some(doubt) =
                point.warnings.iter().find(|own| own.reason == WarningReason::SloNotJudged) =>
        {
            let message =
                format!("its point at {} could not be judged: {}", point.load, doubt.message);
            (ExclusionReason::SloNotJudged, message)
        }
        Some((point, _)) if let Some(why) = miss_in_words(point) => (
            ExclusionReason::SloMissed,
            format!("it met the SLO at no load; at {}, {why}", point.load),
        ),
        Some((point, (judged, slo))) => {
            let queue = if point.warns_of(WarningReason::QueueGrowing) {
                ", with a growing queue"
            } else {
                ""
            };
            let (share, class) = (number(100.0 * slo.attainment), judged.of_class());
            let nearest =
                format!("{share}% of its requests{class} were within it at {}{queue}", point.load);
            (ExclusionReason::SloMissed, format!("it met the SLO at no load; at best, {nearest}"))
        }
        None => (ExclusionReason::NoValidPoint, why_not_valid(points)),
    }
}

/// The first scenario of a trial that has no valid point to rank, and why.
pub fn unusable_scenario(points: &[Point]) -> Option<(&str, String)> {
    let scenarios = grouped(points, |point| &point.scenario);
    let unusable = scenarios.iter().find(|points| {
        points.iter().any(|point| !point.valid)
            && points.iter().all(|point| !point.valid || point.is_probe())
    })?;
    Some((&unusable.first()?.scenario, why_not_valid(unusable)))
}

/// The warnings of the last of these points that is not valid.
fn why_not_valid(points: &[&Point]) -> String {
    let Some(point) = points.iter().rfind(|point| !point.valid) else {
        return "no point measured any throughput".into();
    };
    let caveats = [WarningReason::FewSamples, WarningReason::SpeculationOnRandomPrompts];
    let warnings = point.warnings.iter().filter(|warning| !caveats.contains(&warning.reason));
    let messages = Vec::from_iter(warnings.map(|warning| warning.message.as_str()));
    format!("its point at {} is not valid: {}", point.load, messages.join("; "))
}
