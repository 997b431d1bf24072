//! The APIs that a workload can call, and the properties by which other code tells them apart.
//!
//! To add one, give it a variant and a descriptor here, and a file in `worker::client::api`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Chat,
    Completions,
    Embeddings,
    Video,
    Images,
    Command,
}

pub struct ApiDescriptor {
    /// What throughput, energy and cost are counted in.
    pub unit: WorkUnit,
    /// Whether a prompt's length in tokens matters. Synthetic prompts are then sized, lengths are
    /// checked against the context, and no prompt is sent twice, since a cache would serve it.
    pub has_token_prompts: bool,
    /// Whether a prompt is a list of messages, which the server puts through a chat template.
    pub uses_chat_template: bool,
    /// Whether a reply is a stream of tokens, and so has a length, a TTFT and a TPOT.
    pub streams_tokens: bool,
    /// Whether a server works on many requests at once, so that throughput grows with concurrency.
    pub is_batched: bool,
    /// Whether connections are opened in advance and reused. A request may be sent twice if a
    /// reused connection has closed, so this is only for requests that are cheap.
    pub reuses_connections: bool,
    /// Whether a request starts a job, which the client polls.
    pub is_polled: bool,
    pub uploads: Uploads,
    /// Whether the user's own program sends the load, once for each replica, so that gpusweep sees
    /// no single request.
    pub runs_program: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkUnit {
    /// An output token.
    Token,
    /// One of the texts in a request for embeddings.
    Input,
    Clip,
    Request,
}

/// When a request can carry files.
#[derive(Clone, Copy, PartialEq)]
pub enum Uploads {
    Never,
    /// With `dialect: multipart`.
    IfMultipart,
    Always,
}

const COMPLETIONS: ApiDescriptor = ApiDescriptor {
    unit: WorkUnit::Token,
    has_token_prompts: true,
    uses_chat_template: false,
    streams_tokens: true,
    is_batched: true,
    reuses_connections: true,
    is_polled: false,
    uploads: Uploads::Never,
    runs_program: false,
};

const CHAT: ApiDescriptor = ApiDescriptor { uses_chat_template: true, ..COMPLETIONS };

const EMBEDDINGS: ApiDescriptor =
    ApiDescriptor { unit: WorkUnit::Input, streams_tokens: false, ..COMPLETIONS };

const IMAGES: ApiDescriptor = ApiDescriptor {
    unit: WorkUnit::Request,
    has_token_prompts: false,
    uses_chat_template: false,
    streams_tokens: false,
    is_batched: false,
    reuses_connections: false,
    is_polled: false,
    uploads: Uploads::Always,
    runs_program: false,
};

const VIDEO: ApiDescriptor = ApiDescriptor {
    unit: WorkUnit::Clip,
    is_polled: true,
    uploads: Uploads::IfMultipart,
    ..IMAGES
};

const COMMAND: ApiDescriptor =
    ApiDescriptor { uploads: Uploads::Never, runs_program: true, ..IMAGES };

impl Api {
    pub fn descriptor(self) -> &'static ApiDescriptor {
        match self {
            Self::Chat => &CHAT,
            Self::Completions => &COMPLETIONS,
            Self::Embeddings => &EMBEDDINGS,
            Self::Video => &VIDEO,
            Self::Images => &IMAGES,
            Self::Command => &COMMAND,
        }
    }

    /// Whether throughput is in output tokens, and not in requests or clips.
    pub fn counts_tokens(self) -> bool {
        self.descriptor().unit == WorkUnit::Token
    }

    /// Whether a request is a batch of inputs, which throughput is then counted in.
    pub fn counts_inputs(self) -> bool {
        self.descriptor().unit == WorkUnit::Input
    }

    /// The unit of throughput, if one request has many of them. Only APIs that agree in this are
    /// ranked together.
    pub fn unit_within_request(self) -> Option<WorkUnit> {
        Some(self.descriptor().unit)
            .filter(|unit| matches!(unit, WorkUnit::Token | WorkUnit::Input))
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
