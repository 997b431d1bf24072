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
    let mut reply = connection.stream(route, Some(payload)).await?;
    let mut stream = Stream::default();
    loop {
        let chunk = match connection.chunk(&mut reply).await {
            Ok(Some(chunk)) => chunk,
            Err(error) if !stream.done => return Err(error),
            _ => return stream.finish(Instant::now()),
        };
        let now = Instant::now();
        stream.feed(&chunk, now)?;
        if stream.last_event == Some(now) {
            progress.set(now);
        }
    }
}
