//! The column names that other tools and datasets use. Pure.
//!
//! Names are compared by their `key`, so each is written here in lower case, with only its letters
//! and digits.

use crate::api::spec::{Columns, TimeUnit};

/// What a column is used as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A list of rows, each a request of its own.
    Rows,
    /// A whole request.
    Body,
    /// A list of messages or turns.
    Chat,
    Prompt,
    /// Text that goes before the prompt.
    Context,
    /// Text that goes after the prompt.
    Input,
    System,
    Answer,
    InputTokens,
    OutputTokens,
    Timestamp,
    /// Milliseconds after the previous request of the same session.
    Delay,
    HashIds,
    Files,
    /// An object of request fields.
    ExtraFields,
    /// One of `request_fields`.
    RequestField,
}

/// Where a row has several names of one role, the first counts.
#[rustfmt::skip]
const NAMES: [(Role, &[&str]); 15] = [
    (Role::Rows, &["requests", "payloads", "payload", "data", "rows", "prompts", "questions", "examples"]),
    (Role::Body, &["body", "payload", "request", "requestbody"]),
    (Role::Chat, &["conversations", "messages", "conversation", "turns"]),
    (Role::Prompt, &[
        "prompt", "textinput", "prompttext", "instruction", "question", "problem", "problemstatement",
        "query", "input", "inputs", "inputtext", "sentence", "text", "texts", "content", "context",
    ]),
    (Role::Context, &["context"]),
    (Role::Input, &["input"]),
    (Role::System, &["system", "systemprompt", "prefix"]),
    (Role::Answer, &["output", "response", "completion", "canonicalsolution", "solution", "answer"]),
    (Role::InputTokens, &[
        "inputtokens", "inputlength", "inputlen", "inputtokenscount", "prompttokens", "promptlength",
        "promptlen", "prompttokenscount", "contexttokens", "requesttokens", "numprefilltokens", "isl",
    ]),
    (Role::OutputTokens, &[
        "outputtokens", "outputlength", "outputlen", "outputtokenscount", "expectedoutputlen",
        "completiontokens", "completiontokenscount", "generatedtokens", "responsetokens",
        "numdecodetokens", "osl",
    ]),
    (Role::Timestamp, &[
        "timestamp", "relativetimestamp", "arrivaltime", "arrivedat", "time", "ts", "datetime",
        "createdat",
    ]),
    (Role::Delay, &["delay"]),
    (Role::HashIds, &["hashids"]),
    (Role::Files, &["files"]),
    (Role::ExtraFields, &["extrabody", "extra"]),
];

/// A tool's or a dataset's own choice of columns.
pub struct Form {
    pub name: &'static str,
    /// A file has this form if it has all of these. One with a capital must be spelt just so.
    pub columns: &'static [&'static str],
    pub times: Times,
}

/// What a number in a form's time column counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Times {
    In(TimeUnit),
    /// Milliseconds, unless they look like the seconds that other tools write under the same names.
    UsuallyMilliseconds,
    Unknown,
}

const SECONDS: Times = Times::In(TimeUnit::Seconds);
const MILLISECONDS: Times = Times::In(TimeUnit::Milliseconds);
const USUALLY_MILLISECONDS: Times = Times::UsuallyMilliseconds;

