//! What to measure next, and what to leave out. Pure.
//!
//! Every choice follows from the plan and the stored trials alone, so a sweep carries on from what
//! is stored after a restart or an edit.
//!
//! - Which trials: `wanted_trials` asks the sweep's strategy, which is `grid` or `tuning`.
//! - Which loads: `next_point` asks `listed_loads`, `concurrency_ladder`, `screening_ladder` or `rate_search`, and they
//!   take each point's length from `point_size`.
//! - What to leave out: `early_stop`, with `budget`, and `failure_patterns`.

mod budget;
mod concurrency_ladder;
mod cost;
mod early_stop;
mod failure_patterns;
mod grid;
mod listed_loads;
mod next_point;
mod outcome;
mod percentiles;
mod point_size;
mod quality_gate;
mod rate_search;
mod screening_ladder;
mod spread;
mod step;
mod takeover;
#[cfg(test)]
mod tests;
mod trace_search;
mod tuning;
mod wanted_trials;

pub use budget::RemainingBudget;
#[cfg(test)]
pub use concurrency_ladder::MAX_LADDER_POINTS;
pub use early_stop::EarlyStopPolicy;
pub use failure_patterns::FailurePatterns;
pub use next_point::next_point;
pub use quality_gate::QualityGate;
pub use takeover::points_to_take_over;
pub use tuning::{
    Effort, Estimate, TrialTimes, estimate as tuning_estimate, first_slots,
    summary as tuning_summary,
};
pub use wanted_trials::{WantedTrials, wanted_trials};
