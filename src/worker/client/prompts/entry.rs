//! What one record of a dataset or a trace means, whatever the file's format.

use std::{
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};

use crate::{protocol::RequestShape, worker::client::api::Turn};

#[derive(Debug, PartialEq)]
pub struct DatasetEntry {
    pub content: Content,
    /// Seconds from the start of a trace.
    pub at: Option<f64>,
    pub input_tokens: Option<u32>,
    pub output_tokens: Option<u32>,
    /// Goes into the request as it is.
    pub fields: Value,
    /// Each form field, and the file to send in it.
    pub files: Vec<(String, PathBuf)>,
}

#[derive(Debug, PartialEq)]
pub enum Content {
    /// The line gives at most the lengths.
    Synthetic,
    /// The prompt is among the entry's fields.
    Body,
    /// One request for each turn of the user's, with the recorded turns before it.
    Conversation(Vec<Turn>),
}

/// Where each request of a conversation ends: at a turn of the user's that is answered or is last.
fn request_ends(turns: &[Turn]) -> impl Iterator<Item = usize> {
    (1..=turns.len()).filter(|&end| {
        turns[end - 1].role == "user" && turns.get(end).is_none_or(|next| next.role != "user")
    })
}

pub fn up_to(turns: &[Turn], request: u32) -> &[Turn] {
    &turns[..request_ends(turns).nth(request as usize).unwrap_or(turns.len())]
}

impl DatasetEntry {
    pub fn turns(&self) -> u32 {
        match &self.content {
            Content::Conversation(turns) => request_ends(turns).count() as u32,
            _ => 1,
        }
    }

    /// About as many as the recorded reply had, at four bytes each.
    pub fn recorded_reply_tokens(&self, request: u32) -> Option<u32> {
        let Content::Conversation(turns) = &self.content else { return None };
        let reply = turns.get(up_to(turns, request).len()).filter(|turn| !turn.text.is_empty())?;
        Some(reply.text.len().div_ceil(4) as u32)
    }

    /// None for a conversation in which the user says nothing, of which ShareGPT has many.
    pub fn parse(line: Value, folder: &Path, shape: &RequestShape) -> Result<Option<Self>, String> {
        let mut fields = match line {
            Value::String(prompt) => Map::from_iter([("prompt".into(), prompt.into())]),
            Value::Object(fields) => fields,
            _ => return Err("expected an object, or a prompt in quotes".into()),
        };
        let at = fields.remove("timestamp").map(|stamp| seconds(&stamp)).transpose()?;
        if shape.is_trace && at.is_none() {
            return Err("a trace needs a `timestamp`".into());
        }
        let mut length = |names: [&str; 2]| {
            let given = names
                .into_iter()
                .filter_map(|name| {
                    Some((name, fields.remove(name).filter(|value| !value.is_null())?))
                })
                .last();
            let count = |value: Value| {
                value
                    .as_f64()
                    .filter(|count| (0.0..=1e7).contains(count) && count.fract() == 0.0)
                    .map(|count| count.max(1.0) as u32)
            };
            given
                .map(|(name, value)| {
                    count(value)
                        .ok_or(format!("`{name}` should be a whole number up to 10,000,000"))
                })
                .transpose()
        };
        let (input_tokens, output_tokens) =
            (length(["input_length", "inputTokens"])?, length(["output_length", "outputTokens"])?);
        let files = fields
            .remove("files")
            .map(|files| files_of(files, folder))
            .transpose()?
            .unwrap_or_default();
        if !files.is_empty() && !shape.can_upload() {
            return Err("`files` needs `api: images`, or video with `dialect: multipart`".into());
        }
        // The form of OpenAI's batch files.
        if let Some(Value::Object(body)) = fields.remove("body") {
            fields = body;
        }
        // The sweep chooses the model, and an id means nothing to the server.
        fields.retain(|name, _| name != "model" && name != "id");

        let content = match (fields.remove("conversations"), fields.remove("prompt")) {
            (Some(turns), _) => Content::Conversation(conversation(turns)?),
            (_, Some(Value::String(prompt))) if prompt.trim().is_empty() => {
                return Err("`prompt` is empty".into());
            }
            (_, Some(Value::String(prompt))) => Content::Conversation(vec![Turn::user(prompt)]),
            (_, Some(tokens @ Value::Array(_))) => {
                fields.insert("prompt".into(), tokens);
                Content::Body
            }
            (_, Some(_)) => return Err("`prompt` should be text".into()),
            _ if fields.get("messages").is_some_and(Value::is_array) => Content::Body,
            _ if input_tokens.is_some() || shape.is_trace => Content::Synthetic,
            _ => {
                return Err(
                    "found no `prompt`, `messages`, `conversations` or `inputTokens`".into()
                );
            }
        };
        // Beside a recorded conversation or mere lengths, other fields are the dataset's own notes.
        let is_request = matches!(&content, Content::Body)
            || matches!(&content, Content::Conversation(turns) if turns.len() == 1);
        let fields = Value::Object(if is_request { fields } else { Map::new() });
        Ok(Some(Self { content, at, input_tokens, output_tokens, fields, files })
            .filter(|entry| entry.turns() > 0))
    }

