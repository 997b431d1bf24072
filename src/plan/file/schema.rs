//! Checks a value against the CRD's schema, so that a file is refused here if the API server would
//! refuse it. Covers the keywords that our schema uses.

use serde_json::Value;

use super::{editor, yaml::child_path};
use crate::api::spec::{Problem, Span, Tokens, suggestion};

/// Finding the nearest names for thousands of unknown fields would take seconds.
const MAX_PROBLEMS: usize = 100;
/// The message for an unknown field in one of Kubernetes' own types. `SweepFile` adds the nearest name.
pub const UNKNOWN_FIELD: &str = "unknown field";

/// Also removes null fields, as the API server does.
pub fn check(schema: &Value, value: &mut Value, path: &str, problems: &mut Vec<Problem>) {
    if schema["title"] == Tokens::TITLE && value.is_object() {
        let known = problems.len();
        check(&editor::distribution(), value, path, problems);
        if problems.len() > known {
            return;
        }
    }
    if let Some(message) = type_problem(schema, value).or_else(|| value_problem(schema, value)) {
        return problems.push(Problem::new(path, message));
    }
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                check(&schema["items"], item, &format!("{path}[{index}]"), problems);
            }
        }
        Value::Object(fields) => {
            let Some(known) = schema["properties"].as_object() else {
                for (name, field) in
                    fields.iter_mut().filter(|_| schema["additionalProperties"].is_object())
                {
                    check(
                        &schema["additionalProperties"],
                        field,
                        &child_path(path, name),
                        problems,
                    );
                }
                return;
            };
            // Left out, it would run the whole grid.
            if path == "spec.objective" && fields.get("tune").is_some_and(Value::is_null) {
                problems.push(Problem::new(
                    child_path(path, "tune"),
                    "has no value; write `tune: {}` to tune with the defaults",
                ));
            }
            fields.retain(|name, field| !(field.is_null() && known.contains_key(name)));
            for (name, field) in fields.iter_mut() {
                match known.get(name) {
                    _ if problems.len() >= MAX_PROBLEMS => return,
                    Some(schema) => check(schema, field, &child_path(path, name), problems),
                    None => {
                        let nearest = suggestion(name, known.keys().map(String::as_str));
                        problems.push(Problem::new(
                            child_path(path, name),
                            format!("unknown field; {nearest}"),
                        ));
                    }
                }
            }
            let missing = strings(&schema["required"]).filter(|name| !fields.contains_key(*name));
            problems.extend(
                missing.map(|name| Problem::new(child_path(path, name), "this field is required")),
            );
        }
        _ => {}
    }
}

pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn type_problem(schema: &Value, value: &Value) -> Option<String> {
    let is_quoted_number =
        value.as_str().is_some_and(|text| text.parse::<f64>().is_ok_and(f64::is_finite));
    let (fits, expected) = match schema["type"].as_str() {
        Some("string") if schema["pattern"] == Span::PATTERN => {
            (value.is_string(), "a duration with its unit, such as 90s")
        }
        Some("string") if value.is_number() || value.is_boolean() => {
            (false, "text, so put it in quotes")
        }
        Some("string") => (value.is_string(), "text"),
        Some("integer" | "number") if is_quoted_number => (false, "a number without quotes"),
        None if schema["title"] == Tokens::TITLE && is_quoted_number => {
            (false, "a number without quotes")
        }
        Some("integer") => (value.is_i64(), "a whole number"),
        Some("number") => (value.is_number(), "a number"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        Some("array") => (value.is_array(), "a list in [brackets]"),
        Some("object") => (value.is_object(), "a mapping"),
        _ => return None,
    };
    let found = match value {
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "a mapping".into(),
        scalar => crate::api::status::shorten(&scalar.to_string(), 60),
    };
    (!fits).then(|| format!("found {found}; expected {expected}"))
}

fn value_problem(schema: &Value, value: &Value) -> Option<String> {
    // Deserializing would find this too, but loses the path inside a flattened struct.
    if schema["title"] == Tokens::TITLE {
        return Tokens::try_from(value.clone()).err();
    }
    let (size, min, max, unit) = match value {
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum", ""),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " item(s)"),
        Value::String(text) => {
            (text.chars().count() as f64, "minLength", "maxLength", " character(s)")
        }
        _ => return None,
    };
    if let Some(min) = schema[min].as_f64().filter(|min| size < *min) {
        return Some(format!("found {size}{unit}; expected at least {min}"));
    }
    if let Some(max) = schema[max].as_f64().filter(|max| size > *max) {
        return Some(format!("found {size}{unit}; expected at most {max}"));
    }
    let text = value.as_str()?;
    if schema["enum"].is_array() && !strings(&schema["enum"]).any(|known| known == text) {
        return Some(format!(
            "unknown value `{text}`; {}",
            suggestion(text, strings(&schema["enum"]))
        ));
    }
    let pattern = schema["pattern"].as_str()?;
    let matches = regex::Regex::new(pattern).ok()?.is_match(text);
    match (pattern == Span::PATTERN).then(|| text.parse::<Span>()) {
        Some(Err(message)) => Some(message),
        _ if matches => None,
        // Such as `1 hour`, which we could read and the API server would refuse.
        Some(Ok(span)) => Some(format!("write `{text}` as `{span}`")),
        None => Some(format!("`{text}` does not match {pattern}")),
    }
}
