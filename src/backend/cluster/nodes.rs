//! The operator's view of the cluster's nodes. It is empty if the operator may not read them.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::core::v1::{Node, NodeStatus};
use kube::{
    Api, ResourceExt,
    runtime::{WatchStreamExt, reflector, watcher},
};

use super::{backoff::ConstantBackoff, device_classes::Inventory, eligibility, errors};
use crate::{
    api::{
        spec::{Amount, DeviceRequest, Placement, QueueKind},
        status::Sharing,
    },
    controller::{self, NodePool},
    manifests,
    plan::Hardware,
};

/// How long sweeps wait at start-up for the list. Without it they would spread their replicas wrongly.
const FIRST_LIST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Nodes {
    store: reflector::Store<Node>,
    pub may_be_read: bool,
}

impl Nodes {
    pub async fn watch(client: &kube::Client, may_read_nodes: bool) -> Self {
        let (store, writer) = reflector::store();
        if may_read_nodes {
            let events =
                watcher(Api::all(client.clone()), watcher::Config::default().page_size(100))
                    .modify(drop_unused_fields)
                    .backoff(ConstantBackoff)
                    .reflect(writer);
            tokio::spawn(events.for_each(async |event| {
                if let Err(error) = event {
                    errors::log("cannot watch the nodes, and will try again", &error);
                }
            }));
            let _ = tokio::time::timeout(FIRST_LIST_TIMEOUT, store.wait_until_ready()).await;
        }
        Self { store, may_be_read: may_read_nodes }
    }

    /// Without what other sweeps are doing there.
    pub fn pool(
        &self,
        hardware: &Hardware,
        placement: &Placement,
        inventory: Option<&Inventory>,
    ) -> NodePool {
        let pool =
            pool(self.store.state().iter().map(|node| &**node), hardware, placement, inventory);
        NodePool { is_known: pool.is_known && self.may_be_read, ..pool }
    }

    pub fn is_ready(&self, name: &str) -> bool {
        let node = self.store.get(&reflector::ObjectRef::new(name));
        let mut conditions = node
            .iter()
            .flat_map(|node| &node.status)
            .flat_map(|status| &status.conditions)
            .flatten();
        conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
    }
}

/// The nodes that have the sweep's devices, and that its servers' template allows. `inventory` is
/// that of its device class, if it has one that could be counted.
pub fn pool<'a>(
    all: impl Iterator<Item = &'a Node> + Clone,
    hardware: &Hardware,
    placement: &Placement,
    inventory: Option<&Inventory>,
) -> NodePool {
    let (devices, mut pod) =
        (&hardware.devices, hardware.template.spec.clone().unwrap_or_default());
    eligibility::tolerate_resource(&mut pod, devices.name());
    // A flavor may add any toleration when Kueue admits the pod.
    if placement.queue.as_ref().is_some_and(|queue| queue.kind == QueueKind::Kueue) {
        let taints =
            all.clone().flat_map(|node| &node.spec).flat_map(|spec| spec.taints.iter().flatten());
        let keys = BTreeSet::from_iter(
            taints.map(|taint| &taint.key).filter(|key| !key.starts_with("node.kubernetes.io/")),
        );
        keys.into_iter().for_each(|key| eligibility::tolerate_resource(&mut pod, key));
    }
    let is_cordoned =
        |node: &Node| node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true));
    let schedulable =
        all.clone().filter(|node| !is_cordoned(node)).map(ResourceExt::name_any).collect();
    let described = |node: &Node| {
        let own = match devices {
            DeviceRequest::Class(_) => {
                let own = inventory?.get(&node.name_any())?;
                controller::Node {
                    gpus: own.ids.len() as u32,
                    gpu_model: own.model.clone(),
                    sharing: None,
                }
            }
            DeviceRequest::Cores => {
                controller::Node { gpus: offered(node, devices)?, ..Default::default() }
            }
            DeviceRequest::ExtendedResource(_) => controller::Node {
                gpus: offered(node, devices)?,
                gpu_model: model(node.labels()),
                sharing: sharing(node.labels()),
            },
        };
        eligibility::ineligibility_reason(node, &pod).is_none().then(|| (node.name_any(), own))
    };
    let nodes: BTreeMap<String, controller::Node> = all.filter_map(described).collect();
    let of_nodes =
        nodes.values().map(|node| node.sharing).reduce(|all, next| all.filter(|_| all == next));
    // There may be no node to read, so what the sweep asks for counts too.
    let asked = pod.node_selector.as_ref().and_then(sharing).filter(|_| !devices.is_cores());
    let by_name = devices.name().ends_with(".shared").then_some(Sharing::TimeSlicing);
    NodePool {
        is_known: devices.class().is_none() || inventory.is_some(),
        sharing: of_nodes.flatten().or(asked).or(by_name),
        nodes,
        schedulable,
        ..NodePool::default()
    }
}

