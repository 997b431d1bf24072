//! Request bodies. Pure: a prompt depends only on its job and its number, so every layout gets the
//! same ones, and no two of a trial share a prefix that a cache could serve.

use std::sync::LazyLock;

use bytes::Bytes;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

use crate::{
    protocol::{JobId, RequestShape},
    spec::Api,
};

/// Common words, each a single token after a space in the usual vocabularies.
static WORDS: LazyLock<Vec<&str>> =
    LazyLock::new(|| include_str!("words.txt").split_whitespace().collect());
const VIDEO_PROMPT_WORDS: u32 = 24;

pub fn path(api: Api) -> &'static str {
    match api {
        Api::Chat => "/v1/chat/completions",
        Api::Completions => "/v1/completions",
        Api::Video => "/v1/videos",
    }
}

pub fn body(
    shape: &RequestShape,
    model: Option<&str>,
    job: JobId,
    scenario: usize,
    number: u64,
) -> Bytes {
    let stream = match job {
        JobId::Warmup => u32::MAX - scenario as u32,
        JobId::Point(point) => point,
    };
    let mut random = Pcg64Mcg::seed_from_u64(u64::from(stream) << 40 ^ number);
    let mut words = |count: u32| {
        (0..count).map(|_| WORDS[random.random_range(0..WORDS.len())]).collect::<Vec<_>>().join(" ")
    };
    let mut body = match shape.api {
        Api::Chat => json!({"messages": [{"role": "user", "content": words(shape.input_tokens)}]}),
        Api::Completions => json!({"prompt": words(shape.input_tokens)}),
        Api::Video => json!({"prompt": words(VIDEO_PROMPT_WORDS)}),
    };
    if shape.api.is_text() {
        let streamed = json!({"max_tokens": shape.output_tokens, "ignore_eos": true, "stream": true, "stream_options": {"include_usage": true}});
        json_patch::merge(&mut body, &streamed);
    }
    if let Some(model) = model {
        body["model"] = model.into();
    }
    json_patch::merge(&mut body, &Value::Object(shape.body.0.clone()));
    body.to_string().into()
}
