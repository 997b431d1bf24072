//! Makes one group of an attempt's servers, which Kueue, Volcano or KAI admits whole or not at all.
//!
//! Clients and routers stay outside it. They take no GPU, and need their servers' addresses to start.

use std::collections::BTreeSet;

use k8s_openapi::{
    api::core::v1::{PodSchedulingGate, PodSpec},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::json;

use super::labels;
use crate::{
    api::spec::{Queue, QueueKind},
    controller::{Launch, Role},
};

/// Kueue takes this off a pod when it admits it.
pub const KUEUE_GATE: &str = "kueue.x-k8s.io/admission";
/// On a server's pod: the kind of its queue.
pub const KIND_ANNOTATION: &str = "gpusweep.dev/queue-kind";
/// The most sets of equal pods in a Workload, before Kueue 0.19.
const MAX_KUEUE_ROLES: usize = 10;

/// What stands for a group of pods. Kueue makes its own, and we make the others.
pub fn group_resource(kind: QueueKind) -> ApiResource {
    let (group, version, kind) = match kind {
        QueueKind::Kueue => ("kueue.x-k8s.io", "v1beta2", "Workload"),
        QueueKind::Volcano => ("scheduling.volcano.sh", "v1beta1", "PodGroup"),
        QueueKind::Kai => ("scheduling.run.ai", "v2alpha2", "PodGroup"),
    };
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

pub fn queue_resource(kind: QueueKind) -> ApiResource {
    let (group, version, kind) = match kind {
        QueueKind::Kueue => ("kueue.x-k8s.io", "v1beta2", "LocalQueue"),
        QueueKind::Volcano => ("scheduling.volcano.sh", "v1beta1", "Queue"),
        QueueKind::Kai => ("scheduling.run.ai", "v2", "Queue"),
    };
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

pub fn queue_of(launch: &Launch) -> Option<&Queue> {
    let queue = launch.candidate.common.spec.placement.queue.as_ref();
    queue.filter(|_| launch.id.role == Role::Server)
}

/// It must exist before the pod. Otherwise these schedulers put each pod in a group of its own.
pub fn pod_group(sweep: &str, launch: &Launch) -> Option<DynamicObject> {
    let Launch { id, candidate, .. } = launch;
    let queue = queue_of(launch).filter(|queue| queue.kind.is_scheduler())?;
    let mut spec = json!({"minMember": candidate.topology.server_count(), "queue": queue.name});
    let template = candidate.hardware().template.spec.as_ref();
    if let Some(class) = template.and_then(|pod| pod.priority_class_name.as_ref()) {
        spec["priorityClassName"] = json!(class);
    }
    let name = labels::attempt_name(&id.trial, id.attempt);
    let mut group =
        DynamicObject::new(&name, &group_resource(queue.kind)).data(json!({"spec": spec}));
    group.metadata.labels = Some(labels::of_attempt(sweep, id));
    Some(group)
}

pub(super) fn join(metadata: &mut ObjectMeta, spec: &mut PodSpec, launch: &Launch) {
    let Some(Queue { kind, name }) = queue_of(launch) else { return };
    let group = labels::attempt_name(&launch.id.trial, launch.id.attempt);
    let (own_labels, mut annotations) = match kind {
        QueueKind::Kueue => {
            // Kueue adds it too. With ours, a Kueue that ignores this namespace cannot be bypassed.
            let gates = spec.scheduling_gates.get_or_insert_default();
            gates.push(PodSchedulingGate { name: KUEUE_GATE.into() });
            let own = vec![
                ("kueue.x-k8s.io/queue-name", name.clone()),
                ("kueue.x-k8s.io/pod-group-name", group),
            ];
            (own, kueue_annotations(launch))
        }
        QueueKind::Volcano => {
            spec.scheduler_name.get_or_insert("volcano".into());
            (Vec::new(), vec![("scheduling.k8s.io/group-name", group)])
        }
        QueueKind::Kai => {
            spec.scheduler_name.get_or_insert("kai-scheduler".into());
            let own =
                vec![("pod-group-name", group), ("kai.scheduler/skip-podgrouper", "true".into())];
            (vec![("kai.scheduler/queue", name.clone())], own)
        }
    };
    annotations.push((KIND_ANNOTATION, kind.to_string()));
    let owned = |(key, value): (&str, String)| (key.to_owned(), value);
    metadata.labels.get_or_insert_default().extend(own_labels.into_iter().map(owned));
    metadata.annotations.get_or_insert_default().extend(annotations.into_iter().map(owned));
}

/// Kueue keeps each role on one node, so the servers of one side in one slot are a role. If that makes
/// too many, each side is one role, and only pod affinity keeps a slot together.
fn kueue_annotations(launch: &Launch) -> Vec<(&'static str, String)> {
    let (topology, server) = (&launch.candidate.topology, launch.server());
    let roles =
        topology.servers().map(|own| (launch.assignment.slot_of(own), own.role.to_string()));
    let has_slots = BTreeSet::from_iter(roles).len() <= MAX_KUEUE_ROLES;
    let role = if has_slots {
        format!("{}-{}", server.role, launch.slot())
    } else {
        server.role.to_string()
    };
    let mut annotations = vec![
        ("kueue.x-k8s.io/pod-group-total-count", topology.server_count().to_string()),
        ("kueue.x-k8s.io/role-hash", role),
        // Otherwise a failed pod would keep the group's quota until another took its place.
        ("kueue.x-k8s.io/retriable-in-group", "false".into()),
    ];
    // Kueue's topology does not count claimed devices.
    let has_topology =
        has_slots && launch.asks_for_topology && launch.candidate.devices().class().is_none();
    annotations.extend(
        has_topology
            .then(|| ("kueue.x-k8s.io/podset-required-topology", "kubernetes.io/hostname".into())),
    );
    annotations
}
