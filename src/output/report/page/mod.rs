//! `report.html`: one file with no script and nothing to fetch.
//!
//! Every list on it has a limit, so that its size does not follow the sweep's.

mod bars;
mod chart;
mod reproduce;
mod section;
mod timeline;
mod trials;

use std::collections::HashSet;

use anyhow::Result;
use askama::Template;
use bars::Bars;
use section::RankingSection;

use super::{
    document::{Block, Column, Kind, Table},
    ranking, troubles, units,
};
use crate::{
    analysis::{self, CandidateScore, Ranking, number},
    api::{
        spec::{Objective, Slo},
        status::{Exclusion, Point, Results, Trial, shorten},
    },
};

const MAX_ANSWERS: usize = 100;
const MAX_CONTESTS: usize = 24;
const MAX_SIDE_BY_SIDE: usize = 16;

#[derive(Template, Default)]
#[template(path = "page.html")]
struct Page<'a> {
    title: String,
    facts: Vec<String>,
    banners: Vec<String>,
    answers: Vec<Answer>,
    blocks: &'a [Block],
}

#[derive(Template)]
#[template(path = "blocks.html")]
struct Blocks<'a> {
    blocks: &'a [Block],
}

#[derive(Default)]
struct Answer {
    /// Empty if it is the only one.
    about: String,
    sentence: String,
    /// Whether it names something to deploy.
    found: bool,
    /// Each with its label.
    figures: Vec<(String, &'static str)>,
    notes: Vec<String>,
}

impl Page<'_> {
    /// The position and the title of each.
    fn sections(&self) -> Vec<(usize, &str)> {
        let all = self.blocks.iter().enumerate();
        all.filter_map(|(index, block)| match block {
            Block::Section(title) => Some((index, title.as_str())),
            _ => None,
        })
        .collect()
    }
}

fn nested(blocks: &[Block]) -> askama::Result<String> {
    Blocks { blocks }.render()
}

fn has_header(table: &Table) -> bool {
    table.columns.iter().any(|column| !column.name.is_empty())
}

fn class(column: &Column) -> &'static str {
    match column.kind {
        Kind::Name => "name",
        Kind::Figure => "figure",
        Kind::Prose => "prose",
    }
}

/// A page of any document.
pub fn plain(title: &str, blocks: &[Block]) -> Result<String> {
    Ok(Page { title: title.into(), blocks, ..Page::default() }.render()?)
}

pub fn html(results: &Results) -> Result<String> {
    let objective = ranking::objective(results);
    let rankings = ranking::rankings(results, &objective);
    let missed = missed(results, &rankings);
    let missed = ranking::rankings_of(&missed, results, &objective);
    let contests = rankings.len() + missed.len();

    let mut blocks = Vec::new();
    let mut add = |title: &str, content: Vec<Block>| {
        blocks.extend((!content.is_empty()).then(|| Block::Section(shorten(title, 200))));
        blocks.extend(content);
    };
    let side_by_side = variants(results, &rankings, &objective)?;
    let room = if side_by_side.is_empty() { 0 } else { MAX_SIDE_BY_SIDE };
    let candidates = results.trials.iter().filter(|trial| trial.spec.repeat == 0).count();
    add("Variants side by side", side_by_side);
    for (index, ranking) in rankings.iter().chain(&missed).enumerate().take(MAX_CONTESTS) {
        let caution = "No candidate met the SLO here. This ranking is by throughput alone, and is no recommendation.";
        let mut content =
            Vec::from_iter((index >= rankings.len()).then(|| Block::Notice(caution.into())));
        content.extend(
            RankingSection::new(ranking, &objective)
                .blocks(candidates > room || index >= rankings.len())?,
        );
        if index + 1 == MAX_CONTESTS {
            content.extend(Block::left_out(contests, MAX_CONTESTS, "rankings"));
        }
        let about = about(ranking.variant, ranking.scenario);
        add(if about.is_empty() { "The ranking" } else { &about }, content);
    }
    add("Timeline", timeline::section(results)?);
    add("Failures", troubles::failures(results, 30, usize::MAX));
    add("Left out, cut short or in doubt", troubles::table(results, 200));
    add("Trials", trials::section(results, &rankings));
    add("To reproduce", reproduce::section(results));

    let simulated = "Simulated: these are not measurements of a real engine.".to_owned();
    let unfinished = format!("The sweep is {}, so this answer may change.", results.phase);
    let banners = [(results.simulated, simulated), (!results.phase.is_finished(), unfinished)];
    let page = Page {
        title: shorten(&results.sweep, 200),
        facts: facts(results, &objective),
        banners: banners.into_iter().filter_map(|(holds, text)| holds.then_some(text)).collect(),
        answers: answers(results, &rankings, &objective),
        blocks: &blocks,
    };
    Ok(page.render()?)
}

/// The names that were chosen by the user, if any.
fn about(variant: Option<&str>, scenario: &str) -> String {
    match (variant, scenario) {
        (Some("default"), "default") => String::new(),
        (Some("default"), _) => format!("Scenario {scenario}"),
        (Some(variant), "default") => format!("Variant {variant}"),
        (None, "default") => "All variants".into(),
        _ => ranking::title(variant, scenario),
    }
}

