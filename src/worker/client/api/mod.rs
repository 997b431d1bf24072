//! One request of each API: its body, sending it, and reading its reply.
//!
//! Each API has one file. To add one, write its file, and list it in `prepare` and `request`.
//! `api: command` never gets here, since the user's program sends its requests.

mod body;
mod chat;
mod clip;
mod completions;
mod embeddings;
mod events;
mod form;
mod images;
mod reply_text;
mod stream;
mod text;
mod timing;
mod video;

use std::{cell::Cell, time::Instant};

pub use body::{Parts, Prepared, Turn};
pub use embeddings::batch;
pub use form::Upload;

use super::{
    connection::Connection,
    outcome::{Reply, RequestError},
};
use crate::{
    api::{spec::Api, status::FailureKind},
    protocol::RequestShape,
};

pub fn prepare(shape: &RequestShape, parts: &Parts<'_>) -> Prepared {
    let format = match shape.api {
        Api::Chat => &chat::FORMAT,
        Api::Completions | Api::Command => &completions::FORMAT,
        Api::Embeddings => &embeddings::FORMAT,
        Api::Video => &video::FORMAT,
        Api::Images => &images::FORMAT,
    };
    body::prepare(format, shape, parts)
}

/// `progress` is set whenever the server shows a sign of work.
pub async fn request(
    connection: &mut Connection,
    shape: &RequestShape,
    request: &Prepared,
    progress: &Cell<Instant>,
) -> Result<Reply, RequestError> {
    let (route, payload) = (request.route, request.payload.clone());
    // The others are boxed, so that each of thousands of text streams does not carry room for them.
    let exchange = async {
        match shape.api {
            Api::Embeddings => Box::pin(embeddings::request(connection, request)).await,
            Api::Video => Box::pin(video::request(connection, payload, shape, progress)).await,
            Api::Images => Box::pin(images::request(connection, route, payload)).await,
            Api::Chat | Api::Completions | Api::Command => {
                text::request(connection, request, progress).await
            }
        }
    };
    let timed_out = |_| {
        Err(RequestError::new(
            FailureKind::Timeout,
            format!("no complete reply within {}", shape.timeout),
        ))
    };
    tokio::time::timeout(shape.timeout.0, exchange).await.unwrap_or_else(timed_out)
}
