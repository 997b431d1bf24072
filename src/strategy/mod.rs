//! What to measure next, and what to leave out. Pure.
//!
//! Every choice follows from the plan and the stored trials alone, so a restart or an edit carries
//! on from what is stored.

mod budget;
mod concurrency_ladder;
mod early_stop;
mod failure_patterns;
mod grid;
mod next_point;
mod outcome;
mod point_size;
mod rate_search;
mod wanted_trials;

pub use budget::RemainingBudget;
pub use early_stop::EarlyStopPolicy;
pub use failure_patterns::FailurePatterns;
pub use next_point::next_point;
pub use wanted_trials::{WantedTrials, wanted_trials};
