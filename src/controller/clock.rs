//! Arithmetic on instants that cannot fail, whatever was stored.

use std::time::Duration;

use jiff::Timestamp;

pub fn elapsed(since: Option<Timestamp>, now: Timestamp) -> Duration {
    since.and_then(|since| now.duration_since(since).try_into().ok()).unwrap_or_default()
}

pub fn after(now: Timestamp, wait: Duration) -> Timestamp {
    now.saturating_add(wait).unwrap_or(now)
}
