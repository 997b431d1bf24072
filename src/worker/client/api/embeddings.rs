//! `api: embeddings`: one request, whose reply has a vector for each input.

use std::time::Instant;

use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, json};

use super::{
    body::{Parts, Prepared, RequestFormat, Route},
    events::Counts,
};
use crate::{
    api::status::FailureKind,
    worker::client::{
        connection::{Connection, Payload},
        outcome::{Detail, Reply, RequestError, Vectors},
    },
};

pub const FORMAT: RequestFormat =
    RequestFormat { body, route: |_, _| Route::Json("/v1/embeddings") };

/// Enough for the largest batch of vectors with 4,096 values, written as numbers.
const MAX_REPLY_BYTES: usize = 256 << 20;
/// What llama.cpp says when no load would help, and what does.
const ADVICE: [(&str, &str); 3] = [
    (
        "Pooling type 'none'",
        "the model has no pooling of its own; add `--pooling mean` to the server's arguments",
    ),
    (
        "increase the physical batch size",
        "an input is longer than the server's --ubatch-size and --batch-size; raise both",
    ),
    ("does not support embeddings", "start the server with --embeddings"),
];

fn body(parts: &Parts<'_>) -> Value {
    // OpenAI's own client asks for base64. Numbers are four times as much to write and to read.
    let mut body = json!({"encoding_format": "base64"});
    if !parts.turns.is_empty() {
        let texts = Vec::from_iter(parts.turns.iter().map(|turn| turn.text.as_str()));
        body["input"] = json!([texts.join("\n")]);
    }
    body
}

/// One request with the inputs of all of these, and the other fields of the first.
pub fn batch(requests: Vec<Prepared>) -> Result<Prepared, String> {
    let (mut first_body, mut inputs) = (None, Vec::new());
    for request in &requests {
        let mut body: Value = serde_json::from_slice(&request.payload.bytes).unwrap_or_default();
        match body.get_mut("input").map(Value::take) {
            Some(Value::Array(list)) if !list.iter().any(Value::is_number) => inputs.extend(list),
            Some(one) => inputs.push(one),
            None => return Err("a row of the dataset has no text to put in a batch".into()),
        }
        first_body.get_or_insert(body);
    }
    let total = |tokens: fn(&Prepared) -> Option<u32>| {
        requests.iter().try_fold(0, |sum: u32, request| Some(sum.saturating_add(tokens(request)?)))
    };
    let (asked_input, min_input) = (total(|one| one.asked_input), total(|one| Some(one.min_input)));
    let (mut body, first) =
        first_body.zip(requests.into_iter().next()).ok_or("a batch is empty")?;
    let choices = inputs.len() as u64;
    body["input"] = inputs.into();
    let (payload, min_input) = (Payload::json(&body), min_input.unwrap_or(0));
    Ok(Prepared { payload, asked_input, min_input, choices, ..first })
}

#[derive(Deserialize)]
struct Embeddings {
    data: Vec<Item>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Item {
    embedding: Length,
}

/// Of a list of numbers, or of their base64.
#[derive(PartialEq)]
struct Length(usize);

impl<'de> Deserialize<'de> for Length {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(0))
    }
}

impl<'de> de::Visitor<'de> for Length {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list of numbers, or base64")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(text.len()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<de::IgnoredAny>()?.is_some() {
            self.0 += 1;
        }
        Ok(self)
    }
}

pub async fn request(
    connection: &mut Connection,
    request: &Prepared,
) -> Result<Reply, RequestError> {
    connection.begin(request.route, Some(request.payload.clone())).await.map_err(with_advice)?;
    let bytes = connection.read_whole(MAX_REPLY_BYTES).await?;
    let finished = Instant::now();
    Ok(Reply { finished, detail: Detail::Vectors(read(&bytes, request.choices)?) })
}

fn with_advice(error: RequestError) -> RequestError {
    match ADVICE.iter().find(|(said, _)| error.message.contains(said)) {
        Some((_, advice)) => RequestError::new(
            FailureKind::Refused,
            format!("{advice}. The server said: {}", error.message),
        ),
        None => error,
    }
}

fn read(bytes: &[u8], inputs: u64) -> Result<Vectors, RequestError> {
    let malformed = |message: String| RequestError::new(FailureKind::Malformed, message);
    let Embeddings { data, usage } = serde_json::from_slice(bytes).map_err(|error| {
        let start = String::from_utf8_lossy(&bytes[..bytes.len().min(120)]);
        malformed(format!("the reply is not a list of embeddings ({error}): {start}"))
    })?;
    let count = data.len() as u64;
    if count != inputs {
        let kind = if count < inputs { FailureKind::Truncated } else { FailureKind::Malformed };
        let message = format!("the reply has {count} vector(s) for {inputs} input(s)");
        return Err(RequestError::new(kind, message));
    }
    if data.iter().any(|item| item.embedding.0 == 0 || item.embedding != data[0].embedding) {
        return Err(malformed("the reply's vectors are empty, or differ in length".into()));
    }
    Ok(Vectors {
        count,
        input_tokens: usage.and_then(|usage| usage.prompt_tokens).filter(|tokens| *tokens > 0),
        cached_tokens: usage.and_then(|usage| usage.cached()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_must_have_one_whole_vector_for_each_input() {
        let read = |vectors: Value, usage: Value| {
            let vectors = vectors.as_array().unwrap().iter();
            let data = Vec::from_iter(vectors.map(|vector| json!({"embedding": vector})));
            let reply = json!({"data": data, "usage": usage}).to_string();
            read(reply.as_bytes(), 2).map(|read| read.input_tokens).map_err(|error| error.kind)
        };
        let usage = || json!({"prompt_tokens": 9, "total_tokens": 9});
        assert_eq!(read(json!([[0.5, -1], [0, 1e-9]]), usage()), Ok(Some(9)));
        assert_eq!(read(json!(["AACAPw==", "AAAAAA=="]), json!(null)), Ok(None));
        assert_eq!(read(json!([[1], [1]]), json!({"prompt_tokens": 0})), Ok(None));
        assert_eq!(read(json!([[1]]), usage()), Err(FailureKind::Truncated));
        for vectors in
            [json!([[1], [1], [1]]), json!([[], []]), json!([[1, 2], [1]]), json!([null, null])]
        {
            assert_eq!(read(vectors, usage()), Err(FailureKind::Malformed));
        }
        let error = super::read(br#"{"error": "no model"}"#, 1).unwrap_err();
        assert!(error.message.contains("no model"), "{error:?}");
    }
}
