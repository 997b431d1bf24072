//! `gpusweep run` and `plan`, with real processes.

mod failures;
mod files;
mod gpus;
mod interruptions;
mod measuring;
mod running;
mod stopping;
