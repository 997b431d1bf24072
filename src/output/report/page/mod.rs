//! `report.html`: one file with nothing to fetch, which can be read without its script.
//!
//! Every list on it has a limit, so that its size does not follow the sweep's.

mod answers;
mod bars;
mod chart;
mod quality;
mod reproduce;
mod section;
mod slo_grid;
mod timeline;
mod trade_offs;
mod trials;
mod tuning;

use std::collections::BTreeSet;

use answers::{Answer, about, answers};
use anyhow::Result;
use askama::Template;
use bars::Bars;
use base64::prelude::*;
use section::RankingSection;
use sha2::{Digest, Sha256};
use slo_grid::{SloGrid, slo_grid};

use super::{
    document::{Block, Column, ColumnKind, Table},
    issues::{self, Limit},
    ranking,
};
use crate::{
    analysis::Ranking,
    api::{
        spec::{Objective, SweepSpec},
        status::{Point, Results, Trial, shorten},
    },
};

const SCRIPT: &str = include_str!("page.js");
const MAX_SECTIONS: usize = 24;
const MAX_SIDE_BY_SIDE: usize = 16;

#[derive(Template, Default)]
#[template(path = "page.html")]
struct Page<'a> {
    title: String,
    facts: Vec<String>,
    banners: Vec<String>,
    answers: Vec<Answer>,
    slo_grid: Option<SloGrid>,
    blocks: &'a [Block],
}

#[derive(Template)]
#[template(path = "blocks.html")]
struct Blocks<'a> {
    blocks: &'a [Block],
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

/// The page's policy lets this script run, and no other.
fn script_hash() -> String {
    BASE64_STANDARD.encode(Sha256::digest(SCRIPT))
}

fn nested(blocks: &[Block]) -> askama::Result<String> {
    Blocks { blocks }.render()
}

fn has_header(table: &Table) -> bool {
    table.columns.iter().any(|column| !column.name.is_empty())
}

fn class(column: &Column) -> &'static str {
    match column.kind {
        ColumnKind::Name => "name",
        ColumnKind::Figure => "figure",
        ColumnKind::Prose => "prose",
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
    let section_count = rankings.len() + missed.len();

    let mut blocks = Vec::new();
    let mut add = |title: &str, content: Vec<Block>| {
        blocks.extend((!content.is_empty()).then(|| Block::Section(shorten(title, 200))));
        blocks.extend(content);
    };
    let side_by_side = variants(results, &rankings, &objective)?;
    let shown_side_by_side = if side_by_side.is_empty() { 0 } else { MAX_SIDE_BY_SIDE };
    let candidates = results.full_size_trials().filter(|trial| trial.spec.repeat == 0).count();
    add("Variants side by side", side_by_side);
    for (index, ranking) in rankings.iter().chain(&missed).enumerate().take(MAX_SECTIONS) {
        let caution = "No candidate met the SLO here. This ranking is by throughput alone, and is no recommendation.";
        let mut content =
            Vec::from_iter((index >= rankings.len()).then(|| Block::Notice(caution.into())));
        content.extend(
            RankingSection::new(ranking, &objective)
                .blocks(candidates > shown_side_by_side || index >= rankings.len())?,
        );
        if index + 1 == MAX_SECTIONS {
            content.extend(Block::left_out(section_count, MAX_SECTIONS, "rankings"));
        }
        let about = about(ranking.variant, ranking.scenario);
        add(if about.is_empty() { "The ranking" } else { &about }, content);
    }
    add("Quality", quality::section(results, &objective)?);
    add("Tuning", tuning::section(results)?);
    add("Timeline", timeline::section(results)?);
    add("Failures", issues::failures(results, Limit::of(30), usize::MAX));
    add("Skips, cuts and warnings", issues::table(results, Limit::of(200)));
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
        slo_grid: slo_grid(results, &objective),
        blocks: &blocks,
    };
    Ok(page.render()?)
}

/// The points of the ranking sections where no candidate met the SLO, with the SLO taken off, so that
/// they can be ranked and charted by throughput.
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
    results.full_size_trials().filter_map(of_trial).collect()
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
    for ranking in ranking::rankings(results, &together).iter().take(MAX_SECTIONS) {
        // The best few of each variant.
        let mut shown = Vec::new();
        for (index, name) in names.iter().enumerate().take(MAX_SIDE_BY_SIDE) {
            let color = chart::COLORS.get(index).copied().unwrap_or(chart::GREY);
            let of_variant =
                ranking.scores.iter().filter(|scored| scored.trial.spec.variant == *name);
            let share = (MAX_SIDE_BY_SIDE / names.len()).max(1);
            shown.extend(of_variant.take(share).map(|scored| (scored, color)));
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
    let spec = results.spec.as_ref();
    let started = statuses.filter_map(|status| status.started_at).min();
    let facts = [
        spec.and_then(|spec| spec.server.model.clone()),
        spec.map(|spec| hardware(spec, &results.trials)),
        objective.slo.map(|slo| format!("SLO: {slo}")),
        (results.tuning.as_ref()).map(|tuning| {
            format!("Tuned: {} of {} candidates tried", tuning.tried, tuning.candidates)
        }),
        started.map(|instant| instant.strftime("%Y-%m-%d %H:%M UTC").to_string()),
        // The cause that follows has a section of its own.
        results.message.split("; ").next().map(|tally| format!("{}: {tally}", results.phase)),
    ];
    facts.iter().flatten().map(|fact| shorten(fact, 160)).collect()
}

/// Each kind of device that the trials had, by its model if that is known.
fn hardware(spec: &SweepSpec, trials: &[Trial]) -> String {
    let mut kinds = BTreeSet::new();
    for request in spec.all_devices() {
        let own = trials.iter().filter(|trial| spec.devices_of(&trial.spec.variant) == request);
        let devices = own.flat_map(|trial| &trial.status.replicas).flat_map(|it| &it.devices);
        let mut models = BTreeSet::from_iter(devices.filter_map(|device| device.model.as_deref()));
        if request.is_cores() {
            kinds.insert(format!("{} cores", spec.gpus));
        } else {
            models.extend(models.is_empty().then_some(request.name()));
            kinds.extend(models.iter().map(|model| format!("{} × {model}", spec.gpus)));
        }
    }
    Vec::from_iter(kinds).join(" or ")
}
