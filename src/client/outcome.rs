//! How one request ended.

use std::time::{Duration, Instant};

use crate::{
    log::Secrets,
    results::{FailureKind, shorten},
};

/// A successful request.
#[derive(Debug, PartialEq)]
pub struct Reply {
    /// The last chunk, or the poll that showed the job completed.
    pub finished: Instant,
    pub detail: Detail,
}

#[derive(Debug, PartialEq)]
pub enum Detail {
    None,
    Text(Tokens),
    Video {
        /// Unknown if the server neither showed the job running nor gave its time.
        generation: Option<Duration>,
        download: Duration,
    },
}

#[derive(Debug, Default, PartialEq)]
pub struct Tokens {
    /// The first and last chunk that had content.
    pub span: Option<(Instant, Instant)>,
    /// The first chunk that was not reasoning.
    pub first_answer: Option<Instant>,
    pub reasoned: bool,
    pub gaps: Vec<Duration>,
    pub usage: Option<Usage>,
}

/// The server's own counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usage {
    /// 0 if it gave none.
    pub input: u32,
    pub output: u32,
    pub cached: Option<u32>,
}

impl Tokens {
    /// By `usage`, or else one for each chunk.
    pub fn output(&self) -> u64 {
        self.usage.map_or(self.span.map_or(0, |_| self.gaps.len() as u64 + 1), |usage| {
            usage.output.into()
        })
    }

    /// None for a reply in one chunk, whose pace cannot be seen.
    pub fn tpot(&self) -> Option<Duration> {
        let (first, last) = self.span.filter(|_| self.output() > 1 && !self.gaps.is_empty())?;
        Some((last - first).div_f64((self.output() - 1) as f64))
    }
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
