//! Tells each worker the secrets that it must blank out of logs and errors.
//!
//! The operator cannot read a Secret, so the kubelet gives the worker a copy of each, under a name
//! that marks it as one. A worker keeps those copies from the programs that it starts.

use k8s_openapi::api::core::v1::{
    Container, EnvFromSource, EnvVar, EnvVarSource, PodTemplateSpec, SecretEnvSource,
    SecretKeySelector,
};

use crate::{
    plan::{CLIENT_CONTAINER, Candidate, SERVER_CONTAINER},
    secrets::{COPY_PREFIX, KEY_COPY_PREFIX, SpecSecrets, WRITTEN_VARIABLE},
    system::control,
};

/// Whether the clients may have the server's secrets. A third image may not.
pub fn client_is_trusted(candidate: &Candidate) -> bool {
    candidate.variant.client_image().is_none_or(|image| Some(image) == candidate.variant.image)
}

/// The agent is told which of its own variables are secrets, but for those of `envFrom`.
pub fn tell_agent(container: &mut Container, candidate: &Candidate) {
    let whole = whole_secrets(container).collect();
    let keys = api_key_sources(candidate).into_iter().zip(0..);
    let keys =
        keys.map(|(source, index)| EnvVar { name: format!("{KEY_COPY_PREFIX}{index}"), ..source });
    container.env.get_or_insert_default().extend(keys);
    tell(container, Vec::new(), whole, &SpecSecrets::in_spec(&candidate.common.spec));
}

pub fn tell_client(container: &mut Container, candidate: &Candidate) {
    let trusted = client_is_trusted(candidate);
    let own = named(&candidate.variant.client_template, CLIENT_CONTAINER);
    let servers = named(&candidate.hardware().template, SERVER_CONTAINER).filter(|_| trusted);
    let templates = || own.into_iter().chain(servers);
    let keys = templates()
        .flat_map(|template| template.env.iter().flatten())
        .filter_map(|variable| variable.value_from.as_ref()?.secret_key_ref.clone());
    let written = if trusted {
        SpecSecrets::in_spec(&candidate.common.spec)
    } else {
        let shapes = candidate.variant.scenarios.iter().map(|scenario| &scenario.shape);
        SpecSecrets::in_part(&Vec::from_iter(shapes))
    };
    tell(container, keys.collect(), templates().flat_map(whole_secrets).collect(), &written);
}

fn tell(
    container: &mut Container,
    keys: Vec<SecretKeySelector>,
    whole: Vec<String>,
    written: &SpecSecrets,
) {
    let env = container.env.get_or_insert_default();
    let copy = |(key, index)| EnvVar { name: format!("{COPY_PREFIX}{index}"), ..reference(key) };
    env.extend(keys.into_iter().zip(0..).map(copy));
    if !written.values.is_empty() || !written.variables.is_empty() {
        let value = Some(control::encode_config(written));
        env.push(EnvVar { name: WRITTEN_VARIABLE.into(), value, value_from: None });
    }
    for (index, name) in whole.into_iter().enumerate() {
        container.env_from.get_or_insert_default().push(EnvFromSource {
            prefix: Some(format!("{COPY_PREFIX}{index}_")),
            secret_ref: Some(SecretEnvSource { name, optional: Some(true) }),
            config_map_ref: None,
        });
    }
}

/// Where the clients' API key may come from. The server gets it with every request, and may log it.
fn api_key_sources(candidate: &Candidate) -> Vec<EnvVar> {
    let variant = &candidate.variant;
    if let Some(key) = variant.api_key_secret() {
        return vec![reference(key.clone())];
    }
    let client = named(&variant.client_template, CLIENT_CONTAINER);
    let Some(name) = variant.api_key_variable() else { return Vec::new() };
    let declared = client.into_iter().flat_map(|client| client.env.iter().flatten());
    if let Some(variable) = declared.chain(candidate.secrets()).find(|own| own.name == name) {
        return vec![variable.clone()];
    }
    let sources = client.into_iter().flat_map(|client| client.env_from.iter().flatten());
    let key_in = |source: &EnvFromSource| {
        let key = name.strip_prefix(source.prefix.as_deref().unwrap_or_default())?.into();
        Some(SecretKeySelector { name: source.secret_ref.clone()?.name, key, optional: None })
    };
    sources.filter_map(key_in).map(reference).collect()
}

/// Optional, so that a Secret that is missing fails only the pod that needs it.
fn reference(key: SecretKeySelector) -> EnvVar {
    let secret_key_ref = Some(SecretKeySelector { optional: Some(true), ..key });
    EnvVar {
        value_from: Some(EnvVarSource { secret_key_ref, ..EnvVarSource::default() }),
        ..EnvVar::default()
    }
}

/// The Secrets of a container's `envFrom`.
fn whole_secrets(container: &Container) -> impl Iterator<Item = String> {
    container.env_from.iter().flatten().filter_map(|source| Some(source.secret_ref.clone()?.name))
}

fn named<'a>(template: &'a PodTemplateSpec, name: &str) -> Option<&'a Container> {
    template.spec.as_ref()?.containers.iter().find(|container| container.name == name)
}
