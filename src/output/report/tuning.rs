//! What a tuned sweep has tried and found: as a report's section, and as lines of progress.
//!
//! A screening score is never shown without that word, or in one column with a confirmed score.

use super::{
    document::{Block, figure, name, prose},
    ranking,
};
use crate::{
    analysis::{self, number},
    api::status::{AxisEffect, BestSoFar, Results, Stage, Trial, Tuning, TuningSearch, Untried},
};

/// How many searches a brief report shows, and how many of the last steps of each.
const MAX_BRIEF_SEARCHES: usize = 8;
const MAX_BRIEF_STEPS: usize = 8;
const MAX_CAUSES: usize = 20;
/// How many searches the lines of progress name, and how many axes of each.
const MAX_SEARCHES_IN_LINES: usize = 3;
const MAX_AXES_IN_A_LINE: usize = 4;

/// The unit of a search's scores, and the factor that leads to it.
pub fn unit(search: &TuningSearch, device: &str) -> (String, f64) {
    let best = search.progress.iter().map(|step| step.score).fold(0.0, f64::max);
    analysis::score_unit(search.api, search.ranked_by, search.under_slo, device, best)
}

fn score(search: &TuningSearch, device: &str, step: &BestSoFar) -> String {
    let (unit, factor) = unit(search, device);
    format!("{} {unit}", number(step.score * factor))
}

pub fn title(search: &TuningSearch) -> String {
    ranking::title(search.variant.as_deref(), &search.scenario)
}

/// Empty for a sweep that is not tuned.
pub fn brief(results: &Results) -> Vec<Block> {
    let Some(tuning) = &results.tuning else { return Vec::new() };
    let mut blocks = overview(results, tuning);
    for search in tuning.searches.iter().take(MAX_BRIEF_SEARCHES) {
        blocks.extend((tuning.searches.len() > 1).then(|| Block::Heading(title(search))));
        blocks.push(Block::Text("The best so far, each time that it changed:".into()));
        blocks.extend(steps(results, search, MAX_BRIEF_STEPS));
        blocks.extend(effects(search));
    }
    blocks.extend(more_searches(tuning, MAX_BRIEF_SEARCHES));
    blocks.extend(not_tried(tuning));
    blocks
}

pub fn more_searches(tuning: &Tuning, shown: usize) -> Option<Block> {
    let more = tuning.searches.len().checked_sub(shown).filter(|more| *more > 0)?;
    Some(Block::Text(format!("And {more} more searches, which results.json has.")))
}

pub fn overview(results: &Results, tuning: &Tuning) -> Vec<Block> {
    let device = ranking::device(results, None);
    let hours = |is_screening: bool| {
        let own = results.trials.iter().filter(|trial| trial.spec.is_screening() == is_screening);
        let total = |trial: &Trial| Some(trial.status.gpu_hours?.total);
        number(own.filter_map(total).fold(0.0, |sum, hours| sum + hours))
    };
    let Tuning { tried, candidates, confirmed, .. } = tuning;
    let mut sentences = vec![
        format!(
            "It tried {tried} of {candidates} candidates, and confirmed {confirmed} at full size. Screening used {} {device}-hours, and confirming {}.",
            hours(true),
            hours(false)
        ),
        "A screening score comes from short points on few replicas, which may have shared their node. It only chooses the finalists.".into(),
    ];
    if tuning.limited_by_budget {
        sentences.push("The budget ended the screening, so a better candidate is more likely to have been missed. Raise it to go on.".into());
    }
    if results.full_size_trials().any(|trial| trial.spec.repeat > 0) {
        sentences.push("A confirmed score here is that of a finalist's first repeat.".into());
    }
    let searched_for = tuning.searched_for.as_ref().map(|objective| {
        format!("These scores and estimates are for the search's own objective ({objective}).")
    });
    searched_for
        .map(Block::Notice)
        .into_iter()
        .chain(sentences.into_iter().map(Block::Text))
        .collect()
}

/// The last `max` of them.
pub fn steps(results: &Results, search: &TuningSearch, max: usize) -> Vec<Block> {
    let device = ranking::device(results, search.variant.as_deref());
    let earlier = search.progress.len().saturating_sub(max);
    let table = Block::table(search.progress[earlier..].iter().map(|step| {
        let (score, is_screening) = (score(search, device, step), step.stage.is_screening());
        [
            figure(
                if device == "GPU" { "GPU-hours" } else { "Device-hours" },
                number(step.gpu_hours),
            ),
            name("Candidate", step.candidate.clone()),
            figure("Screening score", is_screening.then(|| score.clone())),
            figure("Confirmed score", (!is_screening).then_some(score)),
        ]
    }));
    let more = (earlier > 0).then(|| format!("And {earlier} earlier, which results.json has."));
    table.into_iter().chain(more.map(Block::Text)).collect()
}

fn loss(effect: &AxisEffect) -> String {
    match 100.0 * effect.estimated_loss {
        ..0.5 => "under 1%".into(),
        percent => format!("{percent:.0}%"),
    }
}

pub fn effects(search: &TuningSearch) -> Vec<Block> {
    let table = Block::table(search.effects.iter().map(|effect| {
        [
            name("Axis", effect.axis.clone()),
            name("Leader has", effect.best.clone()),
            name("Worst tried", effect.worst.clone()),
            figure("Estimated loss", loss(effect)),
        ]
    }));
    let about = "What mattered: the share of its score that the leader would lose with the worst value of one axis. These are estimates, not measurements.";
    table.map(|table| vec![Block::Text(about.into()), table]).unwrap_or_default()
}

