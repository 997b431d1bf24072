//! A ranking's answer and scores, in words.

use super::{
    exclusions::is_unfinished,
    format::{labelled, number},
    ranking::Ranking,
    score::CandidateScore,
    sizing_words::{self, for_cost, on_devices, sizing_basis, sizing_in_words},
};
use crate::api::spec::{Api, RankBy, WorkUnit};

/// A value of [`CandidateScore::score`], in one unit for the whole ranking.
pub fn score(ranking: &Ranking<'_>, value: f64) -> String {
    let Ranking { api, ranked_by, under_slo, device, .. } = *ranking;
    let best = ranking.scores.first().map_or(value, |best| best.score);
    let (unit, factor) = score_unit(api, ranked_by, under_slo, device, best);
    format!("{} {unit}", number(value * factor))
}

/// The unit that suits scores up to `best`, and the factor that leads to it.
pub fn score_unit(
    api: Api,
    ranked_by: RankBy,
    under_slo: bool,
    device: &str,
    best: f64,
) -> (String, f64) {
    // Goodput counts whole requests.
    let within_request = api.unit_within_request().is_some() && !under_slo;
    let unit = api.descriptor().unit;
    let work = match unit {
        WorkUnit::Token if within_request => "tokens",
        WorkUnit::Input if within_request => "inputs",
        WorkUnit::Clip => "clips",
        _ => "requests",
    };
    match ranked_by {
        RankBy::Gpu if !within_request && (unit == WorkUnit::Clip || best < 0.1) => {
            (format!("{work}/h per {device}"), 3600.0)
        }
        RankBy::Gpu => (format!("{work}/s per {device}"), 1.0),
        RankBy::Energy if within_request => (format!("{work}/J"), 1.0),
        RankBy::Energy => (format!("{work}/kWh"), 3.6e6),
        RankBy::Cost => (format!("{work} per unit of money"), 1.0),
    }
}

/// What to deploy, on how many GPUs, at what cost, and how sure that is, in a sentence or two.
pub fn answer(ranking: &Ranking<'_>) -> String {
    let Some((best, others)) = ranking.scores.split_first() else { return String::new() };
    let name = |scored: &CandidateScore<'_>| scored.trial.spec.candidate.clone();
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
        (_, []) if let Some(compared) = sizing_words::runner_up(ranking) => compared,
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
    let is_final = !ranking.excluded.iter().any(is_unfinished);
    let verb = if is_final { "Deploy" } else { "The best so far is" };
    let layout = &best.trial.spec.layout;
    let what = match best.sizing {
        Some(size) => format!(
            "{}, {}",
            labelled(sizing_in_words(ranking, layout, size), best.trial.status.simulated),
            sizing_basis(layout, size)
        ),
        None => format!(
            "it serves {figure}{within}{load}{}{}",
            on_devices(layout.gpus(), ranking.device),
            for_cost(best.cost_per_hour)
        ),
    };
    format!("{verb} {}: {what}. {lead}", name(best))
}
