//! How a check came out.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Ok,
    /// The sweep may have to wait, or may fail.
    Warning,
    /// As things stand, the sweep or these candidates cannot run.
    Failed,
    Unchecked,
}

/// An outcome and its message.
pub type CheckResult = (Outcome, String);
