//! From what clients and agents measured to points, verdicts and rankings. Pure.

mod figures;
mod point;
mod ranking;
mod verdict;
mod wording;

pub use point::{Measurement, point};
pub use ranking::{Ranking, rankings, recommendations};
pub use wording::{describe, duration, headline, number, request_rate, summary, throughput};
