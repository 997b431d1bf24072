//! How well a candidate answered the questions of `spec.quality`, and what follows from that.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Interval;

/// How well a trial answered the questions of `spec.quality`. One repeat answers for its candidate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Quality {
    /// The share of right answers, or the score that `quality.command` gave.
    pub score: f64,
    /// How many questions were asked. It is absent if `quality.command` did not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub samples: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Interval>,
    /// How many replies reached `quality.maxTokens`. They are not right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<u32>,
    /// How many requests failed. They are not right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<u32>,
    /// A letter for each question, in order: `r` for right, `w` for wrong, `c` for cut off and `f` for failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub marks: String,
    /// The first few answers that were not right.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mistakes: Vec<Mistake>,
    /// A digest of the questions, or of the command. Scores are compared only where it is the same.
    pub questions: String,
    /// A digest of the settings that the questions were asked with. They are asked again when it changes.
    pub settings: String,
}

impl Quality {
    pub const RIGHT: u8 = b'r';
    pub const WRONG: u8 = b'w';
    pub const CUT_OFF: u8 = b'c';
    pub const FAILED: u8 = b'f';
    pub const MAX_MISTAKES: usize = 24;

    pub fn mark(&self, question: u32) -> Option<u8> {
        self.marks.as_bytes().get(question as usize).copied()
    }
}

/// An answer that was not right. Long text is shortened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mistake {
    /// The question's place in `marks`, from 0.
    pub index: u32,
    /// The question.
    pub question: String,
    /// The right answer.
    pub expected: String,
    /// The reply without its reasoning, or the error of a request that failed.
    pub reply: String,
}

/// What `spec.quality` makes of a trial's candidate. It follows the spec and the baseline as they change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QualityVerdict {
    /// `Passed`; `Inconclusive`, which passes too; `TooLow`; `NoBaseline`; `AwaitingBaseline`; or `Unanswered`.
    pub outcome: QualityOutcome,
    /// The figures that led to it.
    pub message: String,
    /// The candidate that it was compared with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    /// The baseline's score less its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drop: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drop_interval: Option<Interval>,
    /// The digest of the current settings. A `quality` that has another is out of date.
    #[serde(default)]
    pub settings: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum QualityOutcome {
    Passed,
    Inconclusive,
    TooLow,
    NoBaseline,
    AwaitingBaseline,
    Unanswered,
}

impl QualityOutcome {
    pub fn passes(self) -> bool {
        matches!(self, Self::Passed | Self::Inconclusive)
    }

    /// Whether the candidate's trials may not use GPUs.
    pub fn holds_back(self) -> bool {
        !self.passes() && self != Self::Unanswered
    }
}

impl std::fmt::Display for QualityOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
