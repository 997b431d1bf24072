//! A client's part of the quality check, and its result.

use serde::{Deserialize, Serialize};

use crate::api::{spec::QualityCheck, status::Mistake};

/// How the name of the questions' digest begins, among those of the workload's files.
pub const QUESTIONS_PREFIX: &str = "the sample of ";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QualityShare {
    pub check: QualityCheck,
    /// The digest of `check`.
    pub settings: String,
    /// The client asks question `nth`, and then every `of`th. The first client runs a command.
    pub nth: u32,
    pub of: u32,
    pub replicas: Vec<u32>,
    /// How many questions it has open at once.
    pub slots: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answers {
    /// The digest of all clients' questions.
    pub questions: String,
    /// For this client's questions.
    pub marks: String,
    pub mistakes: Vec<Mistake>,
    pub reported: Option<ReportedScore>,
    pub simulated: bool,
}

/// The result file of `quality.command`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReportedScore {
    pub score: f64,
    pub samples: Option<u32>,
}
