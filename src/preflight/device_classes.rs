//! Lets the checks of nodes and quotas count claimed devices as they count an extended resource.

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::{
    api::{
        core::v1::{Node, PodSpec},
        resource::v1::ResourceClaim,
    },
    apimachinery::pkg::api::resource::Quantity,
};
use kube::{Api, ResourceExt, api::ListParams};

use super::{
    findings::{Findings, Outcome},
    nodes::Usage,
};
use crate::{
    api::spec::SweepSpec,
    backend::cluster::{
        access::{CallError, Connection},
        device_classes::{self, Inventory, InventoryError},
    },
};

/// How a ResourceQuota names the devices of a class, after the class's name.
pub const QUOTA_SUFFIX: &str = ".deviceclass.resource.k8s.io/devices";

/// By class, for those that could be counted.
pub struct Inventories(pub BTreeMap<String, Inventory>);

impl Inventories {
    pub async fn read(connection: &Connection, spec: &SweepSpec, findings: &mut Findings) -> Self {
        let mut all = BTreeMap::new();
        for class in spec.all_devices().iter().filter_map(|devices| devices.class()) {
            let asked = async { Ok(device_classes::inventory(&connection.client, class).await) };
            let result = match connection
                .call(asked)
                .await
                .unwrap_or_else(|error| Err(InventoryError::Unknown(error.message)))
            {
                Ok(found) => {
                    let count: usize = found.values().map(|own| own.ids.len()).sum();
                    let message = format!("class {class} has {count} on {} node(s)", found.len());
                    all.insert(class.to_owned(), found);
                    (Outcome::Ok, message)
                }
                Err(InventoryError::Missing(why)) => (Outcome::Failed, why),
                Err(InventoryError::Unknown(why)) => (Outcome::Unchecked, why),
            };
            findings.add("devices", result);
        }
        Self(all)
    }

    pub fn add_to_nodes(&self, nodes: &mut [Node]) {
        for (class, inventory) in &self.0 {
            for node in &mut *nodes {
                let count = inventory.get(&node.name_any()).map_or(0, |own| own.ids.len());
                let allocatable =
                    node.status.get_or_insert_default().allocatable.get_or_insert_default();
                allocatable.insert(format!("{class}{QUOTA_SUFFIX}"), Quantity(count.to_string()));
            }
        }
    }

    /// Adds the devices that claims have been allocated.
    pub async fn add_to_usage(
        &self,
        connection: &Connection,
        mut usage: Usage,
    ) -> Result<Usage, CallError> {
        if self.0.is_empty() {
            return Ok(usage);
        }
        let mut allocated = HashSet::new();
        let note = |claim: ResourceClaim| {
            let results = claim.status.and_then(|status| status.allocation?.devices?.results);
            let exclusive =
                results.into_iter().flatten().filter(|own| own.admin_access != Some(true));
            allocated
                .extend(exclusive.map(|own| format!("{}/{}/{}", own.driver, own.pool, own.device)));
        };
        connection
            .for_each(&Api::all(connection.client.clone()), ListParams::default().limit(500), note)
            .await?;
        for (class, inventory) in &self.0 {
            for (node, own) in inventory {
                let count = own.ids.iter().filter(|id| allocated.contains(*id)).count() as u64;
                usage
                    .entry(node.clone())
                    .or_default()
                    .0
                    .insert(format!("{class}{QUOTA_SUFFIX}"), count * 1000);
            }
        }
        Ok(usage)
    }
}

pub fn add_to_pod(pod: &mut PodSpec, class: &str, count: u32) {
    for container in pod.containers.iter_mut().take(1) {
        let requests = container.resources.get_or_insert_default().requests.get_or_insert_default();
        requests.insert(format!("{class}{QUOTA_SUFFIX}"), Quantity(count.to_string()));
    }
}
