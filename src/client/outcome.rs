//! How one request ended.

use std::time::{Duration, Instant};

use crate::{
    protocol::LaneResult,
    results::{FailureKind, shorten},
};

/// A successful request.
#[derive(Debug, PartialEq)]
pub struct Reply {
    /// The last chunk, or the poll that showed the job completed.
    pub finished: Instant,
    pub tokens: Option<Tokens>,
}

#[derive(Debug, PartialEq)]
pub struct Tokens {
    /// The first and last chunk that had content.
    pub span: Option<(Instant, Instant)>,
    pub gaps: Vec<Duration>,
    /// Prompt and reply tokens, by the server's count.
    pub usage: Option<(u64, u64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestError {
    pub kind: FailureKind,
    pub message: String,
}

impl RequestError {
    pub fn new(kind: FailureKind, message: impl AsRef<str>) -> Self {
        Self { kind, message: shorten(message.as_ref(), 300) }
    }

    pub fn caused(
        kind: FailureKind,
        error: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self::new(kind, format!("{:#}", anyhow::Error::new(error)))
    }

    pub fn of_status(status: hyper::StatusCode, body: &[u8]) -> Self {
        let overloaded = status.is_server_error() || status == hyper::StatusCode::TOO_MANY_REQUESTS;
        let kind = if overloaded { FailureKind::ServerError } else { FailureKind::Refused };
        Self::new(
            kind,
            format!(
                "HTTP {}: {}",
                status.as_u16(),
                String::from_utf8_lossy(&body[..body.len().min(1000)])
            ),
        )
    }
}

pub fn tally(result: &mut LaneResult, sent: Instant, outcome: Result<Reply, RequestError>) {
    let reply = match outcome {
        Ok(reply) => reply,
        Err(error) => {
            *result.failed.entry(error.kind).or_default() += 1;
            result.first_error.get_or_insert(error.message);
            return;
        }
    };
    result.ok += 1;
    result.latency.record(reply.finished - sent);
    let Some(Tokens { span, gaps, usage }) = reply.tokens else { return };
    let chunks = span.map_or(0, |_| gaps.len() as u64 + 1);
    let (input, output) = usage.unwrap_or((0, chunks));
    result.without_usage += u64::from(usage.is_none());
    result.input_tokens += input;
    result.output_tokens += output;
    gaps.into_iter().for_each(|gap| result.itl.record(gap));
    if let Some((first, last)) = span {
        result.ttft.record(first - sent);
        if output > 1 {
            result.tpot.record((last - first).div_f64((output - 1) as f64));
        }
    }
}
