//! How soon a failed watch is retried.

use std::time::Duration;

/// One to three seconds each time. kube's exponential back-off would leave GPUs idle for up to a
/// minute after an outage.
pub struct ConstantBackoff;

impl Iterator for ConstantBackoff {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        Some(Duration::from_millis(rand::random_range(1000..3000)))
    }
}

impl kube::runtime::utils::Backoff for ConstantBackoff {
    fn reset(&mut self) {}
}
