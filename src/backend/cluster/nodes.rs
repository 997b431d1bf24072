//! The operator's view of the cluster's nodes. It is empty if the operator may not read them.

use std::{collections::BTreeMap, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::core::v1::{Node, NodeStatus};
use kube::{
    Api, ResourceExt,
    runtime::{WatchStreamExt, reflector, watcher},
};

use super::{backoff::ConstantBackoff, eligibility, errors};
use crate::{
    api::spec::{Amount, DeviceRequest, Placement},
    controller::{self, NodePool},
    manifests,
    plan::Hardware,
};

/// How long sweeps wait at start-up for the list. Without it they would spread their replicas wrongly.
const FIRST_LIST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Nodes(reflector::Store<Node>);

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
        Self(store)
    }

    pub fn eligible(&self, hardware: &Hardware) -> BTreeMap<String, controller::Node> {
        eligible(self.0.state().iter().map(|node| &**node), hardware)
    }

    pub fn is_ready(&self, name: &str) -> bool {
        let node = self.0.get(&reflector::ObjectRef::new(name));
        let mut conditions = node
            .iter()
            .flat_map(|node| &node.status)
            .flat_map(|status| &status.conditions)
            .flatten();
        conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
    }
}

/// The nodes that have the sweep's resource, and that its servers' template allows.
pub fn eligible<'a>(
    all: impl Iterator<Item = &'a Node>,
    hardware: &Hardware,
) -> BTreeMap<String, controller::Node> {
    let mut pod = hardware.template.spec.clone().unwrap_or_default();
    eligibility::tolerate_resource(&mut pod, hardware.devices.resource());
    let described = |node: &Node| {
        let offered =
            node.status.as_ref()?.allocatable.as_ref()?.get(hardware.devices.resource())?;
        let gpus =
            u32::try_from(Amount::parse(&offered.0).ok()?.units()).ok().filter(|gpus| *gpus > 0)?;
        eligibility::ineligibility_reason(node, &pod)
            .is_none()
            .then(|| (node.name_any(), describe(node, gpus, hardware)))
    };
    all.filter_map(described).collect()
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

/// From the labels of NVIDIA's GPU feature discovery.
fn describe(node: &Node, gpus: u32, hardware: &Hardware) -> controller::Node {
    let label = |name: &str| node.labels().get(name).filter(|_| !hardware.devices.is_cores());
    let product = label("nvidia.com/gpu.product");
    let slices = label("nvidia.com/gpu.replicas").and_then(|count| count.parse::<u32>().ok());
    controller::Node {
        gpus,
        gpu_model: product.map(|name| name.trim_end_matches("-SHARED").replace('-', " ")),
        gpus_shared: slices > Some(1) || product.is_some_and(|name| name.ends_with("-SHARED")),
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
    let same_gpus = *resource == devices.resource();
    match pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()) {
        // Only servers count. If scouts did, two sweeps that each hold some of their nodes would
        // wait for each other for ever.
        Some(_) => {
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
        let eligible =
            Nodes(store).eligible(plan.unwrap().trial(0, 0).candidate.hardware()).into_iter();
        let described: Vec<_> = eligible
            .map(|(name, node)| json!([name, node.gpus, node.gpu_model, node.gpus_shared]))
            .collect();
        assert_eq!(
            json!(described),
            json!([["sliced", 32, null, true], ["whole", 8, "NVIDIA H100", false]])
        );
    }
}
