//! Counts the devices of a class on each node, from the ResourceSlices that their drivers publish.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::resource::v1::{Device, DeviceClass, ResourceSlice};
use kube::{Api, Client, api::ListParams};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::api::spec::Amount;

pub const NO_API: &str = "the cluster does not serve resource.k8s.io/v1, which deviceClass needs; use Kubernetes 1.34 or newer, or `resource`";
/// How long the operator keeps a count. Devices come and go only with their nodes.
const MAX_AGE: Duration = Duration::from_secs(15);

/// By node.
pub type Inventory = BTreeMap<String, NodeDevices>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeDevices {
    /// Each as `driver/pool/device`.
    pub ids: Vec<String>,
    pub model: Option<String>,
    pub memory_bytes: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum InventoryError {
    /// No pod can get such a device.
    #[error("{0}")]
    Missing(String),
    #[error("{0}")]
    Unknown(String),
}

pub async fn inventory(client: &Client, class: &str) -> Result<Inventory, InventoryError> {
    let failed = |error: kube::Error| match error {
        kube::Error::Api(status) if status.code == 404 => InventoryError::Missing(NO_API.into()),
        kube::Error::Api(status) => InventoryError::Unknown(status.message),
        error => InventoryError::Unknown(error.to_string()),
    };
    let slices = Api::<ResourceSlice>::all(client.clone())
        .list(&ListParams::default())
        .await
        .map_err(failed)?;
    let found = Api::<DeviceClass>::all(client.clone()).get_opt(class).await.map_err(failed)?;
    let missing = || InventoryError::Missing(format!("there is no DeviceClass {class}"));
    count(&found.ok_or_else(missing)?, &slices.items).map_err(|why| {
        InventoryError::Unknown(format!(
            "cannot evaluate the selectors of DeviceClass {class}: {why}"
        ))
    })
}

fn count(class: &DeviceClass, slices: &[ResourceSlice]) -> Result<Inventory, String> {
    let expressions = class.spec.selectors.iter().flatten().filter_map(|own| own.cel.as_ref());
    let selectors: Vec<cel::Program> = expressions
        .map(|own| cel::Program::compile(&own.expression))
        .collect::<Result<_, _>>()
        .map_err(|error| error.to_string())?;
    // While a driver replaces a pool's slices, only those of the newest generation count.
    let mut newest = HashMap::new();
    for spec in slices.iter().map(|slice| &slice.spec) {
        let generation =
            newest.entry((&spec.driver, &spec.pool.name)).or_insert(spec.pool.generation);
        *generation = spec.pool.generation.max(*generation);
    }
    let (mut inventory, functions) = (Inventory::new(), cel::Context::default());
    for spec in slices.iter().map(|slice| &slice.spec) {
        let is_current =
            newest.get(&(&spec.driver, &spec.pool.name)) == Some(&spec.pool.generation);
        for device in spec.devices.iter().flatten().filter(|_| is_current) {
            let Some(node) = spec.node_name.as_ref().or(device.node_name.as_ref()) else {
                continue;
            };
            let attributes = attributes(&spec.driver, device);
            let mut context = functions.new_inner_scope();
            context
                .add_variable("device", json!({"driver": spec.driver, "attributes": attributes}))
                .map_err(|error| error.to_string())?;
            let mut verdicts = selectors.iter().map(|selector| selector.execute(&context));
            match verdicts.find(|verdict| *verdict != Ok(cel::Value::Bool(true))) {
                Some(Err(error)) => return Err(error.to_string()),
                Some(Ok(_)) => continue,
                None => {}
            }
            let own = inventory.entry(node.clone()).or_default();
            own.ids.push(format!("{}/{}/{}", spec.driver, spec.pool.name, device.name));
            own.model = attributes[&spec.driver]["productName"].as_str().map(Into::into);
            let memory = device.capacity.as_ref().and_then(|all| all.get("memory"));
            own.memory_bytes =
                memory.and_then(|own| Some(Amount::parse(&own.value.0).ok()?.units()));
        }
    }
    Ok(inventory)
}

/// By domain and name, as a selector sees them. A name with no domain has that of its driver.
fn attributes(driver: &str, device: &Device) -> Value {
    let mut all = json!({driver: {}});
    for (name, own) in device.attributes.iter().flatten() {
        let (domain, name) = name.split_once('/').unwrap_or((driver, name));
        let values = [json!(own.string), json!(own.bool), json!(own.int), json!(own.version)];
        all[domain][name] = values.into_iter().find(|value| !value.is_null()).unwrap_or_default();
    }
    all
}

/// When a class was counted, and the count if that worked.
type Counted = (Instant, Option<Arc<Inventory>>);

/// The operator's counts, by class. Only a sweep that has a class causes one, so other clusters get no such call.
#[derive(Default)]
pub struct Inventories(Mutex<HashMap<String, Counted>>);

impl Inventories {
    pub async fn refresh(&self, client: &Client, class: &str) {
        if self.0.lock().get(class).is_none_or(|(read, _)| read.elapsed() > MAX_AGE) {
            let found = inventory(client, class).await;
            let found = found.inspect_err(|why| {
                tracing::warn!("cannot count the devices of class {class}: {why}")
            });
            let count = match found {
                Ok(new) => Some(Arc::new(new)),
                Err(InventoryError::Unknown(_)) => self.get(class),
                Err(InventoryError::Missing(_)) => None,
            };
            self.0.lock().insert(class.into(), (Instant::now(), count));
        }
    }

    pub fn get(&self, class: &str) -> Option<Arc<Inventory>> {
        self.0.lock().get(class)?.1.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_counts_the_current_devices_that_its_selectors_match() {
        let device = |name: &str, kind: &str| {
            json!({"name": name, "capacity": {"memory": {"value": "80Gi"}},
"attributes": {"type": {"string": kind}, "productName": {"string": "H100"}}})
        };
        let slice = |driver: &str, generation: u32, devices: Value| {
            let pool = json!({"name": "a", "generation": generation, "resourceSliceCount": 1});
            serde_json::from_value(json!({"spec": {"driver": driver, "nodeName": "a", "pool": pool, "devices": devices}})).unwrap()
        };
        let slices = [
            slice("gpu.nvidia.com", 1, json!([device("old", "gpu")])),
            slice(
                "gpu.nvidia.com",
                2,
                json!([device("0", "gpu"), device("1", "mig"), device("2", "gpu")]),
            ),
            slice("nic.example.com", 7, json!([{"name": "nic"}])),
        ];
        let counted = |expression: &str| {
            let class = json!({"spec": {"selectors": [{"cel": {"expression": expression}}]}});
            count(&serde_json::from_value(class).unwrap(), &slices)
        };
        let whole = counted(
            "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'",
        );
        let ids = vec!["gpu.nvidia.com/a/0".into(), "gpu.nvidia.com/a/2".into()];
        let expected =
            NodeDevices { ids, model: Some("H100".into()), memory_bytes: Some(80 << 30) };
        assert_eq!(whole, Ok([("a".into(), expected)].into()));
        assert_eq!(counted("device.driver == 'other'"), Ok(Inventory::new()));
        assert!(
            counted("device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('1Gi'))")
                .is_err()
        );
    }
}
