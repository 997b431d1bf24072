//! The simulated engine's HTTP API.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderValue, StatusCode},
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::json;

use super::{
    engine::{Engine, Shared},
    error::ApiError,
    faults::Kind,
    text, video,
};
use crate::protocol::SIMULATED_HEADER;

pub fn router(engine: Arc<Engine>) -> Router {
    let mark = async |mut response: Response| {
        response.headers_mut().insert(SIMULATED_HEADER, HeaderValue::from_static("true"));
        response
    };
    let models = async |State(engine): Shared| {
        Json(json!({"object": "list", "data": [{"id": engine.model(), "object": "model"}]}))
    };
    Router::new()
        .route("/health", get(health))
        .route("/metrics", get(text::metrics))
        .route("/tokenize", post(text::tokenize))
        .route("/v1/models", get(models))
        .route("/v1/images/generations", post(video::image))
        .route("/v1/images/edits", post(video::image))
        .route("/v1/chat/completions", post(text::chat))
        .route("/v1/completions", post(text::completions))
        .route("/v1/videos", post(video::submit))
        .route("/v1/videos/{id}", get(video::poll))
        .route("/v1/videos/{id}/content", get(video::content))
        .layer(axum::extract::DefaultBodyLimit::max(64 << 20))
        .layer(middleware::map_response(mark))
        .with_state(engine)
}

async fn health(State(engine): Shared) -> Response {
    if let Some(millis) = engine.faults.value(Kind::SlowHealth) {
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
    let healthy = (engine.is_loaded() || engine.faults.has(Kind::EarlyHealth))
        && !engine.faults.has(Kind::NeverHealthy);
    if healthy && !engine.is_past(Kind::UnhealthyAfter) {
        StatusCode::OK.into_response()
    } else {
        ApiError::unavailable().into_response()
    }
}
