//! GPUs through NVML: finding them, reading them, and summing up a window of readings.

mod history;
mod nvml;
mod watch;

pub use nvml::{Found, Reading, open, survey};
pub use watch::{Snapshot, Watch};

pub fn mebibytes(bytes: u64) -> String {
    format!("{} MiB", bytes >> 20)
}
