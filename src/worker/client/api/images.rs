//! One synchronous request for images.

use std::time::Instant;

use serde::Deserialize;

use super::events::Filled;
use crate::{
    api::status::FailureKind,
    worker::client::{
        connection::{Connection, Payload},
        outcome::{Detail, Reply, RequestError},
    },
};

const LARGEST_REPLY: usize = 256 << 20;

#[derive(Deserialize)]
struct Images {
    data: Vec<Image>,
}

#[derive(Deserialize)]
struct Image {
    #[serde(default)]
    b64_json: Filled,
    #[serde(default)]
    url: Filled,
}

pub async fn request(
    connection: &mut Connection,
    route: &str,
    payload: Payload,
) -> Result<Reply, RequestError> {
    // On a new connection nothing is sent twice, so no image is made twice.
    connection.close();
    connection.begin(route, Some(payload)).await?;
    let bytes = connection.read_whole(LARGEST_REPLY).await?;
    let finished = Instant::now();
    match serde_json::from_slice(&bytes) {
        Ok(Images { data })
            if !data.is_empty() && data.iter().all(|image| image.b64_json.0 || image.url.0) =>
        {
            Ok(Reply { finished, detail: Detail::None })
        }
        Ok(_) => Err(RequestError::new(
            FailureKind::Truncated,
            "the reply has no image, or an empty one",
        )),
        Err(error) => Err(RequestError::new(
            FailureKind::Malformed,
            format!("the reply is not a list of images: {error}"),
        )),
    }
}
