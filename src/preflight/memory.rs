//! How much memory there is for a model's weights.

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

/// Each is none if it is not known.
#[derive(Clone, Copy)]
pub struct AvailableMemory {
    pub gpu: Option<GpuMemory>,
    pub host: Option<u64>,
}
