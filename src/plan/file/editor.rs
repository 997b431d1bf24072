//! A sweep's JSON Schema, for editors.
//!
//! It is the CRD's schema, made exact where a CRD's cannot be: unions, Kubernetes' own types and
//! unknown fields. It leaves out the rules between fields, which `gpusweep plan` checks.

use k8s_openapi::api::core::v1::{PodTemplateSpec, Volume};
use kube::Resource;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::api::{
    resources::{InferenceSweep, schema_of},
    spec::Tokens,
};

pub fn sweep_schema() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    let embedded = EmbeddedTypes {
        template: json!(generator.subschema_for::<PodTemplateSpec>()),
        volume: json!(generator.subschema_for::<Volume>()),
    };
    let mut definitions = generator.take_definitions(false);
    for definition in definitions.values_mut() {
        embedded.tighten(definition, "");
        abridge(definition);
    }
    let mut crd = schema_of::<InferenceSweep>();
    let mut spec = crd["properties"]["spec"].take();
    embedded.tighten(&mut spec, "spec");
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": InferenceSweep::kind(&()),
        "description": crd["description"],
        "type": "object",
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "additionalProperties": false,
        "properties": {
            "apiVersion": {"enum": [InferenceSweep::api_version(&())]},
            "kind": {"enum": [InferenceSweep::kind(&())]},
            "metadata": {
                "allOf": [{"$ref": "#/definitions/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}],
                "required": ["name"],
            },
            "spec": spec,
            "status": {"description": "Written by the operator, and ignored in a file."},
        },
        "definitions": definitions,
    })
}

/// The fields that are allowed beside the last one of a path such as `spec.server.podTemplate.spec.x`.
pub fn siblings(schema: &Value, path: &str) -> Vec<String> {
    let resolved = |part: &Value| -> Option<Value> {
        let reference = part["$ref"].as_str().or(part["allOf"][0]["$ref"].as_str());
        reference.map_or(Some(part), |to| schema.pointer(to.strip_prefix('#')?)).cloned()
    };
    let parent = path.rsplit_once('.').and_then(|(parent, _)| {
        parent.split('.').try_fold(json!({"properties": schema["properties"]}), |parent, step| {
            let (name, index) = step.split_once('[').unwrap_or((step, ""));
            let field = resolved(&parent["properties"][name])?;
            if index.is_empty() { Some(field) } else { resolved(&field["items"]) }
        })
    });
    let parent = parent.unwrap_or_default();
    parent["properties"].as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect()
}

/// The object form of a number of tokens.
pub fn distribution() -> Value {
    let count =
        |description: &str| json!({"type": "integer", "minimum": 1, "description": description});
    json!({
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "distribution": {
                "type": "string",
                "enum": ["uniform", "normal", "lognormal"],
                "description": "Default: `normal` with a mean, else `uniform`.",
            },
            "mean": {"type": "number", "minimum": 1},
            "stddev": {"type": "number", "minimum": 0},
            "min": count("No draw is smaller."),
            "max": count("No draw is larger."),
        },
    })
}

/// References to the Kubernetes types that the CRD leaves open.
struct EmbeddedTypes {
    template: Value,
    volume: Value,
}

impl EmbeddedTypes {
    fn tighten(&self, schema: &mut Value, name: &str) {
        let Some(keywords) = schema.as_object_mut() else { return };
        let is_open = keywords.contains_key("x-kubernetes-preserve-unknown-fields");
        let is_int_or_string = keywords.contains_key("x-kubernetes-int-or-string");
        let is_nullable = keywords.remove("nullable").is_some();
        // A CRD's formats, such as uint32, are not JSON Schema's.
        keywords.retain(|keyword, _| keyword != "format" && !keyword.starts_with("x-kubernetes-"));

        if schema["title"] == Tokens::TITLE {
            schema["anyOf"] = json!([{"type": ["integer", "null"], "minimum": 1}, distribution()]);
        } else if is_int_or_string {
            schema["type"] = json!(["string", "number"]);
        } else if is_open && schema["type"].is_null() {
            schema["type"] = json!(["string", "number", "boolean"]);
        } else if is_open && name == "podTemplate" {
            schema["allOf"] = json!([self.template]);
        } else if is_open && name == "volume" {
            schema["allOf"] = json!([self.volume]);
        }
        if is_nullable && schema["type"].is_string() {
            schema["type"] = json!([schema["type"], "null"]);
        }
        for inner in ["items", "additionalProperties"] {
            schema.get_mut(inner).into_iter().for_each(|inner| self.tighten(inner, ""));
        }
        if let Some(fields) = schema.get_mut("properties").and_then(Value::as_object_mut) {
            fields.iter_mut().for_each(|(name, field)| self.tighten(field, name));
            schema["additionalProperties"] = false.into();
        }
    }
}

/// A template is merged into a whole pod, so none of its fields is required. Kubernetes' long
/// descriptions are cut to their first sentence.
fn abridge(definition: &mut Value) {
    let Some(keywords) = definition.as_object_mut() else { return };
    keywords.remove("required");
    if let Some(Value::String(text)) = keywords.get_mut("description") {
        let end = [". ", ".\n"].iter().filter_map(|stop| text.find(stop)).min();
        text.truncate(end.map_or(text.len(), |end| end + 1));
    }
    let fields = keywords.get_mut("properties").and_then(Value::as_object_mut);
    fields.into_iter().flat_map(|fields| fields.values_mut()).for_each(abridge);
}
