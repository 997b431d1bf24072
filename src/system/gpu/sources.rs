//! Chooses the source of GPU readings.

use super::{amd, nvml, telemetry::GpuTelemetry};
use crate::api::spec::Vendor;

/// The vendor's source, or why it does not work here.
pub fn open(vendor: Vendor) -> Result<Box<dyn GpuTelemetry>, String> {
    Ok(match vendor {
        Vendor::Nvidia => Box::new(nvml::open()?),
        Vendor::Amd => Box::new(amd::open()?),
    })
}
