//! Exit codes, and which outcome gets which.

use crate::{
    api::status::SweepPhase,
    backend::{
        cluster::{access::NoCluster, remote::NoSuchSweep},
        local::FolderError,
    },
    plan::file::BadFile,
};

pub const FAILED: u8 = 1;
pub const BAD_INPUT: u8 = 2;
pub const INTERRUPTED: u8 = 130;

/// A mistake in what the user asked for, found before anything started.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

pub fn code_for_error(error: &anyhow::Error) -> u8 {
    let is_bad_input = error.is::<BadInput>()
        || error.is::<BadFile>()
        || error.is::<FolderError>()
        || error.is::<NoCluster>()
        || error.is::<NoSuchSweep>();
    if is_bad_input { BAD_INPUT } else { FAILED }
}

/// For a command that has followed a sweep until it finished or was suspended.
pub fn code_for_phase(phase: SweepPhase) -> u8 {
    match phase {
        SweepPhase::Succeeded => 0,
        SweepPhase::Failed => FAILED,
        _ => INTERRUPTED,
    }
}
