//! What each of the errors that NVIDIA's driver reports calls for, by NVIDIA's catalogue of XIDs.

use crate::api::status::Reason;

/// None if the point only gets a warning.
pub fn failure_reason(xid: u64) -> Option<Reason> {
    match xid {
        // The application's own faults. If one matters, the server ends and its log says why.
        13 | 31 | 43 | 45 | 68 => None,
        // Errors that the GPU has corrected.
        63 | 92 | 121 => None,
        // The GPU is sound once the application has been started again.
        8 | 11 | 25 | 32 | 69 | 94 => Some(Reason::GpuError),
        _ => Some(Reason::GpuFault),
    }
}
