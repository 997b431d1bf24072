//! A router, and its replicas.
//!
//! One Service for all replicas would choose among them itself, and undo the router's policy. So
//! each has a Service of its own, whose address stays the same when its pod is replaced.

use std::time::Duration;

use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::Value;

use super::{
    Export,
    availability::{add_draining, disruption_budget},
    command::{left_to_kubelet, set_command},
    objects::Workload,
    pods::{expose, template},
};
use crate::{
    api::topology::ServerId,
    manifests::{OwnImage, containers, labels::shortened, router_pod, server_pod},
    plan::{RouterPlan, RouterSetup},
    protocol::variables,
};

/// Leaves room in a Service's name for the role and the index.
const MAX_PREFIX_LENGTH: usize = 50;
/// Selects all the objects of one export.
const PART_OF: &str = "app.kubernetes.io/part-of";

impl Export<'_> {
    /// The Services come first, since a pod is told only of those that exist when it starts.
    pub(super) fn behind(&self, router: &RouterPlan, notes: &mut Vec<String>) -> Vec<Value> {
        let candidate = self.candidate;
        let (mut objects, mut replicas, mut urls) = (Vec::new(), Vec::new(), Vec::new());
        for leader in candidate.topology.leaders() {
            let workload = self.replica(leader);
            let mut service = self.service(&workload, leader);
            // The router judges their health itself, and a busy replica can be late for a probe.
            service["spec"]["publishNotReadyAddresses"] = true.into();
            let mut servers = self.servers(&workload, leader, notes);
            let variable = workload.name.to_uppercase().replace('-', "_") + "_SERVICE_HOST";
            let port = candidate.port(leader, workload.network);
            let host = left_to_kubelet(&variable);
            urls.push(if self.is_ipv6 {
                format!("http://[{host}]:{port}")
            } else {
                format!("http://{host}:{port}")
            });
            for object in [&mut service, &mut servers] {
                object["metadata"]["labels"][PART_OF] = self.name.into();
            }
            objects.push(service);
            replicas.push(servers);
        }
        let workload = Workload {
            name: self.name.into(),
            secret: self.name.into(),
            replicas: 1,
            network: containers::network(router.template.spec.as_ref()),
        };
        let start = candidate.common.spec.server.health.timeout.0 + router.health_timeout.0;
        let pod = self.router_pod(router, &workload, &urls, start, notes);
        let port = ("http", candidate.router_port(workload.network));
        let names =
            Vec::from_iter(candidate.topology.leaders().map(|leader| self.replica(leader).name));
        let mut entry = [
            workload.deployment(pod, start),
            workload.service(&[port], false),
            disruption_budget(self.name, &names),
        ];
        for object in &mut entry {
            object["metadata"]["labels"][PART_OF] = self.name.into();
        }
        notes.push(format!(
            "Send requests to the Service {}, which is the router. If you make the replicas' Services again, restart it.",
            self.name
        ));
        if entry[0].to_string().contains("--disable-retries") {
            notes.push("As in the measurement, the router does not retry and has no circuit breaker. To turn those on, remove its --disable flags.".into());
        }
        objects.into_iter().chain(replicas).chain(entry).collect()
    }

    fn replica(&self, leader: ServerId) -> Workload {
        let prefix = shortened(self.name, MAX_PREFIX_LENGTH);
        let role = if leader.role.is_both() { "replica".into() } else { leader.role.to_string() };
        let group = format!("{prefix}-{role}");
        Workload {
            name: format!("{group}-{}", self.candidate.topology.replica_in_group(leader)),
            secret: group,
            replicas: 1,
            network: server_pod::network(self.candidate),
        }
    }

    fn router_pod(
        &self,
        router: &RouterPlan,
        workload: &Workload,
        urls: &[String],
        start: Duration,
        notes: &mut Vec<String>,
    ) -> PodTemplateSpec {
        let own = OwnImage::named(self.router_image);
        let (_, mut spec, mut container) = router_pod::base(self.candidate, router, &own);
        container.image = Some(own.name);
        // These variables give the Services' addresses, with or without DNS.
        spec.enable_service_links = Some(true);
        let setup = RouterSetup {
            host: self.host(),
            network: workload.network,
            servers_network: server_pod::network(self.candidate),
            urls,
            log_file: None,
        };
        let mut config = self.candidate.router_config(router, setup, &[]);
        if self.is_ipv6 {
            config.bracket_addresses(&[variables::HOST]);
        }
        set_command(&mut container, &config, router.preset().is_some(), &<_>::default(), notes);
        // Here it starts before its replicas are healthy. One that has given up on them starts again.
        expose(&mut container, &config, start);
        add_draining(&mut spec, &mut container, self.drain);
        spec.containers.insert(0, container);
        template(workload, spec, &router.template, notes)
    }
}
