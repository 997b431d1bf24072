//! Makes an exported pod read from a Secret what the results have concealed.

use k8s_openapi::api::core::v1::{EnvVar, EnvVarSource, PodTemplateSpec, SecretKeySelector};
use regex::{Captures, Regex};
use serde_json::json;

/// What `results.json` has in a secret's place.
const CONCEALED: &str = r"\[secret(?: \d+)?\]";

/// Left as it is, the placeholder for an API key would become the key. Read from a Secret, it
/// keeps the pod from starting until the user has supplied the real one.
pub(super) fn refer_to_a_secret(
    secret: &str,
    template: &mut PodTemplateSpec,
    notes: &mut Vec<String>,
) {
    let concealed = Regex::new(CONCEALED).expect("the pattern is a constant");
    let mut keys: Vec<String> = Vec::new();
    let from_secret = |key: &String| EnvVar {
        name: key.clone(),
        value: None,
        value_from: Some(EnvVarSource {
            secret_key_ref: Some(SecretKeySelector {
                name: secret.into(),
                key: key.clone(),
                optional: None,
            }),
            ..EnvVarSource::default()
        }),
    };
    let containers = template.spec.iter_mut().flat_map(|spec| {
        spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten())
    });
    let mut numbered = 0;
    for container in containers {
        for variable in container.env.iter_mut().flatten() {
            let value = variable.value.as_deref().unwrap_or_default();
            if concealed.find(value).is_some_and(|found| found.len() == value.len()) {
                *variable = from_secret(&variable.name);
                keys.extend(Some(variable.name.clone()).filter(|key| !keys.contains(key)));
            }
        }
        let known = keys.len();
        let values = container.env.iter_mut().flatten().flat_map(|v| &mut v.value);
        let words = container.command.iter_mut().chain(&mut container.args).flatten();
        for text in values.chain(words) {
            let variable = |_: &Captures<'_>| {
                numbered += 1;
                keys.push(format!("SECRET_{numbered}"));
                format!("$(SECRET_{numbered})")
            };
            *text = concealed.replace_all(text, variable).into();
        }
        if keys.len() > known {
            let added = keys[known..].iter().map(from_secret);
            container.env.get_or_insert_default().splice(..0, added);
        }
    }
    if !keys.is_empty() {
        let literals: String = keys.iter().map(|key| format!(" --from-literal={key}=…")).collect();
        notes.push(format!(
                "The sweep had secrets written out, which its results do not keep. The pods start once you have run: kubectl create secret generic {}{literals}",
                secret
            ));
    }
    if concealed.is_match(&json!(template).to_string()) {
        notes.push("Replace each [secret] below with its value.".into());
    }
}
