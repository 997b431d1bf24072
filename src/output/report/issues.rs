//! The failures, skips, cuts and warnings of trials and their points.

use super::document::{Block, name, prose};
use crate::{
    analysis,
    api::status::{CutReason, Failure, Phase, Point, Results, Trial, WarningReason},
};

/// How many failures, and how many notes, of screening trials a brief report shows beside an answer.
const MAX_OF_SCREENING: usize = 3;

/// How much of a list to show.
#[derive(Clone, Copy)]
pub struct Limit {
    all: usize,
    of_screening: usize,
}

impl Limit {
    pub fn of(all: usize) -> Self {
        Self { all, of_screening: all }
    }

    /// A search is meant to find candidates that fail, so those matter little once there is an answer.
    pub fn brief(all: usize, results: &Results) -> Self {
        let has_answer = !results.recommendations.is_empty();
        Self { all, of_screening: if has_answer { MAX_OF_SCREENING } else { all } }
    }

    /// For a list in which those of screening trials come last.
    fn count<'a>(self, trials: impl Iterator<Item = &'a Trial>) -> usize {
        let full_size = trials.filter(|trial| !trial.spec.is_screening()).count();
        self.all.min(full_size + self.of_screening)
    }
}

/// The most serious first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum IssueKind {
    Skipped,
    NotValid,
    CutShort,
    Incident,
    MissedSlo,
    Warning,
}

struct Issue<'a> {
    kind: IssueKind,
    trial: &'a Trial,
    /// The scenario, point or attempt; empty for the whole trial.
    place: String,
    why: String,
}

impl IssueKind {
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

fn issues(results: &Results) -> Vec<Issue<'_>> {
    let mut all = Vec::new();
    for trial in &results.trials {
        let status = &trial.status;
        let mut add = |kind, place, why| all.push(Issue { kind, trial, place, why });
        if status.phase == Phase::Skipped {
            add(IssueKind::Skipped, String::new(), status.message.clone());
            continue;
        }
        for cut in &status.cut_short {
            add(IssueKind::CutShort, cut.scenario.clone(), cut.message.clone());
        }
        for incident in status.earlier_failures.iter().chain(&status.incidents) {
            let why = format!("{}: {}", incident.reason, incident.message);
            add(IssueKind::Incident, format!("attempt {}", incident.attempt), why);
        }
        for point in &status.points {
            for (kind, why) in of_point(point, status.simulated) {
                add(kind, format!("{} at {}", point.scenario, point.load), why);
            }
        }
    }
    all.sort_by_key(|issue| (issue.trial.spec.is_screening(), issue.kind));
    all
}

fn of_point(point: &Point, simulated: bool) -> Vec<(IssueKind, String)> {
    // A search or a ladder has to overload the server, so that is expected there.
    let searched = point.search.is_some() || point.purpose.is_some();
    let is_expected = |reason: WarningReason| match reason {
        // Nearly every short point has this one, and the tables show medians.
        WarningReason::FewSamples => true,
        // Every point of the trial would have it, and the ranking has it as a caveat.
        WarningReason::SpeculationOnRandomPrompts => true,
        WarningReason::QueueGrowing => searched,
        _ => false,
    };
    let kind = if point.valid { IssueKind::Warning } else { IssueKind::NotValid };
    let warnings = point.warnings.iter().filter(|warning| !is_expected(warning.reason));
    let mut all: Vec<_> = warnings.map(|warning| (kind, warning.message.clone())).collect();
    let cut =
        point.cut_short.as_ref().filter(|cut| !searched || cut.reason != CutReason::SloMissed);
    if point.slo.is_some_and(|slo| !slo.met && !slo.undecided) && point.valid && !searched {
        let whole = analysis::describe(point, simulated);
        let place = format!("{} at {}: ", point.scenario, point.load);
        all.push((IssueKind::MissedSlo, whole.strip_prefix(&place).unwrap_or(&whole).into()));
    } else if let Some(cut) = cut {
        all.push((IssueKind::CutShort, cut.message.clone()));
    }
    all
}

fn failed(results: &Results) -> Vec<(&Trial, &Failure)> {
    let all = results.trials.iter();
    let mut all =
        Vec::from_iter(all.filter_map(|trial| Some((trial, trial.status.failure.as_ref()?))));
    all.sort_by_key(|(trial, _)| trial.spec.is_screening());
    all
}

/// The first failures, each with the last `lines` of its log.
pub fn failures(results: &Results, limit: Limit, lines: usize) -> Vec<Block> {
    let (failed, mut blocks) = (failed(results), Vec::new());
    let max = limit.count(failed.iter().map(|(trial, _)| *trial));
    for (trial, failure) in failed.iter().take(max) {
        blocks.push(Block::Notice(format!("{} failed with {failure}", trial.spec.label())));
        let tail: Vec<&str> = failure.log_tail.iter().flat_map(|tail| tail.lines()).collect();
        if !tail.is_empty() {
            blocks.push(Block::code(&tail[tail.len().saturating_sub(lines)..].join("\n")));
        }
        blocks.push(Block::Text(failure.hint.clone()));
    }
    blocks.extend(Block::left_out(failed.len(), max, "failures"));
    blocks
}

/// The most serious issues other than failures, as a table.
pub fn table(results: &Results, limit: Limit) -> Vec<Block> {
    let all = issues(results);
    let max = limit.count(all.iter().map(|issue| issue.trial));
    let row = |issue: &Issue<'_>| {
        [
            name("Trial", issue.trial.spec.label()),
            name("Where", issue.place.clone()),
            name("What", issue.kind.name().to_owned()),
            prose("Why", issue.why.clone()),
        ]
    };
    let table = Block::table(all.iter().take(max).map(row));
    table.into_iter().chain(Block::left_out(all.len(), max, "notes")).collect()
}

/// The same as sentences, which a terminal wraps better.
pub fn lines(results: &Results, limit: Limit) -> Vec<Block> {
    let all = issues(results);
    let max = limit.count(all.iter().map(|issue| issue.trial));
    let line = |Issue { kind, trial, place, why }: &Issue<'_>| {
        let trial = trial.spec.label();
        Block::Text(match kind {
            IssueKind::Skipped => format!("{trial} was skipped: {why}"),
            IssueKind::NotValid => format!("{trial}, {place} is not valid: {why}"),
            IssueKind::CutShort => format!("{trial}, {place} was cut short: {why}"),
            IssueKind::Incident | IssueKind::MissedSlo | IssueKind::Warning => {
                format!("{trial}, {place}: {why}")
            }
        })
    };
    all.iter().take(max).map(line).chain(Block::left_out(all.len(), max, "notes")).collect()
}
