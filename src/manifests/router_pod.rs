//! The pod of a router.

use std::path::Path;

use k8s_openapi::{
    api::core::v1::{Container, PodSpec, ResourceRequirements},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};

use super::{
    OwnImage, affinity,
    containers::{self, AGENT_FOLDER, OUTPUT_FOLDER, amounts, no_gpus, of_own_image},
    labels::PORT_ANNOTATION,
    server_pod,
    template::{add_volume, layered, scratch},
};
use crate::{
    controller::Launch,
    plan::{Candidate, ROUTER_CONTAINER, RouterPlan, RouterSetup},
    system::control,
};

/// Below those of the servers, in case they share a node's network.
const CONTROL_PORT: u32 = 16999;

/// A router's pod as the user's template makes it. Our container is taken out.
///
/// It has no CPU limit, since a throttled router would add its own delays to the servers' latency.
pub fn base(
    candidate: &Candidate,
    router: &RouterPlan,
    own: &OwnImage,
) -> (ObjectMeta, PodSpec, Container) {
    let of_server = candidate.hardware().template.spec.clone().unwrap_or_default();
    let defaults = PodSpec {
        tolerations: of_server.tolerations,
        image_pull_secrets: of_server.image_pull_secrets,
        ..PodSpec::default()
    };
    let image = match &router.image {
        Some(image) => Container {
            name: ROUTER_CONTAINER.into(),
            image: Some(image.clone()),
            ..Container::default()
        },
        None => of_own_image(ROUTER_CONTAINER, own),
    };
    let mut environment = router.environment();
    environment.retain(|variable| variable.name != no_gpus().name);
    environment.push(no_gpus());
    let requests = amounts(&[("cpu", containers::cpu_request(candidate)), ("memory", "256Mi")]);
    let ours = Container {
        env: Some(environment),
        resources: Some(ResourceRequirements { requests, limits: None, claims: None }),
        ..image
    };
    layered(defaults, ours, &router.template)
}

pub fn build(
    launch: &Launch,
    router: &RouterPlan,
    own: &OwnImage,
    token: &str,
) -> (ObjectMeta, PodSpec) {
    let Launch { id, candidate, urls, .. } = launch;
    let (mut metadata, mut spec, mut container) = base(candidate, router, own);
    add_volume(&mut spec, &mut container, containers::AGENT_VOLUME, AGENT_FOLDER, scratch(None));
    let output = &candidate.common.output;
    if let Some(output) = output {
        add_volume(&mut spec, &mut container, "gpusweep-output", OUTPUT_FOLDER, output.clone());
        spec.security_context = spec.security_context.or(containers::output_access(candidate));
    }
    match output {
        _ if spec.affinity.is_some() || spec.node_selector.is_some() => {}
        // The volume may be one that only a single node can mount.
        Some(_) => affinity::follow_servers(&mut spec, launch),
        // That node has the servers' image, which is the router's by default.
        None => affinity::prefer(&mut spec, launch),
    }
    let setup = RouterSetup {
        host: "0.0.0.0",
        network: containers::network(Some(&spec)),
        servers_network: server_pod::network(candidate),
        urls,
        log_file: output.as_ref().map(|_| Path::new(OUTPUT_FOLDER).join(id.log_file())),
    };
    let declared = container.env.take().unwrap_or_default();
    let mut config = candidate.router_config(router, setup, &declared);
    containers::run_agent(&mut container, candidate, &mut config, declared);
    containers::add_control(&mut container, CONTROL_PORT, control::encode_config(&config), token);
    let annotations = metadata.annotations.get_or_insert_default();
    annotations.insert(PORT_ANNOTATION.into(), config.port.to_string());
    let stop_seconds = router.stop.longest().as_secs() as i64;
    spec.termination_grace_period_seconds =
        spec.termination_grace_period_seconds.max(Some(stop_seconds));
    spec.containers.insert(0, container);
    spec.init_containers.get_or_insert_default().insert(0, containers::installer(own));
    (metadata, spec)
}
