//! The request, or the conversation, that one row of a dataset or a trace stands for.

use std::{
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    num::NonZeroU32,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};

use super::{
    blocks::{self, Blocks},
    chat::{self, request_ends, up_to},
    names::Role,
    request_fields,
    row::{Cell, Row, name_list},
};
use crate::{protocol::RequestShape, worker::client::api::Turn};

/// A recorded text is taken to have a token for this many bytes.
pub const BYTES_PER_TOKEN: usize = 4;

/// A file may have millions, so what few of them have takes no room in the others.
#[derive(Debug, Default, PartialEq)]
pub struct DatasetEntry {
    pub content: Content,
    /// Seconds from the start of a trace.
    pub at: f64,
    pub input_tokens: Option<u32>,
    output_tokens: Option<NonZeroU32>,
    /// The length of an answer that is recorded apart from the turns.
    answer_tokens: Option<NonZeroU32>,
    pub blocks: Blocks,
    rest: Option<Box<Rest>>,
}

#[derive(Debug, PartialEq, Hash)]
struct Rest {
    /// As JSON text, which is a tenth of the size of its `Value`.
    fields: Box<str>,
    files: Box<[(String, PathBuf)]>,
    /// The length of each turn's reply, where the turns give their own.
    turn_tokens: Box<[Option<u32>]>,
}

#[derive(Debug, Default, PartialEq)]
pub enum Content {
    /// The row gives at most the lengths.
    #[default]
    Synthetic,
    /// The prompt is among the entry's fields.
    Body,
    /// One request for each turn of the user's, with the recorded turns before it.
    Conversation(Box<[Turn]>),
}

impl DatasetEntry {
    pub fn turns(&self) -> u32 {
        match &self.content {
            Content::Conversation(turns) => request_ends(turns).count() as u32,
            _ => 1,
        }
    }

    /// The length that the row asks of a request's reply.
    pub fn output_tokens(&self, request: u32) -> Option<u32> {
        let own = self.rest.as_ref().and_then(|rest| *rest.turn_tokens.get(request as usize)?);
        own.or(self.output_tokens.map(NonZeroU32::get))
    }

    /// About as many as the recorded reply had.
    pub fn recorded_reply_tokens(&self, request: u32) -> Option<u32> {
        let answer = self.answer_tokens.map(NonZeroU32::get);
        let Content::Conversation(turns) = &self.content else { return answer };
        let reply = turns.get(up_to(turns, request).len()).filter(|reply| !reply.text.is_empty());
        reply.map(|reply| tokens_in(reply.text.len())).or(answer)
    }

    /// The object that goes into the request as it is.
    pub fn fields(&self) -> Value {
        self.rest.as_ref().and_then(|rest| rest.fields.parse().ok()).unwrap_or_else(|| json!({}))
    }

    /// Each form field, and the file to send in it.
    pub fn files(&self) -> &[(String, PathBuf)] {
        self.rest.as_ref().map_or(&[], |rest| &rest.files)
    }

    /// The same for two entries that would begin with the same request.
    pub fn fingerprint(&self, has_token_prompts: bool) -> u64 {
        let mut hasher = DefaultHasher::new();
        let rest =
            self.rest.as_ref().filter(|_| !has_token_prompts || self.content == Content::Body);
        let opening = match &self.content {
            Content::Conversation(turns) => up_to(turns, 0),
            _ => &[],
        };
        (opening, rest).hash(&mut hasher);
        hasher.finish()
    }
}

fn tokens_in(bytes: usize) -> u32 {
    bytes.div_ceil(BYTES_PER_TOKEN).max(1) as u32
}

/// Makes the entries of one file.
pub struct EntryReader<'a> {
    shape: &'a RequestShape,
    /// Where the paths of uploads start.
    folder: &'a Path,
    /// False where every cell is text, as in CSV.
    is_typed: bool,
    has_text: bool,
}

/// An entry while its row is read.
#[derive(Default)]
struct Draft {
    content: Content,
    fields: Map<String, Value>,
    answer_bytes: Option<usize>,
    turn_tokens: Vec<Option<u32>>,
}

impl<'a> EntryReader<'a> {
    pub fn new(shape: &'a RequestShape, folder: &'a Path, is_typed: bool) -> Self {
        Self { shape, folder, is_typed, has_text: false }
    }

