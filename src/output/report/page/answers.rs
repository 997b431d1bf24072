//! The answers at the top of the page: what to deploy for each variant and scenario, or why nothing.

use std::collections::HashSet;

use crate::{
    analysis::{self, CandidateScore, Ranking, number},
    api::{
        spec::Objective,
        status::{Exclusion, Point, Results, shorten},
    },
    output::report::{ranking, units},
};

const MAX_ANSWERS: usize = 100;

#[derive(Default)]
pub struct Answer {
    /// Empty if it is the only one.
    pub about: String,
    pub sentence: String,
    /// Whether it names something to deploy.
    pub found: bool,
    /// Each with its label.
    pub figures: Vec<(String, &'static str)>,
    pub notes: Vec<String>,
}

/// A ranking section's title, without the names that are `default`.
pub fn about(variant: Option<&str>, scenario: &str) -> String {
    match (variant, scenario) {
        (Some("default"), "default") => String::new(),
        (Some("default"), _) => format!("Scenario {scenario}"),
        (Some(variant), "default") => format!("Variant {variant}"),
        (None, "default") => "All variants".into(),
        _ => ranking::title(variant, scenario),
    }
}

pub fn answers(results: &Results, rankings: &[Ranking<'_>], objective: &Objective) -> Vec<Answer> {
    let found = rankings.iter().map(|ranking| Answer {
        about: about(ranking.variant, ranking.scenario),
        sentence: analysis::answer(ranking),
        found: true,
        figures: ranking.scores.first().map(|best| figures(best, objective)).unwrap_or_default(),
        notes: ranking::winner_interval(ranking)
            .into_iter()
            .chain(ranking::caveats(ranking, results))
            .collect(),
    });
    let across = objective.across_variants == Some(true);
    let missed = results.nearest_misses.iter().map(|miss| Answer {
        about: about((!across).then_some(&miss.variant), &miss.scenario),
        sentence: miss.message.clone(),
        notes: excluded(&miss.excluded),
        ..Answer::default()
    });
    let mut answers: Vec<Answer> = found.chain(missed).take(MAX_ANSWERS).collect();
    if !answers.is_empty() && !across && results.phase.is_finished() {
        answers.extend(unanswered(results, rankings).take(MAX_ANSWERS));
    }
    if answers.is_empty() {
        let points = results.full_size_trials().flat_map(|trial| &trial.status.points);
        let sentence = match points.filter(|point| point.valid).map(|point| point.slo).next() {
            _ if !results.phase.is_finished() => "There is no answer yet.",
            None if results.tuning.is_some() => {
                "Nothing can be recommended: no finalist has a valid measurement at full size."
            }
            Some(Some(slo)) if !slo.met => {
                "Nothing can be recommended: no candidate that ran to its end met the SLO."
            }
            _ => {
                "Nothing can be recommended: no candidate ran to its end with a valid measurement."
            }
        };
        let notes = vec![results.message.clone()];
        answers.push(Answer { sentence: sentence.into(), notes, ..Answer::default() });
    }
    for answer in &mut answers {
        let texts = [&mut answer.about, &mut answer.sentence].into_iter().chain(&mut answer.notes);
        texts.for_each(|text| *text = shorten(text, 2000));
    }
    answers
}

fn excluded(all: &[Exclusion]) -> Vec<String> {
    let (all, unconfirmed) = ranking::exclusions_to_list(all);
    let note = |Exclusion { candidate, reason, message }: &Exclusion| {
        format!("{candidate} is excluded ({reason}): {message}")
    };
    all.into_iter().take(MAX_ANSWERS).map(note).chain(unconfirmed).collect()
}

/// The variants that have neither a winner nor a nearest miss.
fn unanswered<'a>(
    results: &'a Results,
    rankings: &[Ranking<'a>],
) -> impl Iterator<Item = Answer> + use<'a> {
    let missed = results.nearest_misses.iter().map(|miss| miss.variant.as_str());
    let mut seen: HashSet<&str> = rankings.iter().flat_map(|r| r.variant).chain(missed).collect();
    // A finalist says more than a screening trial of why there is no answer.
    let trials = results.full_size_trials().chain(&results.trials);
    trials.filter(move |trial| seen.insert(&trial.spec.variant)).map(|first| {
        let (spec, status) = (&first.spec, &first.status);
        Answer {
            about: about(Some(&spec.variant), "default"),
            sentence: "Nothing can be recommended.".into(),
            notes: vec![format!("{} {}: {}", spec.label(), status.phase, status.message)],
            ..Answer::default()
        }
    })
}

fn figures(best: &CandidateScore<'_>, objective: &Objective) -> Vec<(String, &'static str)> {
    let Some(api) = best.points.first().map(|point| point.api) else { return Vec::new() };
    let layout = &best.trial.spec.layout;
    let all = [
        (best.sizing.map(|size| size.replicas.to_string()), "Replicas needed"),
        (best.sizing.and_then(|size| size.cost_per_hour).map(number), "Cost per hour"),
        (
            best.sizing.and_then(|size| size.cost_per_million_tokens).map(number),
            "Cost per 1M tokens",
        ),
        (Some(layout.division()), "Replicas × devices measured"),
        (layout.router.as_ref().map(ToString::to_string), "Router"),
        (
            best.mean(Point::throughput).map(|rate| analysis::throughput(api, rate)),
            "Measured throughput",
        ),
        (ranking::median(best, |point| point.figures.ttft_ms), "Median TTFT"),
        (ranking::median(best, |point| point.figures.latency_ms), "Median latency"),
        (best.mean(units::joules_each).map(|joules| units::energy(api, joules)), "Energy"),
        (
            ranking::cost(best, objective).filter(|_| best.sizing.is_none()).map(number),
            units::cost_unit(api).0,
        ),
    ];
    all.into_iter().filter_map(|(value, label)| Some((value?, label))).collect()
}
