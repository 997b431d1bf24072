//! Reads a request's body, as JSON or as a form, after checking its key. Logs it for `--request-log`.

use std::{fs::File, io::Write, sync::Arc};

use axum::{
    Json,
    extract::{FromRequest, Multipart, Request},
    http::{StatusCode, header},
};
use serde_json::{Map, Value, json};

use super::{engine::Engine, error::ApiError};

/// A form's fields are text, and its files `{name, type, bytes}`.
pub struct RequestBody(pub Value);

impl FromRequest<Arc<Engine>> for RequestBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, engine: &Arc<Engine>) -> Result<Self, ApiError> {
        let (route, headers) = (request.uri().path().to_owned(), request.headers().clone());
        let text =
            |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let given = text(header::AUTHORIZATION).trim_start_matches("Bearer ");
        if engine.options.api_key.as_ref().is_some_and(|key| key != given) {
            return Err(ApiError(StatusCode::UNAUTHORIZED, format!("incorrect API key: {given}")));
        }
        let body = if text(header::CONTENT_TYPE).starts_with("multipart/form-data") {
            form(Multipart::from_request(request, engine).await.map_err(ApiError::invalid)?)
                .await
                .map_err(ApiError::invalid)?
        } else {
            Json::from_request(request, engine).await.map_err(ApiError::invalid)?.0
        };
        if let Some(path) = &engine.options.request_log {
            let shown = headers.iter().filter(|(name, _)| *name != header::AUTHORIZATION);
            let headers: Map<String, Value> =
                shown.map(|(name, value)| (name.to_string(), value.to_str().ok().into())).collect();
            let line = format!("{}\n", json!({"route": route, "headers": headers, "body": body}));
            let logged = File::options()
                .create(true)
                .append(true)
                .open(path)
                .and_then(|mut file| file.write_all(line.as_bytes()));
            logged.map_err(|error| {
                ApiError(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    format!("cannot write {}: {error}", path.display()),
                )
            })?;
        }
        Ok(Self(body))
    }
}

async fn form(mut parts: Multipart) -> Result<Value, axum::extract::multipart::MultipartError> {
    let mut fields = Map::new();
    while let Some(part) = parts.next_field().await? {
        let name = part.name().unwrap_or_default().to_owned();
        let value = match part.file_name().map(String::from) {
            Some(file) => {
                json!({"name": file, "type": part.content_type(), "bytes": part.bytes().await?.len()})
            }
            None => part.text().await?.into(),
        };
        fields.insert(name, value);
    }
    Ok(fields.into())
}
