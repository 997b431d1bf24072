//! A sweep's results in brief, for the terminal and as `summary.md`.

use super::{
    document::Block,
    issues::{self, Limit},
    quality,
    ranking::{
        SIMULATED, caveats, excluded, is_simulated, objective, rankings, score_table, spending,
        title, title_of_miss, winner_interval,
    },
    sides, text, tuning,
};
use crate::{analysis, api::status::Results};

/// What `gpusweep run` prints when the sweep ends.
pub fn ranking(results: &Results) -> String {
    let mut blocks = ranking_sections(results, 30);
    let brief = |max| Limit::brief(max, results);
    let issues = [issues::failures(results, brief(20), 5), issues::lines(results, brief(40))];
    if issues.iter().any(|blocks| !blocks.is_empty()) {
        blocks.push(Block::Text(String::new()));
    }
    blocks.extend(issues.into_iter().flatten());
    blocks.push(Block::Section(outcome(results)));
    blocks.extend(spending(results).map(Block::Text));
    text::terminal(&blocks)
}

/// `summary.md`, short enough for a pull request or a chat.
pub fn summary(results: &Results) -> String {
    let mut blocks = vec![Block::Text(outcome(results))];
    blocks.extend(spending(results).map(Block::Text));
    blocks.extend(ranking_sections(results, 15));
    let brief = |max| Limit::brief(max, results);
    for (title, found) in [
        ("Failures", issues::failures(results, brief(10), 10)),
        ("Notes", issues::table(results, brief(20))),
    ] {
        blocks.extend((!found.is_empty()).then(|| Block::Section(title.into())));
        blocks.extend(found);
    }
    text::markdown(&format!("Sweep {}", results.sweep), &blocks)
}

fn outcome(results: &Results) -> String {
    format!("Sweep {} {}: {}", results.sweep, results.phase, results.message)
}

fn ranking_sections(results: &Results, rows: usize) -> Vec<Block> {
    let (objective, mut blocks) = (objective(results), Vec::new());
    let labelled = |title: String, simulated: bool| {
        Block::Section(if simulated { format!("{title} ({SIMULATED})") } else { title })
    };
    for ranking in rankings(results, &objective) {
        blocks.push(labelled(title(ranking.variant, ranking.scenario), is_simulated(&ranking)));
        blocks.push(Block::Text(analysis::answer(&ranking)));
        blocks.extend(winner_interval(&ranking).map(Block::Text));
        blocks.extend(score_table(&ranking, &objective, rows));
        let caveats = caveats(&ranking, results);
        blocks.extend((!caveats.is_empty()).then_some(Block::List(caveats)));
    }
    for miss in &results.nearest_misses {
        blocks.push(labelled(title_of_miss(miss, &objective), results.simulated));
        blocks.push(Block::Text(miss.message.clone()));
        blocks.extend(sides::of_miss(miss, results));
        blocks.extend(excluded(&miss.excluded, rows));
    }
    let quality = quality::table(results, rows);
    blocks.extend((!quality.is_empty()).then(|| Block::Section("Quality".into())));
    blocks.extend(quality);
    let tuning = tuning::brief(results);
    blocks.extend((!tuning.is_empty()).then(|| labelled("Tuning".into(), results.simulated)));
    blocks.extend(tuning);
    blocks
}
