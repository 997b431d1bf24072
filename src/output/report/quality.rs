//! Each candidate's quality, and the answers in which it differs from the baseline.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::document::{Block, figure, name, prose};
use crate::api::status::{
    Interval, Mistake, Quality, QualityOutcome, QualityVerdict, Results, Trial,
};

const MAX_CANDIDATES_WITH_ANSWERS: usize = 8;
const MAX_ANSWERS: usize = 4;

/// A candidate, by the trial that answered for it.
pub struct Checked<'a> {
    pub trial: &'a Trial,
    pub quality: &'a Quality,
    pub verdict: &'a QualityVerdict,
}

pub fn checked(results: &Results) -> Vec<Checked<'_>> {
    let mut seen = HashSet::new();
    let all = results.trials.iter().filter_map(|trial| {
        let (quality, verdict) = trial.status.judged_quality()?;
        seen.insert(&trial.spec.candidate).then_some(Checked { trial, quality, verdict })
    });
    all.collect()
}

/// Empty without a quality check.
pub fn table(results: &Results, max: usize) -> Vec<Block> {
    let mut all = checked(results);
    // A long table must not lose those that were excluded.
    if all.len() > max {
        all.sort_by_key(|checked| checked.verdict.outcome.passes());
    }
    let range = |Interval { low, high, .. }| format!("{low:.3} to {high:.3}");
    let count = |count: Option<u32>| count.filter(|count| *count > 0).map(|it| it.to_string());
    let row = |Checked { trial, quality, verdict }: &Checked<'_>| {
        let simulated = if trial.status.simulated { " (simulated)" } else { "" };
        [
            name("Candidate", trial.spec.candidate.clone()),
            figure("Quality", format!("{:.3}{simulated}", quality.score)),
            figure("95% interval", quality.interval.map(range)),
            figure("Questions", count(quality.samples)),
            figure("Cut off", count(quality.cut_off)),
            figure("Failed", count(quality.failed)),
            figure("Drop", verdict.drop.map(|drop| format!("{drop:.3}"))),
            figure("Drop's interval", verdict.drop_interval.map(range)),
            name("Verdict", in_words(verdict.outcome).to_owned()),
        ]
    };
    let mut blocks = Vec::from_iter(Block::table(all.iter().take(max).map(row)));
    blocks.extend(Block::left_out(all.len(), max, "candidates"));
    let baseline = all.iter().find_map(|checked| checked.verdict.baseline.as_ref());
    blocks.extend(baseline.map(|name| Block::Text(format!("A drop is from the score of {name}."))));
    blocks
}

fn in_words(outcome: QualityOutcome) -> &'static str {
    match outcome {
        QualityOutcome::Passed => "passed",
        QualityOutcome::Inconclusive => "passed, but the sample is too small to be sure",
        QualityOutcome::TooLow => "excluded (QualityTooLow)",
        _ => "not checked, for lack of a baseline",
    }
}

/// A few of each candidate's wrong answers that the baseline got right, the worst candidate first.
pub fn differing_answers(results: &Results) -> Vec<Block> {
    let mut all = checked(results);
    all.sort_by(|a, b| a.quality.score.total_cmp(&b.quality.score));
    let of_candidate = |own: &Checked<'_>| {
        let baseline = own.verdict.baseline.as_ref();
        let theirs = all.iter().find(|other| Some(&other.trial.spec.candidate) == baseline);
        let differs = |mistake: &&Mistake| {
            theirs.is_none_or(|theirs| theirs.quality.mark(mistake.index) == Some(Quality::RIGHT))
        };
        let row = |mistake: &Mistake| {
            let how = match own.quality.mark(mistake.index) {
                Some(Quality::CUT_OFF) => "cut off",
                Some(Quality::FAILED) => "failed",
                _ => "wrong",
            };
            [
                prose("Question", mistake.question.clone()),
                prose("Right answer", mistake.expected.clone()),
                prose("Its reply", mistake.reply.clone()),
                name("Mark", how.to_owned()),
            ]
        };
        let shown = own.quality.mistakes.iter().filter(differs).take(MAX_ANSWERS);
        let candidate = &own.trial.spec.candidate;
        Some(Block::Folded {
            summary: match baseline {
                Some(baseline) => {
                    format!("Questions that {baseline} got right and {candidate} did not")
                }
                None => format!("Questions that {candidate} did not get right"),
            },
            open: !own.verdict.outcome.passes(),
            blocks: vec![Block::table(shown.map(row))?],
        })
    };
    all.iter().filter_map(of_candidate).take(MAX_CANDIDATES_WITH_ANSWERS).collect()
}

pub fn columns(trial: Option<&Trial>) -> impl Iterator<Item = (String, Value)> {
    let quality = trial.and_then(|trial| Some(trial.status.judged_quality()?.0));
    let verdict = trial.and_then(|trial| trial.status.quality_verdict.as_ref());
    let interval = quality.and_then(|quality| quality.interval);
    [
        ("quality.score", json!(quality.map(|quality| quality.score))),
        ("quality.samples", json!(quality.map(|quality| quality.samples))),
        ("quality.interval.low", json!(interval.map(|interval| interval.low))),
        ("quality.interval.high", json!(interval.map(|interval| interval.high))),
        ("quality.cutOff", json!(quality.map(|quality| quality.cut_off))),
        ("quality.failed", json!(quality.map(|quality| quality.failed))),
        ("qualityVerdict.outcome", json!(verdict.map(|verdict| verdict.outcome))),
        ("qualityVerdict.drop", json!(verdict.map(|verdict| verdict.drop))),
    ]
    .into_iter()
    .map(|(name, value)| (name.into(), value))
}
