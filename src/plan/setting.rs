//! Reads arguments, variables and configuration files as the settings that an engine makes of them.

use std::ops::Range;

use serde_json::Value;

use crate::engines::{KeyValue, Syntax};

/// The value of a bare flag.
pub const ON: &str = "true";
/// The value of a negated flag, and of one that is left out.
pub const OFF: &str = "false";

/// Which of two settings of the same thing wins. Between equals, the later one wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    LeftOut,
    File,
    Inherited,
    Variable,
    Flag,
    /// Applied after all other flags, wherever it stands.
    Last,
}

#[derive(Clone, Debug)]
pub struct Setting {
    /// The same for every spelling. A key inside a flag's value follows a dot.
    pub name: String,
    pub value: String,
    /// The flag, variable or key as it was spelt. It has no value in it, which may be a secret.
    pub written: String,
    pub precedence: Precedence,
}

/// A negative number is a value, and so is text with a space in it.
fn is_flag(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    name.starts_with('-')
        && name.trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic())
        && !name.contains(char::is_whitespace)
}

impl Setting {
    pub fn new(syntax: &Syntax, flag: &str, value: &str, precedence: Precedence) -> Self {
        let (root, keys) = flag.split_at(flag.find('.').unwrap_or(flag.len()));
        let (root, is_negated) = syntax.name(root);
        let value = match (value.to_ascii_lowercase().as_str(), is_negated) {
            ("true" | "on", false) | ("false" | "off", true) => ON,
            ("false" | "off", false) | (_, true) => OFF,
            _ => value,
        };
        let name = root + &keys.trim_end_matches('+').replace('_', "-");
        Self { name, value: value.into(), written: flag.into(), precedence }
    }

    /// Each flag, with the range of the words that it takes up.
    pub fn of_words(syntax: &Syntax, words: &[String]) -> Vec<(Self, Range<usize>)> {
        let starts: Vec<usize> = (0..words.len()).filter(|at| is_flag(&words[*at])).collect();
        let ends = starts.iter().skip(1).copied().chain([words.len()]);
        let read = |(&start, end): (&usize, usize)| {
            let word = words[start].as_str();
            let (flag, value, end) = match attached_value(syntax, word) {
                Some((flag, value)) => (flag, value.into(), start + 1),
                None if end == start + 1 => (word, ON.into(), end),
                None => (word, words[start + 1..end].join(" "), end),
            };
            (Self::of_flag(syntax, flag, &value), start..end)
        };
        starts.iter().zip(ends).map(read).collect()
    }

    fn of_flag(syntax: &Syntax, flag: &str, value: &str) -> Self {
        let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        match (syntax.engine.flags.key_value, value.split_once('=').filter(|(key, _)| is_key(key)))
        {
            (KeyValue::SetFlag(set), Some((key, value))) if flag == set => Self {
                written: format!("{set} {key}"),
                ..Self::new(syntax, &format!("--{key}"), value, Precedence::Last)
            },
            (KeyValue::AnyFlag, Some((key, value))) => Self {
                written: flag.into(),
                ..Self::new(syntax, &format!("{flag}.{key}"), value, Precedence::Flag)
            },
            _ if syntax.is_dotted(flag) => Self::new(syntax, flag, value, Precedence::Last),
            _ => Self::new(syntax, flag, value, Precedence::Flag),
        }
    }

    pub fn of_variable(syntax: &Syntax, name: &str, value: &str, precedence: Precedence) -> Self {
        let written = name.to_owned();
        match syntax.flag_of_variable(name) {
            Some(flag) => Self { written, ..Self::new(syntax, &flag, value, precedence) },
            None => Self { name: name.into(), value: value.into(), written, precedence },
        }
    }

    /// The keys of the file that `--config` names, and those of the objects in it.
    pub fn of_file(syntax: &Syntax, content: &Value) -> Vec<Self> {
        let is_last = syntax.engine.flags.file_overrides_flags;
        let precedence = if is_last { Precedence::Last } else { Precedence::File };
        let read = |key: String, value: &Value| {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            let setting = Self::new(syntax, &format!("--{key}"), &text, precedence);
            Self { written: key, ..setting }
        };
        let mut settings = Vec::new();
        for (key, value) in content.as_object().into_iter().flatten() {
            match value {
                Value::Null => {}
                Value::Object(inner) => settings
                    .extend(inner.iter().map(|(part, value)| read(format!("{key}.{part}"), value))),
                _ => settings.push(read(key.clone(), value)),
            }
        }
        settings
    }

    /// The name without its keys.
    pub fn root(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    /// Whether one of the two takes the other's place.
    pub fn overlaps(&self, other: &Self, syntax: &Syntax) -> bool {
        let (short, long) = if self.name <= other.name { (self, other) } else { (other, self) };
        let Some(rest) = long.name.strip_prefix(&short.name) else {
            // Dotted keys of one flag are merged only if the flag is spelt the same way.
            let spelling = |own: &Self| {
                let root = own.written.split('.').next().filter(|_| syntax.is_dotted(&own.written));
                root.filter(|root| root.starts_with('-')).map(|root| root.replace('_', "-"))
            };
            let differ = spelling(self).zip(spelling(other)).is_some_and(|(a, b)| a != b);
            return differ && self.root() == other.root();
        };
        let is_abbreviation = syntax.accepts_abbreviations()
            && short.name.starts_with("--")
            && !short.name.contains('.')
            && syntax.listed(&short.name).is_none();
        rest.is_empty() || rest.starts_with('.') || is_abbreviation
    }
}

/// Splits `--flag=value`, and argparse's `-O3`.
fn attached_value<'a>(syntax: &Syntax, word: &'a str) -> Option<(&'a str, &'a str)> {
    word.split_once('=').or_else(|| {
        let (flag, value) = word.split_at_checked(2)?;
        let is_short = syntax.listed(flag).is_some() && syntax.listed(word).is_none();
        (syntax.accepts_abbreviations() && is_short && !value.is_empty()).then_some((flag, value))
    })
}
