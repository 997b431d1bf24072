//! gpusweep measures which layout of replicas serves a model best on given GPUs.
//!
//! `docs/architecture.md` is the map. The crate is a binary alone, and exports nothing.

mod analysis;
mod api;
mod backend;
mod cli;
mod controller;
mod engines;
mod fit;
mod manifests;
mod output;
mod plan;
mod preflight;
mod protocol;
mod secrets;
mod sim;
#[cfg(test)]
#[path = "../tests/simulation/mod.rs"]
mod simulation;
mod strategy;
mod system;
mod worker;

fn main() -> std::process::ExitCode {
    cli::main()
}
