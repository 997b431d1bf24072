//! The real planner, state machine and analysis, with workers that exist only in simulated time.
//!
//! These are compiled as the binary's unit tests, because the crate exports nothing.

mod histories;
mod study;
