//! A dataset or a trace: what its rows mean, whatever its format.
//!
//! `names` has the column names, `row` finds them in a row, and `entry` makes a request of that.
//! `dataset` reads a whole file, and settles what no single row can: `times` and `blocks`.

mod blocks;
mod chat;
mod dataset;
mod entry;
pub mod names;
mod reading;
mod replay;
mod request_fields;
mod row;
mod summary;
#[cfg(test)]
mod tests;
mod times;

pub use blocks::text_of_blocks;
pub use chat::up_to;
pub use dataset::Dataset;
pub use entry::{Content, DatasetEntry};
pub use replay::{mark_fields, mark_turns};
pub use summary::{Arrivals, FileSummary, Lengths, summarize};
