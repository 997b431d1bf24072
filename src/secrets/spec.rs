//! Finds the secrets that were written into a spec.
//!
//! A secret belongs in a Secret, where gpusweep never sees it. One that is written out is known by
//! the name of its variable, header or flag, or by its own form.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::patterns::{
    CONCEALED, MIN_DISTINCTIVE_LENGTH, SECRET_FORMS, is_switch, pattern, value_of,
};
use crate::{
    api::{
        spec::{SweepSpec, names_a_secret},
        status::TrialSpec,
    },
    protocol::variables,
};

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z_-][A-Za-z0-9_-]*"));
/// What follows a name in a shell line, a header, a query or JSON.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?<join>=|["']:\s*|:\s+|\s+)(?i:bearer |basic )?(?:"(?<a>[^"]*)"|'(?<b>[^']*)'|(?<c>[^\s"'&;]+))"#,
    )
});

/// The secrets of a spec. Workers are given them, to blank them out of logs and errors.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SpecSecrets {
    pub values: Vec<String>,
    /// Variables that hold a secret, since a secret flag or variable refers to them.
    pub variables: Vec<String>,
    /// Those that are part of candidates' names, each with what replaces it.
    #[serde(skip)]
    pub in_matrix: Vec<(String, String)>,
}

impl SpecSecrets {
    pub fn in_spec(spec: &SweepSpec) -> Self {
        search(spec).1
    }

    /// The secrets in a part of a spec, such as the requests' headers.
    pub fn in_part(part: &impl Serialize) -> Self {
        let mut found = Self::default();
        found.in_value(&mut json!(part));
        found
    }

    /// A trial's candidate and matrix without secrets, also those of an earlier version of the spec.
    pub fn conceal(&self, mut trial: TrialSpec) -> TrialSpec {
        for (axis, value) in &mut trial.matrix {
            let shown = self.conceal_matrix_value(axis, value);
            let cell = |value: &str| format!("/{}={value}", axis.trim_start_matches('-'));
            trial.candidate = trial.candidate.replace(&cell(value), &cell(&shown));
            *value = shown;
        }
        trial
    }

    pub fn conceal_matrix_value(&self, axis: &str, value: &str) -> String {
        match self.in_matrix.iter().find(|(secret, _)| secret == value) {
            Some((_, shown)) => shown.clone(),
            None if names_a_secret(axis) => Self::default().conceal_value(value),
            None => Self::default().in_text(value),
        }
    }

    /// Records a value whose name marks it as a secret, and returns what may be shown in its place.
    fn conceal_value(&mut self, value: &str) -> String {
        let bare = value.split_once(' ').map_or(value, |(scheme, rest)| {
            if ["bearer", "basic"].contains(&&*scheme.to_lowercase()) { rest } else { value }
        });
        let is_reference = bare.strip_prefix('$').is_some_and(|rest| {
            let name = rest.trim_start_matches(['$', '(', '{']).trim_end_matches([')', '}']);
            let is_name = NAME.find(name).is_some_and(|found| found.len() == name.len());
            let refers = is_name && (name.len() < rest.len() || name == name.to_uppercase());
            self.variables.extend(refers.then(|| name.into()));
            refers
        });
        if is_switch(bare) || is_reference || bare.starts_with("[secret") {
            return value.into();
        }
        // The server is given it with its `$$` made single.
        self.values.push(variables::expand(bare, |_| None));
        format!("{}{CONCEALED}", &value[..value.len() - bare.len()])
    }

