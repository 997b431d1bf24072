//! Reads YAML into JSON values, with the line of each field and the values that are ambiguous.
//!
//! serde_yaml builds every value. yaml-rust2 is used only for what serde_yaml does not expose: the
//! parser's events (line numbers, whether a scalar was quoted, the size of an alias before it is
//! expanded), and an emitter that can quote strings such as `off`.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;
use yaml_rust2::{
    parser::{Event, Parser},
    scanner::TScalarStyle,
};

use super::{
    ambiguity::kubectl_meaning,
    merge,
    syntax::{self, Unreadable},
};
use crate::api::spec::Problem;

/// Bounds the memory for line numbers. A field with a longer path gets its ancestor's line.
const MAX_PATH_BYTES: usize = 300;

pub struct Document {
    pub value: Value,
    /// The line of each field, by its path.
    pub lines: HashMap<String, usize>,
    pub ambiguities: Vec<Problem>,
}

impl Document {
    /// The items of a `List`, as `kubectl get -o yaml` prints without a name; else the document.
    pub fn objects_of_kind(mut self, kind: &str) -> Vec<Self> {
        if self.value["kind"] == kind {
            return vec![self];
        }
        let is_list = self.value["kind"].as_str().is_some_and(|own| own.ends_with("List"));
        let Some(Value::Array(items)) =
            self.value.get_mut("items").filter(|_| is_list).map(Value::take)
        else {
            return Vec::new();
        };
        let item = |(index, value): (usize, Value)| {
            let prefix = format!("items[{index}].");
            let lines = self
                .lines
                .iter()
                .filter_map(|(path, line)| Some((path.strip_prefix(&prefix)?.into(), *line)));
            let ambiguities = self.ambiguities.iter().filter_map(|problem| {
                Some(Problem::new(problem.field.strip_prefix(&prefix)?, &problem.message))
            });
            Self { value, lines: lines.collect(), ambiguities: ambiguities.collect() }
        };
        // A second sweep is already an error, so the rest do not matter.
        items
            .into_iter()
            .enumerate()
            .filter(|(_, value)| value["kind"] == kind)
            .take(2)
            .map(item)
            .collect()
    }
}

pub fn documents(text: &str) -> Result<Vec<Document>, Unreadable> {
    // yaml-rust2 refuses a tab after a colon, which is valid. No value comes from this copy.
    let spaced = text.replace(":\t", ": ");
    syntax::check(&spaced)?;
    let unreadable = |error: serde_yaml::Error| match error.location() {
        Some(place) => syntax::explain(text, place.line(), &error.to_string()),
        None => error.to_string().into(),
    };
    let mut parser = Parser::new_from_str(&spaced);
    let read = |document| {
        let mut value = serde_yaml::Value::deserialize(document).map_err(unreadable)?;
        let ambiguous_key = merge::apply(&mut value)?;
        let mut document = scan(&mut parser, to_json(value)?).map_err(|error| error.to_string())?;
        document.ambiguities.extend(ambiguous_key.map(|path| {
            let message = "kubectl would take this from the `<<` that follows it; put `<<` first";
            Problem::new(path.trim_start_matches('.'), message)
        }));
        Ok(document)
    };
    serde_yaml::Deserializer::from_str(text).map(read).collect()
}

fn to_json(value: serde_yaml::Value) -> Result<Value, String> {
    use serde_yaml::Value as Yaml;
    Ok(match value {
        Yaml::Null => Value::Null,
        Yaml::Bool(value) => value.into(),
        Yaml::String(text) => text.into(),
        Yaml::Number(number) => match (number.as_i64(), number.as_f64()) {
            (Some(integer), _) => integer.into(),
            // kubectl sends 1.0 as 1.
            (_, Some(float)) if float.fract() == 0.0 && float.abs() < 1e15 => (float as i64).into(),
            (_, Some(float)) if float.is_finite() => float.into(),
            _ => return Err(format!("{number} is not a number that JSON can hold; quote it")),
        },
        Yaml::Sequence(items) => items.into_iter().map(to_json).collect::<Result<_, _>>()?,
        Yaml::Mapping(map) => {
            let entry = |(key, value)| match to_json(key)? {
                Value::String(key) => Ok((key, to_json(value)?)),
                key @ (Value::Number(_) | Value::Bool(_)) => Ok((key.to_string(), to_json(value)?)),
                key => Err(format!("{key} cannot be a key")),
            };
            Value::Object(map.into_iter().map(entry).collect::<Result<_, String>>()?)
        }
        Yaml::Tagged(tagged) => {
            return Err(format!("the tag {} is not supported; quote the value", tagged.tag));
        }
    })
}

