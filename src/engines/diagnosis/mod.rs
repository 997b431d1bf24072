//! Finds out why a process failed, from its exit code and its log.

mod errors;
mod exit;
mod patterns;
#[cfg(test)]
mod tests;

pub use errors::LogErrors;
pub use exit::Exit;
