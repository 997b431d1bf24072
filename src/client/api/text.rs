//! One streamed `chat` or `completions` request.

use std::{
    cell::Cell,
    future::poll_fn,
    pin::pin,
    task::Poll,
    time::{Duration, Instant},
};

use super::stream::Stream;
use crate::client::{
    connection::{Connection, Payload},
    outcome::{Reply, RequestError},
};

/// How long a body may stay open after `[DONE]` before its connection is given up.
const AFTER_DONE: Duration = Duration::from_millis(200);

/// `progress` is moved on by each event. A keep-alive comment is not progress.
pub async fn request(
    connection: &mut Connection,
    route: &str,
    payload: Payload,
    progress: &Cell<Instant>,
) -> Result<Reply, RequestError> {
    connection.begin(route, Some(payload)).await?;
    let (mut stream, done) = (Stream::default(), Cell::new(false));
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
            None => _ = tokio::time::timeout(AFTER_DONE, reading).await,
        }
    }
    stream.finish(Instant::now())
}
