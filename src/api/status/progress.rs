//! What the state machine stores so that it can continue after a restart.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_false, is_zero};
use crate::api::spec::{Budget, Queue};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// When the current phase, or wait within it, began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    /// When the search for a node began, over attempts that were given up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placing_since: Option<Timestamp>,
    /// The same, but never restarted while other trials are in the way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued_since: Option<Timestamp>,
    /// The queue that the attempt's servers wait in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<Queue>,
    /// Since when they have waited there. That time does not count towards `placement.timeout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub awaits_admission_since: Option<Timestamp>,
    /// A Kueue queue that has been found to have no topology, and so cannot be asked to keep servers on one node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_without_topology: Option<String>,
    /// Nodes on which the servers could not all be scheduled, though their queue had admitted them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unsuitable_nodes: Vec<String>,
    /// The class of the devices that the attempt's pods claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_class: Option<String>,
    /// How the attempt's GPUs are shared with other pods, if they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sharing: Option<Sharing>,
    /// The size of node that the servers are spread for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus_per_node: Option<u32>,
    /// Whether a node has been left to a trial that had waited longer.
    #[serde(skip_serializing_if = "is_false")]
    pub yielded: bool,
    /// Which set of one machine's devices and ports the trial has.
    #[serde(rename = "lane", skip_serializing_if = "is_zero")]
    pub device_set: u32,
    /// The first of that set's devices that a screening trial has.
    #[serde(skip_serializing_if = "is_zero")]
    pub device_offset: u32,
    /// By scenario, the concurrency for each replica at which a screening trial begins.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub first_slots: BTreeMap<String, u32>,
    /// When one server of a replica was first seen to have failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failing_since: Option<Timestamp>,
    /// The end of the back-off before the next attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// Faults since the last point that were answered with another attempt.
    #[serde(skip_serializing_if = "is_zero")]
    pub retries: u32,
    /// How long the running servers may take to stop, kept in case the sweep is edited.
    #[serde(skip_serializing_if = "is_zero")]
    pub stop_seconds: u32,
    /// What follows once the servers have stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
    /// Up to when `gpuHours` counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accounted_until: Option<Timestamp>,
    /// The budget that cut the trial short. It goes on when that changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// The sweep's limits and retry request when the trial last ran. A failed trial runs again when they change.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub retry_key: String,
}

impl Progress {
    /// Counted over all sets, each of which has `gpus` devices.
    pub fn first_device(&self, gpus: u32) -> u32 {
        self.device_set.saturating_mul(gpus).saturating_add(self.device_offset)
    }

    pub fn end_placement(&mut self) {
        (self.placing_since, self.queued_since, self.yielded) = (None, None, false);
        (self.awaits_admission_since, self.unsuitable_nodes) = (None, Vec::new());
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Ending {
    Succeed,
    Fail,
    Retry,
    Replace,
    Pause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Sharing {
    TimeSlicing,
    Mps,
}
