//! The stored answer: a recommendation for each ranking section, or what came nearest to the SLO.

use super::{
    cost::cost_per_unit,
    exclusions,
    format::{duration, number},
    grouping::TrialPoint,
    rank::rank,
    ranking::Ranking,
    score::CandidateScore,
    sections::sections,
};
use crate::api::{
    spec::{Objective, Slo, Span},
    status::{Exclusion, NearestMiss, Percentiles, Point, Recommendation, Trial, rounded},
};

pub fn conclude(
    trials: &[&Trial],
    objective: &Objective,
) -> (Vec<Recommendation>, Vec<NearestMiss>) {
    let (mut recommendations, mut misses) = (Vec::new(), Vec::new());
    for entries in sections(trials, objective) {
        match rank(&entries, trials, objective) {
            Some(ranking) => recommendations.extend(recommend(ranking, objective)),
            None => misses.extend(objective.slo.and_then(|slo| {
                let excluded = exclusions::of(&entries, &[], trials, objective);
                nearest_miss(&entries, slo, excluded)
            })),
        }
    }
    (recommendations, misses)
}

fn recommend(ranking: Ranking<'_>, objective: &Objective) -> Option<Recommendation> {
    let (best, others) = ranking.scores.split_first()?;
    let (spec, runner_up) = (&best.trial.spec, others.first());
    let requests_per_second = best.mean(Point::request_rate)?;
    let output_tokens_per_second = best.mean(Point::token_rate);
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
        api: ranking.api,
        load: best.point()?.load,
        requests_per_second,
        output_tokens_per_second,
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
        cost_per_million_tokens: output_tokens_per_second.and_then(|tokens| cost_of(tokens / 1e6)),
        tied_with: names(|other| other.tied),
        undecided: names(|other| other.undecided),
        excluded: ranking.excluded,
        simulated: best.trial.status.simulated,
        frontier: ranking.frontier,
        caveats: ranking.caveats,
    })
}

/// Each limit that the point's slowest requests broke: its name, their time and the limit, in ms.
fn broken_limits(point: &Point, slo: Slo) -> impl Iterator<Item = (&'static str, f64, f64)> {
    let figures = &point.figures;
    let limits = [
        ("TTFT", figures.ttft_ms, slo.ttft),
        ("TPOT", figures.tpot_ms, slo.tpot),
        ("latency", figures.latency_ms, slo.latency),
    ];
    let pair = |(name, times, limit): (_, Option<Percentiles>, Option<Span>)| {
        Some((name, times?.p99?, limit?.0.as_secs_f64() * 1e3))
    };
    limits.into_iter().filter_map(pair).filter(|(_, time, limit)| time > limit)
}

fn nearest_miss(
    entries: &[TrialPoint<'_>],
    slo: Slo,
    excluded: Vec<Exclusion>,
) -> Option<NearestMiss> {
    let excess = |point: &Point| {
        broken_limits(point, slo).map(|(_, time, limit)| time / limit).fold(1.0, f64::max)
    };
    let (trial, point, attainment) = entries
        .iter()
        .filter(|(_, point)| point.valid)
        .filter_map(|(trial, point)| Some((trial, point, point.slo?.attainment)))
        .max_by(|a, b| a.2.total_cmp(&b.2).then(excess(b.1).total_cmp(&excess(a.1))))?;
    let mut causes: Vec<String> = broken_limits(point, slo)
        .map(|(name, time, limit)| {
            format!("p99 {name} was {} against {}", duration(time), duration(limit))
        })
        .collect();
    if attainment >= slo.attainment() {
        let met = point.slo.is_some_and(|slo| slo.met);
        causes =
            vec![if met { "another repeat missed it" } else { "its queue was growing" }.into()];
    }
    let message = format!(
        "No candidate met the SLO. Nearest was {} at {}, with {}% of requests within it where {}% are needed{}{}.",
        trial.spec.candidate,
        point.load,
        number(100.0 * attainment),
        number(100.0 * slo.attainment()),
        causes.iter().map(|cause| format!("; {cause}")).collect::<String>(),
        if trial.status.simulated { " (simulated)" } else { "" },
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
