//! `api: images`: one request, whose reply has the images.

use std::time::Instant;

use serde::Deserialize;
use serde_json::json;

use super::{
    body::{RequestFormat, Route},
    events::NonEmpty,
};
use crate::{
    api::status::FailureKind,
    worker::client::{
        connection::{Connection, Payload},
        outcome::{Detail, Reply, RequestError},
    },
};

pub const FORMAT: RequestFormat = RequestFormat {
    // SGLang's default is a URL, which would leave the transfer out.
    body: |parts| parts.with_prompt(json!({"response_format": "b64_json"})),
    route: |_, parts| match parts.uploads {
        [] => Route::Json("/v1/images/generations"),
        _ => Route::Form("/v1/images/edits"),
    },
};

const MAX_REPLY_BYTES: usize = 256 << 20;

#[derive(Deserialize)]
struct Images {
    data: Vec<Image>,
}

#[derive(Deserialize)]
struct Image {
    #[serde(default)]
    b64_json: NonEmpty,
    #[serde(default)]
    url: NonEmpty,
}

pub async fn request(
    connection: &mut Connection,
    route: &str,
    payload: Payload,
) -> Result<Reply, RequestError> {
    // On a new connection nothing is sent twice, so no image is made twice.
    connection.close();
    connection.begin(route, Some(payload)).await?;
    let bytes = connection.read_whole(MAX_REPLY_BYTES).await?;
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
