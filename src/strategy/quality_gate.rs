//! Decides from the stored answers which candidates are good enough to be measured and ranked.

use std::collections::HashMap;

use super::wanted_trials::WantedTrials;
use crate::{
    analysis::quality::{self, compare},
    api::{
        spec::QualityCheck,
        status::{Phase, Quality, QualityOutcome, QualityVerdict, Trial, Trials, shorten},
    },
    plan::quality_settings,
};

/// A baseline that failed more of its requests would let a candidate that is as much worse pass.
const MAX_FAILED_SHARE: f64 = 0.01;

/// Each candidate's verdict. It has none in a sweep without `spec.quality`.
#[derive(Default)]
pub struct QualityGate(HashMap<String, QualityVerdict>);

/// What a candidate's repeats have stored.
struct Entry<'a> {
    first: &'a Trial,
    answers: Option<&'a Quality>,
    /// Whether one of them has yet to end, or can be started again for its answers.
    may_answer: bool,
}

/// The candidate that the others are compared with, or the verdict for those that lack one.
type Reference<'a> = Result<(&'a str, &'a Quality), QualityVerdict>;

impl QualityGate {
    pub fn new(wanted: &WantedTrials<'_>, trials: &Trials) -> Self {
        let spec = &wanted.plan.spec;
        let Some((check, settings)) = spec.quality.as_ref().zip(quality_settings(spec)) else {
            return Self::default();
        };
        let (mut entries, mut places) = (Vec::<Entry<'_>>::new(), HashMap::new());
        for (planned, trial) in wanted.with_stored(trials) {
            let place = *places.entry(&planned.candidate.name).or_insert(entries.len());
            if place == entries.len() {
                entries.push(Entry { first: trial, answers: None, may_answer: false });
            }
            let (entry, status) = (&mut entries[place], &trial.status);
            let current = status.quality.as_ref().filter(|own| own.settings == settings);
            entry.answers = entry.answers.or(current);
            entry.may_answer |= !matches!(status.phase, Phase::Failed | Phase::Skipped);
        }
        let baseline = spec.quality_baseline();
        let reference = baseline.map(|variant| reference(check, variant, &entries));
        let judged = |(name, place): (&String, usize)| {
            let entry = &entries[place];
            let is_baseline = baseline == Some(entry.first.spec.variant.as_str());
            let verdict = match (entry.answers, &reference) {
                (Some(own), _) => judge(check, &entry.first.spec.candidate, own, &reference),
                (None, Some(Err(verdict))) if !is_baseline => verdict.clone(),
                (None, _) => plain(QualityOutcome::Unanswered, "it has not answered the questions"),
            };
            (name.clone(), QualityVerdict { settings: settings.clone(), ..verdict })
        };
        Self(places.into_iter().map(judged).collect())
    }

    /// `candidate` is the plan's name, since a stored one may have its secrets concealed.
    pub fn verdict(&self, candidate: &str) -> Option<&QualityVerdict> {
        self.0.get(candidate)
    }

    pub fn outcome(&self, candidate: &str) -> Option<QualityOutcome> {
        self.verdict(candidate).map(|verdict| verdict.outcome)
    }

    pub fn reason_to_skip(&self, candidate: &str) -> Option<String> {
        let verdict = self.verdict(candidate)?;
        match verdict.outcome {
            QualityOutcome::TooLow => Some(format!("its quality is too low: {}", verdict.message)),
            QualityOutcome::NoBaseline => Some(verdict.message.clone()),
            _ => None,
        }
    }
}

fn plain(outcome: QualityOutcome, message: &str) -> QualityVerdict {
    let message = shorten(message, 600);
    QualityVerdict {
        outcome,
        message,
        baseline: None,
        drop: None,
        drop_interval: None,
        settings: String::new(),
    }
}

/// The baseline's first candidate that is not itself worse than its best, as a broken layout is.
/// The best is not taken, since it is also the luckiest.
fn reference<'a>(check: &QualityCheck, variant: &str, entries: &[Entry<'a>]) -> Reference<'a> {
    let own = || entries.iter().filter(|entry| entry.first.spec.variant == variant);
    let answered = || {
        own().filter_map(|entry| {
            let first: &'a Trial = entry.first;
            Some((first.spec.candidate.as_str(), entry.answers?))
        })
    };
    let usable = || answered().filter(|(_, answers)| flaw(check, answers).is_none());
    if let Some(best) = usable().max_by(|a, b| a.1.score.total_cmp(&b.1.score)) {
        let is_sound = |(_, answers): &(&str, &Quality)| {
            compare(answers, best.1).is_none_or(|behind| !behind.exceeds(check.max_drop()))
        };
        return Ok(usable().find(is_sound).unwrap_or(best));
    }
    if own().next().is_none() || own().any(|entry| entry.answers.is_none() && entry.may_answer) {
        let message = format!("the baseline, {variant}, has yet to answer the questions");
        return Err(plain(QualityOutcome::AwaitingBaseline, &message));
    }
    let flawed = answered().find_map(|(name, answers)| {
        Some(format!("{name} scored {}, {}", quality::describe(answers), flaw(check, answers)?))
    });
    let why = flawed.unwrap_or(format!("no trial of {variant} answered the questions"));
    Err(plain(QualityOutcome::NoBaseline, &format!("there is no baseline for its quality: {why}")))
}

