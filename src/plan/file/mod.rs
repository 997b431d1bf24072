//! From the bytes of a sweep file to a plan, or to messages that name the line and field.

mod ambiguity;
mod editor;
mod emit;
mod expert_layouts;
mod merge;
mod metadata;
pub mod schema;
mod select;
mod starter;
mod syntax;
mod tuning_space;
mod validate;
mod yaml;

use std::collections::HashMap;

use serde_json::Value;

pub use self::{
    editor::sweep_schema, emit::to_yaml, metadata::is_namespace, starter::Starter,
    syntax::MAX_FILE_BYTES, validate::plan_of_spec, yaml::child_path,
};
use self::{schema::UNKNOWN_FIELD, select::sweep_document, syntax::Unreadable, validate::validate};
use crate::{
    api::{
        spec::{Problem, suggestion},
        status::shorten,
    },
    plan::Plan,
};

const MAX_PROBLEMS: usize = 20;

/// Everything wrong with a sweep file, one line each.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadFile(String);

pub struct SweepFile {
    pub plan: Plan,
    /// `metadata.namespace`.
    pub namespace: Option<String>,
    /// The part of `metadata` that admission policies look at: the name, labels and annotations.
    pub metadata: Value,
    source: Source,
}

/// The file's name, and the line of each field by its path.
struct Source {
    name: String,
    lines: HashMap<String, usize>,
}

impl SweepFile {
    /// `name` is only for messages.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, BadFile> {
        let document = sweep_document(bytes)
            .map_err(|Unreadable { line, message }| BadFile(with_location(name, line, &message)))?;
        let namespace = document.value["metadata"]["namespace"]
            .as_str()
            .filter(|name| !name.is_empty())
            .map(Into::into);
        let kept = ["name", "labels", "annotations"].into_iter();
        let metadata = kept.map(|key| (key, document.value["metadata"][key].clone()));
        let metadata = metadata.filter(|(_, value)| !value.is_null()).collect();
        let source = Source { name: name.into(), lines: document.lines };
        let planned = match document.ambiguities {
            problems if !problems.is_empty() => Err(problems),
            _ => validate(document.value).and_then(|sweep| Plan::of(&sweep)),
        };
        match planned {
            Ok(plan) => Ok(Self { plan, namespace, metadata, source }),
            Err(problems) => Err(source.error(&problems)),
        }
    }

    /// Adds this file's name and lines to the problems that a back end found in the plan.
    pub fn error(&self, problems: &[Problem]) -> BadFile {
        self.source.error(problems)
    }
}

fn with_location(name: &str, line: Option<usize>, message: &str) -> String {
    let message = shorten(message, 600);
    match line {
        Some(line) => format!("{name}:{line}: {message}"),
        None => format!("{name}: {message}"),
    }
}

impl Source {
    fn error(&self, problems: &[Problem]) -> BadFile {
        let schema = std::cell::LazyCell::new(editor::sweep_schema);
        let line = |problem: &Problem| {
            let mut text = problem.to_string();
            if problem.message == UNKNOWN_FIELD {
                let known = editor::siblings(&schema, &problem.field);
                let wrong = problem.field.rsplit('.').next().unwrap_or_default();
                if !known.is_empty() {
                    text =
                        format!("{text}; {}", suggestion(wrong, known.iter().map(String::as_str)));
                }
            }
            with_location(&self.name, self.line_of(&problem.field), &text)
        };
        let mut lines: Vec<String> = problems.iter().take(MAX_PROBLEMS).map(line).collect();
        if problems.len() > MAX_PROBLEMS {
            lines.push("and more".into());
        }
        BadFile(lines.join("\n"))
    }

    /// The line of the field, or of its nearest ancestor that the file has.
    fn line_of(&self, mut field: &str) -> Option<usize> {
        loop {
            if let Some(line) = self.lines.get(field) {
                return Some(*line);
            }
            field = &field[..field.rfind(['.', '['])?];
        }
    }
}
