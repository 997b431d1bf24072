//! How much memory there is for a model's weights.

use std::collections::HashMap;

/// By the variant's name. A variant is absent if its GPUs' memory is not known.
pub type GpusByVariant = HashMap<String, GpuMemory>;

/// The smallest and the largest of the GPUs that a trial could get, in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuMemory {
    pub min: u64,
    pub max: u64,
}

impl GpuMemory {
    /// None if any size is unknown.
    pub fn over(sizes: impl IntoIterator<Item = Option<u64>>) -> Option<Self> {
        let sizes: Vec<u64> = sizes.into_iter().collect::<Option<_>>()?;
        Some(Self { min: *sizes.iter().min()?, max: *sizes.iter().max()? })
    }
}

pub struct AvailableMemory {
    pub gpus: GpusByVariant,
    /// None if it is not known.
    pub host: Option<u64>,
}
