//! One streamed `chat` or `completions` request.

use std::{cell::Cell, time::Instant};

use bytes::Bytes;

use super::{
    connection::Connection,
    outcome::{Reply, RequestError},
    stream::Stream,
};

/// `progress` is moved on by each event. A keep-alive comment is not progress.
pub async fn request(
    connection: &mut Connection,
    path: &str,
    body: Bytes,
    progress: &Cell<Instant>,
) -> Result<Reply, RequestError> {
    let mut reply = connection.stream(path, Some(body)).await?;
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
