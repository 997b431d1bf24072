//! Checks a sweep as the API server would: its metadata, its schema and its CEL rules.

use std::sync::LazyLock;

use kube::{Resource, core::cel::Validator};
use serde_json::Value;

use super::{metadata, schema};
use crate::{
    api::{
        resources::{InferenceSweep, schema_of},
        spec::Problem,
    },
    plan::Plan,
};

/// Checks and plans a spec that did not come from a file.
pub fn plan_of_spec(name: &str, spec: Value) -> Result<Plan, Vec<Problem>> {
    let (version, kind) = (InferenceSweep::api_version(&()), InferenceSweep::kind(&()));
    let sweep = serde_json::json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    Plan::of(&validate(sweep)?)
}

pub fn validate(mut value: Value) -> Result<InferenceSweep, Vec<Problem>> {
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

    static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
        let mut schema = schema_of::<InferenceSweep>();
        for field in ["apiVersion", "kind", "metadata"] {
            schema["properties"][field] = serde_json::json!({});
        }
        schema
    });
    schema::check(&SCHEMA, &mut value, "", &mut problems);
    if !problems.is_empty() {
        return Err(problems);
    }
    Validator::new().validate(&SCHEMA, &value, None).map_err(|errors| {
        errors
            .into_vec()
            .into_iter()
            .map(|error| Problem::new(error.field_path, error.message))
            .collect::<Vec<_>>()
    })?;
    serde_path_to_error::deserialize(value)
        .map_err(|error| vec![Problem::new(error.path().to_string(), error.inner().to_string())])
}
