//! The stored answer: a recommendation for each ranking section, or what came nearest to the SLO.

use super::{
    answer::answer,
    cost::cost_per_unit,
    exclusions,
    format::{duration, number},
    grouping::TrialPoint,
    missing_loads,
    rank::rank,
    ranking::Ranking,
    score::CandidateScore,
    sections::sections,
    slo::miss_in_words,
};
use crate::api::{
    spec::{Objective, Slo},
    status::{
        Exclusion, Judged, NearestMiss, Percentiles, Point, Recommendation, SloOutcome, Trial,
        WarningReason, rounded, shorten,
    },
};

pub fn conclude(
    trials: &[&Trial],
    objective: &Objective,
) -> (Vec<Recommendation>, Vec<NearestMiss>) {
    let (mut recommendations, mut misses) = (Vec::new(), Vec::new());
    for entries in sections(trials, objective) {
        match rank(&entries, trials, objective) {
            Some(ranking) => recommendations.extend(recommend(ranking, objective)),
            None if entries.iter().any(|(_, point)| point.slo.is_some()) => {
                let excluded = exclusions::of(&entries, &[], trials, objective);
                misses.extend(nearest_miss(&entries, objective.slo.unwrap_or_default(), excluded));
            }
            None => {}
        }
    }
    (recommendations, misses)
}

fn recommend(ranking: Ranking<'_>, objective: &Objective) -> Option<Recommendation> {
    let (best, others) = ranking.scores.split_first()?;
    let (spec, runner_up) = (&best.trial.spec, others.first());
    let requests_per_second = best.mean(Point::request_rate)?;
    let output_tokens_per_second = best.mean(Point::token_rate);
    let input_tokens_per_second = best.mean(Point::input_token_rate);
    let cost_of = |per_second: f64| cost_per_unit(objective, spec, per_second).map(rounded);
    let names = |which: fn(&CandidateScore<'_>) -> bool| {
        others
            .iter()
            .filter(|other| which(other))
            .map(|other| other.trial.spec.candidate.clone())
            .collect()
    };
    Some(Recommendation {
        variant: spec.variant.clone(),
        scenario: ranking.scenario.into(),
        candidate: spec.candidate.clone(),
        layout: spec.layout.name.clone(),
        message: shorten(&answer(&ranking), 600),
        sizing: best.sizing,
        api: ranking.api,
        load: best.point()?.load,
        requests_per_second,
        output_tokens_per_second,
        inputs_per_second: best.mean(Point::input_rate),
        input_tokens_per_second,
        goodput_per_second: best.mean(|point| {
            let steady = point.ranked_part().and_then(|steady| steady.goodput_per_second);
            steady.or(point.figures.goodput_per_second)
        }),
        ranked_by: ranking.ranked_by,
        score: Some(best.score),
        interval: best.interval,
        runner_up: runner_up.map(|second| second.trial.spec.candidate.clone()),
        margin: runner_up.map(|second| rounded(best.score / second.score - 1.0)),
        cost_per_request: cost_of(requests_per_second),
        cost_per_million_tokens: output_tokens_per_second
            .or(input_tokens_per_second)
            .and_then(|tokens| cost_of(tokens / 1e6)),
        tied_with: names(|other| other.tied),
        undecided: names(|other| other.undecided),
        excluded: ranking.excluded,
        simulated: best.trial.status.simulated,
        frontier: ranking.frontier,
        caveats: ranking.caveats,
    })
}

/// Each limit that the slowest requests broke: its name, their time and the limit, in ms.
fn broken_limits(judged: Judged<'_>, slo: Slo) -> impl Iterator<Item = (&'static str, f64, f64)> {
    let (figures, limits) = (judged.figures, judged.limits.unwrap_or(slo.into()));
    let limits = [
        ("TTFT", figures.ttft_ms, limits.ttft_ms),
        ("TPOT", figures.tpot_ms, limits.tpot_ms),
        ("latency", figures.latency_ms, limits.latency_ms),
    ];
    let pair = |(name, times, limit): (_, Option<Percentiles>, Option<f64>)| {
        Some((name, times?.p99?, limit?))
    };
    limits.into_iter().filter_map(pair).filter(|(_, time, limit)| time > limit)
}

fn nearest_miss(
    entries: &[TrialPoint<'_>],
    slo: Slo,
    excluded: Vec<Exclusion>,
) -> Option<NearestMiss> {
    let excess = |judged: Judged<'_>| {
        broken_limits(judged, slo).map(|(_, time, limit)| time / limit).fold(1.0, f64::max)
    };
    let needed = |outcome: SloOutcome| outcome.needed.unwrap_or(slo.attainment());
    let margin = |outcome: SloOutcome| {
        let on_each = outcome.attainment - needed(outcome);
        outcome.percentile.map_or(on_each, |percentile| on_each.min(percentile.margin()))
    };
    let ((trial, point), (judged, outcome)) = entries
        .iter()
        .filter(|(_, point)| point.valid)
        .filter_map(|entry| Some((entry, entry.1.deciding()?)))
        .max_by(|(_, a), (_, b)| {
            margin(a.1).total_cmp(&margin(b.1)).then(excess(b.0).total_cmp(&excess(a.0)))
        })?;
    let attainment = outcome.attainment;
    let mut causes: Vec<String> = broken_limits(judged, slo)
        .map(|(name, time, limit)| {
            format!("p99 {name} was {} against {}", duration(time), duration(limit))
        })
        .collect();
    if attainment >= needed(outcome) {
        let met = point.slo.is_some_and(|slo| slo.met);
        causes =
            vec![if met { "another repeat missed it" } else { "its queue was growing" }.into()];
    }
    let shortfall = match miss_in_words(point) {
        Some(why) if attainment >= needed(outcome) => format!("where {why}"),
        why => format!(
            "with {}% of requests{} within it where {}% are needed{}",
            number(100.0 * attainment),
            judged.of_class(),
            number(100.0 * needed(outcome)),
            causes.iter().chain(&why).map(|cause| format!("; {cause}")).collect::<String>(),
        ),
    };
    let message = format!(
        "No candidate {} the SLO. Nearest was {} at {}, {shortfall}{}.{}",
        if point.warns_of(WarningReason::SloNotJudged) { "was shown to meet" } else { "met" },
        trial.spec.candidate,
        point.load,
        if trial.status.simulated { " (simulated)" } else { "" },
        missing_loads::advice(entries, &[]).map(|advice| format!(" {advice}")).unwrap_or_default(),
    );
    Some(NearestMiss {
        variant: trial.spec.variant.clone(),
        scenario: point.scenario.clone(),
        candidate: trial.spec.candidate.clone(),
        load: point.load,
        attainment,
        message,
        excluded,
    })
}
