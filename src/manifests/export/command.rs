//! The command and variables of an exported server or router, which has no agent to fill them in.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, EnvVar};

use crate::protocol::{AgentConfig, variables};

/// `inherited` are variables to add, unless the container declares them.
pub(super) fn set_command(
    container: &mut Container,
    config: &AgentConfig,
    is_preset: bool,
    inherited: &BTreeMap<String, String>,
    notes: &mut Vec<String>,
) {
    let declared = container.env.take().unwrap_or_default();
    let resolve = |text: &str| resolved(text, &config.variables);
    let mut words: Vec<String> = config.command.iter().map(|word| resolve(word)).collect();
    if let (Some(program), Some(folder), true) =
        (words.first_mut(), config.search_also.first(), is_preset)
    {
        notes.push(format!(
            "{program} is run from {}, as in its makers' image. Drop the folder if yours has it on its PATH.",
            folder.display()
        ));
        *program = folder.join(&program).display().to_string();
    }
    // A program of the user's may read any of these from its environment.
    let ours = config.variables.keys().filter(|_| !is_preset).map(|name| EnvVar {
        name: name.clone(),
        value: Some(resolve(&format!("$({name})"))),
        value_from: None,
    });
    let is_new = |(name, _): &(&String, _)| declared.iter().all(|own| own.name != **name);
    let inherited = Vec::from_iter(inherited.iter().filter(is_new).map(|(name, value)| EnvVar {
        name: name.clone(),
        value: Some(variables::escape(value)),
        value_from: None,
    }));
    let theirs = declared
        .into_iter()
        .map(|variable| EnvVar { value: variable.value.as_deref().map(resolve), ..variable });
    container.env = Some(ours.chain(theirs).chain(inherited).collect());
    container.args = Some(words.split_off(words.len().min(1))).filter(|args| !args.is_empty());
    container.command = Some(words);
}

/// Stands for a variable that only the kubelet knows. Planning refuses a NUL, so one can mark it.
pub(super) fn left_to_kubelet(name: &str) -> String {
    format!("\0({name})")
}

/// Fills in the `SWEEP_…` variables, so that the kubelet makes of the result what the agent made of
/// `text`.
pub(super) fn resolved(text: &str, ours: &BTreeMap<String, String>) -> String {
    let marked = variables::expand(text, |name| {
        ours.get(name).cloned().or_else(|| (!name.contains('$')).then(|| left_to_kubelet(name)))
    });
    let next = marked.chars().skip(1).chain([' ']);
    let mut resolved = String::new();
    for pair in marked.chars().zip(next) {
        match pair {
            ('$', '$' | '(' | '\0') => resolved.push_str("$$"),
            ('\0', _) => resolved.push('$'),
            (other, _) => resolved.push(other),
        }
    }
    resolved
}
