//! Checks that a file's YAML is well formed and small enough to load.
//!
//! It runs before any value is built, because a short file can expand to gigabytes through aliases.

use std::{borrow::Cow, collections::HashMap};

use yaml_rust2::parser::{Event, Parser};

/// The API server stores nothing much larger.
pub const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 64;

/// What keeps a file from being read at all.
#[derive(Debug)]
pub struct Unreadable {
    pub line: Option<usize>,
    pub message: String,
}

impl From<String> for Unreadable {
    fn from(message: String) -> Self {
        Self { line: None, message }
    }
}

/// The size limit applies to the keys and values, with each alias expanded.
pub fn check(text: &str) -> Result<(), Unreadable> {
    let mut parser = Parser::new_from_str(text);
    let mut size = 0;
    let mut anchored: HashMap<usize, usize> = HashMap::new();
    // The anchor of each open list or mapping, and the size when it began.
    let mut open: Vec<(usize, usize)> = Vec::new();
    loop {
        let (event, mark) = parser
            .next_token()
            .map_err(|error| explain(text, error.marker().line(), error.info()))?;
        match event {
            Event::StreamEnd => return Ok(()),
            Event::Scalar(value, _, anchor, _) => {
                anchored.insert(anchor, value.len().max(1));
                size += value.len().max(1);
            }
            Event::Alias(anchor) => size += anchored.get(&anchor).copied().unwrap_or(1),
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((anchor, size));
                size += 1;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                anchored.extend(open.pop().map(|(anchor, before)| (anchor, size - before)));
            }
            _ => {}
        }
        let message = if size > MAX_FILE_BYTES {
            format!(
                "with its aliases written out, the file is larger than {} MiB",
                MAX_FILE_BYTES >> 20
            )
        } else if open.len() > MAX_DEPTH {
            format!("lists and mappings are nested more than {MAX_DEPTH} deep")
        } else {
            continue;
        };
        return Err(Unreadable { line: Some(mark.line()), message });
    }
}

/// Unescapes surrogate pairs, as JSON may have for an emoji. They are the only JSON that is not YAML.
pub fn without_surrogates(text: &str) -> Cow<'_, str> {
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    let escapes = regex::Regex::new(r"\\\\|\\u[dD][89abAB]..\\u[dD]...").ok().filter(|_| is_json);
    let Some(escapes) = escapes else { return text.into() };
    escapes.replace_all(text, |found: &regex::Captures<'_>| {
        let character: Option<String> = serde_json::from_str(&format!("\"{}\"", &found[0])).ok();
        character.filter(|character| character != "\\").unwrap_or(found[0].to_owned())
    })
}

/// The parser's error, or its likely cause if that is a mistake of pasting.
pub fn explain(text: &str, line: usize, error: &str) -> Unreadable {
    match pasting_mistake(text, line) {
        Some(mistake) => mistake,
        None => Unreadable { line: Some(line), message: format!("not valid YAML: {error}") },
    }
}

/// The first mistake typical of pasted text, in the lines up to `last`.
pub fn pasting_mistake(text: &str, last: usize) -> Option<Unreadable> {
    (1..=last).zip(text.lines()).find_map(|(number, line)| {
        let indent = &line[..line.len() - line.trim_start().len()];
        let message = if line.starts_with("```") {
            "remove the ``` lines that Markdown puts around the file"
        } else if line.trim_start().starts_with('#') {
            return None;
        } else if line.trim_start().starts_with("//") {
            "JSON has no comments, and YAML's begin with #"
        } else if number == last && indent.contains('\t') {
            "YAML is indented with spaces, and this line has a tab"
        } else if indent.contains('\u{a0}') || line.contains(":\u{a0}") || line.contains("-\u{a0}")
        {
            "this line has a no-break space (U+00A0); type a plain space in its place"
        } else {
            return None;
        };
        Some(Unreadable { line: Some(number), message: message.into() })
    })
}