fn values(untried: &Untried) -> String {
    let listed = untried.values.join(", ");
    match (untried.count as usize).saturating_sub(untried.values.len()) {
        0 => listed,
        more if listed.is_empty() => format!("{more} value(s)"),
        more => format!("{listed} and {more} more"),
    }
}

/// What was pruned, and what else was never started.
pub fn not_tried(tuning: &Tuning) -> Vec<Block> {
    let mut blocks = Vec::new();
    let causes = tuning.pruned.iter().take(MAX_CAUSES).map(|pruned| {
        [figure("Pruned", pruned.candidates.to_string()), prose("Why", pruned.message.clone())]
    });
    if let Some(table) = Block::table(causes) {
        let count = tuning.pruned_candidates();
        let about = format!("{count} candidate(s) cannot run, and were pruned without a start:");
        blocks.extend([Block::Text(about), table]);
    }
    if let more @ 1.. = tuning.pruned.len().saturating_sub(MAX_CAUSES) {
        blocks.push(Block::Text(format!("And {more} more causes, which results.json has.")));
    }
    let table = Block::table(tuning.untried.iter().map(|untried| {
        [name("Axis", untried.axis.clone()), prose("Values never tried", values(untried))]
    }));
    if let count @ 1.. = tuning.untried_candidates() {
        let each = if table.is_none() { ", though every value of every axis was" } else { "" };
        blocks.push(Block::Text(format!("{count} candidate(s) were never tried{each}.")));
    }
    blocks.extend(table);
    blocks
}

/// A tuned sweep's status, as `watch` and `gpusweep run` show it while the sweep runs.
pub struct TuningProgress<'a> {
    pub tuning: &'a Tuning,
    pub device: &'a str,
    pub simulated: bool,
}

impl TuningProgress<'_> {
    /// In place of a count of trials, which a search does not know in advance.
    pub fn counts(&self) -> String {
        let Tuning { stage, tried, candidates, confirmed, .. } = self.tuning;
        let stage = match stage {
            Some(Stage::Screen) => "screening, ",
            Some(Stage::Refine) => "refining, ",
            Some(Stage::Confirm) => "confirming, ",
            None => "",
        };
        format!("{stage}{tried} of {candidates} candidates tried, {confirmed} confirmed")
    }

    /// The first search's best score: the confirmed one, if it has one.
    pub fn best_score(&self) -> Option<String> {
        let search = self.tuning.searches.first()?;
        let step = search.best_confirmed().or(search.best_screened())?;
        Some(format!("best {} {}", kind(step), self.score(search, step)))
    }

    /// For each of the first searches, its best screening score and its best confirmed one.
    pub fn best_lines(&self) -> Vec<String> {
        let each = self.searches().flat_map(|search| {
            let steps = [search.best_screened(), search.best_confirmed()];
            steps.into_iter().flatten().map(move |step| {
                format!(
                    "Best {}{}: {} after {} {}-hours, by {}",
                    kind(step),
                    self.place(search),
                    self.score(search, step),
                    number(step.gpu_hours),
                    self.device,
                    step.candidate
                )
            })
        });
        each.collect()
    }

    /// Which axes matter, and what has not been tried.
    pub fn finding_lines(&self) -> Vec<String> {
        let searches = self.searches().filter(|search| !search.effects.is_empty());
        let mut lines = Vec::from_iter(searches.map(|search| {
            let effects = search.effects.iter().take(MAX_AXES_IN_A_LINE);
            let effects = Vec::from_iter(effects.map(|own| format!("{} {}", own.axis, loss(own))));
            let (place, effects) = (self.place(search), effects.join(", "));
            format!("Estimated loss with an axis's worst value{place}: {effects}")
        }));
        if let Some(first) = self.tuning.pruned.first() {
            let (count, more) = (self.tuning.pruned_candidates(), self.tuning.pruned.len() - 1);
            let more = if more > 0 { format!("; and {more} more cause(s)") } else { String::new() };
            lines.push(format!("Pruned {count} candidate(s): {}{more}", first.message));
        }
        let untried = self.tuning.untried.iter().map(|own| format!("{} {}", own.axis, values(own)));
        let untried = Vec::from_iter(untried).join("; ");
        lines.extend((!untried.is_empty()).then(|| format!("Not tried: {untried}")));
        lines
    }

    fn searches(&self) -> impl Iterator<Item = &TuningSearch> {
        self.tuning.searches.iter().take(MAX_SEARCHES_IN_LINES)
    }

    fn score(&self, search: &TuningSearch, step: &BestSoFar) -> String {
        score(search, self.device, step) + if self.simulated { " (simulated)" } else { "" }
    }

    /// Tells a search from the others.
    fn place(&self, search: &TuningSearch) -> String {
        match &search.variant {
            _ if self.tuning.searches.len() == 1 => String::new(),
            Some(variant) => format!(" of {variant} in {}", search.scenario),
            None => format!(" in {}", search.scenario),
        }
    }
}

fn kind(step: &BestSoFar) -> &'static str {
    if step.stage.is_screening() { "screening score" } else { "confirmed score" }
}
