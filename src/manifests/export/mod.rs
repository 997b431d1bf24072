//! A candidate as one would deploy it: the servers that were measured, with nothing of the sweep's.

mod availability;
mod command;
mod local_files;
mod objects;
mod pods;
mod routed;
mod secrets;
#[cfg(test)]
mod tests;
mod types;
mod workloads;

pub use types::{Export, Manifests};
