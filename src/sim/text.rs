//! The routes for text. A word is a token, and so is an ideograph.

use std::{convert::Infallible, sync::atomic::Ordering::Relaxed};

use axum::{
    Json,
    body::Body,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    engine::{Engine, Shared},
    error::ApiError,
    faults::Kind,
    request_body::RequestBody,
};

#[derive(Deserialize)]
pub struct Request {
    model: Option<String>,
    #[serde(default)]
    prompt: String,
    #[serde(default)]
    messages: Vec<Value>,
    max_tokens: Option<u32>,
    max_completion_tokens: Option<u32>,
    #[serde(default)]
    stream: bool,
    #[serde(default)]
    stream_options: Value,
}

pub async fn chat(
    State(engine): Shared,
    RequestBody(body): RequestBody,
) -> Result<Response, ApiError> {
    reply(&engine, body, true).await
}

pub async fn completions(
    State(engine): Shared,
    RequestBody(body): RequestBody,
) -> Result<Response, ApiError> {
    reply(&engine, body, false).await
}

pub async fn tokenize(
    State(engine): Shared,
    Json(request): Json<Request>,
) -> Result<Json<Value>, StatusCode> {
    let tokens = vec![0; count_tokens(&engine, &request.prompt) as usize];
    if engine.faults.has(Kind::NoTokenize) {
        Err(StatusCode::NOT_FOUND)
    } else {
        Ok(Json(json!({"tokens": tokens})))
    }
}

/// Under vLLM's names.
pub async fn metrics(State(engine): Shared) -> String {
    let gauges = &engine.batcher.gauges;
    let kv_usage = gauges.running.load(Relaxed) as f64 / engine.options.batch_limit() as f64;
    let mut page = format!(
        "vllm:num_requests_waiting {}\nvllm:kv_cache_usage_perc {kv_usage}\nvllm:num_preemptions_total 0\n",
        gauges.waiting.load(Relaxed)
    );
    // These count text alone, so a server that has made only videos does not have them.
    if let finished @ 1.. = gauges.finished.load(Relaxed) {
        page += &format!(
            "vllm:request_success_total {finished}\nvllm:prompt_tokens_total {}\nvllm:generation_tokens_total {}\n",
            gauges.prompt_tokens.load(Relaxed),
            gauges.output_tokens.load(Relaxed)
        );
    }
    page
}

fn count_tokens(engine: &Engine, text: &str) -> u32 {
    let longest = engine.faults.value(Kind::SplitWords).unwrap_or(u64::MAX);
    let tokens = |word: &str| {
        let wide = word.chars().filter(|c| c.len_utf8() > 2).count() as u32;
        wide.max(1) + u32::from(word.len() as u64 > longest)
    };
    text.split_whitespace().map(tokens).sum()
}

fn event(data: &Value) -> String {
    format!("data: {data}\n\n")
}

async fn reply(engine: &Engine, body: Value, chat: bool) -> Result<Response, ApiError> {
    let request: Request = serde_json::from_value(body).map_err(ApiError::invalid)?;
    let number = engine.admit(request.model.as_deref()).await?;
    let texts = request
        .messages
        .iter()
        .flat_map(|message| {
            let content = &message["content"];
            let parts = content.as_array().into_iter().flatten().map(|part| &part["text"]);
            parts.chain([content]).filter_map(Value::as_str)
        })
        .chain([request.prompt.as_str()]);
    let prompt_tokens = texts.map(|text| count_tokens(engine, text)).sum();
    let longest = engine.faults.value(Kind::ShortReplies).map_or(u32::MAX, |tokens| tokens as u32);
    let output_tokens =
        request.max_completion_tokens.or(request.max_tokens).unwrap_or(16).min(longest).max(1);
    let mut tokens = engine.batcher.generate(prompt_tokens, output_tokens);

    let mut usage = json!({"prompt_tokens": prompt_tokens, "completion_tokens": output_tokens, "total_tokens": u64::from(prompt_tokens) + u64::from(output_tokens)});
    if engine.faults.has(Kind::CacheHits) {
        usage["prompt_tokens_details"] = json!({"cached_tokens": prompt_tokens});
    }
    let chunk = |text: &str, finish_reason: Option<&str>| {
        let mut choice = json!({"index": 0, "finish_reason": finish_reason});
        match (chat, request.stream) {
            (true, true) => choice["delta"] = json!({"content": text}),
            (true, false) => choice["message"] = json!({"role": "assistant", "content": text}),
            (false, _) => choice["text"] = text.into(),
        }
        json!({"id": format!("simulated-{number}"), "model": engine.model(), "choices": [choice]})
    };
    if !request.stream {
        while tokens.recv().await.is_some() {}
        let mut whole = chunk(&" word".repeat(output_tokens as usize), Some("length"));
        whole["usage"] = usage;
        return Ok(Json(whole).into_response());
    }

    let mut ending = event(&chunk("", Some("length")));
    if request.stream_options["include_usage"] == true && !engine.faults.has(Kind::NoUsage) {
        ending += &event(&json!({"choices": [], "usage": usage}));
    }
    if engine.faults.hits(Kind::ErrorEvery, number) {
        ending = event(&json!({"error": {"message": "simulated error", "code": 500}}));
    }
    let ending = (!engine.faults.hits(Kind::CutEvery, number)).then(|| ending + "data: [DONE]\n\n");
    let opening = chat.then(|| {
        event(&json!({"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}}]}))
    });
    let token = bytes::Bytes::from(event(&chunk(" word", None)));
    let events = stream::iter(opening.map(Into::into))
        .chain(
            stream::poll_fn(move |context| tokens.poll_recv(context)).map(move |()| token.clone()),
        )
        .chain(stream::iter(ending.map(Into::into)));
    Ok((
        [(header::CONTENT_TYPE, "text/event-stream")],
        Body::from_stream(events.map(Ok::<_, Infallible>)),
    )
        .into_response())
}
