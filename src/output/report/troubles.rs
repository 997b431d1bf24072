//! What kept a trial or its points out of the ranking, or qualifies them.

use super::document::{Block, name, prose};
use crate::{
    analysis,
    api::status::{CutReason, Failure, Phase, Point, Results, Trial, WarningReason},
};

/// The graver first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Skipped,
    NotValid,
    CutShort,
    Incident,
    MissedSlo,
    Warning,
}

struct Trouble<'a> {
    kind: Kind,
    trial: &'a Trial,
    /// The scenario, point or attempt; empty for the whole trial.
    place: String,
    why: String,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::NotValid => "not valid",
            Self::CutShort => "cut short",
            Self::Incident => "interrupted",
            Self::MissedSlo => "missed the SLO",
            Self::Warning => "warning",
        }
    }
}

fn troubles(results: &Results) -> Vec<Trouble<'_>> {
    let mut all = Vec::new();
    for trial in &results.trials {
        let status = &trial.status;
        let mut add = |kind, place, why| all.push(Trouble { kind, trial, place, why });
        if status.phase == Phase::Skipped {
            add(Kind::Skipped, String::new(), status.message.clone());
            continue;
        }
        for cut in &status.cut_short {
            add(Kind::CutShort, cut.scenario.clone(), cut.message.clone());
        }
        for incident in status.earlier_failures.iter().chain(&status.incidents) {
            let why = format!("{}: {}", incident.reason, incident.message);
            add(Kind::Incident, format!("attempt {}", incident.attempt), why);
        }
        for point in &status.points {
            for (kind, why) in of_point(point, status.simulated) {
                add(kind, format!("{} at {}", point.scenario, point.load), why);
            }
        }
    }
    all.sort_by_key(|trouble| trouble.kind);
    all
}

fn of_point(point: &Point, simulated: bool) -> Vec<(Kind, String)> {
    // A search or a ladder has to overload the server, so that is no trouble there.
    let searched = point.search.is_some() || point.purpose.is_some();
    let is_expected = |reason: WarningReason| match reason {
        // Nearly every short point has this one, and the tables show medians.
        WarningReason::FewSamples => true,
        WarningReason::QueueGrowing => searched,
        _ => false,
    };
    let kind = if point.valid { Kind::Warning } else { Kind::NotValid };
    let warnings = point.warnings.iter().filter(|warning| !is_expected(warning.reason));
    let mut all: Vec<_> = warnings.map(|warning| (kind, warning.message.clone())).collect();
    let cut =
        point.cut_short.as_ref().filter(|cut| !searched || cut.reason != CutReason::SloMissed);
    if point.slo.is_some_and(|slo| !slo.met) && point.valid && !searched {
        let whole = analysis::describe(point, simulated);
        let place = format!("{} at {}: ", point.scenario, point.load);
        all.push((Kind::MissedSlo, whole.strip_prefix(&place).unwrap_or(&whole).into()));
    } else if let Some(cut) = cut {
        all.push((Kind::CutShort, cut.message.clone()));
    }
    all
}

fn failed(results: &Results) -> Vec<(&Trial, &Failure)> {
    results
        .trials
        .iter()
        .filter_map(|trial| Some((trial, trial.status.failure.as_ref()?)))
        .collect()
}

/// The first `most` failures, each with the last `lines` of its log.
pub fn failures(results: &Results, most: usize, lines: usize) -> Vec<Block> {
    let (failed, mut blocks) = (failed(results), Vec::new());
    for (trial, failure) in failed.iter().take(most) {
        blocks.push(Block::Notice(format!("{} failed with {failure}", trial.spec.label())));
        let tail: Vec<&str> = failure.log_tail.iter().flat_map(|tail| tail.lines()).collect();
        if !tail.is_empty() {
            blocks.push(Block::code(&tail[tail.len().saturating_sub(lines)..].join("\n")));
        }
        blocks.push(Block::Text(failure.hint.clone()));
    }
    blocks.extend(Block::left_out(failed.len(), most, "failures"));
    blocks
}

/// The `most` gravest of the rest, as a table.
pub fn table(results: &Results, most: usize) -> Vec<Block> {
    let all = troubles(results);
    let row = |trouble: &Trouble<'_>| {
        [
            name("Trial", trouble.trial.spec.label()),
            name("Where", trouble.place.clone()),
            name("What", trouble.kind.name().to_owned()),
            prose("Why", trouble.why.clone()),
        ]
    };
    let table = Block::table(all.iter().take(most).map(row));
    table.into_iter().chain(Block::left_out(all.len(), most, "notes")).collect()
}

/// The same as sentences, which a terminal wraps better.
pub fn lines(results: &Results, most: usize) -> Vec<Block> {
    let all = troubles(results);
    let line = |Trouble { kind, trial, place, why }: &Trouble<'_>| {
        let trial = trial.spec.label();
        Block::Text(match kind {
            Kind::Skipped => format!("{trial} was skipped: {why}"),
            Kind::NotValid => format!("{trial}, {place} is not valid: {why}"),
            Kind::CutShort => format!("{trial}, {place} was cut short: {why}"),
            Kind::Incident | Kind::MissedSlo | Kind::Warning => format!("{trial}, {place}: {why}"),
        })
    };
    all.iter().take(most).map(line).chain(Block::left_out(all.len(), most, "notes")).collect()
}