    fn in_text(&mut self, text: &str) -> String {
        let (mut shown, mut done) = (String::new(), 0);
        for name in NAME.find_iter(text).filter(|name| names_a_secret(name.as_str())) {
            let Some(found) = ASSIGNMENT.captures(&text[name.end()..]) else { continue };
            let Some(value) = value_of(&found).filter(|_| name.start() >= done) else { continue };
            let is_flag_value = name.as_str().starts_with('-') && !value.as_str().starts_with('-');
            if is_flag_value || !found["join"].trim().is_empty() {
                shown += &text[done..name.end() + value.start()];
                shown += &self.conceal_value(value.as_str());
                done = name.end() + value.end();
            }
        }
        shown += &text[done..];
        let conceal = |found: &Captures<'_>| match value_of(found) {
            Some(value) => {
                let (before, after) = found[0].split_at(value.start() - found.get_match().start());
                format!("{before}{}{}", self.conceal_value(value.as_str()), &after[value.len()..])
            }
            None => found[0].into(),
        };
        SECRET_FORMS.replace_all(&shown, conceal).into()
    }

    fn conceal_scalar(&mut self, value: &mut Value) {
        let text = match &*value {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => return,
        };
        let shown = self.conceal_value(&text);
        if shown != text {
            *value = shown.into();
        }
    }

    fn in_value(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.in_text(text),
            Value::Array(words) => self.in_words(words),
            Value::Object(fields) => {
                let is_secret = |key: &str| {
                    fields.get(key).and_then(Value::as_str).is_some_and(|name| {
                        names_a_secret(name) || self.variables.iter().any(|known| known == name)
                    })
                };
                let (variable, axis) = (is_secret("name"), is_secret("flag") || is_secret("env"));
                for (key, field) in fields {
                    match (key.as_str(), field) {
                        ("values", Value::Array(values)) => self.in_axis(values, axis),
                        ("value", field) if variable => self.conceal_scalar(field),
                        (key, field @ Value::String(_)) if names_a_secret(key) => {
                            self.conceal_scalar(field)
                        }
                        (_, field) => self.in_value(field),
                    }
                }
            }
            _ => {}
        }
    }

    fn in_words(&mut self, words: &mut [Value]) {
        let mut secret_flag: Option<String> = None;
        for word in words {
            let flag = word.as_str().filter(|word| word.starts_with('-'));
            if flag.is_none() && secret_flag.is_some() {
                self.conceal_scalar(word);
                // vLLM takes several keys after the one flag.
                secret_flag.take_if(|flag| !flag.ends_with("key"));
            } else {
                let is_bare = |flag: &&str| !flag.contains(['=', ' ']) && names_a_secret(flag);
                secret_flag = flag.filter(is_bare).map(Into::into);
                self.in_value(word);
            }
        }
    }

    /// The values of an axis must stay different from each other.
    fn in_axis(&mut self, values: &mut [Value], is_secret: bool) {
        for value in values {
            let written = value.as_str().map_or_else(|| value.to_string(), Into::into);
            let shown =
                if is_secret { self.conceal_value(&written) } else { self.in_text(&written) };
            if shown == written {
                continue;
            }
            let known = self.in_matrix.iter().position(|(secret, _)| *secret == written);
            let shown = format!("[secret {}]", known.unwrap_or(self.in_matrix.len()) + 1);
            self.in_matrix.extend(known.is_none().then(|| (written, shown.clone())));
            *value = shown.into();
        }
    }

    /// A secret may also have been written a second time, under an ordinary name.
    fn in_copies(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.in_copies(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.in_copies(field)),
            Value::String(text) => {
                let long =
                    self.values.iter().filter(|secret| secret.len() >= MIN_DISTINCTIVE_LENGTH);
                long.for_each(|secret| *text = text.replace(secret, CONCEALED));
            }
            _ => {}
        }
    }
}

