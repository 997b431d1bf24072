//! The result of one check.

use crate::api::status::{Failure, Reason};

#[derive(Debug, PartialEq)]
pub enum Check {
    Passed(String),
    /// With what could not be found out.
    Unknown(String),
    Failed(Failure),
}

pub fn failed(message: String, hint: &str) -> Check {
    Check::Failed(Failure::new(Reason::Misconfigured, message).hint(hint))
}
