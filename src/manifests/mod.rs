//! The pod for each worker. Pure.
//!
//! Each is built in three layers: our defaults, the user's template merged over them, and then what
//! a sweep cannot work without.

mod affinity;
mod containers;
pub mod export;
pub mod labels;
pub mod preview;
mod secrets;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, path::Path};

use containers::{AGENT_FOLDER, OUTPUT_FOLDER};
use k8s_openapi::{
    DeepMerge,
    api::core::v1::{
        Container, EmptyDirVolumeSource, EnvVar, LocalObjectReference, Pod, PodSecurityContext,
        PodSpec, PodTemplateSpec, Volume,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use crate::{
    api::spec::Problem,
    controller::decide::{Launch, Placement, Role},
    plan::{CLIENT_CONTAINER, Network, Plan, SERVER_CONTAINER, Seat},
    protocol::{GpuSelection, variables},
    system::control,
};

pub const CONTROL_PORT_NAME: &str = "gpusweep";
/// On a server's pod: the port that it listens on, what it carves, and the node that it is pinned to.
pub const PORT_ANNOTATION: &str = "gpusweep.dev/port";
pub const RESOURCE_ANNOTATION: &str = "gpusweep.dev/resource";
pub const NODE_ANNOTATION: &str = "gpusweep.dev/node";
/// Where pods share their node's network, these grow by the worker's index.
const AGENT_PORT: u32 = 17000;
const CLIENT_PORT: u32 = 22000;

/// gpusweep's own image, which has the agent and the client.
#[derive(Clone, Debug)]
pub struct OwnImage {
    pub name: String,
    pub pull_policy: Option<String>,
    /// The names of Secrets in the sweep's namespace.
    pub pull_secrets: Vec<String>,
}

impl OwnImage {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), pull_policy: None, pull_secrets: Vec::new() }
    }
}

/// What a cluster needs of a spec, beyond what every back end does.
pub fn check(plan: &Plan) -> Result<(), Vec<Problem>> {
    let imageless = plan
        .candidates()
        .map(|candidate| &candidate.variant)
        .find(|variant| variant.image.is_none() && !variant.engine.descriptor().is_simulated);
    imageless.map_or(Ok(()), |variant| {
        Err(vec![Problem::new(
            format!("{}.image", variant.field),
            "a cluster needs the server's image",
        )])
    })
}

pub fn build(namespace: &str, sweep: &str, launch: &Launch, own: &OwnImage, token: &str) -> Pod {
    let (mut metadata, mut spec) = if launch.id.role == Role::Client {
        client(launch, own, token)
    } else {
        server(namespace, launch, own, token)
    };
    metadata.name = Some(launch.id.to_string());
    metadata.labels.get_or_insert_default().extend(labels::of_worker(sweep, &launch.id));
    spec.restart_policy = Some("Never".into());
    for name in &own.pull_secrets {
        let secrets = spec.image_pull_secrets.get_or_insert_default();
        if !secrets.iter().any(|secret| secret.name == *name) {
            secrets.push(LocalObjectReference { name: name.clone() });
        }
    }
    Pod {
        metadata: ObjectMeta {
            name: metadata.name,
            labels: metadata.labels,
            annotations: metadata.annotations,
            ..ObjectMeta::default()
        },
        spec: Some(spec),
        status: None,
    }
}

/// The template over the defaults that all our pods share, with our container taken out.
fn layered(
    spec: PodSpec,
    ours: Container,
    template: &PodTemplateSpec,
) -> (ObjectMeta, PodSpec, Container) {
    let pairs = |pairs: &[(&str, &str)]| {
        Some(
            pairs
                .iter()
                .map(|(key, value)| ((*key).into(), (*value).into()))
                .collect::<BTreeMap<_, _>>(),
        )
    };
    let mut metadata = ObjectMeta {
        // A mesh's proxy would be measured with the server.
        labels: pairs(&[("sidecar.istio.io/inject", "false")]),
        annotations: pairs(&[
            ("linkerd.io/inject", "disabled"),
            ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
            ("karpenter.sh/do-not-disrupt", "true"),
            ("kubectl.kubernetes.io/default-container", &ours.name),
        ]),
        ..ObjectMeta::default()
    };
    metadata.merge_from(template.metadata.clone().unwrap_or_default());
    let mut spec = PodSpec {
        containers: vec![ours],
        // A Service named `vllm` would set VLLM_PORT to a URL, which vLLM refuses.
        enable_service_links: Some(false),
        // A user who names an account wants its token.
        automount_service_account_token: template
            .spec
            .as_ref()
            .is_none_or(|spec| spec.service_account_name.is_none())
            .then_some(false),
        ..spec
    };
    spec.merge_from(template.spec.clone().unwrap_or_default());
    let ours = spec.containers.remove(0);
    (metadata, spec, ours)
}