    /// The same for two entries that would begin with the same request.
    pub fn fingerprint(&self, has_token_prompts: bool) -> u64 {
        let mut hasher = DefaultHasher::new();
        let fields =
            Some(&self.fields).filter(|_| !has_token_prompts || self.content == Content::Body);
        let opening = match &self.content {
            Content::Conversation(turns) => up_to(turns, 0),
            _ => &[],
        };
        (opening, fields, &self.files).hash(&mut hasher);
        hasher.finish()
    }
}

/// A number is milliseconds, as in Mooncake's traces; text is a date and time.
fn seconds(stamp: &Value) -> Result<f64, String> {
    let date =
        |text: &str| text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}Z").parse()).ok();
    let seconds = stamp
        .as_f64()
        .map(|millis| millis / 1e3)
        .or_else(|| Some(date(stamp.as_str()?)?.as_duration().as_secs_f64()));
    seconds
        .filter(|seconds| seconds.abs() < 1e10)
        .ok_or("`timestamp` should be milliseconds, or a time such as 2026-01-31T12:00:00Z".into())
}

fn files_of(files: Value, folder: &Path) -> Result<Vec<(String, PathBuf)>, String> {
    let expected = || "`files` should map each form field to a path or a list of paths".to_string();
    let mut found = Vec::new();
    for (field, paths) in files.as_object().ok_or_else(expected)? {
        for path in paths.as_array().map_or(std::slice::from_ref(paths), Vec::as_slice) {
            let path = folder.join(path.as_str().ok_or_else(expected)?);
            File::open(&path)
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            found.push((field.clone(), path));
        }
    }
    Ok(found)
}

fn conversation(turns: Value) -> Result<Vec<Turn>, String> {
    let mut unknown_role = None;
    let turn = |turn: &Value| {
        let text = |names: [&str; 2]| {
            names
                .iter()
                .find_map(|name| turn[name].as_str())
                .ok_or(format!("a turn has no text in `{}`", names[0]))
        };
        let written = text(["from", "role"])?;
        let role = match written.trim().to_lowercase().as_str() {
            "human" | "user" | "prompter" => "user",
            "system" | "developer" => "system",
            "gpt" | "assistant" | "chatgpt" | "bard" | "bing" | "bot" | "model" => "assistant",
            // Datasets also call the assistant by its model's name.
            _ => {
                unknown_role.get_or_insert_with(|| written.to_owned());
                "assistant"
            }
        };
        Ok(Turn { role, text: text(["value", "content"])?.into() })
    };
    let mut turns: Vec<Turn> = turns
        .as_array()
        .ok_or("`conversations` should be a list")?
        .iter()
        .map(turn)
        .collect::<Result<_, String>>()?;
    if let Some(role) = unknown_role.filter(|_| turns.iter().all(|turn| turn.role != "user")) {
        return Err(format!("no turn is the user's; write `human` or `user` in place of `{role}`"));
    }
    // Many chat templates refuse a conversation that the assistant opens.
    let opening = turns.iter().take_while(|turn| turn.role == "assistant").count();
    turns.drain(..opening);
    Ok(turns)
}
