//! Turns a prompt into the bytes of a request.

use std::path::Path;

use bytes::Bytes;
use serde_json::{Value, json};

use super::{count_words, dataset::Turn};
use crate::{
    api::spec::{Api, Dialect},
    protocol::RequestShape,
    worker::client::connection::Payload,
};

pub struct Prepared {
    pub route: &'static str,
    pub payload: Payload,
    /// None for a prompt from a file.
    pub asked_input: Option<u32>,
    /// The fewest tokens that the prompt can have, without the chat template.
    pub min_input: u32,
    /// What the server is known to add to this prompt.
    pub template_tokens: Option<u32>,
    /// Of all choices together.
    pub asked_output: Option<u64>,
    /// How many replies it asks for: at least 1.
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
        Payload::json(&body)
    }
}

#[derive(Clone)]
pub struct Upload {
    field: String,
    name: String,
    media_type: &'static str,
    bytes: Bytes,
}

impl Upload {
    pub fn read(field: &str, path: &Path) -> Result<Self, String> {
        Ok(Self {
            field: field.into(),
            name: path.file_name().unwrap_or_default().to_string_lossy().into(),
            media_type: mime_guess::from_path(path)
                .first_raw()
                .unwrap_or("application/octet-stream"),
            bytes: std::fs::read(path)
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?
                .into(),
        })
    }
}

pub struct Parts<'a> {
    /// Empty where `own_fields` has the prompt.
    pub turns: &'a [Turn],
    pub output_tokens: u32,
    pub model: Option<&'a str>,
    /// The rest of a dataset's line.
    pub own_fields: Option<&'a Value>,
    pub uploads: &'a [Upload],
}

/// Later layers win: our defaults, the workload's body, and the dataset's line.
pub fn prepare(shape: &RequestShape, parts: &Parts<'_>) -> Prepared {
    let mut body = match shape.api {
        Api::Chat | Api::Completions => {
            // A count in every chunk shows how many tokens each holds.
            let stream_options = json!({"include_usage": true, "continuous_usage_stats": true});
            json!({"max_tokens": parts.output_tokens, "ignore_eos": true, "stream_options": stream_options})
        }
        // SGLang's default is a URL, which would leave the transfer out.
        Api::Images => json!({"response_format": "b64_json"}),
        _ => json!({}),
    };
    match parts.turns {
        [] => {}
        turns if shape.api == Api::Chat => {
            body["messages"] =
                turns.iter().map(|turn| json!({"role": turn.role, "content": turn.text})).collect()
        }
        turns => {
            body["prompt"] =
                turns.iter().map(|turn| turn.text.as_str()).collect::<Vec<_>>().join("\n").into()
        }
    }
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
    if shape.api.descriptor().streams_tokens {
        body["stream"] = true.into();
    }
    let has_files = !parts.uploads.is_empty();
    let (route, is_form) = match shape.api {
        Api::Chat => ("/v1/chat/completions", false),
        Api::Video => ("/v1/videos", shape.dialect == Dialect::Multipart),
        Api::Images if has_files => ("/v1/images/edits", true),
        Api::Images => ("/v1/images/generations", false),
        Api::Completions | Api::Command => ("/v1/completions", false),
    };
    let choices = choices(&body);
    Prepared {
        route,
        asked_input: None,
        min_input: min_prompt_tokens(&body),
        template_tokens: None,
        choices,
        ignores_eos: body["ignore_eos"] == true,
        asked_output: body["max_completion_tokens"]
            .as_u64()
            .or(body["max_tokens"].as_u64())
            .filter(|_| shape.api.descriptor().streams_tokens)
            .map(|each| each.saturating_mul(choices)),
        payload: if is_form { form(&body, parts.uploads) } else { Payload::json(&body) },
    }
}

/// `n` for each prompt, of which `/v1/completions` takes a list.
fn choices(body: &Value) -> u64 {
    let listed = body["prompt"].as_array().filter(|items| !items.iter().any(Value::is_number));
    let prompts = listed.map_or(1, Vec::len) as u64;
    body["n"].as_u64().unwrap_or(1).saturating_mul(prompts).max(1)
}

/// A lower estimate of the tokens in a request's `prompt` or `messages`.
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
    let all = tokens(body.get("messages").unwrap_or(&body["prompt"]));
    let kept = body["truncate_prompt_tokens"].as_u64().and_then(|kept| kept.try_into().ok());
    all.min(kept.unwrap_or(u32::MAX))
}

/// Each field of the body becomes a form field: text as it is, and anything else as JSON.
fn form(body: &Value, uploads: &[Upload]) -> Payload {
    let boundary = format!("{:032x}", rand::random::<u128>());
    let quoted = |name: &str| name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let mut bytes = Vec::new();
    let mut add = |field: &str, more_head: &str, content: &[u8]| {
        bytes.extend(
            format!(
                "--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"{more_head}\r\n\r\n",
                quoted(field)
            )
            .bytes(),
        );
        bytes.extend_from_slice(content);
        bytes.extend(b"\r\n");
    };
    for (field, value) in body.as_object().into_iter().flatten() {
        add(field, "", value.as_str().map_or_else(|| value.to_string(), Into::into).as_bytes());
    }
    for upload in uploads {
        add(
            &upload.field,
            &format!(
                "; filename=\"{}\"\r\nContent-Type: {}",
                quoted(&upload.name),
                upload.media_type
            ),
            &upload.bytes,
        );
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    Payload {
        content_type: format!("multipart/form-data; boundary={boundary}"),
        bytes: bytes.into(),
    }
}
