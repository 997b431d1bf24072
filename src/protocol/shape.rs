//! A scenario's requests, with every default filled in.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::api::spec::{Api, Arrival, Dialect, InputFile, Object, Slo, Span, Tokens, Uploads};

/// What the requests of one scenario look like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RequestShape {
    pub scenario: String,
    pub api: Api,
    pub input_tokens: Tokens,
    /// If none, a dataset's recorded reply decides, or else the default.
    pub output_tokens: Option<Tokens>,
    pub shared_prefix: f64,
    pub tokenizer: Option<PathBuf>,
    /// A dataset, or a trace.
    pub prompt_file: Option<PathBuf>,
    pub is_trace: bool,
    pub reuse_prompts: bool,
    pub seed: u32,
    pub body: Object,
    pub dialect: Dialect,
    pub files: Vec<InputFile>,
    pub headers: BTreeMap<String, String>,
    pub command: Vec<String>,
    /// Whether the user chose the number of requests, and so expects a command to send its share.
    pub requests_are_set: bool,
    pub arrival: Arrival,
    pub slo: Option<Slo>,
    /// With 0, no requests are sent to calibrate prompts either.
    pub warmup_requests: u32,
    pub poll_interval: Span,
    pub timeout: Span,
    pub stall_timeout: Span,
}

impl RequestShape {
    pub fn can_upload(&self) -> bool {
        match self.api.descriptor().uploads {
            Uploads::Never => false,
            Uploads::IfMultipart => self.dialect == Dialect::Multipart,
            Uploads::Always => true,
        }
    }
}
