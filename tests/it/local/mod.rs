//! `gpusweep run` and `plan`, with real processes.

mod apis;
mod arguments;
mod capacity;
mod commands;
mod conveniences;
mod edited_files;
mod failures;
mod files;
mod gpus;
mod hardware;
mod interruptions;
mod measuring;
mod metrics;
mod prompts;
mod real_routers;
mod releases;
mod reports;
mod running;
mod searching;
mod secrets;
mod simulator;
mod spanning;
mod stopping;
mod tokens;
mod traces;
mod validity;
