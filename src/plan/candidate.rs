//! What a sweep compares.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use k8s_openapi::api::core::v1::EnvVar;

use super::{
    arguments::Part,
    hardware::Hardware,
    router::RouterPlan,
    variants::{Common, VariantPlan},
};
use crate::api::{
    spec::DeviceRequest,
    status::{Layout, Shape},
    topology::Topology,
};

/// Something one could deploy: a layout, a variant and a matrix cell.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub name: String,
    pub layout: Layout,
    pub topology: Topology,
    pub variant: Arc<VariantPlan>,
    pub router: Option<Arc<RouterPlan>>,
    pub matrix: BTreeMap<String, String>,
    pub common: Arc<Common>,
    /// Changes with the limits that could have failed a trial, and with a request to retry.
    pub retry_key: String,
    /// Set on the small form that is screened, to the GPUs of the whole candidate.
    pub(super) screened_for: Option<u32>,
    /// Made when it is first asked for, as the names of its trials are.
    pub(super) setup_key: OnceLock<String>,
    /// Its place among the matrix cells of its layout and variant.
    pub(super) cell: usize,
    /// Its layout's place in `spec.layouts`, or among the default ones.
    pub(super) layout_index: usize,
    /// The arguments of the server, the layout, its sides, the variant and the matrix, in that order.
    pub(super) parts: Vec<Part>,
    /// The variables that both sides have.
    pub(super) env: Vec<EnvVar>,
}

impl Candidate {
    /// The same servers in another number. A disaggregated layout has each side that many times.
    pub fn with_replicas(&self, replicas: u32) -> Self {
        let own = self.layout.clone();
        let times =
            |side: Shape| Shape { replicas: side.replicas.saturating_mul(replicas), ..side };
        let layout = match own.prefill.zip(own.decode) {
            Some((prefill, decode)) => Layout {
                router: own.router,
                ..Layout::disaggregated(own.name, times(prefill), times(decode))
            },
            None => Layout { replicas, ..own },
        };
        Self { topology: layout.topology(), layout, ..self.clone() }
    }

    pub fn hardware(&self) -> &Hardware {
        &self.variant.hardware
    }

    pub fn devices(&self) -> &DeviceRequest {
        &self.variant.hardware.devices
    }
}
