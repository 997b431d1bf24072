//! What people and programs read: reports, Prometheus metrics and the field reference.

pub mod metrics;
pub mod reference;
pub mod report;
