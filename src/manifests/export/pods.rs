//! The pods of exported servers, and what a router's pod has in common with them.

use std::time::Duration;

use k8s_openapi::{
    api::{
        core::v1::{Container, ContainerPort, PodSpec, PodTemplateSpec},
        resource::v1::ResourceClaimTemplate,
    },
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde_json::Value;

use super::{
    Export,
    availability::{add_draining, add_probes},
    command::{left_to_kubelet, set_command},
    objects::Workload,
    secrets::refer_to_a_secret,
};
use crate::{
    api::{status::ServerRole, topology::ServerId},
    manifests::{
        OwnImage, affinity, claims, server_pod,
        template::{add_volume, scratch},
    },
    plan::ServerSetup,
    protocol::{AgentConfig, GpuSelection, variables},
};

impl Export<'_> {
    /// The Deployment or LeaderWorkerSet of replicas that are like the one that `leader` leads.
    pub(super) fn servers(
        &self,
        workload: &Workload,
        leader: ServerId,
        notes: &mut Vec<String>,
    ) -> Value {
        let topology = &self.candidate.topology;
        let (group, template) = (topology.group(leader), self.server_pod(workload, leader, notes));
        if !group.spans_nodes() {
            return workload
                .deployment(template, self.candidate.common.spec.server.health.timeout.0);
        }
        notes.push(
            "Replicas span nodes, so the cluster needs LeaderWorkerSet (https://lws.sigs.k8s.io)."
                .into(),
        );
        let follower = self.server_pod(workload, topology.server(leader.index + 1), notes);
        workload.leader_worker_set(group.nodes, template, follower)
    }

    pub(super) fn service(&self, workload: &Workload, leader: ServerId) -> Value {
        let candidate = self.candidate;
        let mut ports = vec![("http", candidate.port(leader, workload.network))];
        // An SGLang decode server asks for a KV cache at the host by which the router knows its owner.
        let kv = ("kv-transfer", candidate.kv_port(leader, workload.network));
        ports.extend((leader.role == ServerRole::Prefill).then_some(kv));
        workload.service(&ports, candidate.topology.group(leader).spans_nodes())
    }

    pub(super) fn claim_template(&self, server: ServerId) -> Option<ResourceClaimTemplate> {
        let count = self.candidate.topology.group(server).gpus_per_server();
        Some(claims::template(self.name, self.candidate.devices().class()?, count))
    }

    /// The pods of ranks above 0 differ only in their variables.
    fn server_pod(
        &self,
        workload: &Workload,
        id: ServerId,
        notes: &mut Vec<String>,
    ) -> PodTemplateSpec {
        let (candidate, group) = (self.candidate, self.candidate.topology.group(id));
        let own = OwnImage::named(self.image);
        // The metadata that comes back is for a measurement: no mesh, and no eviction.
        let (_, mut spec, mut server) = server_pod::base(candidate, id, &own);
        server.image = Some(own.name);
        add_volume(&mut spec, &mut server, "shared-memory", "/dev/shm", scratch(Some("Memory")));
        let setup = ServerSetup {
            server: id,
            host: self.host(),
            network: workload.network,
            gpus: GpuSelection::Visible(group.gpus_per_server()),
            log_file: None,
        };
        let mut config = candidate.agent_config(setup, server.env.as_deref().unwrap_or_default());
        if self.is_ipv6 {
            config.bracket_addresses(&[variables::HOST, variables::ADDRESS]);
        }
        // LeaderWorkerSet puts these first in each container's variables.
        for (ours, theirs) in
            [(variables::LEADER, "LWS_LEADER_ADDRESS"), ("SWEEP_NODE_RANK", "LWS_WORKER_INDEX")]
        {
            let variable = (ours.into(), left_to_kubelet(theirs));
            config.variables.extend(group.spans_nodes().then_some(variable));
        }
        if workload.replicas > 1 && names_its_replica(&server, &config) {
            notes.push("SWEEP_REPLICA is 0 in every pod, since these have no index.".into());
        }
        let is_preset = candidate.variant.preset().is_some();
        set_command(&mut server, &config, is_preset, self.inherited, notes);
        self.provide_local_files(&mut spec, &mut server, notes);
        if id.is_leader() {
            expose(&mut server, &config, candidate.common.spec.server.health.timeout.0);
        }
        if let Some(template) = self.claim_template(id) {
            claims::add(&mut spec, &mut server, &template);
        }
        add_draining(&mut spec, &mut server, self.drain);
        spec.containers.insert(0, server);
        if group.spans_nodes() {
            affinity::keep_the_group_apart(&mut spec, &workload.set_name());
        }
        if spec.host_network == Some(true) && workload.replicas > 1 {
            notes.push(format!(
                "With hostNetwork every replica needs port {}, and so a node of its own.",
                self.candidate.common.spec.server.port
            ));
        }
        template(workload, spec, &candidate.hardware().template, notes)
    }
}

fn names_its_replica(server: &Container, config: &AgentConfig) -> bool {
    let values = server.env.iter().flatten().flat_map(|variable| &variable.value);
    let mut written = config.command.iter().chain(values);
    written.any(|text| text.replace("SWEEP_REPLICAS", "").contains(variables::REPLICA))
}

/// `spec` with the labels and annotations of the template that the user has `written`.
pub(super) fn template(
    workload: &Workload,
    mut spec: PodSpec,
    written: &PodTemplateSpec,
    notes: &mut Vec<String>,
) -> PodTemplateSpec {
    // A Deployment allows neither.
    (spec.restart_policy, spec.active_deadline_seconds) = (None, None);
    let written = written.metadata.clone().unwrap_or_default();
    let mut labels = written.labels.unwrap_or_default();
    labels.extend(workload.labels());
    let metadata =
        ObjectMeta { labels: Some(labels), annotations: written.annotations, ..<_>::default() };
    let mut template = PodTemplateSpec { metadata: Some(metadata), spec: Some(spec) };
    refer_to_a_secret(&workload.secret, &mut template, notes);
    template
}

/// Declares the container's port and probes its health route, unless the user's template does.
pub(super) fn expose(container: &mut Container, config: &AgentConfig, start: Duration) {
    let port = i32::from(config.port);
    let ports = container.ports.get_or_insert_default();
    if !ports.iter().any(|declared| declared.container_port == port) {
        ports.push(ContainerPort { container_port: port, ..ContainerPort::default() });
    }
    add_probes(container, config, start);
}
