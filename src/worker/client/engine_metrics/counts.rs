//! What an engine counted during a point.

/// A figure is none where the engine keeps no such count.
#[derive(Clone, Copy)]
pub struct EngineCounts {
    /// Those that succeeded.
    pub requests: Option<u64>,
    pub failed: u64,
    pub request_seconds: Option<f64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}
