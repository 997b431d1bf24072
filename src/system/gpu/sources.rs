//! Chooses this machine's source of GPU readings.

use super::{nvml, telemetry::GpuTelemetry};

/// The source that works here, or why there is none.
pub fn open() -> Result<Box<dyn GpuTelemetry>, String> {
    Ok(Box::new(nvml::open()?))
}