fn server(namespace: &str, launch: &Launch, own: &OwnImage, token: &str) -> (ObjectMeta, PodSpec) {
    let Launch { id, candidate, .. } = launch;
    let common = &candidate.common;
    let (mut metadata, mut spec, mut container) =
        layered(PodSpec::default(), containers::server(candidate, own), &common.template);
    containers::add_gpus(&mut container, candidate);
    add_volume(&mut spec, &mut container, containers::AGENT_VOLUME, AGENT_FOLDER, scratch(None));
    // The Python engines need far more than a container's 64 MiB.
    add_volume(&mut spec, &mut container, "gpusweep-shm", "/dev/shm", scratch(Some("Memory")));
    if let Some(output) = &common.output {
        add_volume(&mut spec, &mut container, "gpusweep-output", OUTPUT_FOLDER, output.clone());
    }

    let network =
        if spec.host_network == Some(true) { Network::Shared { after: 0 } } else { Network::Own };
    let servers = if id.role == Role::Scout { launch.spread.servers_in(id.index) } else { 1 };
    let gpus = servers * candidate.layout.gpus_per_server();
    let seat = Seat {
        server: id.index,
        host: "0.0.0.0",
        network,
        gpus: if common.spec.carves_cores() {
            GpuSelection::Cores(Vec::new())
        } else {
            GpuSelection::Visible(gpus)
        },
        log_file: common.output.as_ref().map(|_| Path::new(OUTPUT_FOLDER).join(id.log_file())),
    };
    let declared = container.env.take().unwrap_or_default();
    let mut config = candidate.agent_config(seat, &declared);
    config.member = config.member.filter(|_| id.role == Role::Server);
    config.all_declared = container.env_from.is_some();
    // Escaped, so that the kubelet hands each value over as written and the agent expands it once.
    let literal = |(name, value): (&String, &String)| EnvVar {
        name: name.clone(),
        value: Some(value.clone()),
        value_from: None,
    };
    let escaped = |variable: EnvVar| EnvVar {
        value: variable.value.as_deref().map(variables::escape),
        ..variable
    };
    container.env =
        Some(config.variables.iter().map(literal).chain(declared).map(escaped).collect());
    secrets::tell_agent(&mut container, candidate);
    container.command = Some(vec![format!("{AGENT_FOLDER}/gpusweep"), "agent".into()]);
    containers::add_control(
        &mut container,
        control_port(AGENT_PORT, id.index, &spec),
        control::encode_config(&config),
        token,
    );
    let tenant = labels::tenant(namespace, &id.trial, launch.slot());
    affinity::keep_others_away(&mut spec, launch, &tenant);
    let seat_labels =
        [(labels::SLOT.into(), launch.slot().to_string()), (labels::TENANT.into(), tenant)];
    metadata.labels.get_or_insert_default().extend(seat_labels);
    let annotations = metadata.annotations.get_or_insert_default();
    annotations.insert(RESOURCE_ANNOTATION.into(), common.spec.resource.clone());
    if id.role == Role::Server {
        annotations.insert(PORT_ANNOTATION.into(), config.port.to_string());
        if let Placement::On(node) = &launch.placement {
            annotations.insert(NODE_ANNOTATION.into(), node.clone());
        }
    }

    let ladder = common.spec.server.stop.longest().as_secs() as i64;
    spec.termination_grace_period_seconds = spec.termination_grace_period_seconds.max(Some(ladder));
    if id.role == Role::Scout {
        // It stands in for its node's servers with their sidecars, but runs none of them.
        container.resources = Some(containers::whole_trial(&container, &spec, servers));
        (
            container.readiness_probe,
            container.liveness_probe,
            container.startup_probe,
            container.lifecycle,
        ) = (None, None, None, None);
        (spec.containers, spec.init_containers) = (Vec::new(), None);
    }
    spec.containers.insert(0, container);
    spec.init_containers.get_or_insert_default().insert(0, containers::installer(own));
    affinity::place(&mut spec, launch);
    (metadata, spec)
}

/// Mounts a volume, unless the user has mounted something at that path.
fn add_volume(
    spec: &mut PodSpec,
    container: &mut Container,
    name: &str,
    path: &str,
    source: Volume,
) {
    let mounts = container.volume_mounts.get_or_insert_default();
    if !mounts.iter().any(|mount| mount.mount_path.trim_end_matches('/') == path) {
        mounts.push(containers::mount(name, path));
        spec.volumes.get_or_insert_default().push(Volume { name: name.into(), ..source });
    }
}

fn scratch(medium: Option<&str>) -> Volume {
    Volume {
        empty_dir: Some(EmptyDirVolumeSource { medium: medium.map(Into::into), size_limit: None }),
        ..Volume::default()
    }
}

fn client(launch: &Launch, own: &OwnImage, token: &str) -> (ObjectMeta, PodSpec) {
    let Launch { id, candidate, urls, .. } = launch;
    let of_server = candidate.common.template.spec.clone().unwrap_or_default();
    let output = &candidate.common.output;
    let defaults = PodSpec {
        // Lets our user write to the output volume, where its driver supports that.
        security_context: output.as_ref().map(|_| PodSecurityContext {
            fs_group: Some(containers::NOBODY),
            fs_group_change_policy: Some("OnRootMismatch".into()),
            ..PodSecurityContext::default()
        }),
        tolerations: of_server.tolerations,
        image_pull_secrets: of_server.image_pull_secrets,
        termination_grace_period_seconds: Some(5),
        ..PodSpec::default()
    };
    let (metadata, mut spec, mut container) =
        layered(defaults, containers::client(candidate, own), &candidate.variant.client_template);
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
        // The volume may be one that only a single node can mount.
        if spec.affinity.is_none() && spec.node_selector.is_none() {
            affinity::place(&mut spec, launch);
        }
    }
    secrets::tell_client(&mut container, candidate);
    container.command = Some(vec![binary, "client".into()]);
    let records = output.as_ref().map(|_| Path::new(OUTPUT_FOLDER).join(id.records_file()));
    let config =
        control::encode_config(&candidate.client_config(launch.repeat, id.index, urls, records));
    containers::add_control(
        &mut container,
        control_port(CLIENT_PORT, id.index, &spec),
        config,
        token,
    );
    spec.containers.insert(0, container);
    (metadata, spec)
}

fn control_port(base: u32, index: u32, spec: &PodSpec) -> u32 {
    if spec.host_network == Some(true) { base + index } else { base }
}

pub fn container_name(role: Role) -> &'static str {
    if role == Role::Client { CLIENT_CONTAINER } else { SERVER_CONTAINER }
}
