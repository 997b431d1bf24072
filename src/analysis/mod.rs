//! From what clients and agents measured to points, verdicts and rankings. Pure.

mod bracket;
mod capacity;
mod caveats;
mod conclusion;
pub mod early;
mod exclusions;
mod figures;
mod frontier;
mod intervals;
mod point;
mod ranking;
mod roles;
mod sample;
mod spending;
mod standing;
mod statistics;
#[cfg(test)]
mod tests;
mod verdict;
mod wording;

pub use bracket::Bracket;
pub use conclusion::conclude;
pub use exclusions::unusable_scenario;
pub use point::{Measurement, point};
pub use ranking::{Ranking, rankings};
pub use roles::{Role, Roles};
pub use sample::MIN_GAIN;
pub use spending::{gpu_hours_spent, seconds_since, unaccounted_gpu_hours, wall_seconds};
pub use standing::{CandidateScore, Level};
pub use statistics::of_mean;
pub use wording::{
    answer, describe, duration, headline, number, request_rate, score, summary, throughput,
};
