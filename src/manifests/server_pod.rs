//! The pod of a server, or of a scout.

use std::path::Path;

use k8s_openapi::{
    api::core::v1::{Container, PodSpec, ResourceRequirements},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::{
    OwnImage, affinity, caches, claims,
    containers::{self, AGENT_FOLDER, Amounts, OUTPUT_FOLDER, no_gpus, of_own_image},
    labels::{self, NODE_ANNOTATION, PORT_ANNOTATION, RESOURCE_ANNOTATION},
    queues, resources,
    template::{add_volume, layered, scratch},
};
use crate::{
    api::{status::Sharing, topology::ServerId},
    controller::{Launch, Placement, Role},
    plan::{Candidate, Network, SERVER_CONTAINER, ServerSetup},
    protocol::{CacheConfig, GpuSelection, variables},
    system::control,
};

const CONTROL_PORT: u32 = 17000;

/// A server's pod as the user's template makes it, with its GPUs. Our container is taken out.
pub fn base(
    candidate: &Candidate,
    server: ServerId,
    own: &OwnImage,
) -> (ObjectMeta, PodSpec, Container) {
    let gpus = candidate.topology.group(server).gpus_per_server();
    let ours = container(candidate, server, own);
    let (metadata, spec, mut container) =
        layered(PodSpec::default(), ours, &candidate.hardware().template);
    containers::add_devices(&mut container, candidate.devices(), gpus);
    (metadata, spec, container)
}

pub fn network(candidate: &Candidate) -> Network {
    containers::network(candidate.hardware().template.spec.as_ref())
}

pub fn build(
    namespace: &str,
    sweep: &str,
    launch: &Launch,
    own: &OwnImage,
    token: &str,
) -> (ObjectMeta, PodSpec) {
    let Launch { id, candidate, .. } = launch;
    let (common, topology) = (&candidate.common, &candidate.topology);
    // A scout asks for as much as all the servers of its node.
    let servers: Vec<ServerId> = match id.role {
        Role::Scout => {
            launch.assignment.servers_in(id.index).map(|index| topology.server(index)).collect()
        }
        _ => vec![launch.server()],
    };
    let server = servers.first().copied().unwrap_or(launch.server());
    let (mut metadata, mut spec, mut container) = base(candidate, server, own);
    add_volume(&mut spec, &mut container, containers::AGENT_VOLUME, AGENT_FOLDER, scratch(None));
    // The Python engines need far more than a container's 64 MiB. Under MPS the device plugin mounts its own.
    if launch.sharing != Some(Sharing::Mps) {
        add_volume(&mut spec, &mut container, "gpusweep-shm", "/dev/shm", scratch(Some("Memory")));
    }
    if let Some(output) = &common.output {
        add_volume(&mut spec, &mut container, "gpusweep-output", OUTPUT_FOLDER, output.clone());
    }
    let volumes = caches::mount(namespace, launch, &mut spec, &mut container);

    let network = network(candidate);
    let gpus = servers.iter().map(|server| topology.group(*server).gpus_per_server()).sum();
    let setup = ServerSetup {
        server,
        host: "0.0.0.0",
        network,
        gpus: if candidate.devices().is_cores() {
            GpuSelection::Cores(Vec::new())
        } else {
            GpuSelection::Visible(gpus)
        },
        log_file: common.output.as_ref().map(|_| Path::new(OUTPUT_FOLDER).join(id.log_file())),
    };
    let declared = container.env.take().unwrap_or_default();
    let mut config = candidate.agent_config(setup, &declared);
    config.gpus_are_shared = launch.sharing.is_some();
    config.member = config.member.filter(|_| id.role == Role::Server);
    let caches = config.caches.take().filter(|_| id.role == Role::Server);
    config.caches = caches.map(|caches| CacheConfig { volumes, ..caches });
    containers::run_agent(&mut container, candidate, &mut config, declared);
    containers::add_control(
        &mut container,
        containers::control_port(CONTROL_PORT, id.index, &spec),
        control::encode_config(&config),
        token,
    );
    // A sweep's screening trials share nodes with each other, unless they would then share ports.
    let is_side_by_side = candidate.is_screening()
        && launch.assignment.slots() == 1
        && matches!(network, Network::Own);
    let owner = if is_side_by_side { sweep } else { &id.trial };
    let tenant = labels::tenant(namespace, owner, launch.slot());
    if is_side_by_side {
        affinity::prefer_tenant(&mut spec, &tenant);
    }
    affinity::keep_others_away(&mut spec, launch, &tenant);
    let slot_labels =
        [(labels::SLOT.into(), launch.slot().to_string()), (labels::TENANT.into(), tenant)];
    metadata.labels.get_or_insert_default().extend(slot_labels);
    let annotations = metadata.annotations.get_or_insert_default();
    annotations.insert(RESOURCE_ANNOTATION.into(), candidate.devices().name().into());
    if id.role == Role::Server {
        annotations.insert(PORT_ANNOTATION.into(), config.port.to_string());
        if let Placement::On(node) = &launch.placement {
            annotations.insert(NODE_ANNOTATION.into(), node.clone());
        }
    }

    let stop_seconds = common.spec.server.stop.longest().as_secs() as i64;
    spec.termination_grace_period_seconds =
        spec.termination_grace_period_seconds.max(Some(stop_seconds));
    if id.role == Role::Scout {
        // It reserves room for the servers' sidecars too, but runs none of them.
        let pods = servers.iter().map(|server| base(candidate, *server, own));
        let claims = container.resources.and_then(|own| own.claims);
        container.resources = Some(ResourceRequirements {
            claims,
            ..resources::total(pods.map(|(_, spec, ours)| (ours, spec)))
        });
        (
            container.readiness_probe,
            container.liveness_probe,
            container.startup_probe,
            container.lifecycle,
        ) = (None, None, None, None);
        (spec.containers, spec.init_containers) = (Vec::new(), None);
    }
    if let Some(template) = claims::template_for(sweep, launch) {
        claims::add(&mut spec, &mut container, &template);
    }
    queues::join(&mut metadata, &mut spec, launch);
    spec.containers.insert(0, container);
    spec.init_containers.get_or_insert_default().insert(0, containers::installer(own));
    affinity::place(&mut spec, launch);
    (metadata, spec)
}

fn container(candidate: &Candidate, server: ServerId, own: &OwnImage) -> Container {
    let gpus = candidate.topology.group(server).gpus_per_server();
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
    let mut environment = candidate.environment(server);
    if candidate.may_use_own_address(server) {
        // First, so that the other variables can refer to it.
        environment.insert(0, containers::own_address(variables::ADDRESS));
    }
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
