//! The Kubernetes back end: pods for workers, and `InferenceTrial`s for state.
//!
//! `operator` starts the watches, and calls `reconcile` for each pass over a sweep. That runs the
//! controller on a `backend::ClusterBackend`. `access`, `remote` and `follow` are for the commands
//! that read a cluster from outside.

pub mod access;
mod attempt_objects;
mod backend;
mod backoff;
mod caches;
mod context;
mod crd_check;
pub mod device_classes;
pub mod eligibility;
mod errors;
mod events;
pub mod follow;
mod launched_spec;
mod leader;
mod metrics;
pub mod nodes;
mod operator;
pub mod pod_creation;
mod pod_status;
mod queue_status;
pub mod queues;
mod reconcile;
pub mod remote;
mod status_size;
mod sweep_queue;
#[cfg(test)]
mod tests;
mod trial_store;

pub use operator::{OperatorConfig, run};
