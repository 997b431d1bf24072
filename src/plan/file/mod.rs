//! From the bytes of a sweep file to a plan, or to messages that name the line and field.

mod editor;
mod merge;
mod metadata;
pub mod schema;
mod starter;
mod syntax;
pub mod yaml;

use std::collections::HashMap;

use kube::{Resource, core::cel::Validator};
use serde_json::Value;

use self::syntax::Unreadable;
pub use self::{editor::sweep_schema, metadata::is_namespace, starter::Starter, yaml::to_yaml};
use crate::{
    api::{
        resources::{InferenceSweep, schema_of},
        spec::{Problem, suggestion},
        status::shorten,
    },
    plan::Plan,
};

const MAX_PROBLEMS: usize = 20;
/// What is said of a field of one of Kubernetes' own types, before the nearest name is added.
pub(super) const UNKNOWN_FIELD: &str = "unknown field";

/// Everything wrong with a sweep file, one line each.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadFile(String);

pub struct SweepFile {
    pub plan: Plan,
    /// `metadata.namespace`.
    pub namespace: Option<String>,
    /// The part of `metadata` that admission policies go by: the name, labels and annotations.
    pub metadata: Value,
    origin: Origin,
}

struct Origin {
    name: String,
    lines: HashMap<String, usize>,
}

impl SweepFile {
    /// The API server stores nothing much larger.
    pub const LARGEST: usize = 1 << 20;

    /// `name` is only for messages.
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, BadFile> {
        let document = sweep_document(bytes)
            .map_err(|Unreadable { line, message }| BadFile(located(name, line, &message)))?;
        let namespace = document.value["metadata"]["namespace"]
            .as_str()
            .filter(|name| !name.is_empty())
            .map(Into::into);
        let kept = ["name", "labels", "annotations"].into_iter();
        let metadata = kept.map(|key| (key, document.value["metadata"][key].clone()));
        let metadata = metadata.filter(|(_, value)| !value.is_null()).collect();
        let origin = Origin { name: name.into(), lines: document.lines };
        let planned = match document.ambiguities {
            problems if !problems.is_empty() => Err(problems),
            _ => validate(document.value).and_then(|sweep| Plan::of(&sweep)),
        };
        match planned {
            Ok(plan) => Ok(Self { plan, namespace, metadata, origin }),
            Err(problems) => Err(origin.refusal(&problems)),
        }
    }

    /// Reports what a back end found wrong with the plan.
    pub fn refusal(&self, problems: &[Problem]) -> BadFile {
        self.origin.refusal(problems)
    }
}

fn located(name: &str, line: Option<usize>, message: &str) -> String {
    let message = shorten(message, 600);
    match line {
        Some(line) => format!("{name}:{line}: {message}"),
        None => format!("{name}: {message}"),
    }
}

impl Origin {
    fn refusal(&self, problems: &[Problem]) -> BadFile {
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
            located(&self.name, self.line_of(&problem.field), &text)
        };
        let mut lines: Vec<String> = problems.iter().take(MAX_PROBLEMS).map(line).collect();
        if problems.len() > MAX_PROBLEMS {
            lines.push("and more".into());
        }
        BadFile(lines.join("\n"))
    }

    /// The line of the field, or of the nearest one around it that the file has.
    fn line_of(&self, mut field: &str) -> Option<usize> {
        loop {
            if let Some(line) = self.lines.get(field) {
                return Some(*line);
            }
            field = &field[..field.rfind(['.', '['])?];
        }
    }
}

fn sweep_document(bytes: &[u8]) -> Result<yaml::Document, Unreadable> {
    if bytes.len() > SweepFile::LARGEST {
        return Err(String::from("the file is larger than 1 MiB").into());
    }
    // Follows a byte-order mark to UTF-16, as kubectl does.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        let message = "the file is not UTF-8 or UTF-16 text; save it as UTF-8".into();
        return Err(Unreadable { line: line.map(|index| index + 1), message });
    }
    let text = syntax::without_surrogates(&text);
    let kind = InferenceSweep::kind(&());
    let documents = yaml::documents(&text)?;
    let none = no_sweep(&documents, &kind);
    let mut sweeps = documents.into_iter().flat_map(|document| document.objects_of_kind(&kind));
    match (sweeps.next(), sweeps.next()) {
        (Some(sweep), None) => Ok(sweep),
        (None, _) => Err(syntax::pasting_mistake(&text, usize::MAX).unwrap_or(none)),
        (_, Some(second)) => Err(Unreadable {
            line: second.lines.get("kind").copied(),
            message: "this is a second sweep; give each a file of its own".into(),
        }),
    }
}

/// What to say if none of the documents is a sweep.
fn no_sweep(documents: &[yaml::Document], kind: &str) -> Unreadable {
    let is_ours = |document: &&yaml::Document| {
        document.value["apiVersion"] == *InferenceSweep::api_version(&())
    };
    let mut filled = documents.iter().filter(|document| !document.value.is_null());
    let Some(nearest) = filled.clone().find(is_ours).or(filled.next_back()) else {
        return String::from("the file is empty; `gpusweep init` writes a sweep to start from")
            .into();
    };
    let found = match &nearest.value["kind"] {
        Value::Null => String::new(),
        other => format!("found {}; ", shorten(&other.to_string(), 60)),
    };
    Unreadable {
        line: nearest.lines.get("kind").copied(),
        message: format!("kind: {found}no document in the file has `kind: {kind}`"),
    }
}

/// Checks and plans a spec that did not come from a file.
pub fn plan_of_spec(name: &str, spec: Value) -> Result<Plan, Vec<Problem>> {
    let (version, kind) = (InferenceSweep::api_version(&()), InferenceSweep::kind(&()));
    let sweep = serde_json::json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    Plan::of(&validate(sweep)?)
}

fn validate(mut value: Value) -> Result<InferenceSweep, Vec<Problem>> {
    let mut problems = Vec::new();
    let version = InferenceSweep::api_version(&());
    if value["apiVersion"] != *version {
        problems.push(Problem::new("apiVersion", format!("expected {version}")));
    }
    if !value["metadata"]["name"].is_string() {
        problems.push(Problem::new("metadata.name", "the sweep needs a name, as text"));
    }
    metadata::check(&value["metadata"], &mut problems);
    // What `kubectl get -o yaml` adds is not input.
    value.as_object_mut().map(|fields| fields.remove("status"));

    let mut schema = schema_of::<InferenceSweep>();
    for field in ["apiVersion", "kind", "metadata"] {
        schema["properties"][field] = serde_json::json!({});
    }
    schema::check(&schema, &mut value, "", &mut problems);
    if !problems.is_empty() {
        return Err(problems);
    }
    Validator::new().validate(&schema, &value, None).map_err(|errors| {
        errors
            .into_vec()
            .into_iter()
            .map(|error| Problem::new(error.field_path, error.message))
            .collect::<Vec<_>>()
    })?;
    serde_path_to_error::deserialize(value)
        .map_err(|error| vec![Problem::new(error.path().to_string(), error.inner().to_string())])
}