    /// None for a row with nothing to send: a conversation in which the user says nothing, of
    /// which ShareGPT has many, or a request that BurstGPT records as failed.
    pub fn read(&mut self, mut row: Row) -> Result<Option<DatasetEntry>, String> {
        let (input, output) = (row.take(Role::InputTokens), row.take(Role::OutputTokens));
        let tokens = |cell: &Option<Cell>| cell.as_ref().map(Cell::tokens).transpose();
        let (input_tokens, output_tokens) = (tokens(&input)?, tokens(&output)?);
        if output_tokens == Some(0)
            && output.is_some_and(|cell| cell.column.key == "responsetokens")
        {
            return Ok(None);
        }
        let files = row.take_json(Role::Files, Value::is_object);
        let files = files.map(|cell| self.files(&cell.value)).transpose()?.unwrap_or_default();
        let Some(Draft { content, mut fields, answer_bytes, turn_tokens }) =
            self.draft(&mut row)?
        else {
            return Ok(None);
        };
        let content = match fields.get("messages").and_then(Value::as_array) {
            Some(messages) if !self.shape.api.descriptor().uses_chat_template => {
                let text = Vec::from_iter(messages.iter().flat_map(chat::texts)).join("\n");
                fields.remove("messages");
                Content::Conversation([Turn::user(text)].into())
            }
            _ => content,
        };
        let mut blocks = Blocks::default();
        if content == Content::Synthetic {
            blocks =
                row.take(Role::HashIds).as_ref().map(blocks::read).transpose()?.unwrap_or(blocks);
            if input_tokens.is_none() && blocks.is_empty() {
                self.check_needs_no_prompt(&row)?;
            }
        }
        // The sweep chooses the model, and an id means nothing to the server.
        fields.retain(|name, _| name != "model" && name != "id");
        // So that our own `max_tokens` agrees with it, for a server that knows only that name.
        let limit = fields.get("max_completion_tokens").and_then(Value::as_u64);
        let output_tokens = output_tokens.or(limit.and_then(|limit| limit.try_into().ok()));
        let answer_bytes = answer_bytes.or_else(|| Some(row.take_text(Role::Answer)?.len()));
        let has_rest =
            !fields.is_empty() || !files.is_empty() || turn_tokens.iter().any(Option::is_some);
        let rest = has_rest.then(|| {
            // A copy, since shrinking each text in place would leave a gap after it.
            let fields = Value::Object(fields).to_string().as_str().into();
            Box::new(Rest { fields, files: files.into(), turn_tokens: turn_tokens.into() })
        });
        let entry = DatasetEntry {
            content,
            at: 0.0,
            input_tokens: input_tokens.map(|tokens| tokens.max(1)),
            output_tokens: output_tokens.and_then(|tokens| NonZeroU32::new(tokens.max(1))),
            answer_tokens: answer_bytes.map(tokens_in).and_then(NonZeroU32::new),
            blocks,
            rest,
        };
        Ok(Some(entry).filter(|entry| entry.turns() > 0))
    }

    /// A trace may give only the times, and leave the prompts to the workload.
    fn check_needs_no_prompt(&self, row: &Row) -> Result<(), String> {
        let is_allowed = self.shape.is_trace && self.shape.file_options.has_input_tokens;
        match row.empty(&[Role::Chat, Role::Prompt, Role::InputTokens]) {
            _ if is_allowed => Ok(()),
            Some(column) => Err(format!("{column} is empty")),
            None if self.shape.is_trace && row.cells.is_empty() => Ok(()),
            None => Err(format!(
                "found no prompt and no prompt length{}; name their column in workload.columns.prompt or workload.columns.inputTokens{}",
                match name_list(row.cells.iter().map(|cell| &*cell.column)) {
                    names if names.is_empty() => names,
                    names => format!(" among the columns {names}"),
                },
                if self.shape.is_trace { ", or set workload.inputTokens" } else { "" }
            )),
        }
    }

    fn draft(&mut self, row: &mut Row) -> Result<Option<Draft>, String> {
        if let Some(Value::Object(body)) =
            row.take_json(Role::Body, Value::is_object).map(|cell| cell.value)
        {
            return whole_request(body).map(Some);
        }
        let cell = row.take_json(Role::Chat, Value::is_array).or_else(|| row.take(Role::Prompt));
        let Some(cell) = cell else {
            let fields = request_fields::take(row, self.shape.api, self.is_typed)?;
            return Ok(Some(Draft { fields, ..Draft::default() }));
        };
        let system = row.take_text(Role::System);
        let key = cell.column.key.as_str();
        let mut turn_tokens = Vec::new();
        let mut turns = match &cell.value {
            Value::Array(items) if items.is_empty() => return Ok(None),
            Value::Array(items) if chat::has_speakers(items) => {
                let is_one_request = !key.starts_with("conversation")
                    && items.iter().all(|item| item.get("from").is_none());
                let fields = request_fields::take(row, self.shape.api, self.is_typed)?;
                if is_one_request {
                    return Ok(chat_request(items.clone(), system, fields));
                }
                let turns = with_system(system, chat::conversation(items)?);
                return Ok(Some(Draft {
                    content: Content::Conversation(turns),
                    fields,
                    ..Draft::default()
                }));
            }
            // Token ids, or several prompts for one request to `/v1/completions`.
            Value::Array(items) if key == "prompt" || items.iter().all(Value::is_u64) => {
                let mut fields = request_fields::take(row, self.shape.api, self.is_typed)?;
                fields.insert("prompt".into(), cell.value);
                return Ok(Some(Draft { content: Content::Body, fields, ..Draft::default() }));
            }
            Value::Array(items) if key != "texts" => {
                turn_tokens = items.iter().map(chat::reply_tokens).collect();
                let texts = items.iter().map(|item| self.text(&cell, item));
                chat::unanswered(texts.collect::<Result<_, _>>()?)
            }
            value => vec![Turn::user(self.text(&cell, value)?)],
        };
        // Beside a finished prompt, such columns hold what it was made from.
        if !["prompt", "textinput"].contains(&key)
            || self.shape.file_options.columns.context.is_some()
        {
            let text = &mut turns[0].text;
            if let Some(context) = row.take_text(Role::Context) {
                *text = format!("{context}\n\n{text}");
            }
            if let Some(input) = row.take_text(Role::Input) {
                *text = format!("{text}\n\n{input}");
            }
        }
        Ok(Some(Draft {
            content: Content::Conversation(with_system(system, turns)),
            fields: request_fields::take(row, self.shape.api, self.is_typed)?,
            answer_bytes: None,
            turn_tokens,
        }))
    }

