//! How one request ended.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use crate::{
    api::status::{FailureKind, shorten},
    system::log::Secrets,
};

/// A successful request.
#[derive(Debug, PartialEq)]
pub struct Reply {
    /// The last chunk, or the poll that showed the job completed.
    pub finished: Instant,
    pub detail: Detail,
}

impl Reply {
    pub fn into_text(self) -> String {
        if let Detail::Text(tokens) = self.detail { tokens.text } else { String::new() }
    }
}

#[derive(Debug, PartialEq)]
pub enum Detail {
    None,
    Text(Tokens),
    Vectors(Vectors),
    Video {
        /// Unknown if the server neither showed the job running nor gave its time.
        generation: Option<Duration>,
        download: Duration,
    },
}

#[derive(Debug, Default, PartialEq)]
pub struct Tokens {
    /// The first chunk with text, or the first token of a reply that has none.
    pub first: Option<Instant>,
    /// The first chunk that was not reasoning.
    pub first_answer: Option<Instant>,
    pub reasoned: bool,
    /// Of all choices: by `usage`, or else estimated from the text.
    pub output: u64,
    /// Those of the first choice, which the next three describe.
    pub timed: u64,
    /// None for a reply of one token, and for one that arrived all at once.
    pub tpot: Option<Duration>,
    /// When the tokens were made, where there is a `tpot` to tell.
    pub generation: Option<Range<Instant>>,
    pub gaps: Vec<Duration>,
    /// Whether the model ended the reply, and not a limit or a filter of the server's.
    pub stopped_by_model: bool,
    pub usage: Option<Usage>,
    /// Its draft tokens and the accepted ones, where the reply gives them.
    pub drafts: Option<(u32, u32)>,
    /// Empty unless the request keeps its reply.
    pub text: String,
}

#[derive(Debug, PartialEq)]
pub struct Vectors {
    pub count: u64,
    /// By `usage`, of all the inputs.
    pub input_tokens: Option<u32>,
    pub cached_tokens: Option<u32>,
}

/// The server's own counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usage {
    /// 0 if it gave none.
    pub input: u32,
    /// With reasoning, wherever the server counts that.
    pub output: u32,
    /// The part of `output` that the server left out of `completion_tokens`.
    pub reasoning_apart: u32,
    pub cached: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestError {
    pub kind: FailureKind,
    pub status: Option<u16>,
    pub message: String,
}

impl RequestError {
    pub fn new(kind: FailureKind, message: impl AsRef<str>) -> Self {
        Self { kind, status: None, message: shorten(message.as_ref(), 2000) }
    }

    pub fn caused(
        kind: FailureKind,
        error: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self::new(kind, format!("{:#}", anyhow::Error::new(error)))
    }

    pub fn of_status(status: http::StatusCode, body: &[u8]) -> Self {
        let overloaded = status.is_server_error() || status == http::StatusCode::TOO_MANY_REQUESTS;
        let kind = if overloaded { FailureKind::ServerError } else { FailureKind::Refused };
        let status = status.as_u16();
        Self {
            status: Some(status),
            ..Self::new(kind, format!("HTTP {status}: {}", String::from_utf8_lossy(body)))
        }
    }

    /// Fit to store: short, and without a secret, which a server may quote in refusing it.
    pub fn redacted(self, secrets: &Secrets) -> Self {
        Self { message: shorten(&secrets.redact(&self.message), 300), ..self }
    }
}
