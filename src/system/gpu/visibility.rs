//! The variables that keep a process to its own GPUs. Pure.

use super::telemetry::ListedGpu;
use crate::api::spec::Vendor;

pub type Confinement = Vec<(&'static str, String)>;

pub fn confinement(vendor: Vendor, gpus: &[ListedGpu]) -> Confinement {
    let label = |gpu: &ListedGpu| match vendor {
        Vendor::Amd if gpu.device.uuid.starts_with("GPU-") => gpu.device.uuid.clone(),
        // Numbers in bus order, because many vLLM releases crash on a UUID in CUDA's variable.
        _ => gpu.bus_index.to_string(),
    };
    let mut variables = confinement_by_label(vendor, &Vec::from_iter(gpus.iter().map(label)));
    variables
        .extend((vendor == Vendor::Nvidia).then(|| ("CUDA_DEVICE_ORDER", "PCI_BUS_ID".into())));
    variables
}

/// Each of a vendor's later variables counts among the GPUs that the first has left.
pub fn confinement_by_label(vendor: Vendor, labels: &[String]) -> Confinement {
    let all_that_are_left =
        Vec::from_iter((0..labels.len()).map(|index| index.to_string())).join(",");
    let values = std::iter::once(labels.join(",")).chain(std::iter::repeat(all_that_are_left));
    vendor.visibility_variables().iter().copied().zip(values).collect()
}
