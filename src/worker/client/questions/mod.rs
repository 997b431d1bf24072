//! The questions of `spec.quality`: `sample` reads them, `row` says what a row asks, and `matching`
//! says whether a reply is right.

mod matching;
mod row;
mod sample;
#[cfg(test)]
mod tests;

pub use matching::{is_right, without_reasoning};
pub use row::Question;
pub use sample::Sample;
