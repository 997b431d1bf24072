//! Our containers and their resources. Those that run our own image pass the `restricted` level.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{
        Capabilities, Container, ContainerPort, EnvVar, EnvVarSource, PodSpec,
        ResourceRequirements, SeccompProfile, SecurityContext, VolumeMount,
    },
    apimachinery::pkg::api::resource::Quantity,
};

use super::{OwnImage, secrets};
use crate::{
    api::spec::DeviceRequest,
    plan::{CLIENT_CONTAINER, Candidate, SERVER_CONTAINER},
    protocol::{API_KEY_VARIABLE, CONFIG_VARIABLE, TOKEN_VARIABLE},
};

pub const CONTROL_PORT_NAME: &str = "gpusweep";
pub const OWN_BINARY: &str = "/usr/local/bin/gpusweep";
pub const AGENT_VOLUME: &str = "gpusweep-agent";
pub const AGENT_FOLDER: &str = "/gpusweep/bin";
pub const OUTPUT_FOLDER: &str = "/gpusweep/output";
pub const NON_ROOT_USER: i64 = 65532;

type Amounts = BTreeMap<String, Quantity>;

fn amounts(pairs: &[(&str, &str)]) -> Option<Amounts> {
    Some(pairs.iter().map(|(name, amount)| ((*name).into(), Quantity((*amount).into()))).collect())
}

fn variable(name: &str, value: &str) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value.into()), value_from: None }
}

pub fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), ..VolumeMount::default() }
}

fn of_own_image(name: &str, own: &OwnImage) -> Container {
    Container {
        name: name.into(),
        image: Some(own.name.clone()),
        image_pull_policy: own.pull_policy.clone(),
        security_context: Some(SecurityContext {
            run_as_non_root: Some(true),
            run_as_user: Some(NON_ROOT_USER),
            run_as_group: Some(NON_ROOT_USER),
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
            seccomp_profile: Some(SeccompProfile {
                type_: "RuntimeDefault".into(),
                localhost_profile: None,
            }),
            ..SecurityContext::default()
        }),
        ..Container::default()
    }
}

/// Copies the agent into the pod. Its requests equal its limits, which keeps a Guaranteed pod so.
/// A pod is charged the larger of this and its server's request, so they are small.
pub fn installer(own: &OwnImage) -> Container {
    let small = amounts(&[("cpu", "100m"), ("memory", "64Mi")]);
    Container {
        command: Some(
            [OWN_BINARY, "agent", "--install", &format!("{AGENT_FOLDER}/gpusweep")]
                .map(Into::into)
                .into(),
        ),
        volume_mounts: Some(vec![mount(AGENT_VOLUME, AGENT_FOLDER)]),
        resources: Some(ResourceRequirements {
            requests: small.clone(),
            limits: small,
            claims: None,
        }),
        ..of_own_image("gpusweep-agent", own)
    }
}

/// No CPU limit: a throttled client would add its own delays to the server's latency.
pub fn client(candidate: &Candidate, own: &OwnImage) -> Container {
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
    let requests = amounts(&[("cpu", "100m"), ("memory", "64Mi")]);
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

/// A CUDA image that is allocated no GPU would otherwise see all of the node's.
fn no_gpus() -> EnvVar {
    variable("NVIDIA_VISIBLE_DEVICES", "void")
}

pub fn server(candidate: &Candidate, gpus: u32, own: &OwnImage) -> Container {
    let base = match &candidate.variant.image {
        Some(image) => Container {
            name: SERVER_CONTAINER.into(),
            image: Some(image.clone()),
            ..Container::default()
        },
        None => of_own_image(SERVER_CONTAINER, own),
    };
    let scaled: Amounts = candidate
        .hardware()
        .resources_per_gpu
        .iter()
        .map(|(name, each)| (name.clone(), each.times(gpus).quantity()))
        .collect();
    let mut environment = candidate.environment();
    if candidate.devices().is_cores() && !environment.iter().any(|own| own.name == no_gpus().name) {
        environment.push(no_gpus());
    }
    Container {
        env: Some(environment),
        resources: Some(ResourceRequirements {
            requests: Some(scaled.clone()),
            limits: Some(scaled),
            claims: None,
        }),
        ..base
    }
}

pub fn add_devices(container: &mut Container, devices: &DeviceRequest, count: u32) {
    let resources = container.resources.get_or_insert_default();
    for amounts in [&mut resources.requests, &mut resources.limits] {
        amounts
            .get_or_insert_default()
            .insert(devices.resource().into(), Quantity(count.to_string()));
    }
}

/// Pods that share their node's network need different ports.
pub fn control_port(base: u32, index: u32, spec: &PodSpec) -> u32 {
    if spec.host_network == Some(true) { base + index } else { base }
}

pub fn add_control(container: &mut Container, port: u32, config: String, token: &str) {
    container.args = Some(vec![format!("--listen=0.0.0.0:{port}")]);
    container
        .env
        .get_or_insert_default()
        .extend([variable(CONFIG_VARIABLE, &config), variable(TOKEN_VARIABLE, token)]);
    let port = ContainerPort {
        name: Some(CONTROL_PORT_NAME.into()),
        container_port: port as i32,
        ..ContainerPort::default()
    };
    container.ports.get_or_insert_default().push(port);
    // The cause of a crash then shows in the pod's status too.
    container.termination_message_policy.get_or_insert("FallbackToLogsOnError".into());
}