/// The spec with each secret replaced by [`CONCEALED`], and the secrets. None if what is left is no
/// spec, as when a duration was taken for a secret.
pub fn search(spec: &SweepSpec) -> (Option<SweepSpec>, SpecSecrets) {
    let (mut value, mut found) = (json!(spec), SpecSecrets::default());
    let workloads = spec.variants.iter().flat_map(|variant| &variant.workload);
    let keys = workloads.chain([&spec.workload]).flat_map(|workload| &workload.api_key);
    found.variables.extend(keys.filter_map(|key| key.env.clone()));
    // The second pass is for the variables that the first found references to.
    found.in_value(&mut value);
    found.in_value(&mut value);
    found.values.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    found.in_copies(&mut value);
    (serde_json::from_value(value).ok(), found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Plan, tests::planned};

    fn shown(spec: &str) -> (SweepSpec, SweepSpec) {
        let written = (*planned(&format!("gpus: 1, {spec}")).unwrap().spec).clone();
        let shown = search(&written).0.unwrap();
        assert!(Plan::new("s", &shown, "").is_ok(), "export plans it again");
        (written, shown)
    }

    #[test]
    fn a_secret_is_found_wherever_it_is_written() {
        for spec in [
            "server: {command: [x], env: [{name: HF_TOKEN, value: hunter2}]}",
            "server: {command: [x], env: [{name: AWS_SECRET_ACCESS_KEY, value: $hunter2}]}",
            "server: {command: [x, --api-key, hunter2, hunter2b, --port, 1]}",
            "server: {command: [x, --api_key=hunter2]}",
            "server: {command: [x, --api-key, $(K)], env: [{name: K, value: hunter2}]}",
            "server: {command: [x], env: [{name: K, value: hunter2}]}, workload: {apiKey: {env: K}}",
            r#"server: {command: [sh, -c, "HF_TOKEN='a hunter2' x --api-key hunter2; y"]}"#,
            r#"server: {command: [curl, -H, "Authorization: Bearer hunter2"]}"#,
            r#"server: {command: [x, '{"apiKey": "hunter2"}']}"#,
            "server: {command: [x], model: 'https://me:hunter2@models.example/m'}",
            "server: {command: [x], model: 'https://models.example/m?token=hunter2&a=b'}",
            "server: {command: [x, hf_hunter2hunter2hunter2hunter2hunter2]}",
            "server: {command: [x]}, layouts: [{args: [--hf-token, hunter2]}]",
            "server: {command: [x]}, matrix: [{env: API_KEY, values: [hunter2, hunter2b]}]",
            "server: {command: [x]}, matrix: [{env: PROXY, values: ['http://a:hunter2@p', 'http://a:hunter2b@p']}]",
            "server: {command: [x, --api-key, hunter2-long], env: [{name: PLAIN, value: hunter2-long}]}",
            "server: {command: [x]}, workload: {body: {api_key: hunter2}, scenarios: [{name: a, headers: {X-Api-Key: hunter2}}]}",
            "server: {command: [x]}, variants: [{name: v, workload: {headers: {Authorization: Bearer hunter2}}}]",
            "server: {command: [x], podTemplate: {spec: {containers: [{name: c, image: i, env: [{name: DB_PASSWORD, value: hunter2}]}]}}}",
        ] {
            let text = json!(shown(spec).1).to_string();
            assert!(!text.contains("hunter2") && text.contains("[secret"), "{spec}: {text}");
        }
    }

    #[test]
    fn what_only_sounds_like_a_secret_stays() {
        let (written, shown) = shown(
            r#"server: {image: "team/token:v1", model: hf_model,
                command: [sh, -c, 'x --api-key "$KEY" --use-auth-token --port 1; echo token ready'],
                args: [--max-num-batched-tokens, 8192, --tokenizer, t, --eos-token, </s>, --api-key, $(HF_TOKEN), --api-key-file, /k],
                env: [{name: HF_HUB_DISABLE_IMPLICIT_TOKEN, value: "1"}, {name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hf-token, key: token}}}],
                podTemplate: {spec: {imagePullSecrets: [{name: pull-secret}], volumes: [{name: v, secret: {secretName: s}}]}}},
               workload: {inputTokens: 5, body: {max_tokens: 3}, apiKey: {env: HF_TOKEN}}"#,
        );
        assert_eq!(shown, written);
    }
}
