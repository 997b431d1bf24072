//! Pairs the candidates of two sweeps that answered the same questions, and judges each pair.

use std::collections::HashMap;

use super::rows::Verdict;
use crate::{
    analysis::quality::{compare, describe},
    api::{
        spec::QualityCheck,
        status::{QualityOutcome, Results},
    },
    output::report::{
        document::{Block, figure, name},
        quality::{Checked, checked},
    },
};

/// A section, and the verdict of each of its rows. Both are empty if A had no quality check.
pub fn section(a: &Results, b: &Results) -> (Vec<Block>, Vec<Verdict>) {
    let check = b.spec.as_ref().and_then(|spec| spec.quality.as_ref());
    let max_drop = check.map_or(0.0, QualityCheck::max_drop);
    let (before, after) = (checked(a), checked(b));
    let after: HashMap<&String, &Checked<'_>> =
        after.iter().map(|new| (&new.trial.spec.candidate, new)).collect();
    let (mut rows, mut verdicts) = (Vec::new(), Vec::new());
    for old in &before {
        let new = after.get(&old.trial.spec.candidate).copied();
        let verdict =
            new.map_or(Verdict::Unjudged("not checked in B"), |new| judge(old, new, max_drop));
        let difference = new.and_then(|new| compare(new.quality, old.quality));
        verdicts.push(verdict);
        rows.push([
            name("Candidate", old.trial.spec.candidate.clone()),
            figure("A", describe(old.quality)),
            figure("B", new.map(|new| describe(new.quality))),
            figure("Change", difference.map(|difference| format!("{:+.3}", 0.0 - difference.drop))),
            name("Verdict", verdict.label().to_owned()),
        ]);
    }
    let blocks = Block::table(rows).map(|table| vec![Block::Section("Quality".into()), table]);
    (blocks.unwrap_or_default(), verdicts)
}

fn judge(old: &Checked<'_>, new: &Checked<'_>, max_drop: f64) -> Verdict {
    if old.verdict.outcome.passes() && new.verdict.outcome == QualityOutcome::TooLow {
        return Verdict::Worse;
    }
    match compare(new.quality, old.quality).zip(compare(old.quality, new.quality)) {
        None => Verdict::Unjudged("not the same questions"),
        Some((loss, _)) if loss.exceeds(max_drop) => Verdict::Worse,
        Some((_, gain)) if gain.exceeds(max_drop) => Verdict::Better,
        Some(_) => Verdict::Same,
    }
}
