//! `gpusweep plan --check`: finds what would keep a valid sweep from running on a cluster or this machine.
//!
//! A check changes nothing and downloads nothing. What it cannot inspect is reported as not checked.

mod cluster;
mod device_classes;
mod file_cache;
mod findings;
mod machine;
mod model;
mod nodes;
mod operator;
mod prompt_files;
mod questions;
mod queue;
mod quota;
mod rdma;
mod references;
mod resources;
mod workload;

pub use file_cache::FileCache;
pub use findings::Findings;
pub use model::{ModelConfigs, experts_of};
pub use prompt_files::prompt_files;
pub use questions::questions;
pub use workload::why_nothing_can_run;

use crate::{
    backend::cluster::access::Connection,
    fit::{AvailableMemory, GpuMemory},
    plan::file::SweepFile,
};

/// A value of `--gpu-memory`.
#[derive(Clone)]
pub struct GivenMemory {
    /// None for every variant that has no value of its own.
    pub variant: Option<String>,
    pub bytes: u64,
}

/// Where the sweep would run.
pub enum Target<'a> {
    Cluster {
        connection: Connection,
        /// Used in place of the operator's image, if no operator is found.
        own_image: &'a str,
    },
    Machine {
        /// As `--devices` names them.
        devices: Option<Vec<String>>,
    },
}

/// `given` overrides what the target says of its GPUs' memory.
pub async fn run(
    file: &SweepFile,
    target: Target<'_>,
    models: &ModelConfigs,
    given: &[GivenMemory],
) -> Findings {
    let is_local = matches!(target, Target::Machine { .. });
    let mut files = FileCache::new(is_local);
    let (mut findings, mut gpus) = match target {
        Target::Cluster { connection, own_image } => {
            cluster::check(&connection, file, own_image).await
        }
        Target::Machine { devices } => machine::check(file, devices, &mut files),
    };
    for variant in file.plan.variants() {
        let own = given.iter().rfind(|given| given.variant.as_ref() == Some(&variant.name));
        if let Some(given) = own.or(given.iter().rfind(|given| given.variant.is_none())) {
            gpus.insert(variant.name.clone(), GpuMemory { min: given.bytes, max: given.bytes });
        }
    }
    let memory = AvailableMemory { gpus, host: machine::host_memory().filter(|_| is_local) };
    models.check(&file.plan, &memory, &mut files, &mut findings);
    workload::check(&file.plan, models, &mut files, &mut findings);
    if file.plan.spec.tune().is_some() {
        findings.excuse_candidates(file.plan.candidates().map(|candidate| &candidate.name));
    }
    findings
}
