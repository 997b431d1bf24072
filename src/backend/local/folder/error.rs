//! Why an output folder cannot be used.

use std::{io, path::PathBuf};

/// A folder that this run may not use. Nothing in it has been changed.
#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    #[error("cannot use {0} for results: {1}")]
    Unusable(PathBuf, io::Error),
    #[error("another gpusweep run is using {0}; wait for it, or choose another --out")]
    InUse(PathBuf),
    #[error("{0} holds the results of sweep `{1}`; choose another --out")]
    OtherSweep(PathBuf, String),
    #[error("{0} holds the results of a `gpusweep run`; choose another --out")]
    HoldsLocalRun(PathBuf),
    #[error("{0} has format version {1}, from a newer gpusweep")]
    Newer(PathBuf, u32),
    #[error("cannot read {0}: {1}; move it away to run without it")]
    Damaged(PathBuf, String),
    #[error("{0} was not written by gpusweep, and would be overwritten; move it away")]
    Foreign(PathBuf),
    #[error("cannot read the results in {0}: {1}")]
    Unreadable(PathBuf, String),
}
