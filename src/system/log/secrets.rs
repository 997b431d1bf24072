//! The secrets that this process knows of, and blanking them out of text.

use std::{cmp::Reverse, env};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::secrets::{self, CONCEALED, MIN_LENGTH, SpecSecrets, WRITTEN_VARIABLE};

/// Values to keep out of everything that is stored or shown, the longest first.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// The values of these variables, and every other secret in this process's environment.
    pub fn of_variables<'a>(names: impl IntoIterator<Item = &'a String>) -> Self {
        let mut values: Vec<String> =
            names.into_iter().filter_map(|name| env::var(name).ok()).collect();
        for (name, value) in env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            values.extend(secrets::in_variable(&name, &value).into_iter().map(String::from));
        }
        let written = env::var(WRITTEN_VARIABLE).ok();
        let written = written.and_then(|json| serde_json::from_str(&json).ok());
        Self::default().with_values(values).with_written(&written.unwrap_or_default())
    }

    pub fn with_written(self, written: &SpecSecrets) -> Self {
        let referred_to = written.variables.iter().filter_map(|name| env::var(name).ok());
        self.with_values(written.values.iter().cloned().chain(referred_to))
    }

    pub fn with_values(mut self, values: impl IntoIterator<Item = String>) -> Self {
        for value in values {
            // Output is handled line by line.
            let lines = value.lines().map(str::trim).filter(|line| line.len() >= MIN_LENGTH);
            self.0.extend(lines.flat_map(spellings));
        }
        self.0.sort_by_cached_key(|secret| (Reverse(secret.len()), secret.clone()));
        self.0.dedup();
        self
    }

    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.0 {
            if text.contains(secret) {
                text = text.replace(secret, CONCEALED);
            }
        }
        let ranges: Vec<_> = secrets::by_form(&text).map(|found| found.range()).collect();
        ranges.into_iter().rev().for_each(|range| text.replace_range(range, CONCEALED));
        text
    }

    /// Goes by the name too, so it also blanks a value that is too short to search text for.
    pub fn redact_variable(&self, name: &str, value: &str) -> String {
        let is_secret = secrets::in_variable(name, value).contains(&value);
        if is_secret { CONCEALED.into() } else { self.redact(value) }
    }

    /// Blanks every message and log tail in a failure or a trial's status.
    pub fn redact_messages<T: Serialize + DeserializeOwned>(&self, record: T) -> T {
        let mut value = json!(record);
        self.redact_under(&mut value, "");
        // Only free text has changed, so this reads back.
        serde_json::from_value(value).unwrap_or(record)
    }

    fn redact_under(&self, value: &mut Value, key: &str) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_under(item, key)),
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(name, field)| self.redact_under(field, name))
            }
            Value::String(text) if matches!(key, "message" | "logTail") => {
                *text = self.redact(text)
            }
            _ => {}
        }
    }
}

/// A secret as it is, in a JSON or Python string, and in a URL.
fn spellings(secret: &str) -> [String; 4] {
    let backslashed = secret.replace('\\', r"\\");
    let in_url = secret.bytes().map(|byte| match byte {
        b'-' | b'.' | b'_' | b'~' => char::from(byte).into(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    });
    [secret.into(), backslashed.replace('"', "\\\""), backslashed, in_url.collect()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_blanked_however_it_is_quoted() {
        let secrets = Secrets::default().with_values([r#"a"b/c\d"#.into(), "abc".into()]);
        for (text, shown) in [
            (r#"key a"b/c\d!"#, "key [secret]!"),
            (r#"{"key": "a\"b/c\\d"}"#, r#"{"key": "[secret]"}"#),
            ("GET /?k=a%22b%2Fc%5Cd", "GET /?k=[secret]"),
            ("(b'authorization', b'Bearer unknown-1')", "(b'authorization', b'Bearer [secret]')"),
            ("s3://me:unknown-2@host/abc", "s3://me:[secret]@host/abc"),
            ("Authorization: Bearer [secret]", "Authorization: Bearer [secret]"),
        ] {
            assert_eq!(secrets.redact(text), shown);
        }
    }
}
