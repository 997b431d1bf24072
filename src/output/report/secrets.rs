//! Keeps the secrets that were written into a spec out of the results' copy of it.

use serde_json::{Value, json};

use crate::{
    api::{spec::SweepSpec, status::Results},
    secrets::{self, CONCEALED, MIN_LENGTH, SpecSecrets},
};

/// The spec with each secret replaced by [`CONCEALED`].
pub fn without_secrets(spec: &SweepSpec) -> Option<SweepSpec> {
    secrets::search(spec).0
}

/// Adds the spec to the results, and takes its secrets out of both.
pub fn with_spec(mut results: Results, spec: &SweepSpec) -> Results {
    let (spec, written) = secrets::search(spec);
    for trial in results.trials.iter_mut().chain(&mut results.superseded_trials) {
        trial.spec = written.conceal(trial.spec.clone());
    }
    if written.values.is_empty() {
        return Results { spec, ..results };
    }
    let mut scrubbed = json!(results);
    scrub(&mut scrubbed, "", &written);
    // Only free text has changed, so this reads back.
    Results { spec, ..serde_json::from_value(scrubbed).unwrap_or(results) }
}

/// On a cluster a candidate's name has its matrix values as written, and so has whatever quotes it.
/// The messages of trials that an earlier release stored may have any secret.
fn scrub(value: &mut Value, key: &str, written: &SpecSecrets) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| scrub(item, key, written)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, field)| {
            scrub(field, if key == "matrix" { key } else { name }, written)
        }),
        Value::String(text) => {
            let (is_prose, before) = match key {
                "message" | "logTail" | "caveats" => (true, "="),
                "candidate" | "baseline" | "runnerUp" | "tiedWith" => (false, "="),
                "matrix" => (false, ""),
                _ => return,
            };
            // The longest first, since one value may begin with another.
            let mut in_matrix = Vec::from_iter(&written.in_matrix);
            in_matrix.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
            for (secret, shown) in in_matrix {
                *text = text.replace(&format!("{before}{secret}"), &format!("{before}{shown}"));
            }
            for secret in written.values.iter().filter(|s| is_prose && s.len() >= MIN_LENGTH) {
                *text = text.replace(secret, CONCEALED);
            }
        }
        _ => {}
    }
}
