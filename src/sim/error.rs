//! An error reply, in OpenAI's form.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;

pub struct ApiError(pub StatusCode, pub String);

impl ApiError {
    pub fn invalid(error: impl ToString) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, error.to_string())
    }

    pub fn unavailable() -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, "the server is not ready".into())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": {"message": self.1, "code": self.0.as_u16()}})))
            .into_response()
    }
}
