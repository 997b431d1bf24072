//! The server's caches of weights and compiled kernels: where they are, and whether a start was warm.

mod location;
#[cfg(test)]
mod tests;
mod volume;
mod warmth;

use std::{fs::File, path::PathBuf};

pub use location::Environment;
use location::Location;
use warmth::Counts;
pub use warmth::Warmth;

use crate::{
    api::status::{Failure, GpuDevice},
    engines,
    protocol::CacheConfig,
};

#[derive(Default)]
pub struct Caches {
    /// To set for the server. None of them was set before.
    pub variables: Environment,
    /// For the log.
    pub note: Option<String>,
    /// Where downloaded models are.
    pub downloads: Vec<PathBuf>,
    before: Counts,
    /// Keeps other servers out of this one's folder of kernels.
    _lock: Option<File>,
}

impl Caches {
    /// Moves the caches that would end with the pod onto a volume, and counts the files in each.
    /// `environment` is all that the server would get. It blocks while a volume is slow.
    pub fn prepare(
        config: &CacheConfig,
        mut environment: Environment,
        devices: &[GpuDevice],
    ) -> Result<Self, Failure> {
        let own = config.engine.descriptor().caches;
        let caches = if own.is_empty() { engines::of_any(|any| any.caches) } else { own.to_vec() };
        let locate = |environment: &Environment| {
            Vec::from_iter(caches.iter().map(|cache| Location::of(*cache, environment)))
        };
        let moved = match &config.volumes {
            Some(volumes) => volume::move_caches(volumes, &locate(&environment), devices)?,
            None => volume::Moved::default(),
        };
        environment.extend(moved.variables.clone());
        let locations = locate(&environment);
        let before = Counts::take(&locations, config.model.as_deref(), !own.is_empty());
        let of_weights = locations.into_iter().filter(|location| location.cache.holds_weights());
        let downloads = of_weights.flat_map(|location| location.folders).collect();
        Ok(Self {
            variables: moved.variables,
            note: moved.note,
            downloads,
            before,
            _lock: moved.lock,
        })
    }

    /// Call it once the server has loaded. It blocks while a volume is slow.
    pub fn warmth(&self) -> Warmth {
        self.before.compare()
    }
}
