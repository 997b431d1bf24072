//! YAML in and out. The rest of the program sees only JSON values.
//!
//! kubectl reads YAML 1.1 and we read 1.2, so the same bytes can mean two things. A pass over the
//! parser's events finds such values, and notes the line of each field for messages.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;
use yaml_rust2::{
    parser::{Event, Parser},
    scanner::TScalarStyle,
};

use super::{
    merge,
    syntax::{self, Unreadable},
};
use crate::api::spec::Problem;

/// Fields with longer paths get the line of one around them, so that no file makes much of them.
const LONGEST_PATH: usize = 300;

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
        // Two are enough to refuse the file.
        items
            .into_iter()
            .enumerate()
            .filter(|(_, value)| value["kind"] == kind)
            .take(2)
            .map(item)
            .collect()
    }
}

pub fn to_yaml(value: &impl serde::Serialize) -> String {
    // The emitter of yaml-rust2 quotes what YAML 1.1 would misread; serde_yaml's does not.
    let mut text = String::new();
    let mut emitter = yaml_rust2::YamlEmitter::new(&mut text);
    // Writing to a string cannot fail.
    let _ = emitter.dump(&to_node(&serde_json::json!(value)));
    text + "\n"
}

fn to_node(value: &Value) -> yaml_rust2::Yaml {
    use yaml_rust2::Yaml;
    match value {
        Value::Null => Yaml::Null,
        Value::Bool(value) => Yaml::Boolean(*value),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() => Yaml::Real(float.to_string()),
            _ => Yaml::Real(number.to_string()),
        },
        // The emitter misses forms such as 1_000. It prints a `Real` as it is, here in JSON's quotes.
        Value::String(text) if other_meaning(text, "", true).is_some() => {
            Yaml::Real(value.to_string())
        }
        Value::String(text) => Yaml::String(text.clone()),
        Value::Array(items) => Yaml::Array(items.iter().map(to_node).collect()),
        Value::Object(map) => Yaml::Hash(
            map.iter().map(|(key, value)| (Yaml::String(key.clone()), to_node(value))).collect(),
        ),
    }
}

pub fn documents(text: &str) -> Result<Vec<Document>, Unreadable> {
    // yaml-rust2 refuses a tab after a colon, which is valid. No value comes from this copy.
    let spaced = text.replace(":\t", ": ");
    syntax::check(&spaced, super::SweepFile::LARGEST)?;
    let refusal = |error: serde_yaml::Error| match error.location() {
        Some(place) => syntax::explain(text, place.line(), &error.to_string()),
        None => error.to_string().into(),
    };
    let mut parser = Parser::new_from_str(&spaced);
    let read = |document| {
        let mut value = serde_yaml::Value::deserialize(document).map_err(refusal)?;
        let disputed = merge::apply(&mut value)?;
        let mut document = scan(&mut parser, to_json(value)?).map_err(|error| error.to_string())?;
        document.ambiguities.extend(disputed.map(|path| {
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
                Some(key) => (child(path, &key), false),
                None => (child(path, key.insert(text.into())), true),
            },
        };
        let path = path[..path.floor_char_boundary(LONGEST_PATH)].to_owned();
        document.lines.entry(path.clone()).or_insert(mark.line());
        if let Some(meaning) = other_meaning(text, &path, is_key).filter(|_| plain) {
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

pub fn child(path: &str, key: &str) -> String {
    if path.is_empty() { key.into() } else { format!("{path}.{key}") }
}

/// What kubectl makes of an unquoted value, where that is not what it says.
fn other_meaning(text: &str, path: &str, is_key: bool) -> Option<String> {
    let as_text = is_key || becomes_text(path);
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => return Some("true".into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => return Some("false".into()),
        "True" | "TRUE" | "False" | "FALSE" if as_text => return Some(text.to_lowercase()),
        _ => {}
    }
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    let bare = text.replace('_', "");
    let (sign, digits) =
        bare.strip_prefix('-').map_or((1, bare.trim_start_matches('+')), |digits| (-1, digits));
    let integer = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)]
        .into_iter()
        .find_map(|(prefix, radix)| i64::from_str_radix(digits.strip_prefix(prefix)?, radix).ok());
    let number = match integer {
        Some(integer) => integer.saturating_mul(sign).to_string(),
        None => bare.parse::<f64>().ok().filter(|float| float.is_finite())?.to_string(),
    };
    let leading_zero = digits.len() > 1
        && digits.starts_with('0')
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    let only_yaml_1_1 = bare != text || leading_zero;
    (number != text && (as_text || only_yaml_1_1)).then_some(number)
}

/// Whether a number here reaches the server as text, where 1.10 is not 1.1.
fn becomes_text(path: &str) -> bool {
    let field = path.rsplit('.').next().unwrap_or_default().split('[').next().unwrap_or_default();
    let in_exclusion = path.contains("spec.exclude[") && path.contains("].matrix.");
    !path.contains(".body.") && (in_exclusion || ["args", "command", "values"].contains(&field))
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

    #[test]
    fn what_we_print_means_the_same_to_kubectl() {
        let value = serde_json::json!({"args": ["off", "y", "N", "1.10", "010", "0x10", "1_000", "1e3", "", "~"], "n": 1});
        let document = documents(&to_yaml(&value)).unwrap().remove(0);
        assert_eq!((document.value, document.ambiguities), (value, vec![]));
    }
}
