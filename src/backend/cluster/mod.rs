//! The Kubernetes back end: pods for workers, and `InferenceTrial`s for state.

pub mod access;
mod backend;
mod caches;
pub mod eligibility;
mod events;
pub mod follow;
mod installed;
mod launched_spec;
mod leader;
mod metrics;
pub mod nodes;
mod operator;
mod reconcile;
pub mod remote;
mod sightings;
mod size;
mod waiting;

pub use operator::{OperatorConfig, run};
