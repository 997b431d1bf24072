//! Collects a point's warnings, and whether any of them makes it invalid.

use crate::api::status::{Warning, WarningReason, shorten};

/// The share by which token counts and cache hits may differ from what was asked, and the share of
/// a point for which a client may be stalled.
pub const TOLERANCE: f64 = 0.1;

#[derive(Default)]
pub struct Verdict {
    pub invalid: bool,
    pub warnings: Vec<Warning>,
}

impl Verdict {
    pub fn warn(&mut self, reason: WarningReason, message: String) {
        self.warnings.push(Warning { reason, message: shorten(&message, 300) });
    }

    pub fn reject(&mut self, reason: WarningReason, message: String) {
        self.invalid = true;
        self.warn(reason, message);
    }
}
