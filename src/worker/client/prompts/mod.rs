//! What to send: synthetic prompts, or those of a file.

mod dataset;
mod entry;
mod lengths;
mod source;
mod survey;
mod synthetic;

pub use dataset::Dataset;
#[cfg(test)]
pub use lengths::synthetic_lengths;
pub use source::{FIRST_WARMUP_NUMBER, Outline, Prompts};
pub use survey::survey;
pub use synthetic::{Vocabulary, measure_template};
