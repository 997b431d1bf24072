//! What people and programs read: reports, live progress, exported manifests, Prometheus metrics
//! and the field reference.

pub mod export;
pub mod metrics;
pub mod reference;
pub mod report;
pub mod watch;
