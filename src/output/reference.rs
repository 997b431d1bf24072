//! `docs/reference.md`, written from the CRDs' schemas.

use std::fmt::Write;

use serde_json::Value;

use crate::{
    api::{
        resources::{InferenceSweep, InferenceTrial, schema_of},
        spec::Span,
    },
    plan::file::{child_path, schema::strings},
};

/// Fields whose insides are Kubernetes' own, described elsewhere in the page, or not interface.
const NOT_EXPANDED: [&str; 6] = [
    "env",
    "conditions",
    "progress",
    "variants[].workload",
    "variants[].matrix",
    "points[].replicas",
];

pub fn reference() -> String {
    let (sweep, trial) = (schema_of::<InferenceSweep>(), schema_of::<InferenceTrial>());
    let mut page = String::from(
        "# Field reference\n\n`make generate` writes this page from the Rust types. `kubectl explain` shows the same text.\n",
    );
    for (title, schema) in [
        ("InferenceSweep `spec`", &sweep["properties"]["spec"]),
        ("InferenceSweep `status`", &sweep["properties"]["status"]),
        ("InferenceTrial `spec`", &trial["properties"]["spec"]),
        ("InferenceTrial `status`", &trial["properties"]["status"]),
    ] {
        let _ = write!(page, "\n## {title}\n\n| Field | Type | Meaning |\n|---|---|---|\n");
        rows(schema, "", &mut page);
    }
    page
}

fn rows(schema: &Value, path: &str, page: &mut String) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        // A scenario has every field of the workload, which has its own rows.
        if path.ends_with("scenarios[]") && name != "name" {
            continue;
        }
        let path = child_path(path, name);
        let mut meaning = field["description"].as_str().unwrap_or_default().replace('\n', " ");
        if !matches!(field["default"], Value::Null | Value::Object(_) | Value::Array(_))
            && field["default"] != ""
        {
            let _ =
                write!(meaning, " Default: `{}`.", field["default"].to_string().trim_matches('"'));
        }
        let _ = writeln!(page, "| `{path}` | {} | {} |", type_of(field), meaning.trim());
        if !NOT_EXPANDED.iter().any(|end| path.ends_with(end)) && !is_statistic(field) {
            rows(field, &path, page);
            rows(&field["items"], &format!("{path}[]"), page);
        }
    }
}

fn is_statistic(field: &Value) -> bool {
    field["properties"]["mean"].is_object()
}

fn type_of(field: &Value) -> String {
    let quoted = |names: Vec<&str>| {
        names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
    };
    match field["type"].as_str() {
        _ if field["enum"].is_array() => quoted(strings(&field["enum"]).collect()),
        _ if field["pattern"] == Span::PATTERN => "duration".into(),
        _ if is_statistic(field) => quoted(
            field["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, _)| name.as_str())
                .collect(),
        ),
        Some("array") => format!("list of {}", type_of(&field["items"])),
        Some(name) => name.into(),
        None => field["title"].as_str().unwrap_or("scalar").into(),
    }
}
