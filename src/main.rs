//! gpusweep measures which layout of replicas serves a model best on given GPUs.
//!
//! `docs/architecture.md` is the map. The crate is a binary alone, and exports nothing.

mod agent;
mod analysis;
mod cli;
mod client;
mod cluster;
mod control;
mod decide;
mod drive;
mod gpu;
mod inspect;
mod local;
mod log;
mod metrics;
mod plan;
mod process;
mod protocol;
mod report;
mod resource;
mod results;
mod secrets;
mod simulate;
mod spec;

fn main() -> std::process::ExitCode {
    cli::main()
}
