//! One streamed `chat` or `completions` request.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::pin,
    task::Poll,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    body::{Parts, Prepared},
    stream::Stream,
};
use crate::{
    api::status::FailureKind,
    worker::client::{
        connection::Connection,
        outcome::{Reply, RequestError},
    },
};

/// How long a body may stay open after `[DONE]` before its connection is given up.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(200);
/// What the parser of gpt-oss's Harmony format says of a token after the end of the turn.
const HARMONY_ERROR: &str = "while expecting start token";

/// The fields that fix a reply's length and have its tokens counted.
pub fn default_body(parts: &Parts<'_>) -> Value {
    // A count in every chunk shows how many tokens each holds.
    let stream_options = json!({"include_usage": true, "continuous_usage_stats": true});
    json!({"max_tokens": parts.output_tokens, "ignore_eos": true, "stream_options": stream_options})
}

/// Each event sets `progress`. A keep-alive comment is not progress.
pub async fn request(
    connection: &mut Connection,
    request: &Prepared,
    progress: &Cell<Instant>,
) -> Result<Reply, RequestError> {
    exchange(connection, request, progress).await.map_err(|error| {
        if request.ignores_eos && error.message.contains(HARMONY_ERROR) {
            // It comes as a server error, but a lower load would not help.
            let message = format!(
                "this model's chat parser (Harmony) rejects the tokens that ignore_eos forces; set workload.api to completions, or workload.body.ignore_eos to false. The server said: {}",
                error.message
            );
            RequestError::new(FailureKind::Refused, message)
        } else {
            error
        }
    })
}

/// Sends the request, without asking for a running count if the server has refused that.
async fn begin(connection: &mut Connection, request: &Prepared) -> Result<(), RequestError> {
    if !connection.server().refuses_running_usage.get() {
        match connection.begin(request.route, Some(request.payload.clone())).await {
            Err(RequestError { status: Some(400 | 422), message, .. })
                if message.contains("continuous_usage_stats")
                    || message.contains("stream_options") =>
            {
                connection.server().refuses_running_usage.set(true);
            }
            begun => return begun,
        }
    }
    // Boxed, so that each of thousands of streams does not carry room for a second attempt.
    Box::pin(connection.begin(request.route, Some(request.without_running_usage()))).await
}

async fn exchange(
    connection: &mut Connection,
    request: &Prepared,
    progress: &Cell<Instant>,
) -> Result<Reply, RequestError> {
    let (mut stream, done) = (Stream::new(request, Instant::now()), Cell::new(false));
    begin(connection, request).await?;
    let take = |piece: &[u8]| {
        let now = Instant::now();
        stream.feed(piece, now)?;
        if stream.last_event == Some(now) {
            progress.set(now);
        }
        done.set(stream.done);
        Ok(())
    };
    {
        let mut reading = pin!(connection.read(take));
        let ended = poll_fn(|context| match reading.as_mut().poll(context) {
            Poll::Pending if done.get() => Poll::Ready(None),
            polled => polled.map(Some),
        });
        // Whatever becomes of the connection after `[DONE]`, nothing is lost.
        match ended.await {
            Some(Err(error)) if !done.get() => return Err(error),
            Some(_) => {}
            None => _ = tokio::time::timeout(CLOSE_TIMEOUT, reading).await,
        }
    }
    stream.finish(Instant::now())
}
