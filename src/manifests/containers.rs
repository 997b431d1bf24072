//! The parts that our containers share. Those that run our own image pass the `restricted` level.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{
        Capabilities, Container, ContainerPort, EnvVar, EnvVarSource, ObjectFieldSelector,
        PodSecurityContext, PodSpec, ResourceRequirements, SeccompProfile, SecurityContext,
        VolumeMount,
    },
    apimachinery::pkg::api::resource::Quantity,
};

use super::{OwnImage, secrets};
use crate::{
    api::spec::DeviceRequest,
    plan::{Candidate, Network},
    protocol::{
        AgentConfig, CONFIG_VARIABLE, NVIDIA_ALLOCATION_VARIABLE, POD_IP_VARIABLE, TOKEN_VARIABLE,
        variables,
    },
};

pub const CONTROL_PORT_NAME: &str = "gpusweep";
pub const OWN_BINARY: &str = "/usr/local/bin/gpusweep";
pub const AGENT_VOLUME: &str = "gpusweep-agent";
pub const AGENT_FOLDER: &str = "/gpusweep/bin";
pub const OUTPUT_FOLDER: &str = "/gpusweep/output";
/// The user and group of our image. Pods do not name them, so that OpenShift can choose others.
pub const NON_ROOT_USER: i64 = 65532;

pub type Amounts = BTreeMap<String, Quantity>;

pub fn amounts(pairs: &[(&str, &str)]) -> Option<Amounts> {
    Some(pairs.iter().map(|(name, amount)| ((*name).into(), Quantity((*amount).into()))).collect())
}

fn variable(name: &str, value: &str) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value.into()), value_from: None }
}

pub fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), ..VolumeMount::default() }
}

pub fn of_own_image(name: &str, own: &OwnImage) -> Container {
    Container {
        name: name.into(),
        image: Some(own.name.clone()),
        image_pull_policy: own.pull_policy.clone(),
        security_context: Some(SecurityContext {
            run_as_non_root: Some(true),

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

/// A CUDA image that is allocated no GPU would otherwise see all of the node's.
pub fn no_gpus() -> EnvVar {
    variable(NVIDIA_ALLOCATION_VARIABLE, "void")
}

/// A template may run its own containers as root, and ours would then be refused their `runAsNonRoot`.
pub fn keep_non_root(spec: &mut PodSpec, own: &OwnImage) {
    if spec.security_context.as_ref().is_some_and(|pod| pod.run_as_user == Some(0)) {
        let all = spec.containers.iter_mut().chain(spec.init_containers.iter_mut().flatten());
        let ours = all.filter(|container| container.image.as_ref() == Some(&own.name));
        for context in ours.filter_map(|container| container.security_context.as_mut()) {
            context.run_as_user.get_or_insert(NON_ROOT_USER);
        }
    }
}

/// Sets the variable to the pod's IP address.
pub fn own_address(name: &str) -> EnvVar {
    let field = ObjectFieldSelector { field_path: "status.podIP".into(), api_version: None };
    let source = EnvVarSource { field_ref: Some(field), ..EnvVarSource::default() };
    EnvVar { name: name.into(), value: None, value_from: Some(source) }
}

pub fn network(spec: Option<&PodSpec>) -> Network {
    let is_the_nodes = spec.is_some_and(|spec| spec.host_network == Some(true));
    if is_the_nodes { Network::Shared { after: 0 } } else { Network::Own }
}

/// Makes the container run the agent, with the variables that `config` was made for.
pub fn run_agent(
    container: &mut Container,
    candidate: &Candidate,
    config: &mut AgentConfig,
    declared: Vec<EnvVar>,
) {
    config.all_declared = container.env_from.is_some();
    // Escaped, so that the kubelet hands each value over as written and the agent expands it once.
    let escaped = |variable: EnvVar| EnvVar {
        value: variable.value.as_deref().map(variables::escape),
        ..variable
    };
    let ours = config.variables.iter().map(|(name, value)| variable(name, value));
    container.env = Some(ours.chain(declared).map(escaped).collect());
    secrets::tell_agent(container, candidate);
    container.command = Some(vec![format!("{AGENT_FOLDER}/gpusweep"), "agent".into()]);
}

/// Devices of a class are claimed instead.
pub fn add_devices(container: &mut Container, devices: &DeviceRequest, count: u32) {
    if devices.class().is_some() {
        return;
    }
    let resources = container.resources.get_or_insert_default();
    for amounts in [&mut resources.requests, &mut resources.limits] {
        amounts.get_or_insert_default().insert(devices.name().into(), Quantity(count.to_string()));
    }
}

/// What a client or a router asks for. Beside real GPUs it gets a whole core, so that a busy node
/// cannot starve it. Other sweeps must fit small clusters, whose cores their servers may have.
pub fn cpu_request(candidate: &Candidate) -> &'static str {
    let has_gpus =
        !candidate.devices().is_cores() && !candidate.variant.engine.descriptor().is_simulated;
    if has_gpus { "1" } else { "100m" }
}

/// Pods that share their node's network need different ports.
pub fn control_port(base: u32, index: u32, spec: &PodSpec) -> u32 {
    if spec.host_network == Some(true) { base + index } else { base }
}

/// Lets our user write to the output volume, where its driver supports that.
pub fn output_access(candidate: &Candidate) -> Option<PodSecurityContext> {
    candidate.common.output.as_ref().map(|_| PodSecurityContext {
        fs_group: Some(NON_ROOT_USER),
        fs_group_change_policy: Some("OnRootMismatch".into()),
        ..PodSecurityContext::default()
    })
}

pub fn add_control(container: &mut Container, port: u32, config: String, token: &str) {
    container.args = Some(vec![format!("--listen=0.0.0.0:{port}")]);
    container.env.get_or_insert_default().extend([
        variable(CONFIG_VARIABLE, &config),
        variable(TOKEN_VARIABLE, token),
        own_address(POD_IP_VARIABLE),
    ]);
    let port = ContainerPort {
        name: Some(CONTROL_PORT_NAME.into()),
        container_port: port as i32,
        ..ContainerPort::default()
    };
    container.ports.get_or_insert_default().push(port);
    // The cause of a crash then shows in the pod's status too.
    container.termination_message_policy.get_or_insert("FallbackToLogsOnError".into());
}
