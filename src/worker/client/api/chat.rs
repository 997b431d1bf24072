//! `api: chat`. Its reply is read by `text`.

use serde_json::{Value, json};

use super::{
    body::{Parts, RequestFormat, Route, Turn},
    text,
};

pub const FORMAT: RequestFormat =
    RequestFormat { body, route: |_, _| Route::Json("/v1/chat/completions") };

fn body(parts: &Parts<'_>) -> Value {
    let mut body = text::default_body(parts);
    if !parts.turns.is_empty() {
        let message = |turn: &Turn| json!({"role": turn.role, "content": turn.text});
        body["messages"] = parts.turns.iter().map(message).collect();
    }
    body
}