/// Why nothing can be judged by these answers.
fn flaw(check: &QualityCheck, answers: &Quality) -> Option<&'static str> {
    let allowed = MAX_FAILED_SHARE * f64::from(answers.samples.unwrap_or(0));
    if f64::from(answers.failed.unwrap_or(0)) > allowed {
        Some("with too many failed requests")
    } else {
        (answers.score <= check.max_drop())
            .then_some("which is not above maxDrop; check quality.match and quality.maxTokens")
    }
}

fn judge(
    check: &QualityCheck,
    name: &str,
    own: &Quality,
    reference: &Option<Reference<'_>>,
) -> QualityVerdict {
    let scored = format!("it scored {}", quality::describe(own));
    let verdict = match reference {
        None => plain(QualityOutcome::Passed, &scored),
        Some(Err(verdict)) => verdict.clone(),
        Some(Ok((baseline, _))) if *baseline == name => {
            plain(QualityOutcome::Passed, &format!("{scored}, and is the baseline"))
        }
        Some(Ok(reference)) => against(*reference, own, &scored, check.max_drop()),
    };
    match check.min_score.filter(|least| own.score < *least) {
        Some(least) => QualityVerdict {
            outcome: QualityOutcome::TooLow,
            message: format!("{scored}, below the minScore of {least}"),
            ..verdict
        },
        None => verdict,
    }
}

fn against(
    (baseline, theirs): (&str, &Quality),
    own: &Quality,
    scored: &str,
    max_drop: f64,
) -> QualityVerdict {
    let Some(difference) = compare(own, theirs) else {
        let message =
            format!("there is no baseline for its quality: {baseline} had other questions");
        return plain(QualityOutcome::NoBaseline, &message);
    };
    let (outcome, why) = match difference.interval {
        _ if difference.exceeds(max_drop) => {
            (QualityOutcome::TooLow, format!("that is more than the maxDrop of {max_drop} lower"))
        }
        Some(range) if range.high > max_drop => (
            QualityOutcome::Inconclusive,
            format!(
                "the sample is too small to show that it is within the maxDrop of {max_drop}, and it may be up to {:.3} lower",
                range.high
            ),
        ),
        _ => (QualityOutcome::Passed, format!("that is within the maxDrop of {max_drop}")),
    };
    QualityVerdict {
        baseline: Some(baseline.into()),
        drop: Some(difference.drop),
        drop_interval: difference.interval,
        ..plain(outcome, &format!("{scored}, against {:.3} for {baseline}; {why}", theirs.score))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        analysis::quality::tests::marked, api::status::TrialStatus, plan::tests::planned,
        strategy::wanted_trials,
    };

    /// For two layouts of the baseline and then two of another variant, each with how many of 200
    /// answers are right. `-` is pending, `x` has failed, and `10f` has 10 failed requests.
    fn outcomes(limits: &str, states: &str) -> String {
        let plan = planned(&format!(
            "gpus: 2, server: {{engine: simulated}}, variants: [{{name: A}}, {{name: B}}], quality: {{dataset: q, {limits}}}"
        ))
        .unwrap();
        let mut in_order = Vec::from_iter(plan.trials_of_repeat(0));
        in_order.sort_by_key(|trial| &trial.candidate.variant.name);
        let mut trials = Trials::new();
        for (planned, state) in in_order.iter().zip(states.split(' ')) {
            let marks = match state.strip_suffix('f') {
                Some(failed) => failed.parse().ok().map(|n| "f".repeat(n) + &"r".repeat(200 - n)),
                None => state.parse().ok().map(|n| "r".repeat(n) + &"w".repeat(200 - n)),
            };
            let settings = quality_settings(&plan.spec).unwrap();
            let status = TrialStatus {
                phase: if state == "x" { Phase::Failed } else { Phase::Pending },
                quality: marks.map(|marks| Quality { settings, ..marked(&marks) }),
                ..TrialStatus::default()
            };
            let trial = Trial { name: planned.name.clone(), spec: planned.spec(), status };
            trials.insert(planned.name.clone(), Arc::new(trial));
        }
        let gate = QualityGate::new(&wanted_trials(&plan, &trials), &trials);
        let each = in_order.iter().map(|trial| gate.outcome(&trial.candidate.name).unwrap());
        Vec::from_iter(each.map(|outcome| outcome.to_string())).join(" ")
    }

    #[test]
    fn no_candidate_passes_without_a_sound_baseline() {
        for (limits, states, expected) in [
            ("", "- - - -", "Unanswered Unanswered AwaitingBaseline AwaitingBaseline"),
            ("", "180 - - 180", "Passed Unanswered Unanswered Passed"),
            ("", "180 100 176 160", "Passed TooLow Inconclusive TooLow"),
            ("", "100 180 140 180", "TooLow Passed TooLow Passed"),
            ("", "x - 180 -", "Unanswered Unanswered AwaitingBaseline AwaitingBaseline"),
            ("", "x x 180 -", "Unanswered Unanswered NoBaseline NoBaseline"),
            ("", "0 - - -", "AwaitingBaseline Unanswered AwaitingBaseline AwaitingBaseline"),
            ("", "0 10f 180 -", "NoBaseline NoBaseline NoBaseline NoBaseline"),
            ("minScore: 0.5", "x 99 100 -", "Unanswered TooLow Passed Unanswered"),
            ("minScore: 0.5, baseline: A", "x x 100 99", "Unanswered Unanswered NoBaseline TooLow"),
            ("maxDrop: 0.2", "180 180 160 120", "Passed Passed Passed TooLow"),
        ] {
            assert_eq!(outcomes(limits, states), expected, "{limits}: {states}");
        }
    }
}
