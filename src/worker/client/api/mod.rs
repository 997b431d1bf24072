//! One request of each API, from sending it to judging its reply.

mod clip;
mod events;
mod images;
mod stream;
mod text;
mod timing;
mod video;

use std::{cell::Cell, time::Instant};

use super::{
    connection::Connection,
    outcome::{Reply, RequestError},
    prompts::Prepared,
};
use crate::{
    api::{spec::Api, status::FailureKind},
    protocol::RequestShape,
};

/// `progress` is moved on whenever the server shows a sign of work.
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
            Api::Video => Box::pin(video::request(connection, payload, shape, progress)).await,
            Api::Images => Box::pin(images::request(connection, route, payload)).await,
            _ => text::request(connection, request, progress).await,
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
