//! The page's section on a tuned sweep, with its chart of the best so far.

use anyhow::Result;

use super::chart::{Lines, Series};
use crate::{
    api::status::{Results, TuningSearch, shorten},
    output::report::{
        document::{Block, Chart},
        ranking, tuning,
    },
};

const MAX_SEARCHES: usize = 24;

/// Empty for a sweep that is not tuned.
pub fn section(results: &Results) -> Result<Vec<Block>> {
    let Some(all) = &results.tuning else { return Ok(Vec::new()) };
    let mut blocks = tuning::overview(results, all);
    for search in all.searches.iter().take(MAX_SEARCHES) {
        let title = shorten(&tuning::title(search), 200);
        blocks.extend((all.searches.len() > 1).then_some(Block::Heading(title)));
        blocks.push(Block::Charts(vec![chart(results, search)?]));
        blocks.push(Block::Folded {
            summary: "The best so far, each time that it changed".into(),
            open: false,
            blocks: tuning::steps(results, search, usize::MAX),
        });
        blocks.extend(tuning::effects(search));
    }
    blocks.extend(tuning::more_searches(all, MAX_SEARCHES));
    let not_tried = tuning::not_tried(all);
    blocks.extend((!not_tried.is_empty()).then(|| Block::Heading("What was not tried".into())));
    blocks.extend(not_tried);
    Ok(blocks)
}

fn chart(results: &Results, search: &TuningSearch) -> Result<Chart> {
    let device = ranking::device(results, search.variant.as_deref());
    let (y_unit, factor) = tuning::unit(search, device);
    let kinds = [("Confirmed at full size", false), ("Screening", true)];
    let series = kinds.into_iter().enumerate().map(|(index, (name, is_screening))| {
        let steps = search.progress.iter().filter(|step| step.stage.is_screening() == is_screening);
        Series {
            name: name.into(),
            index,
            points: steps.clone().map(|step| (step.gpu_hours, step.score * factor)).collect(),
            loads: steps.map(|step| shorten(&step.candidate, 200)).collect(),
        }
    });
    let series = Vec::from_iter(series.filter(|series| !series.points.is_empty()));
    let lines = Lines {
        series: &series,
        x_unit: &format!("{device}-hours spent"),
        y_unit: &y_unit,
        steps_until: Some(results.gpu_hours.map_or(0.0, |hours| hours.total)),
        ..Lines::default()
    };
    Ok(Chart {
        title: format!("The best so far{}", if results.simulated { " (simulated)" } else { "" }),
        caption: "Each mark is a trial that beat those of its kind before it. Only a confirmed score is a result.".into(),
        svg: lines.draw()?,
        legend: series.iter().map(Series::key).collect(),
        wide: false,
    })
}