fn offered(node: &Node, devices: &DeviceRequest) -> Option<u32> {
    let amount = node.status.as_ref()?.allocatable.as_ref()?.get(devices.name())?;
    u32::try_from(Amount::parse(&amount.0).ok()?.units()).ok().filter(|gpus| *gpus > 0)
}

/// Drops what is not used. A node's list of images alone can be tens of kilobytes.
fn drop_unused_fields(node: &mut Node) {
    (node.metadata.managed_fields, node.metadata.annotations) = (None, None);
    node.status = node.status.take().map(|status| NodeStatus {
        allocatable: status.allocatable,
        conditions: status.conditions,
        ..NodeStatus::default()
    });
}

/// From the labels of NVIDIA's GPU feature discovery, or of AMD's node labeller.
fn model(labels: &BTreeMap<String, String>) -> Option<String> {
    let name = labels.get("nvidia.com/gpu.product").or(labels.get("amd.com/gpu.product-name"))?;
    Some(name.trim_end_matches("-SHARED").replace(['-', '_'], " "))
}

/// From the labels of NVIDIA's GPU feature discovery, or of GKE.
fn sharing(labels: &BTreeMap<String, String>) -> Option<Sharing> {
    let label = |name: &str| labels.get(name).map_or("", String::as_str);
    let strategies =
        ["nvidia.com/gpu.sharing-strategy", "cloud.google.com/gke-gpu-sharing-strategy"].map(label);
    let is_sliced = strategies.iter().any(|own| ["time-slicing", "time-sharing"].contains(own))
        || label("nvidia.com/gpu.replicas").parse().is_ok_and(|count: u32| count > 1)
        || label("nvidia.com/gpu.product").ends_with("-SHARED");
    if strategies.contains(&"mps") {
        Some(Sharing::Mps)
    } else {
        is_sliced.then_some(Sharing::TimeSlicing)
    }
}

/// Records another sweep's pod in `pool`, if it competes for these devices or for their nodes.
pub fn add_competing_pod(
    pool: &mut NodePool,
    pod: &Pod,
    devices: &DeviceRequest,
    placement: &Placement,
) {
    let annotation = |name: &str| pod.annotations().get(name);
    let Some(resource) = annotation(manifests::RESOURCE_ANNOTATION)
        .filter(|_| pod.metadata.deletion_timestamp.is_none())
    else {
        return;
    };
    let same_gpus = *resource == devices.name();
    match pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()) {
        // Only servers count. If scouts did, two sweeps that each hold some of their nodes would
        // wait for each other for ever.
        Some(node) => {
            pool.occupied.extend((!placement.share_nodes).then(|| node.clone()));
            pool.used_by_others |= (same_gpus || !placement.share_nodes)
                && annotation(manifests::PORT_ANNOTATION).is_some()
        }
        None => pool
            .claimed
            .extend(annotation(manifests::NODE_ANNOTATION).filter(|_| same_gpus).cloned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::tests::planned;

    #[test]
    fn only_nodes_that_the_servers_may_use_count_and_their_labels_describe_them() {
        let (store, mut writer) = reflector::store();
        for (name, gpus, labels, taint) in [
            (
                "whole",
                "8",
                json!({"pool": "a", "nvidia.com/gpu.product": "NVIDIA-H100"}),
                "nvidia.com/gpu",
            ),
            (
                "sliced",
                "32",
                json!({"pool": "a", "nvidia.com/gpu.replicas": "4"}),
                "nvidia.com/gpu",
            ),
            (
                "gke",
                "16",
                json!({"pool": "a", "cloud.google.com/gke-gpu-sharing-strategy": "mps"}),
                "nvidia.com/gpu",
            ),
            ("empty", "0", json!({"pool": "a"}), "nvidia.com/gpu"),
            ("elsewhere", "16", json!({"pool": "b"}), "nvidia.com/gpu"),
            ("reserved", "16", json!({"pool": "a"}), "team"),
        ] {
            let node = json!({
                "metadata": {"name": name, "labels": labels},
                "spec": {"taints": [{"key": taint, "effect": "NoSchedule"}]},
                "status": {"allocatable": {"nvidia.com/gpu": gpus}},
            });
            writer
                .apply_watcher_event(&watcher::Event::Apply(serde_json::from_value(node).unwrap()));
        }
        let plan = planned(
            "gpus: 8, server: {engine: simulated, podTemplate: {spec: {nodeSelector: {pool: a}}}}",
        );
        let eligible = Nodes { store, may_be_read: true }.pool(
            plan.unwrap().trial(0, 0).candidate.hardware(),
            &Placement::default(),
            None,
        );
        assert_eq!(eligible.sharing, None);
        let described: Vec<_> = eligible
            .nodes
            .into_iter()
            .map(|(name, node)| json!([name, node.gpus, node.gpu_model, node.sharing]))
            .collect();
        assert_eq!(
            json!(described),
            json!([
                ["gke", 16, null, "Mps"],
                ["sliced", 32, null, "TimeSlicing"],
                ["whole", 8, "NVIDIA H100", null]
            ])
        );
    }
}
