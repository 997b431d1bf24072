//! `gpusweep run` and `plan`, with real processes.

mod apis;
mod commands;
mod failures;
mod files;
mod gpus;
mod interruptions;
mod measuring;
mod prompts;
mod running;
mod stopping;
mod verdicts;