    fn text(&mut self, cell: &Cell, value: &Value) -> Result<String, String> {
        // In CSV, a column such as `input` may hold lengths. A later number is just a short prompt.
        let is_first = !std::mem::replace(&mut self.has_text, true);
        let is_named =
            cell.column.key == "prompt" || self.shape.file_options.columns.prompt.is_some();
        let may_be_length = is_first && !is_named && cell.number().is_some();
        match chat::user_text(value).filter(|_| !may_be_length) {
            Some(text) if text.trim().is_empty() => Err(format!("{} is empty", cell.column)),
            Some(text) => Ok(text),
            None => Err(cell.should_be(
                "text; name the right column in workload.columns.prompt, or a column of lengths in workload.columns.inputTokens",
            )),
        }
    }

    fn files(&self, files: &Value) -> Result<Vec<(String, PathBuf)>, String> {
        let expected = "`files` should map each form field to a path or a list of paths";
        let mut found = Vec::new();
        for (field, paths) in files.as_object().ok_or(expected)? {
            for path in paths.as_array().map_or(std::slice::from_ref(paths), Vec::as_slice) {
                let path = self.folder.join(path.as_str().ok_or(expected)?);
                File::open(&path)
                    .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
                found.push((field.clone(), path));
            }
        }
        if !found.is_empty() && !self.shape.can_upload() {
            return Err("`files` needs `api: images`, or video with `dialect: multipart`".into());
        }
        Ok(found)
    }
}

/// One request with OpenAI's messages as they are, but for a recorded answer.
fn chat_request(
    mut messages: Vec<Value>,
    system: Option<String>,
    mut fields: Map<String, Value>,
) -> Option<Draft> {
    let continues = fields.get("continue_final_message").is_some_and(|value| *value == true);
    let answer_bytes = if continues { None } else { chat::remove_answer(&mut messages) };
    let has_system = messages.first()?["role"] == "system";
    if let Some(system) = system.filter(|_| !has_system) {
        messages.insert(0, json!({"role": "system", "content": system}));
    }
    fields.insert("messages".into(), messages.into());
    Some(Draft { content: Content::Body, fields, answer_bytes, ..Draft::default() })
}

/// The form of OpenAI's batch files, all of whose fields are meant for the server.
fn whole_request(mut fields: Map<String, Value>) -> Result<Draft, String> {
    let name = ["prompt", "messages", "input"].into_iter().find(|name| fields.contains_key(*name));
    let content = match name.and_then(|name| fields.remove_entry(name)) {
        Some((name, Value::String(text))) if name != "messages" && !text.trim().is_empty() => {
            Content::Conversation([Turn::user(text)].into())
        }
        Some((name, list @ Value::Array(_))) => {
            // OpenAI's Responses API has its messages in `input`.
            let is_chat = list.as_array().is_some_and(|items| chat::has_speakers(items));
            fields.insert(if is_chat { "messages".into() } else { name }, list);
            Content::Body
        }
        Some((name, _)) => return Err(format!("the request's `{name}` is empty, or of the wrong type")),
        None => return Err("the request has no `prompt`, `messages` or `input`; name the prompt's column in workload.columns.prompt".into()),
    };
    Ok(Draft { content, fields, ..Draft::default() })
}

fn with_system(system: Option<String>, turns: Vec<Turn>) -> Box<[Turn]> {
    let has_own = turns.first().is_some_and(|turn| turn.role == "system");
    let system = system.filter(|_| !has_own).map(|text| Turn { role: "system", text });
    system.into_iter().chain(turns).collect()
}
