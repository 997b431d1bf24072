//! What an agent is told about its server's caches of weights and compiled kernels.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::api::spec::Engine;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CacheConfig {
    pub engine: Engine,
    pub model: Option<String>,
    /// None on one machine, where the caches outlast a server wherever they are.
    pub volumes: Option<CacheVolumes>,
}

/// The volumes of a server's pod that outlast it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CacheVolumes {
    /// The namespace's folder on `server.cache.volume`.
    pub given: Option<PathBuf>,
    /// Where the user has mounted any such volume.
    pub lasting: Vec<PathBuf>,
    /// Those of them that are writable claims, and so belong to the namespace.
    pub claims: Vec<PathBuf>,
    /// Where `output.volume` is, if it is such a claim.
    pub output: Option<PathBuf>,
    /// Kernels that one image has compiled are kept apart from those of another.
    pub image: String,
    /// The server's index in its trial, which is the first folder of kernels that it tries.
    pub server: u32,
}
