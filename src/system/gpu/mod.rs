//! GPUs: listing them, reading them, and summing up a window of readings.
//!
//! To add a source of readings, implement `GpuTelemetry` in a file like `nvml`, and try it in
//! `sources`.

mod allocation;
mod amd;
mod history;
mod monitor;
mod nvml;
mod reading;
mod sources;
mod telemetry;
mod visibility;
mod xid;

pub use monitor::{Monitor, Snapshot};
pub use reading::{Reading, mebibytes};
pub use sources::open;
pub use telemetry::ListedGpu;
pub use visibility::{Confinement, confinement, confinement_by_label};