enum Parent {
    Sequence { path: String, next: usize },
    Mapping { path: String, key: Option<String> },
}

/// Reads one document's events.
fn scan(
    parser: &mut Parser<std::str::Chars<'_>>,
    value: Value,
) -> Result<Document, yaml_rust2::ScanError> {
    let mut document = Document { value, lines: HashMap::new(), ambiguities: Vec::new() };
    let mut parents: Vec<Parent> = Vec::new();
    loop {
        let (event, mark) = parser.next_token()?;
        let (text, plain) = match &event {
            Event::DocumentEnd | Event::StreamEnd => return Ok(document),
            Event::SequenceEnd | Event::MappingEnd => {
                parents.pop();
                continue;
            }
            Event::Scalar(text, style, _, tag) => {
                (text.as_str(), *style == TScalarStyle::Plain && tag.is_none())
            }
            Event::Alias(_) | Event::SequenceStart(..) | Event::MappingStart(..) => ("", false),
            _ => continue,
        };
        let (path, is_key) = match parents.last_mut() {
            None => (String::new(), false),
            Some(Parent::Sequence { path, next }) => {
                *next += 1;
                (format!("{path}[{}]", *next - 1), false)
            }
            Some(Parent::Mapping { path, key }) => match key.take() {
                Some(key) => (child_path(path, &key), false),
                None => (child_path(path, key.insert(text.into())), true),
            },
        };
        let path = path[..path.floor_char_boundary(MAX_PATH_BYTES)].to_owned();
        document.lines.entry(path.clone()).or_insert(mark.line());
        if let Some(meaning) = kubectl_meaning(text, &path, is_key).filter(|_| plain) {
            let message = format!(
                "kubectl would read `{text}` as {meaning}; write \"{text}\" if you mean the text"
            );
            document.ambiguities.push(Problem::new(&path, message));
        }
        match event {
            Event::SequenceStart(..) => parents.push(Parent::Sequence { path, next: 0 }),
            Event::MappingStart(..) => parents.push(Parent::Mapping { path, key: None }),
            _ => {}
        }
    }
}

pub fn child_path(path: &str, key: &str) -> String {
    if path.is_empty() { key.into() } else { format!("{path}.{key}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ambiguous(text: &str) -> Vec<String> {
        documents(text)
            .unwrap()
            .remove(0)
            .ambiguities
            .into_iter()
            .map(|problem| problem.field)
            .collect()
    }

    #[test]
    fn values_that_kubectl_reads_differently_are_named() {
        for value in ["1.10", "off", "Y", "010", "1_000", "1e3", "0x10", "1.0", "True", "+1"] {
            assert_eq!(ambiguous(&format!("args: [--flag, {value}]")), ["args[1]"], "{value}");
        }
        assert_eq!(ambiguous("w: {body: {n: 1}}"), ["w.body.n"]);
    }

    #[test]
    fn values_with_one_meaning_pass() {
        for value in
            ["\"1.10\"", "'off'", "1.1", "0", "-1", "0.5", "true", "--x", "1.2.3", "8x1", "."]
        {
            assert_eq!(ambiguous(&format!("args: [--flag, {value} , x]")), [""; 0], "{value}");
        }
        assert_eq!(ambiguous("w: {body: {temperature: 0.70, \"n\": 1}}"), [""; 0]);
    }

    #[test]
    fn merge_keys_chain_and_one_that_kubectl_reads_differently_is_named() {
        let text = "[&a {p: 1, q: 1}, &b {<<: *a, q: 2}, {<<: [{p: 3}, *b], r:\t4}]";
        let document = documents(text).unwrap().remove(0);
        assert_eq!(document.value[2], serde_json::json!({"p": 3, "q": 2, "r": 4}));
        assert_eq!(document.ambiguities, []);
        assert_eq!(ambiguous("w: [&a {p: 1, q: 1}, {p: 1, q: 2, <<: *a}]"), ["w[1].q"]);
    }
}
