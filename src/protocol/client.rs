//! The client's configuration and report.
//!
//! `GET /status`, `POST /job`, `POST /start`, `POST /cut`.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{Answers, JobReport, JobState, LaneResult, PromptFacts, QualityShare, RequestShape};
use crate::api::{
    spec::Span,
    status::{Digests, Failure, ServerRole},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClientConfig {
    pub targets: Vec<Target>,
    /// The model to name in requests; if none, the first that the server lists.
    pub model: Option<String>,
    /// One for each scenario.
    pub shapes: Vec<RequestShape>,
    /// How long warm-up keeps trying a server that is healthy but cannot serve yet.
    #[serde(rename = "warmupPatience")]
    pub warmup_timeout: Span,
    /// The variable that holds the API key.
    pub api_key_variable: Option<String>,
    /// Variables that hold the server's secrets, which it may quote in an error.
    pub secret_variables: Vec<String>,
    /// The route of the engine's Prometheus metrics.
    pub metrics_path: String,
    /// Where to write a line for each measured request.
    pub records: Option<PathBuf>,
    /// The layout's `SWEEP_…` variables, for `api: command`.
    pub variables: BTreeMap<String, String>,
    #[serde(default)]
    pub quality: Option<QualityShare>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub replica: u32,
    #[serde(default)]
    pub role: ServerRole,
    /// What comes before `/v1`.
    pub url: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClientReport {
    /// Why the client can run no job, such as a bad line in its dataset.
    #[serde(default)]
    pub failure: Option<Failure>,
    pub job: Option<JobReport>,
    /// Of the scenarios' files, once they are read.
    #[serde(default)]
    pub digests: Option<Digests>,
    /// Whether it is still reading its files.
    #[serde(default)]
    pub is_reading: bool,
    /// By scenario and class, from when the files are read until the first job.
    #[serde(default)]
    pub prompts: Vec<PromptFacts>,
    /// The digest of the `spec.quality` that it was launched with.
    #[serde(default)]
    pub quality_settings: Option<String>,
}

impl ClientReport {
    /// Whether the client may have a connection to a server open.
    pub fn is_busy(&self) -> bool {
        self.job.as_ref().is_some_and(|job| !job.state.has_ended())
    }

    pub fn answers(&self) -> Option<&Answers> {
        match &self.job.as_ref()?.state {
            JobState::Answered(answers) => Some(answers),
            _ => None,
        }
    }

    pub fn lanes(&self) -> Option<&[LaneResult]> {
        match &self.job.as_ref()?.state {
            JobState::Done(lanes) => Some(lanes),
            _ => None,
        }
    }
}
