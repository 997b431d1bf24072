//! The phases of a trial, in order.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Phase {
    #[default]
    Pending,
    Placing,
    Starting,
    WarmingUp,
    Measuring,
    Stopping,
    Succeeded,
    Failed,
    Skipped,
}

impl Phase {
    /// Whether the trial may have pods or processes.
    pub fn is_active(self) -> bool {
        self != Self::Pending && !self.is_finished()
    }

    pub fn is_finished(self) -> bool {
        self >= Self::Succeeded
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
