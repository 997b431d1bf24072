//! The Deployment or LeaderWorkerSet of each server group, and its Service.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{Container, ContainerPort, HTTPGetAction, PodTemplateSpec, Probe},
    apimachinery::pkg::{apis::meta::v1::ObjectMeta, util::intstr::IntOrString},
};
use serde_json::{Value, json};

use super::{Export, Manifests};
use crate::{
    api::topology::{ServerGroup, ServerId},
    manifests::{
        OwnImage, affinity, server_pod,
        template::{add_volume, scratch},
    },
    plan::{Network, ServerSetup},
    protocol::{AgentConfig, GpuSelection, variables},
};

impl Export<'_> {
    /// A workload and a Service for each server group.
    pub fn manifests(&self) -> Manifests {
        let topology = &self.candidate.topology;
        let (mut objects, mut notes) = (Vec::new(), Vec::new());
        for (place, leader) in topology.first_servers().enumerate() {
            let name = match leader.role.is_both() {
                true => self.name.into(),
                false => format!("{}-{place}", self.name),
            };
            objects.extend(Export { name: &name, ..*self }.objects(leader, &mut notes));
        }
        Manifests { objects, notes }
    }

    /// `leader` is its group's first server.
    fn objects(&self, leader: ServerId, notes: &mut Vec<String>) -> [Value; 2] {
        let topology = &self.candidate.topology;
        let (group, template) = (topology.group(leader), self.pod_template(leader, notes));
        let workload = if group.spans_nodes() {
            notes.push("Each replica spans nodes, so the cluster needs LeaderWorkerSet (https://lws.sigs.k8s.io).".into());
            let follower = self.pod_template(topology.server(leader.index + 1), &mut Vec::new());
            self.leader_worker_set(group, template, follower)
        } else {
            self.deployment(group, template)
        };
        [workload, self.service(leader)]
    }

    fn leader_worker_set(
        &self,
        group: &ServerGroup,
        leader: PodTemplateSpec,
        worker: PodTemplateSpec,
    ) -> Value {
        json!({
            "apiVersion": "leaderworkerset.x-k8s.io/v1",
            "kind": "LeaderWorkerSet",
            "metadata": {"name": self.name, "labels": self.labels()},
            "spec": {
                "replicas": group.replicas,
                "leaderWorkerTemplate": {
                    "size": group.nodes,
                    "restartPolicy": "RecreateGroupOnPodRestart",
                    "leaderTemplate": leader,
                    "workerTemplate": worker,
                },
            },
        })
    }

    fn labels(&self) -> BTreeMap<String, String> {
        BTreeMap::from([("app.kubernetes.io/instance".into(), self.name.into())])
    }

    fn deployment(&self, group: &ServerGroup, template: PodTemplateSpec) -> Value {
        let start = self.candidate.common.spec.server.health.timeout.0.as_secs();
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": self.name, "labels": self.labels()},
            "spec": {
                "replicas": group.replicas,
                "selector": {"matchLabels": self.labels()},
                "progressDeadlineSeconds": start.max(600),
                // A surge would wait for ever for GPUs that the old pods hold.
                "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}},
                "template": template,
            },
        })
    }

    fn service(&self, leader: ServerId) -> Value {
        let port = self.candidate.port(leader, Network::Own);
        let mut selector = self.labels();
        selector.extend(
            self.candidate
                .topology
                .group(leader)
                .spans_nodes()
                .then(|| ("leaderworkerset.sigs.k8s.io/worker-index".into(), "0".into())),
        );
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": self.name, "labels": self.labels()},
            "spec": {
                "selector": selector,
                "ports": [{"name": "http", "port": port, "targetPort": port}],
            },
        })
    }

    /// The pods of ranks above 0 differ only in their variables.
    fn pod_template(&self, id: ServerId, notes: &mut Vec<String>) -> PodTemplateSpec {
        let (candidate, group) = (self.candidate, self.candidate.topology.group(id));
        let own = OwnImage::named(self.image);
        // The metadata that comes back is for a measurement: no mesh, and no eviction.
        let (_, mut spec, mut server) = server_pod::base(candidate, id, &own);
        server.image = Some(own.name);
        add_volume(&mut spec, &mut server, "shared-memory", "/dev/shm", scratch(Some("Memory")));
        let setup = ServerSetup {
            server: id,
            host: "0.0.0.0",
            network: Network::Own,
            gpus: GpuSelection::Visible(group.gpus_per_server()),
            log_file: None,
        };
        let mut config = candidate.agent_config(setup, &[]);
        // LeaderWorkerSet puts these first in each container's variables.
        for (ours, theirs) in
            [(variables::LEADER, "LWS_LEADER_ADDRESS"), ("SWEEP_NODE_RANK", "LWS_WORKER_INDEX")]
        {
            config
                .variables
                .extend(group.spans_nodes().then(|| (ours.into(), format!("\0({theirs})"))));
        }
        self.set_command(group, &mut server, &config, notes);
        self.provide_local_files(&mut spec, &mut server, notes);
        if id.is_leader() {
            expose(&mut server, &config);
        }
        spec.containers.insert(0, server);
        if group.spans_nodes() {
            affinity::keep_the_group_apart(&mut spec, self.name);
        }
        // A Deployment allows neither.
        (spec.restart_policy, spec.active_deadline_seconds) = (None, None);
        if spec.host_network == Some(true) && group.replicas > 1 {
            notes.push(format!(
                "With hostNetwork every replica needs port {}, and so a node of its own.",
                config.port
            ));
        }

        let written = candidate.hardware().template.metadata.clone().unwrap_or_default();
        let mut labels = written.labels.unwrap_or_default();
        labels.extend(self.labels());
        let metadata =
            ObjectMeta { labels: Some(labels), annotations: written.annotations, ..<_>::default() };
        let mut template = PodTemplateSpec { metadata: Some(metadata), spec: Some(spec) };
        self.refer_to_a_secret(&mut template, notes);
        template
    }
}

/// Declares the server's port and probes its health route, unless the user's template does.
fn expose(server: &mut Container, config: &AgentConfig) {
    let port = i32::from(config.port);
    let ports = server.ports.get_or_insert_default();
    if !ports.iter().any(|declared| declared.container_port == port) {
        ports.push(ContainerPort { container_port: port, ..ContainerPort::default() });
    }
    server.readiness_probe.get_or_insert(Probe {
        http_get: Some(HTTPGetAction {
            path: Some(config.health_path.clone()),
            port: IntOrString::Int(port),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(5),
        // A busy engine is slow to answer, and taking it out would load the others more.
        timeout_seconds: Some(5),
        ..Probe::default()
    });
}
