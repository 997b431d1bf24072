//! From the bytes of a sweep file to a plan, or to messages that name the line and field.

use std::collections::HashMap;

use kube::{Resource, core::cel::Validator};
use serde_json::Value;

use super::{InferenceSweep, schema, schema_of, yaml};
use crate::{plan::Plan, results::shorten, spec::Problem};

const MOST_PROBLEMS: usize = 20;

/// Everything wrong with a sweep file, one line each.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadFile(String);

pub struct SweepFile {
    pub plan: Plan,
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
        let document =
            sweep_document(bytes).map_err(|message| BadFile(format!("{name}: {message}")))?;
        let origin = Origin { name: name.into(), lines: document.lines };
        let planned = match document.ambiguities {
            problems if !problems.is_empty() => Err(problems),
            _ => validate(document.value).and_then(|sweep| sweep.plan()),
        };
        match planned {
            Ok(plan) => Ok(Self { plan, origin }),
            Err(problems) => Err(origin.refusal(&problems)),
        }
    }

    /// Reports what a back end found wrong with the plan.
    pub fn refusal(&self, problems: &[Problem]) -> BadFile {
        self.origin.refusal(problems)
    }
}

impl Origin {
    fn refusal(&self, problems: &[Problem]) -> BadFile {
        let located = |problem: &Problem| {
            let text = shorten(&problem.to_string(), 600);
            match self.line_of(&problem.field) {
                Some(line) => format!("{}:{line}: {text}", self.name),
                None => format!("{}: {text}", self.name),
            }
        };
        let mut lines: Vec<String> = problems.iter().take(MOST_PROBLEMS).map(located).collect();
        if problems.len() > MOST_PROBLEMS {
            lines.push(format!("and {} more", problems.len() - MOST_PROBLEMS));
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

fn sweep_document(bytes: &[u8]) -> Result<yaml::Document, String> {
    if bytes.len() > SweepFile::LARGEST {
        return Err("the file is larger than 1 MiB".into());
    }
    // Follows a byte-order mark to UTF-16, as kubectl does.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        return Err("the file is not UTF-8 or UTF-16 text".into());
    }
    let mut documents = yaml::documents(&text)?;
    documents.retain(|document| document.value["kind"] == *InferenceSweep::kind(&()));
    match documents.len() {
        1 => Ok(documents.remove(0)),
        0 => Err("kind: no document in the file has `kind: InferenceSweep`".into()),
        count => Err(format!("the file has {count} sweeps; give each a file of its own")),
    }
}

/// Checks and plans a spec that did not come from a file.
pub fn plan_of_spec(name: &str, spec: Value) -> Result<Plan, Vec<Problem>> {
    let (version, kind) = (InferenceSweep::api_version(&()), InferenceSweep::kind(&()));
    validate(serde_json::json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}))?.plan()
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
