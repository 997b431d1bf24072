//! What a trial announces: a line in the log and, on a cluster, an Event.

/// A step that a trial took.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub severity: Severity,
    /// In CamelCase, as an Event's reason.
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    /// Only for the log.
    Detail,
    Normal,
    Warning,
}

impl Note {
    pub fn new(severity: Severity, reason: impl ToString, message: impl Into<String>) -> Self {
        Self { severity, reason: reason.to_string(), message: message.into() }
    }
}
