//! The routes for text.

use std::convert::Infallible;

use axum::{
    Json,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    batcher::{self, Generation},
    engine::{Engine, Shared},
    error::ApiError,
    faults::Kind,
    kv_transfer,
    options::Role,
    prompt::{self, REPLY_WORD},
    request_body::RequestBody,
};

/// How a router sends a request to one of vLLM's data-parallel ranks.
const RANK_HEADER: &str = "x-data-parallel-rank";

#[derive(Deserialize)]
pub struct Request {
    model: Option<String>,
    /// Read by `prompt::read`. It is here so that a list is refused.
    #[serde(default, rename = "prompt")]
    _prompt: String,
    max_tokens: Option<u32>,
    max_completion_tokens: Option<u32>,
    #[serde(default)]
    stream: bool,
    #[serde(default)]
    stream_options: Value,
    #[serde(default)]
    kv_transfer_params: Value,
}

pub async fn chat(
    State(engine): Shared,
    headers: HeaderMap,
    RequestBody(body): RequestBody,
) -> Result<Response, ApiError> {
    reply(&engine, &headers, body, true).await
}

pub async fn completions(
    State(engine): Shared,
    headers: HeaderMap,
    RequestBody(body): RequestBody,
) -> Result<Response, ApiError> {
    reply(&engine, &headers, body, false).await
}

/// As vLLM has it. `vllm-router` needs that for `cache_aware`.
pub async fn tokenize(
    State(engine): Shared,
    Json(request): Json<Value>,
) -> Result<Json<Value>, StatusCode> {
    if engine.faults.has(Kind::NoTokenize) {
        return Err(StatusCode::NOT_FOUND);
    }
    let tokens = prompt::read(&request, engine.faults.value(Kind::SplitWords));
    Ok(Json(json!({"tokens": tokens.ids(), "count": tokens.count()})))
}

fn chosen_rank(engine: &Engine, headers: &HeaderMap) -> Result<Option<usize>, ApiError> {
    let Some(given) = headers.get(RANK_HEADER) else { return Ok(None) };
    let dp = engine.options.dp as usize;
    let rank = given.to_str().ok().and_then(|text| text.parse().ok()).filter(|rank| *rank < dp);
    rank.map(Some).ok_or_else(|| ApiError::invalid(format!("{RANK_HEADER} must be below {dp}")))
}

fn event(data: &Value) -> String {
    format!("data: {data}\n\n")
}

async fn reply(
    engine: &Engine,
    headers: &HeaderMap,
    body: Value,
    chat: bool,
) -> Result<Response, ApiError> {
    let prompt = prompt::read(&body, engine.faults.value(Kind::SplitWords));
    let prompt_tokens = prompt.count();
    let answer = engine.answers.reply_to(&body);
    let request: Request = serde_json::from_value(body).map_err(ApiError::invalid)?;
    let rank = chosen_rank(engine, headers)?;
    let number = engine.admit(request.model.as_deref()).await?;
    let id = format!("simulated-{number}");
    let longest = engine.faults.value(Kind::ShortReplies).map_or(u32::MAX, |tokens| tokens as u32);
    let output_tokens =
        request.max_completion_tokens.or(request.max_tokens).unwrap_or(16).min(longest).max(1);
    let answer = answer.filter(|_| !request.stream).map(|text| Vec::from_iter(text.split(' ')));
    let output_tokens =
        answer.as_ref().map_or(output_tokens, |words| output_tokens.min(words.len() as u32));
    let (role, transfer) = (engine.options.role, &request.kv_transfer_params);
    let remote_hits = kv_transfer::remote_hits(transfer).filter(|_| role == Role::Decode);
    let is_prefilled = remote_hits.is_some();
    let Generation { mut tokens, cached_tokens } =
        engine.batcher.generate(batcher::Request { prompt, output_tokens, rank, is_prefilled });

    let cached_tokens =
        if engine.faults.has(Kind::CacheHits) { prompt_tokens } else { cached_tokens };
    let usage = json!({
        "prompt_tokens": prompt_tokens,
        "completion_tokens": output_tokens,
        "total_tokens": u64::from(prompt_tokens) + u64::from(output_tokens),
        // As in vLLM, a decode server reports the hits of the server that read the prompt.
        "prompt_tokens_details": {"cached_tokens": remote_hits.unwrap_or(cached_tokens.into())},
    });
    let word = format!(" {REPLY_WORD}");
    let chunk = |text: &str, finish_reason: Option<&str>| {
        let mut choice = json!({"index": 0, "finish_reason": finish_reason});
        match (chat, request.stream) {
            (true, true) => choice["delta"] = json!({"content": text}),
            (true, false) => choice["message"] = json!({"role": "assistant", "content": text}),
            (false, _) => choice["text"] = text.into(),
        }
        json!({"id": id, "model": engine.model(), "choices": [choice]})
    };
    if !request.stream {
        while tokens.recv().await.is_some() {}
        let mut whole = match answer {
            Some(words) => {
                let said = &words[..output_tokens as usize];
                chunk(&said.join(" "), Some(if said == words { "stop" } else { "length" }))
            }
            None => chunk(&word.repeat(output_tokens as usize), Some("length")),
        };
        whole["usage"] = usage;
        if role == Role::Prefill && kv_transfer::asks_for_prefill(transfer) {
            whole[kv_transfer::FIELD] = kv_transfer::prefilled(&id, prompt_tokens, cached_tokens);
        }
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
    let token = bytes::Bytes::from(event(&chunk(&word, None)));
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
