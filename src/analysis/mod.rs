//! From what clients and agents measured to points, verdicts and rankings. Pure.
//!
//! `point` makes a point of a `measurement`, and `verdict` says whether it is valid. `sections` says
//! which points compete, `score` scores each candidate, and `rank` orders them. `recommendations` is the
//! answer that a sweep stores.

mod answer;
mod bracket;
mod capacity;
mod caveats;
mod classes;
mod cost;
mod descriptions;
mod disqualification;
pub mod early;
mod exclusions;
mod figures;
mod format;
mod frontier;
mod grouping;
mod intervals;
mod load_level;
mod measurement;
mod missing_loads;
mod point;
pub mod quality;
mod rank;
mod ranking;
mod recommendations;
mod rejudge;
mod request_times;
mod roles;
mod routed;
mod sample;
mod score;
mod sections;
mod sides;
mod sizing;
#[cfg(test)]
mod sizing_tests;
mod sizing_words;
mod slo;
mod spending;
mod statistics;
#[cfg(test)]
mod tests;
mod ties;
mod turns;
mod verdict;

pub use answer::{answer, score, score_unit};
pub use bracket::Bracket;
pub use cost::{cost_per_hour, cost_per_unit};
pub use descriptions::{describe, headline, summary};
pub use exclusions::{is_unconfirmed, unusable_scenario};
pub use format::{duration, number, request_rate, throughput};
pub use load_level::LoadLevel;
pub use measurement::Measurement;
pub use point::point;
pub use rank::rankings;
pub use ranking::Ranking;
pub use recommendations::conclude;
pub use rejudge::{cannot_answer, rejudged};
pub use request_times::shorten_request_times;
pub use roles::{PointRole, PointRoles};
pub use sample::MIN_GAIN;
pub use score::{CandidateScore, spent_per_second};
pub use sections::affects_sections;
pub use sizing::{ReplicaLoad, sizing};
pub use sizing_words::{sizing_basis, sizing_in_words};
pub use spending::{gpu_hours_spent, seconds_since, unaccounted_gpu_hours, wall_seconds};
pub use statistics::of_mean;
pub use verdict::too_many_failed;
