//! The check that a candidate is still as good a model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Object, Scalar, Span};

/// Questions that every candidate must answer well enough to be measured and ranked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QualityCheck {
    /// A file with a prompt and an answer in each row, or a folder of such files. On a cluster, mount it through `workload.podTemplate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub dataset: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub columns: Option<QuestionColumns>,
    /// How a reply is compared with its answer. Default: `choice` if the first row has choices, `number` if its answer is a number or has GSM8K's `####`, else `exact`.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub matching: Option<Matching>,
    /// How many questions are drawn from the dataset, or all if it has fewer. Default: 2500.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 20000))]
    pub samples: Option<u32>,
    /// Decides which questions are drawn. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u32>,
    /// Text that follows each question. Default: for a row with choices, a request to answer with a letter; else none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruction: Option<String>,
    /// The longest reply, with its reasoning. One that reaches this is cut off, and is not right. Default: 1024.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_tokens: Option<u32>,
    /// Fields that are merged into each question's request, such as `stop`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Object>,
    /// How many questions each replica is asked at once. Default: 16.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 512))]
    pub concurrency: Option<u32>,
    /// In place of `dataset`: a program that evaluates the server at `$(SWEEP_URL)`, and writes `{"score": 0.93}` to `$(SWEEP_RESULT_FILE)`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<Scalar>,
    /// On a cluster, the image in which `command` runs. Default: `workload.image`, or else the server's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub image: Option<String>,
    /// How long one reply, or `command`, may take. Default: 10m for a reply, and 2h for `command`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    /// The variant that the candidates are compared with. Default: the first, or none if `minScore` is set and `maxDrop` is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    /// A candidate is excluded if its score is more than this below the baseline's, and chance does not explain the difference. Default: 0.02.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub max_drop: Option<f64>,
    /// A candidate is excluded if its score is below this. A score is the share of right answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub min_score: Option<f64>,
}

/// The columns of a file of questions whose own names are not recognised. A dot reaches into an object, as in `choices.text`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QuestionColumns {
    /// The question: text, or a list of messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// Text that goes before the question in the same message, such as a document.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// The system message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// The right answer, or a list of answers that are all right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// The list of choices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choices: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Matching {
    Number,
    Exact,
    Contains,
    Choice,
}

impl QualityCheck {
    pub fn max_drop(&self) -> f64 {
        self.max_drop.unwrap_or(0.02)
    }

    /// The default is what the default `maxDrop` needs.
    pub fn samples(&self) -> u32 {
        self.samples.unwrap_or(2500)
    }

    pub fn timeout(&self) -> Span {
        self.timeout.unwrap_or(Span::seconds(if self.command.is_empty() { 600 } else { 7200 }))
    }

    /// Without the fields that only say how answers are judged.
    pub fn without_limits(&self) -> Self {
        Self { baseline: None, max_drop: None, min_score: None, ..self.clone() }
    }
}
