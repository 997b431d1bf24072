//! The command and variables of an exported server, which has no agent to fill them in.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, EnvVar};

use super::Export;
use crate::{
    api::topology::ServerGroup,
    protocol::{AgentConfig, variables},
};

impl Export<'_> {
    pub(super) fn set_command(
        &self,
        group: &ServerGroup,
        server: &mut Container,
        config: &AgentConfig,
        notes: &mut Vec<String>,
    ) {
        let declared = server.env.take().unwrap_or_default();
        let values = declared.iter().flat_map(|variable| &variable.value);
        let written: Vec<&String> = config.command.iter().chain(values).collect();
        let names_replica =
            |text: &&String| text.replace("SWEEP_REPLICAS", "").contains(variables::REPLICA);
        if group.replicas > 1 && written.iter().any(names_replica) {
            notes.push("SWEEP_REPLICA is 0 in every pod, since these have no index.".into());
        }

        let resolve = |text: &str| resolved(text, &config.variables);
        let mut words: Vec<String> = config.command.iter().map(|word| resolve(word)).collect();
        let spec = &self.candidate.common.spec;
        let variant = spec.variants.iter().find(|own| own.name == self.candidate.variant.name);
        let is_preset =
            spec.server.command.is_empty() && variant.is_none_or(|own| own.command.is_empty());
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
        let ours = config.variables.iter().filter(|_| !is_preset).map(|(name, _)| EnvVar {
            name: name.clone(),
            value: Some(resolve(&format!("$({name})"))),
            value_from: None,
        });
        let is_new = |(name, _): &(&String, _)| declared.iter().all(|own| own.name != **name);
        let inherited =
            Vec::from_iter(self.inherited.iter().filter(is_new).map(|(name, value)| EnvVar {
                name: name.clone(),
                value: Some(variables::escape(value)),
                value_from: None,
            }));
        let theirs = declared
            .into_iter()
            .map(|variable| EnvVar { value: variable.value.as_deref().map(resolve), ..variable });
        server.env = Some(ours.chain(theirs).chain(inherited).collect());
        server.args = Some(words.split_off(words.len().min(1))).filter(|args| !args.is_empty());
        server.command = Some(words);
    }
}

/// Fills in the `SWEEP_…` variables, so that the kubelet makes of the result what the agent made of
/// `text`.
pub(super) fn resolved(text: &str, ours: &BTreeMap<String, String>) -> String {
    // Planning refuses a NUL, so one can mark the references that are left to the kubelet.
    let marked = variables::expand(text, |name| {
        ours.get(name).cloned().or_else(|| (!name.contains('$')).then(|| format!("\0({name})")))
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
