//! A number of tokens, fixed or drawn from a distribution.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_TOKENS: u32 = 10_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, try_from = "Value")]
pub enum Tokens {
    Fixed(u32),
    Drawn(Distribution),
}

// A structural schema cannot say "number or object", so deserializing checks it.
super::values::inline_schema!(Tokens, {"title": Tokens::TITLE, "x-kubernetes-preserve-unknown-fields": true});

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Distribution {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distribution: Option<Family>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stddev: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Uniform,
    Normal,
    Lognormal,
}

impl Tokens {
    /// Marks these fields in the schema.
    pub const TITLE: &str = "number or distribution";
    /// The length of a reply that nothing else gives one.
    pub const DEFAULT_REPLY: u32 = 256;

    pub fn mean(self) -> f64 {
        match self {
            Self::Fixed(count) => count.into(),
            Self::Drawn(drawn) => {
                let (least, most) = (drawn.bounds().0.into(), drawn.bounds().1.into());
                drawn.mean.map_or(f64::midpoint(least, most), |mean| mean.max(least).min(most))
            }
        }
    }

    /// The longest length, or without a `max`, one that only a rare draw exceeds.
    pub fn nearly_longest(self) -> u32 {
        match self {
            Self::Fixed(count) => count,
            Self::Drawn(drawn) => drawn.max.unwrap_or_else(|| {
                let far = drawn.mean.unwrap_or(0.0) + 6.0 * drawn.stddev.unwrap_or(0.0);
                (far as u32).clamp(drawn.bounds().0, MAX_TOKENS)
            }),
        }
    }
}

impl Distribution {
    pub fn family(&self) -> Family {
        self.distribution.unwrap_or(if self.mean.is_some() {
            Family::Normal
        } else {
            Family::Uniform
        })
    }

    /// Every draw is brought within these.
    pub fn bounds(&self) -> (u32, u32) {
        (self.min.unwrap_or(1), self.max.unwrap_or(MAX_TOKENS))
    }
}

impl TryFrom<Value> for Tokens {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        if !value.is_object() {
            let count = value
                .as_u64()
                .and_then(|count| u32::try_from(count).ok())
                .filter(|count| (1..=MAX_TOKENS).contains(count));
            return count.map(Self::Fixed).ok_or(format!(
                "expected a whole number from 1 to {MAX_TOKENS}, {{min, max}} or {{mean, stddev}}"
            ));
        }
        let drawn: Distribution =
            serde_json::from_value(value).map_err(|error| error.to_string())?;
        let (least, most) = drawn.bounds();
        let within = |least: f64, number: f64| (least..=f64::from(MAX_TOKENS)).contains(&number);
        match (drawn.family(), drawn.mean, drawn.stddev) {
            _ if least == 0 || least > most || most > MAX_TOKENS => {
                Err(format!("expected 1 ≤ min ≤ max ≤ {MAX_TOKENS}"))
            }
            (Family::Uniform, None, None) if drawn.min.and(drawn.max).is_some() => {
                Ok(Self::Drawn(drawn))
            }
            (Family::Uniform, ..) => Err("a uniform distribution takes min and max".into()),
            (_, Some(mean), Some(stddev)) if within(1.0, mean) && within(0.0, stddev) => {
                Ok(Self::Drawn(drawn))
            }
            _ => {
                Err("this distribution takes a mean of at least 1 and a stddev of at least 0"
                    .into())
            }
        }
    }
}
