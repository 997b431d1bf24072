//! What the passes over all sweeps share.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;

use super::{
    caches::Cache, device_classes::Inventories, events::Events, metrics::OperatorMetrics,
    nodes::Nodes, sweep_queue::SweepQueue, trial_store::StoredTrial,
};
use crate::{manifests::OwnImage, output::metrics::Exporter, system::control::ControlClient};

pub struct Context {
    pub client: kube::Client,
    pub image: OwnImage,
    pub caller: ControlClient,
    pub events: Events,
    pub pods: Cache<Pod>,
    pub trials: Cache<StoredTrial>,
    pub nodes: Nodes,
    pub inventories: Inventories,
    pub queue: SweepQueue,
    /// Only the leader reconciles, so a standby exports no sweep.
    pub exporter: Arc<Exporter>,
    pub metrics: OperatorMetrics,
    /// What the installed CRDs lack, if anything.
    pub crd_problem: Mutex<Option<String>>,
}
