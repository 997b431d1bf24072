//! Whether a candidate can run its workload, from what is known before its model loads.

mod candidate;
mod context;
mod experts;
mod result;
#[cfg(test)]
mod tests;

pub use context::token_count;
pub use result::Check;
