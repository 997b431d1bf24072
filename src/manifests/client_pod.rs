//! The pod of a client.

use std::path::Path;

use k8s_openapi::{
    api::core::v1::{Container, EnvVar, EnvVarSource, PodSpec, ResourceRequirements},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::{
    OwnImage, affinity,
    containers::{self, AGENT_FOLDER, OUTPUT_FOLDER, amounts, no_gpus, of_own_image},
    secrets,
    template::{add_volume, layered, scratch},
};
use crate::{
    controller::Launch,
    plan::{CLIENT_CONTAINER, Candidate},
    protocol::API_KEY_VARIABLE,
    system::control,
};

const CONTROL_PORT: u32 = 22000;

pub fn build(launch: &Launch, own: &OwnImage, token: &str) -> (ObjectMeta, PodSpec) {
    let Launch { id, candidate, urls, .. } = launch;
    let of_server = candidate.hardware().template.spec.clone().unwrap_or_default();
    let output = &candidate.common.output;
    let defaults = PodSpec {
        security_context: containers::output_access(candidate),
        tolerations: of_server.tolerations,
        image_pull_secrets: of_server.image_pull_secrets,
        termination_grace_period_seconds: Some(5),
        ..PodSpec::default()
    };
    let (metadata, mut spec, mut container) =
        layered(defaults, container(candidate, own), &candidate.variant.client_template);
    let mut binary = containers::OWN_BINARY.into();
    if candidate.variant.client_image().is_some() {
        // The user's image gets our binary as a server's does.
        add_volume(
            &mut spec,
            &mut container,
            containers::AGENT_VOLUME,
            AGENT_FOLDER,
            scratch(None),
        );
        spec.init_containers.get_or_insert_default().insert(0, containers::installer(own));
        binary = format!("{AGENT_FOLDER}/gpusweep");
    }
    if candidate.variant.runs_a_command() {
        // For its result file, even under a read-only root.
        add_volume(&mut spec, &mut container, "gpusweep-tmp", "/tmp", scratch(None));
    }
    if let Some(output) = output {
        add_volume(&mut spec, &mut container, "gpusweep-output", OUTPUT_FOLDER, output.clone());
    }
    match output {
        _ if spec.affinity.is_some() || spec.node_selector.is_some() => {}
        // The volume may be one that only a single node can mount.
        Some(_) => affinity::follow_servers(&mut spec, launch),
        None => affinity::stay_near_servers(&mut spec, launch),
    }
    secrets::tell_client(&mut container, candidate);
    container.command = Some(vec![binary, "client".into()]);
    let records = output.as_ref().map(|_| Path::new(OUTPUT_FOLDER).join(id.records_file()));
    let config =
        control::encode_config(&candidate.client_config(launch.repeat, id.index, urls, records));
    containers::add_control(
        &mut container,
        containers::control_port(CONTROL_PORT, id.index, &spec),
        config,
        token,
    );
    spec.containers.insert(0, container);
    (metadata, spec)
}

/// No CPU limit: a throttled client would add its own delays to the server's latency.
fn container(candidate: &Candidate, own: &OwnImage) -> Container {
    let secret = candidate.variant.api_key_secret().map(|key| EnvVar {
        name: API_KEY_VARIABLE.into(),
        value: None,
        value_from: Some(EnvVarSource {
            secret_key_ref: Some(key.clone()),
            ..EnvVarSource::default()
        }),
    });
    let trusted = secrets::client_is_trusted(candidate);
    let secrets = secret.into_iter().chain(candidate.secrets().filter(|_| trusted).cloned());
    let requests = amounts(&[("cpu", containers::cpu_request(candidate)), ("memory", "64Mi")]);
    match candidate.variant.client_image() {
        // How much memory the user's program needs is not known, so there is no limit.
        Some(image) => Container {
            name: CLIENT_CONTAINER.into(),
            image: Some(image),
            env: Some(secrets.chain([no_gpus()]).collect()),
            resources: Some(ResourceRequirements { requests, limits: None, claims: None }),
            ..Container::default()
        },
        None => Container {
            env: Some(secrets.collect()),
            resources: Some(ResourceRequirements {
                requests,
                limits: amounts(&[("memory", "2Gi")]),
                claims: None,
            }),
            ..of_own_image(CLIENT_CONTAINER, own)
        },
    }
}
