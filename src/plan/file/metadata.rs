//! What the API server refuses in a sweep's `metadata`, which no CRD's schema describes.

use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use regex::Regex;
use serde_json::Value;

use super::schema::UNKNOWN_FIELD;
use crate::api::spec::Problem;

const NAME: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
const NAME_RULE: &str = "at most 63 letters and digits, with `-`, `_` or `.` between them";

static KEY: LazyLock<Regex> =
    LazyLock::new(|| anchored(&format!(r"({DNS_LABEL}(\.{DNS_LABEL})*/)?{NAME}")));
static LABEL_VALUE: LazyLock<Regex> = LazyLock::new(|| anchored(&format!("({NAME})?")));
static NAMESPACE: LazyLock<Regex> = LazyLock::new(|| anchored(DNS_LABEL));

fn anchored(pattern: &str) -> Regex {
    Regex::new(&format!("^{pattern}$")).expect("the patterns are constants")
}

pub fn is_namespace(name: &str) -> bool {
    NAMESPACE.is_match(name)
}

pub fn check(written: &Value, problems: &mut Vec<Problem>) {
    let mut unknown = |path: serde_ignored::Path<'_>| {
        problems.push(Problem::new(format!("metadata.{path}"), UNKNOWN_FIELD));
    };
    let read = serde_ignored::Deserializer::new(written, &mut unknown);
    // A value of the wrong type is reported when the whole sweep is read.
    let Ok(metadata) = <ObjectMeta as serde::Deserialize>::deserialize(read) else { return };
    if metadata.namespace.is_some_and(|name| !name.is_empty() && !is_namespace(&name)) {
        problems.push(Problem::new(
            "metadata.namespace",
            "expected at most 63 lower-case letters and digits, with `-` between them",
        ));
    }
    let labels = metadata.labels.iter().flatten();
    let annotations = metadata.annotations.iter().flatten();
    for (field, key, checked) in labels
        .clone()
        .map(|(key, _)| ("labels", key, key.clone()))
        .chain(annotations.map(|(key, _)| ("annotations", key, key.to_lowercase())))
    {
        if !KEY.is_match(&checked) {
            problems.push(Problem::new(
                format!("metadata.{field}.{key}"),
                format!("a key is an optional domain and `/`, then {NAME_RULE}"),
            ));
        }
    }
    problems.extend(labels.filter(|(_, value)| !LABEL_VALUE.is_match(value)).map(|(key, _)| {
        Problem::new(format!("metadata.labels.{key}"), format!("a label's value is {NAME_RULE}"))
    }));
}
