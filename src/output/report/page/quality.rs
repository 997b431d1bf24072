//! The page's section on quality, with its chart against throughput.

use anyhow::Result;

use super::chart::{Lines, Series};
use crate::{
    analysis::Ranking,
    api::{
        spec::Objective,
        status::{Point, Results},
    },
    output::report::{
        document::{Block, Chart},
        quality::{self, Checked},
        ranking, units,
    },
};

const MAX_ROWS: usize = 100;
const MAX_CHARTS: usize = 8;
const MAX_SERIES: usize = 16;

pub fn section(results: &Results, objective: &Objective) -> Result<Vec<Block>> {
    let checked = quality::checked(results);
    if checked.is_empty() {
        return Ok(Vec::new());
    }
    let together = Objective { across_variants: Some(true), ..objective.clone() };
    let rankings = ranking::rankings(results, &together);
    let charts = rankings.iter().take(MAX_CHARTS).map(|ranking| chart(ranking, &checked));
    let charts = charts.collect::<Result<Vec<_>>>()?;
    let mut blocks = Vec::from_iter((!charts.is_empty()).then_some(Block::Charts(charts)));
    blocks.extend(quality::table(results, MAX_ROWS));
    blocks.extend(quality::differing_answers(results));
    Ok(blocks)
}

fn chart(ranking: &Ranking<'_>, checked: &[Checked<'_>]) -> Result<Chart> {
    let marks = ranking.scores.iter().filter_map(|scored| {
        let spec = &scored.trial.spec;
        let own = checked.iter().find(|own| own.trial.spec.candidate == spec.candidate)?;
        let each = scored.mean(Point::throughput)? / f64::from(spec.layout.gpus());
        Some((&spec.candidate, each, own.quality.score))
    });
    let marks = Vec::from_iter(marks.take(MAX_SERIES));
    let highest = marks.iter().map(|mark| mark.1).fold(0.0, f64::max);
    let (unit, factor) = units::rate_unit(ranking.api, false, highest);
    let series = marks.iter().enumerate().map(|(index, (name, throughput, score))| Series {
        name: (*name).clone(),
        index,
        loads: Vec::new(),
        points: vec![(throughput * factor, *score)],
    });
    let series = Vec::from_iter(series);
    let x_unit = format!("{unit} per {}", ranking.device);
    let lines = Lines { series: &series, x_unit: &x_unit, y_unit: "quality", ..Lines::default() };
    let scenario = Some(ranking.scenario).filter(|name| *name != "default");
    let scenario = scenario.map(|name| format!(", scenario {name}")).unwrap_or_default();
    let simulated = if ranking::is_simulated(ranking) { " (simulated)" } else { "" };
    Ok(Chart {
        title: format!("Quality against throughput{scenario}{simulated}"),
        caption: "Each ranked candidate at its best load. Up and to the right is better. Those that were excluded are in the table.".into(),
        svg: lines.draw()?,
        legend: series.iter().map(Series::key).collect(),
        wide: false,
    })
}
