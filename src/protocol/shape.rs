//! A scenario's requests, with every default filled in.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::api::spec::{
    Api, Arrival, Columns, Dialect, Images, InputFile, Object, Slo, Span, TimeUnit, Tokens, Uploads,
};

pub const MAX_TURNS: u32 = 1000;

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
    /// None for one.
    #[serde(default)]
    pub shared_prefix_count: Option<u32>,
    /// Of a synthetic conversation. None if every synthetic prompt is one request.
    #[serde(default)]
    pub turns: Option<Tokens>,
    #[serde(default)]
    pub think_time: Option<Span>,
    #[serde(default)]
    pub images: Option<Images>,
    pub tokenizer: Option<PathBuf>,
    /// A dataset, or a trace.
    pub prompt_file: Option<PathBuf>,
    pub is_trace: bool,
    #[serde(default)]
    pub file_options: FileOptions,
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
    #[serde(default)]
    pub burstiness: Option<f64>,
    pub slo: Option<Slo>,
    /// With 0, no requests are sent to calibrate prompts either.
    pub warmup_requests: u32,
    pub poll_interval: Span,
    pub timeout: Span,
    pub stall_timeout: Span,
    /// The inputs in each request for embeddings; none for other APIs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch_size: Option<u32>,
    /// The classes that a mix sends in place of this shape's own prompts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mix: Vec<RequestShape>,
    /// Set for one of those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<ClassShare>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassShare {
    pub name: String,
    /// Of the mix's prompts.
    pub share: f64,
}

/// What the user has said about how to read a dataset or a trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FileOptions {
    pub columns: Columns,
    pub time_unit: Option<TimeUnit>,
    pub block_tokens: Option<u32>,
    /// Whether the user chose a length for the prompts that a trace does not give.
    pub has_input_tokens: bool,
}

impl RequestShape {
    /// Whether both would make the same entries of the same file.
    pub fn reads_file_like(&self, other: &Self) -> bool {
        (&self.prompt_file, &self.file_options) == (&other.prompt_file, &other.file_options)
            && (self.is_trace, self.seed) == (other.is_trace, other.seed)
            && (self.api, self.can_upload()) == (other.api, other.can_upload())
    }

    /// The shapes that prompts are made from: those of its mix, or else itself.
    pub fn classes(&self) -> &[Self] {
        if self.mix.is_empty() { std::slice::from_ref(self) } else { &self.mix }
    }

    /// How many prompts one request carries.
    pub fn inputs_per_request(&self) -> u32 {
        self.batch_size.unwrap_or(1)
    }

    /// Its share of its scenario's prompts.
    pub fn share(&self) -> f64 {
        self.class.as_ref().map_or(1.0, |class| class.share)
    }

    /// The prompts that it takes for every class to get `each`; 0 without a mix.
    pub fn prompts_for_every_class(&self, each: u32) -> u32 {
        // Without the small amount, a rounding error could make 1 ÷ 0.1 need eleven.
        let needed = |class: &Self| (f64::from(each) / class.share() - 1e-6).ceil() as u32;
        self.mix.iter().map(needed).max().unwrap_or(0)
    }

    /// The requests of a synthetic prompt, on average.
    pub fn mean_turns(&self) -> f64 {
        let weighted = |class: &Self| class.share() * class.mean_turns();
        match self.mix.iter().any(|class| class.turns.is_some()) {
            true => self.mix.iter().map(weighted).sum(),
            false => self.turns.filter(|_| self.mix.is_empty()).map_or(1.0, Tokens::mean),
        }
    }

    /// The variance of the gaps between arrivals, over the square of their mean.
    pub fn gap_variance(&self) -> f64 {
        if self.arrival == Arrival::Poisson { self.burstiness.unwrap_or(1.0).recip() } else { 0.0 }
    }

    pub fn can_upload(&self) -> bool {
        match self.api.descriptor().uploads {
            Uploads::Never => false,
            Uploads::IfMultipart => self.dialect == Dialect::Multipart,
            Uploads::Always => true,
        }
    }
}
