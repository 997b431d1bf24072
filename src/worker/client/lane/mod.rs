//! One lane while it runs: sends its schedule's requests, each to the replica with the fewest open.

mod conversation;
mod pacing;
mod replica;
mod requests;
mod run;
mod stock;

pub use run::{JobContext, LaneRun};
