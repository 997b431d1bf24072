//! Turns a prompt into the bytes of a request.

use serde_json::{Value, json};

use super::form::{self, Upload};
use crate::{
    protocol::RequestShape,
    worker::client::{connection::Payload, word_count::count_words},
};

/// How one API's requests are written.
pub struct RequestFormat {
    /// The prompt and our defaults, before the user's own fields are merged in.
    pub body: fn(&Parts<'_>) -> Value,
    pub route: fn(&RequestShape, &Parts<'_>) -> Route,
}

/// Where a request goes, and how its body is encoded.
pub enum Route {
    Json(&'static str),
    Form(&'static str),
}

/// A request that is ready to send, and what its reply is checked against.
pub struct Prepared {
    pub route: &'static str,
    pub payload: Payload,
    /// Its place in its conversation, from 0.
    pub turn: u32,
    /// Whether the next turn needs the text of the reply.
    pub keeps_reply: bool,
    /// None for a prompt from a file. In a later turn, it is the length of the new message.
    pub asked_input: Option<u32>,
    /// The tokens at its start that its file says an earlier prompt began with too.
    pub repeated_input: u32,
    /// The fewest tokens that the prompt can have, without the chat template.
    pub min_input: u32,
    /// What the server is known to add to this prompt.
    pub template_tokens: Option<u32>,
    /// What it is known to count for the pictures of one message.
    pub image_tokens: Option<u32>,
    /// Of all choices together.
    pub asked_output: Option<u64>,
    /// How many replies or vectors it asks for: at least 1.
    pub choices: u64,
    /// Whether the reply must go on to its limit.
    pub ignores_eos: bool,
}

impl Prepared {
    /// The payload for a server that refuses `continuous_usage_stats`.
    pub fn without_running_usage(&self) -> Payload {
        let mut body: Value = serde_json::from_slice(&self.payload.bytes).unwrap_or_default();
        if let Some(options) = body.get_mut("stream_options").and_then(Value::as_object_mut) {
            options.remove("continuous_usage_stats");
        }
        Payload { session: self.payload.session, ..Payload::json(&body) }
    }
}

#[derive(Debug, PartialEq, Hash)]
pub struct Turn {
    pub role: &'static str,
    pub text: String,
}

impl Turn {
    pub fn user(text: String) -> Self {
        Self { role: "user", text }
    }
}

/// What one request is made from.
pub struct Parts<'a> {
    /// Empty where `own_fields` has the prompt.
    pub turns: &'a [Turn],
    pub output_tokens: u32,
    pub model: Option<&'a str>,
    /// The rest of a dataset's line.
    pub own_fields: Option<&'a Value>,
    pub uploads: &'a [Upload],
    /// For each turn so far, the URLs of its pictures.
    pub pictures: &'a [Vec<String>],
}

impl Parts<'_> {
    /// `body` with the turns joined into its `prompt`, if there are any.
    pub(super) fn with_prompt(&self, mut body: Value) -> Value {
        if !self.turns.is_empty() {
            let texts = Vec::from_iter(self.turns.iter().map(|turn| turn.text.as_str()));
            body["prompt"] = texts.join("\n").into();
        }
        body
    }
}

/// Later layers win: our defaults, the workload's body, and the dataset's line.
pub fn prepare(format: &RequestFormat, shape: &RequestShape, parts: &Parts<'_>) -> Prepared {
    let mut body = (format.body)(parts);
    let own_prompt = body.get("prompt").filter(|_| parts.own_fields.is_some()).cloned();
    if let Some(model) = parts.model {
        body["model"] = model.into();
    }
    json_patch::merge(&mut body, &Value::Object(shape.body.0.clone()));
    if let Some(fields) = parts.own_fields {
        json_patch::merge(&mut body, fields);
    }
    if let Some(prompt) = own_prompt {
        body["prompt"] = prompt;
    }
    attach(parts.pictures, &mut body);
    if shape.api.descriptor().streams_tokens {
        body["stream"] = true.into();
    }
    let (route, payload) = match (format.route)(shape, parts) {
        Route::Json(route) => (route, Payload::json(&body)),
        Route::Form(route) => (route, form::encode(&body, parts.uploads)),
    };
    let choices = choices(&body);
    Prepared {
        route,
        turn: 0,
        keeps_reply: false,
        image_tokens: None,
        asked_input: None,
        repeated_input: 0,
        min_input: min_prompt_tokens(&body),
        template_tokens: None,
        choices,
        ignores_eos: body["ignore_eos"] == true,
        asked_output: body["max_completion_tokens"]
            .as_u64()
            .or(body["max_tokens"].as_u64())
            .filter(|_| shape.api.descriptor().streams_tokens)
            .map(|each| each.saturating_mul(choices)),
        payload,
    }
}

/// Puts pictures in the user's latest messages, after the text, which may have a shared prefix.
fn attach(pictures: &[Vec<String>], body: &mut Value) {
    let messages = body.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
    let of_user = messages.filter(|message| message["role"] == "user");
    for (message, urls) in of_user.rev().zip(pictures.iter().rev()) {
        let mut parts = match message["content"].take() {
            Value::Array(parts) => parts,
            text => vec![json!({"type": "text", "text": text})],
        };
        parts
            .extend(urls.iter().map(|url| json!({"type": "image_url", "image_url": {"url": url}})));
        message["content"] = parts.into();
    }
}

/// `n` for each prompt, of which `/v1/completions` and `/v1/embeddings` take a list.
fn choices(body: &Value) -> u64 {
    let listed = prompt_of(body).as_array().filter(|items| !items.iter().any(Value::is_number));
    let prompts = listed.map_or(1, Vec::len) as u64;
    body["n"].as_u64().unwrap_or(1).saturating_mul(prompts).max(1)
}

fn prompt_of(body: &Value) -> &Value {
    body.get("prompt").unwrap_or(&body["input"])
}

/// A lower estimate of the tokens in a request's `prompt`, `input` or `messages`.
fn min_prompt_tokens(body: &Value) -> u32 {
    fn tokens(content: &Value) -> u32 {
        match content {
            // Chat templates leave out the reasoning of earlier turns.
            Value::String(text) => count_words(text.rsplit("</think>").next().unwrap_or(text)),
            Value::Number(_) => 1,
            Value::Array(items) => items.iter().map(tokens).fold(0, u32::saturating_add),
            Value::Object(fields) => fields.get("content").or(fields.get("text")).map_or(0, tokens),
            _ => 0,
        }
    }
    let all = tokens(body.get("messages").unwrap_or(prompt_of(body)));
    let kept = body["truncate_prompt_tokens"].as_u64().and_then(|kept| kept.try_into().ok());
    all.min(kept.unwrap_or(u32::MAX))
}
