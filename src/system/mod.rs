//! This machine: processes, their logs, control ports, GPUs and model files.

pub mod control;
pub mod flags;
pub mod gpu;
pub mod inspect;
pub mod log;
pub mod network;
pub mod process;
