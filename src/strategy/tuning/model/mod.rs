//! Predicts from the trials so far how other candidates would do, and which is most worth a trial.
//!
//! It knows candidates only as `inputs`. `scores` and `starts` are two Gaussian processes over them:
//! one for the score, and one for whether a candidate runs at all. `advisor` asks both. A prediction
//! only ever chooses a trial, and is never reported as a result.

mod advisor;
mod cholesky;
mod inputs;
mod kernel;
mod scores;
mod starts;

pub use advisor::{Advisor, Effect};
pub use inputs::{Axis, Choice, LAYOUT, Observation, Outcome, VARIANT};
