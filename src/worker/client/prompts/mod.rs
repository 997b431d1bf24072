//! What to send: synthetic prompts, or those of a file.

mod batch;
mod class_order;
mod file;
mod lengths;
mod mix;
mod pictures;
mod source;
mod survey;
mod synthetic;
mod turns;

pub use class_order::MIN_PROMPTS_OF_A_CLASS;
pub use file::names;
pub use file::{Arrivals, Dataset, FileSummary, Lengths, summarize};
#[cfg(test)]
pub use lengths::synthetic_lengths;
pub use mix::Mix;
pub use source::{FIRST_WARMUP_NUMBER, Outline, Prompts};
pub use survey::survey;
pub use synthetic::{AddedTokens, Vocabulary};