/// The first that fits a file is its form.
#[rustfmt::skip]
pub const FORMS: [Form; 21] = {
    const fn form(name: &'static str, columns: &'static [&'static str], times: Times) -> Form {
        Form { name, columns, times }
    }
    [
        form("Bailian", &["chatid", "parentchatid"], SECONDS),
        form("BurstGPT", &["requesttokens", "responsetokens"], SECONDS),
        form("Azure", &["contexttokens", "generatedtokens"], Times::Unknown),
        form("Vidur", &["arrivedat", "numprefilltokens"], SECONDS),
        form("GuideLLM", &["relativetimestamp"], SECONDS),
        form("AIBrix", &["requests", "promptlength"], MILLISECONDS),
        form("AIPerf", &["textinput"], USUALLY_MILLISECONDS),
        form("gpusweep", &["inputTokens"], MILLISECONDS),
        form("Mooncake", &["inputlength"], USUALLY_MILLISECONDS),
        form("OpenAI batch", &["body"], USUALLY_MILLISECONDS),
        form("ShareGPT", &["conversations"], USUALLY_MILLISECONDS),
        form("OpenAI chat", &["messages"], USUALLY_MILLISECONDS),
        form("MT-bench", &["questionid", "turns"], Times::Unknown),
        form("HumanEval", &["prompt", "canonicalsolution"], Times::Unknown),
        form("GuideLLM", &["outputtokenscount"], SECONDS),
        form("vllm bench", &["prompt", "output_tokens"], USUALLY_MILLISECONDS),
        form("Alpaca", &["instruction", "output"], Times::Unknown),
        form("GSM8K", &["question", "answer"], Times::Unknown),
        form("AIPerf", &["text", "outputlength"], USUALLY_MILLISECONDS),
        form("AIPerf", &["text", "timestamp"], USUALLY_MILLISECONDS),
        form("gpusweep", &["prompt"], USUALLY_MILLISECONDS),
    ]
};

/// A name without its case, spaces and punctuation.
pub fn key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A name such as `timestamp_ms`, `timeMs` or `Time (s)`, without its unit, and that unit.
pub fn without_unit(name: &str) -> Option<(&str, TimeUnit)> {
    let name = name.trim_end_matches([')', ']', ' ']);
    let starts_word = |c: char| !c.is_alphanumeric();
    let (base, last) = name.rsplit_once(starts_word).or_else(|| {
        let (base, last) = name.split_at(name.rfind(char::is_uppercase)?);
        base.ends_with(char::is_lowercase).then_some((base, last))
    })?;
    let unit = match last.to_lowercase().as_str() {
        "s" | "sec" | "secs" | "seconds" => TimeUnit::Seconds,
        "ms" | "msec" | "millis" | "milliseconds" => TimeUnit::Milliseconds,
        "us" | "µs" | "usec" | "micros" | "microseconds" => TimeUnit::Microseconds,
        "ns" | "nanos" | "nanoseconds" => TimeUnit::Nanoseconds,
        _ => return None,
    };
    Some((base, unit))
}

/// Each column that the user has named: its role, its field in `columns`, and its name.
pub fn chosen(columns: &Columns) -> impl Iterator<Item = (Role, &'static str, &str)> {
    let Columns {
        prompt,
        context,
        system,
        answer,
        input_tokens,
        output_tokens,
        timestamp,
        hash_ids,
    } = columns;
    [
        (Role::Prompt, "prompt", prompt),
        (Role::Context, "context", context),
        (Role::System, "system", system),
        (Role::Answer, "answer", answer),
        (Role::InputTokens, "inputTokens", input_tokens),
        (Role::OutputTokens, "outputTokens", output_tokens),
        (Role::Timestamp, "timestamp", timestamp),
        (Role::HashIds, "hashIds", hash_ids),
    ]
    .into_iter()
    .filter_map(|(role, field, name)| Some((role, field, name.as_deref()?)))
}

/// Whether the user's `written` means the column `name`.
pub fn means(written: &str, name: &str) -> bool {
    written == name || (key(written) == key(name) && !key(name).is_empty())
}

/// The roles that a column can have, each with its rank among the names of that role.
pub fn roles(name: &str, columns: &Columns) -> Vec<(Role, usize)> {
    let own = chosen(columns).filter(|(.., written)| means(written, name));
    let own = Vec::from_iter(own.map(|(role, _, written)| (role, usize::from(written != name))));
    if !own.is_empty() {
        return own;
    }
    // Whoever names a column of prompts or of their lengths wants no other column in its place.
    let names_prompt = columns.prompt.is_some() || columns.input_tokens.is_some();
    let is_settled = |role: Role| match role {
        Role::Body | Role::Chat | Role::Prompt => names_prompt,
        _ => chosen(columns).any(|(named, ..)| named == role),
    };
    let (whole, time) = (key(name), without_unit(name).map(|(base, _)| key(base)));
    let rank = |(role, names): &(Role, &[&str])| {
        let key = time.as_ref().filter(|_| *role == Role::Timestamp).unwrap_or(&whole);
        Some((*role, names.iter().position(|known| known == key)?))
    };
    NAMES.iter().filter(|(role, _)| !is_settled(*role)).filter_map(rank).collect()
}
