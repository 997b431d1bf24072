//! What a back end tells the state machine.

use std::time::Duration;

use crate::controller::{Site, Wait, Worker, WorkerId};

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub intent: Intent,
    /// Every pod or process of the sweep, of any trial and attempt.
    pub workers: Vec<Worker>,
    /// Of each trial, the latest launch that was refused.
    pub refusals: Vec<Refusal>,
    pub site: Site,
    /// How long ago a check of the workload's files was asked for, until it is done.
    pub input_check: Option<Duration>,
}

/// What the user wants of the sweep now.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Intent {
    #[default]
    Run,
    /// Let the running trial finish, and start no other.
    Drain,
    /// Stop the running trial, by the stop sequence.
    Pause,
    /// The same, without the waits between its signals.
    Kill,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub worker: WorkerId,
    pub wait: Wait,
    /// Whether trying again is pointless, as it is for an invalid pod but not for a full quota.
    pub permanent: bool,
}
