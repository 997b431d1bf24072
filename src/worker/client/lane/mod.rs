//! One lane while it runs: sends its schedule's requests, each to the replica with the fewest open.

mod pacing;
mod replica;
mod requests;
mod run;

pub use run::{JobContext, LaneRun};
