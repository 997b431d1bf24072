//! The candidates that may not be recommended, whatever they measured.
//!
//! Every ranking leaves them out and lists their causes. So they also cannot be the leader for which
//! `earlyStop.dropLosers` drops another candidate.

use std::{collections::HashMap, fmt};

use crate::api::status::{Failure, Phase, QualityOutcome, Reason, Trial};

/// Why a candidate has no place in a ranking. Its text is the `reason` of an exclusion.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExclusionReason {
    Failed(Reason),
    FailedInSomeRepeats,
    NoEnergyReading,
    NotConfirmed,
    NotFinished,
    NotMeasured,
    NoValidPoint,
    QualityNotChecked,
    QualityTooLow,
    Skipped,
    SloMissed,
    SloNotJudged,
}

impl fmt::Display for ExclusionReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(reason) => write!(f, "{reason}"),
            _ => write!(f, "{self:?}"),
        }
    }
}

/// A reason, and a message for the user.
pub type Cause = (ExclusionReason, String);

pub fn failed(failure: &Failure) -> Cause {
    (ExclusionReason::Failed(failure.reason), failure.message.clone())
}

/// By candidate.
pub struct Disqualified<'a>(HashMap<&'a str, Cause>);

impl<'a> Disqualified<'a> {
    /// `trials` are all of the sweep's. A candidate keeps the first cause that is found.
    pub fn among(trials: &[&'a Trial]) -> Self {
        let mut causes = HashMap::new();
        for trial in trials {
            if let Some(cause) = crashed_or_hung(trial).or_else(|| not_good_enough(trial)) {
                causes.entry(trial.spec.candidate.as_str()).or_insert(cause);
            }
        }
        Self(causes)
    }

    pub fn cause(&self, candidate: &str) -> Option<&Cause> {
        self.0.get(candidate)
    }
}

/// A server that crashed or hung in one repeat may do so in production, however well the others went.
fn crashed_or_hung(trial: &Trial) -> Option<Cause> {
    let failure = trial.status.failure.as_ref()?;
    matches!(failure.reason, Reason::ServerExited | Reason::OutOfMemory | Reason::Stalled)
        .then(|| failed(failure))
}

/// A trial that has failed, or may still answer, is left to give its own reason.
pub fn not_good_enough(trial: &Trial) -> Option<Cause> {
    let verdict = trial.status.quality_verdict.as_ref().filter(|it| !it.outcome.passes())?;
    let reason = match (verdict.outcome, trial.status.phase) {
        (QualityOutcome::TooLow, _) => ExclusionReason::QualityTooLow,
        (QualityOutcome::NoBaseline, Phase::Skipped) | (_, Phase::Succeeded) => {
            ExclusionReason::QualityNotChecked
        }
        _ => return None,
    };
    Some((reason, verdict.message.clone()))
}