/// The points of contests in which none met the SLO, as if there had been none. Their curves show
/// how far off it is.
fn missed(results: &Results, rankings: &[Ranking<'_>]) -> Vec<Trial> {
    let of_trial = |trial: &Trial| {
        let is_missed = |point: &&Point| {
            let variant = &trial.spec.variant;
            point.slo.is_some()
                && !point.is_probe()
                && !rankings.iter().any(|won| won.is_for(variant, &point.scenario, point.api))
        };
        let unjudged = |point: &Point| Point { slo: None, search: None, ..point.clone() };
        let points: Vec<Point> =
            trial.status.points.iter().filter(is_missed).map(unjudged).collect();
        // A failed repeat keeps its candidate out of this ranking too.
        (!points.is_empty() || trial.status.failure.is_some()).then(|| {
            let mut trial = trial.clone();
            trial.status.points = points;
            trial
        })
    };
    results.trials.iter().filter_map(of_trial).collect()
}

/// Where each variant has a ranking of its own, charts for each scenario with all of them.
fn variants(
    results: &Results,
    rankings: &[Ranking<'_>],
    objective: &Objective,
) -> Result<Vec<Block>> {
    let mut names: Vec<&str> = Vec::new();
    for name in rankings.iter().filter_map(|ranking| ranking.variant) {
        names.extend((!names.contains(&name)).then_some(name));
    }
    if names.len() < 2 {
        return Ok(Vec::new());
    }
    let together = Objective { across_variants: Some(true), ..objective.clone() };
    let mut blocks = vec![Block::Text("Each candidate at its best load.".into())];
    for ranking in ranking::rankings(results, &together).iter().take(MAX_CONTESTS) {
        // The best few of each variant.
        let mut shown = Vec::new();
        for (index, name) in names.iter().enumerate().take(MAX_SIDE_BY_SIDE) {
            let color = chart::COLORS.get(index).copied().unwrap_or(chart::GREY);
            let own = ranking.scores.iter().filter(|own| own.trial.spec.variant == *name);
            let share = (MAX_SIDE_BY_SIDE / names.len()).max(1);
            shown.extend(own.take(share).map(|own| (own, color)));
        }
        let bars = Bars { ranking, shown };
        let mut charts = vec![bars.throughput()?];
        charts.extend(bars.energy_and_cost(objective)?);
        let scenario = Some(ranking.scenario).filter(|name| *name != "default");
        blocks
            .extend(scenario.map(|name| Block::Heading(shorten(&format!("Scenario {name}"), 200))));
        blocks.push(Block::Charts(charts));
        if bars.shown.len() < ranking.scores.len() {
            blocks.push(Block::Text("Only the best of each variant are shown here.".into()));
        }
    }
    Ok(blocks)
}

fn facts(results: &Results, objective: &Objective) -> Vec<String> {
    let statuses = results.trials.iter().map(|trial| &trial.status);
    let devices = statuses.clone().flat_map(|status| &status.replicas).flat_map(|r| &r.devices);
    let model = devices.filter_map(|device| device.model.as_deref()).next();
    let spec = results.spec.as_ref();
    let hardware = spec.map(|spec| match model {
        _ if spec.devices().is_cores() => format!("{} cores", spec.gpus),
        model => format!("{} × {}", spec.gpus, model.unwrap_or(&spec.resource)),
    });
    let started = statuses.filter_map(|status| status.started_at).min();
    let facts = [
        spec.and_then(|spec| spec.server.model.clone()),
        hardware,
        objective.slo.map(slo),
        started.map(|instant| instant.strftime("%Y-%m-%d %H:%M UTC").to_string()),
        // The cause that follows has a section of its own.
        results.message.split("; ").next().map(|tally| format!("{}: {tally}", results.phase)),
    ];
    facts.iter().flatten().map(|fact| shorten(fact, 160)).collect()
}

fn slo(slo: Slo) -> String {
    let limits = [("TTFT", slo.ttft), ("TPOT", slo.tpot), ("latency", slo.latency)];
    let limits = limits.iter().filter_map(|(name, limit)| Some(format!("{name} ≤ {}", (*limit)?)));
    let share = crate::api::status::rounded(100.0 * slo.attainment());
    format!("SLO: {} for {share}% of requests", limits.collect::<Vec<_>>().join(", "))
}

fn answers(results: &Results, rankings: &[Ranking<'_>], objective: &Objective) -> Vec<Answer> {
    let found = rankings.iter().map(|ranking| Answer {
        about: about(ranking.variant, ranking.scenario),
        sentence: analysis::answer(ranking),
        found: true,
        figures: ranking.scores.first().map(|best| figures(best, objective)).unwrap_or_default(),
        notes: ranking::sureness(ranking)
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
        let points = results.trials.iter().flat_map(|trial| &trial.status.points);
        let sentence = match points.filter(|point| point.valid).map(|point| point.slo).next() {
            _ if !results.phase.is_finished() => "There is no answer yet.",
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
    let note = |Exclusion { candidate, reason, message }: &Exclusion| {
        format!("{candidate} is excluded ({reason}): {message}")
    };
    all.iter().take(MAX_ANSWERS).map(note).collect()
}

/// The variants that have neither a winner nor a nearest miss.
fn unanswered<'a>(
    results: &'a Results,
    rankings: &[Ranking<'a>],
) -> impl Iterator<Item = Answer> + use<'a> {
    let missed = results.nearest_misses.iter().map(|miss| miss.variant.as_str());
    let mut seen: HashSet<&str> = rankings.iter().flat_map(|r| r.variant).chain(missed).collect();
    results.trials.iter().filter(move |trial| seen.insert(&trial.spec.variant)).map(|first| {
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
        (Some(format!("{} × {}", layout.replicas, layout.gpus_per_replica)), "Replicas × devices"),
        (best.mean(Point::throughput).map(|rate| analysis::throughput(api, rate)), "Throughput"),
        (ranking::median(best, |point| point.figures.ttft_ms), "Median TTFT"),
        (ranking::median(best, |point| point.figures.latency_ms), "Median latency"),
        (best.mean(units::joules_each).map(|joules| units::energy(api, joules)), "Energy"),
        (ranking::cost(best, objective).map(number), units::cost_unit(api).0),
    ];
    all.into_iter().filter_map(|(value, label)| Some((value?, label))).collect()
}
