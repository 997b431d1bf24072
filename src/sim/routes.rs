//! The simulated engine's HTTP API.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::HeaderValue,
    middleware,
    response::Response,
    routing::{get, post},
};
use serde_json::json;

use super::{
    embeddings,
    engine::{Engine, Shared},
    metrics, text, video,
};
use crate::protocol::SIMULATED_HEADER;

pub fn router(engine: Arc<Engine>) -> Router {
    let mark = async |mut response: Response| {
        response.headers_mut().insert(SIMULATED_HEADER, HeaderValue::from_static("true"));
        response
    };
    let health = async |State(engine): Shared| engine.faults.health(engine.is_loaded()).await;
    let models = async |State(engine): Shared| {
        Json(json!({"object": "list", "data": [{"id": engine.model(), "object": "model"}]}))
    };
    Router::new()
        .route("/health", get(health))
        .route("/metrics", get(metrics::page))
        .route("/tokenize", post(text::tokenize))
        .route("/v1/models", get(models))
        .route("/v1/images/generations", post(video::image))
        .route("/v1/images/edits", post(video::image))
        .route("/v1/chat/completions", post(text::chat))
        .route("/v1/completions", post(text::completions))
        .route("/v1/embeddings", post(embeddings::embed))
        .route("/v1/videos", post(video::submit))
        .route("/v1/videos/{id}", get(video::poll))
        .route("/v1/videos/{id}/content", get(video::content))
        .layer(axum::extract::DefaultBodyLimit::max(64 << 20))
        .layer(middleware::map_response(mark))
        .with_state(engine)
}
