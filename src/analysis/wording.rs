//! Figures as people read them, the same in logs, tables and `kubectl get`.

use super::{Ranking, exclusions::NOT_FINISHED, sample::Sample};
use crate::api::{
    spec::{Api, RankBy, WorkUnit},
    status::{Point, Recommendation, Summary, WarningReason, shorten},
};

/// At least three significant digits.
pub fn number(value: f64) -> String {
    let decimals =
        if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) };
    format!("{value:.*}", decimals as usize)
}

/// Takes what [`Point::throughput`] gives.
pub fn throughput(api: Api, per_second: f64) -> String {
    match api.descriptor().unit {
        WorkUnit::Token => format!("{} tokens/s", number(per_second)),
        WorkUnit::Clip | WorkUnit::Request => request_rate(api, per_second),
    }
}

pub fn request_rate(api: Api, per_second: f64) -> String {
    request_rate_like(api, per_second, per_second)
}

/// In the unit that suits the rate `like`.
fn request_rate_like(api: Api, per_second: f64, like: f64) -> String {
    match api.descriptor().unit {
        WorkUnit::Clip => format!("{} clips/h", number(per_second * 3600.0)),
        _ if like < 0.1 => format!("{} requests/h", number(per_second * 3600.0)),
        _ => format!("{} requests/s", number(per_second)),
    }
}

pub fn duration(milliseconds: f64) -> String {
    if milliseconds < 1000.0 {
        format!("{} ms", number(milliseconds))
    } else {
        format!("{} s", number(milliseconds / 1000.0))
    }
}

/// A value of [`super::CandidateScore::score`], in one unit for the whole ranking.
pub fn score(ranking: &Ranking<'_>, value: f64) -> String {
    let in_tokens = ranking.api.counts_tokens() && !ranking.under_slo;
    let work = match ranking.api.descriptor().unit {
        _ if in_tokens => "tokens",
        WorkUnit::Clip => "clips",
        _ => "requests",
    };
    let device = ranking.device;
    match ranking.ranked_by {
        RankBy::Gpu if in_tokens => format!("{} per {device}", throughput(ranking.api, value)),
        RankBy::Gpu => {
            let best = ranking.standings.first().map_or(value, |best| best.score);
            format!("{} per {device}", request_rate_like(ranking.api, value, best))
        }
        RankBy::Energy if in_tokens => format!("{} tokens/J", number(value)),
        RankBy::Energy => format!("{} {work}/kWh", number(value * 3.6e6)),
        RankBy::Cost => format!("{} {work} per unit of money", number(value)),
    }
}

/// What to deploy, and how sure that is, in a sentence or two.
pub fn answer(ranking: &Ranking<'_>) -> String {
    let Some((best, others)) = ranking.standings.split_first() else { return String::new() };
    let name = |standing: &super::CandidateScore<'_>| standing.trial.spec.candidate.clone();
    let figure = labelled(score(ranking, best.score), best.trial.status.simulated);
    let within = if ranking.under_slo { " within the SLO" } else { "" };
    let load = best.point().map_or(String::new(), |lowest| {
        match best.points.iter().all(|point| point.load == lowest.load) {
            true => format!(" at {}", lowest.load),
            false => format!(" on average; its lowest repeat was at {}", lowest.load),
        }
    });
    let tied: Vec<String> = others.iter().filter(|other| other.tied).map(name).collect();
    let lead = match (others.first(), &tied[..]) {
        (None, _) => "No other candidate has a result to compare it with.".into(),
        (Some(second), []) => format!(
            "That is {}% more than {}{}.",
            number(100.0 * (best.score / second.score - 1.0)),
            name(second),
            if second.undecided { ", but too little was measured to be sure of it" } else { "" }
        ),
        (_, [a, b, c, rest @ ..]) if !rest.is_empty() => {
            format!("It is tied with {a}, {b}, {c} and {} more.", rest.len())
        }
        _ => format!("It is tied with {}.", tied.join(" and ")),
    };
    let is_final = ranking.excluded.iter().all(|other| other.reason != NOT_FINISHED);
    let verb = if is_final { "Deploy" } else { "The best so far is" };
    format!("{verb} {}: it serves {figure}{within}{load}. {lead}", name(best))
}

fn labelled(text: String, simulated: bool) -> String {
    if simulated { text + " (simulated)" } else { text }
}

fn throughput_of(point: &Point, simulated: bool) -> String {
    let assumed = if point.has_counts() { "" } else { " (assumed)" };
    let shown = |rate: f64| labelled(throughput(point.api, rate) + assumed, simulated);
    point.throughput().map_or("no throughput".into(), shown)
}

pub fn describe(point: &Point, simulated: bool) -> String {
    let requests = &point.figures.requests;
    format!(
        "{} at {}: {}, {requests} in {} s{}{}",
        point.scenario,
        point.load,
        throughput_of(point, simulated),
        number(point.duration_seconds),
        match point.slo {
            _ if !point.valid => "; not valid".into(),
            _ if point.is_probe() => "; a probe, for the search to start from".into(),
            Some(slo) if point.warns_of(WarningReason::QueueGrowing) => format!(
                "; the SLO is missed because the queue was growing, with {}% within its limits",
                number(100.0 * slo.attainment)
            ),
            Some(slo) => format!(
                "; {}% within the SLO, which is {}",
                number(100.0 * slo.attainment),
                if slo.met { "met" } else { "missed" }
            ),
            None => String::new(),
        },
        point
            .cut_short
            .as_ref()
            .map(|cut| format!("; cut short: {}", cut.message))
            .unwrap_or_default(),
    )
}

/// The best valid point of the first scenario.
pub fn summary(points: &[Point], simulated: bool) -> Option<Summary> {
    let first = points.first()?;
    let own = Vec::from_iter(points.iter().filter(|point| point.scenario == first.scenario));
    let Some(Sample { point: best, .. }) = Sample::best(&own) else {
        return Some(Summary {
            throughput: if own.iter().any(|point| point.valid) {
                "SLO not met"
            } else {
                "no valid point"
            }
            .into(),
            load: String::new(),
            latency: String::new(),
        });
    };
    let several = points.iter().any(|point| point.scenario != first.scenario);
    Some(Summary {
        throughput: throughput_of(best, simulated),
        load: if several {
            format!("{}, {}", best.scenario, best.load)
        } else {
            best.load.to_string()
        },
        latency: best
            .figures
            .latency_ms
            .and_then(|latency| latency.p50)
            .map(duration)
            .unwrap_or_default(),
    })
}

/// The recommended candidates, short enough for a column.
pub fn headline(recommendations: &[Recommendation]) -> Option<String> {
    let mut names: Vec<&str> = recommendations.iter().map(|best| best.candidate.as_str()).collect();
    names.dedup();
    let simulated = recommendations.iter().any(|best| best.simulated);
    (!names.is_empty()).then(|| labelled(shorten(&names.join(", "), 80), simulated))
}
