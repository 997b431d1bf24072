//! The programs that a trial starts: an agent for each server, and clients that send the load.

pub mod agent;
pub mod client;
