//! One streamed `chat` or `completions` request.

use std::{cell::Cell, time::Instant};

use super::stream::Stream;
use crate::client::{
    connection::{Connection, Payload},
    outcome::{Reply, RequestError},
};

/// `progress` is moved on by each event. A keep-alive comment is not progress.
pub async fn request(
    connection: &mut Connection,
    route: &str,
    payload: Payload,
    progress: &Cell<Instant>,
) -> Result<Reply, RequestError> {
    connection.begin(route, Some(payload)).await?;
    let mut stream = Stream::default();
    let take = |piece: &[u8]| {
        let now = Instant::now();
        stream.feed(piece, now)?;
        if stream.last_event == Some(now) {
            progress.set(now);
        }
        Ok(())
    };
    match connection.read(take).await {
        // A connection that breaks after `[DONE]` has lost nothing.
        Err(error) if !stream.done => Err(error),
        _ => stream.finish(Instant::now()),
    }
}
