//! Field types that need a schema of their own.

use std::{fmt, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Gives a type a fixed schema. Inlined, because a CRD cannot hold references.
macro_rules! inline_schema {
    ($type:ty, $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }
            fn inline_schema() -> bool {
                true
            }
            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

pub(super) use inline_schema;

/// A length of time, written as Kubernetes writes it: `500ms`, `90s`, `1h30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub Duration);

inline_schema!(Span, {"type": "string", "maxLength": 32, "pattern": Span::PATTERN});

impl Span {
    pub const PATTERN: &str = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$";
    /// Keeps every deadline far from overflowing a clock.
    const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 3600);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl std::str::FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed: jiff::SignedDuration = text
            .parse()
            .map_err(|_| format!("`{text}` is not a duration such as 500ms, 90s or 1h30m"))?;
        match Duration::try_from(parsed) {
            Ok(duration) if duration <= Self::MAX_DURATION => Ok(Self(duration)),
            _ => Err(format!("`{text}` is not between zero and a year")),
        }
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        match (self.0.subsec_nanos(), seconds) {
            (1.., _) => write!(f, "{}ms", self.0.as_nanos() as f64 / 1e6),
            (0, 1..) if seconds.is_multiple_of(3600) => write!(f, "{}h", seconds / 3600),
            (0, 1..) if seconds.is_multiple_of(60) => write!(f, "{}m", seconds / 60),
            _ => write!(f, "{seconds}s"),
        }
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

/// Text that may also be written as an unquoted number or boolean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected text, a number or a boolean")]
pub enum Scalar {
    Bool(bool),
    Number(serde_json::Number),
    Text(String),
}

// A structural schema cannot say "string, number or boolean", so deserializing checks it.
inline_schema!(Scalar, {"x-kubernetes-preserve-unknown-fields": true});

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            // `f64` prints without an exponent, as people write small fractions.
            Self::Number(number) => match number.as_f64() {
                Some(float) if number.is_f64() => float.fmt(f),
                _ => number.fmt(f),
            },
            Self::Text(text) => f.write_str(text),
        }
    }
}

/// A JSON object whose fields the CRD does not describe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Object(pub Map<String, Value>);

inline_schema!(Object, {"type": "object", "x-kubernetes-preserve-unknown-fields": true});

impl Object {
    /// Merges `overlay` in, object by object. Nulls stay, so that they can remove a default later.
    pub fn merge(&mut self, overlay: &Self) {
        fn merge_maps(base: &mut Map<String, Value>, overlay: &Map<String, Value>) {
            for (key, value) in overlay {
                match (base.get_mut(key), value) {
                    (Some(Value::Object(inner)), Value::Object(value)) => merge_maps(inner, value),
                    _ => drop(base.insert(key.clone(), value.clone())),
                }
            }
        }
        merge_maps(&mut self.0, &overlay.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_print_in_a_form_that_parses_back() {
        for (written, printed) in
            [("90s", "90s"), ("1h30m", "90m"), ("1.5s", "1500ms"), ("0s", "0s"), ("0.5ms", "0.5ms")]
        {
            let span: Span = written.parse().unwrap();
            assert_eq!(span.to_string(), printed);
            assert_eq!(printed.parse(), Ok(span));
        }
    }

    #[test]
    fn spans_outside_a_year_are_refused() {
        for text in ["-1s", "9000h", "99999999999999999999h", "soon"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn small_fractions_print_without_an_exponent() {
        assert_eq!(serde_json::from_str::<Scalar>("0.0000001").unwrap().to_string(), "0.0000001");
    }
}
