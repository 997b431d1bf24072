//! `/v1/embeddings`. As in vLLM, each input is a request of its own to the batcher.

use axum::{Json, extract::State, http::StatusCode};
use serde_json::{Value, json};

use super::{
    batcher::Request, engine::Shared, error::ApiError, faults::Kind, prefix_cache::Tokens, prompt,
    request_body::RequestBody,
};

/// Every input gets the vector (1, 0, 0).
const VECTOR: [f32; 3] = [1.0, 0.0, 0.0];
const VECTOR_IN_BASE64: &str = "AACAPwAAAAAAAAAA";

pub async fn embed(
    State(engine): Shared,
    RequestBody(body): RequestBody,
) -> Result<Json<Value>, ApiError> {
    let input = &body["input"];
    let inputs = input.as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
    let texts: Option<Vec<&str>> = inputs.iter().map(Value::as_str).collect();
    let texts = texts.filter(|texts| !texts.is_empty());
    let texts =
        texts.ok_or_else(|| ApiError::invalid("`input` should be text, or a list of texts"))?;
    let number = engine.admit(body["model"].as_str()).await?;

    let (mut prompt_tokens, mut passes) = (0, Vec::new());
    for text in &texts {
        let mut prompt = Tokens::default();
        prompt::push_text(&mut prompt, text, engine.faults.value(Kind::SplitWords));
        prompt_tokens += u64::from(prompt.count());
        let request = Request { prompt, output_tokens: 1, rank: None, is_prefilled: false };
        passes.push(engine.batcher.generate(request));
    }
    for mut pass in passes {
        pass.tokens.recv().await;
    }
    if engine.faults.hits(Kind::ErrorEvery, number) {
        return Err(ApiError(StatusCode::INTERNAL_SERVER_ERROR, "simulated error".into()));
    }
    let vector =
        if body["encoding_format"] == "base64" { json!(VECTOR_IN_BASE64) } else { json!(VECTOR) };
    let count = texts.len() - usize::from(engine.faults.hits(Kind::CutEvery, number));
    let item = |index| json!({"object": "embedding", "index": index, "embedding": vector});
    let data = Vec::from_iter((0..count).map(item));
    let mut reply = json!({"object": "list", "model": engine.model(), "data": data});
    if !engine.faults.has(Kind::NoUsage) {
        reply["usage"] = json!({"prompt_tokens": prompt_tokens, "total_tokens": prompt_tokens});
    }
    Ok(Json(reply))
}
