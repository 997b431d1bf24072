//! What gpusweep asks of a source of GPU readings.

use super::reading::Reading;
use crate::api::status::GpuDevice;

/// A call to a failing GPU can block for ever.
pub trait GpuTelemetry {
    /// For messages.
    fn name(&self) -> &'static str;

    fn driver_version(&self) -> Option<String>;

    fn list(&self) -> Result<Vec<ListedGpu>, TelemetryError>;

    /// One reading of the GPU that has this index in the list.
    fn read(&self, index: u32) -> Result<Reading, TelemetryError>;

    /// Whether a sampler would get the errors of the GPU that has this index.
    fn reports_errors(&self, index: u32) -> bool;

    /// Opens these GPUs to be read again and again, and starts to collect their errors.
    fn sampler(&self, uuids: &[&str]) -> Result<Box<dyn Sampler + '_>, TelemetryError>;

    /// The message for a failure to list or to open the GPUs.
    fn cannot_list(&self, error: &TelemetryError) -> String {
        format!("{} cannot list the GPUs ({error})", self.name())
    }
}

pub trait Sampler {
    /// `position` is among the UUIDs that the sampler was opened with.
    fn read(&self, position: usize) -> Reading;

    /// The errors since the last call; none if the source cannot report any.
    fn take_errors(&self) -> Option<Vec<GpuError>>;
}

#[derive(Clone, Debug)]
pub struct ListedGpu {
    /// As the vendor's tool, such as nvidia-smi, numbers it.
    pub index: u32,
    /// As ROCm numbers it, or CUDA under `CUDA_DEVICE_ORDER=PCI_BUS_ID`.
    pub bus_index: u32,
    pub device: GpuDevice,
    /// If it is divided by MIG, the slices that this process may use.
    pub slices: Option<Vec<GpuDevice>>,
}

/// An error that the driver reported for a GPU.
pub struct GpuError {
    pub uuid: String,
    pub xid: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct TelemetryError {
    pub message: String,
    /// Whether a GPU has fallen off the bus.
    pub is_gpu_lost: bool,
}
