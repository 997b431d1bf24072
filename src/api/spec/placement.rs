//! How a trial gets its nodes, and the queue that it waits in.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;

/// How a trial gets its nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    /// Finds each node with a scout, which is a short-lived pod that requests as much as all the servers for that node together. A trial has none under a `queue`, or on shared GPUs.
    pub scout: bool,
    /// How long a trial may wait for its nodes and its image. Time in a `queue` does not count. Nor does time behind other trials, up to 48 hours.
    pub timeout: Span,
    /// How long a trial may hold some of its nodes while it waits for the rest. It then releases them and starts again.
    pub partial_timeout: Span,
    /// How many GPUs a node has, which decides how replicas are spread over nodes. Default: the size of the largest node that the pods may use. If there is none, the trial asks for one node that holds it all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 4096))]
    pub gpus_per_node: Option<u32>,
    /// Lets trials run on the same node if they fit. They then share its CPU, memory bandwidth and power. Both trials' sweeps must allow it.
    pub share_nodes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<Queue>,
}

impl Default for Placement {
    fn default() -> Self {
        Self {
            scout: true,
            timeout: Span::seconds(3600),
            partial_timeout: Span::seconds(600),
            gpus_per_node: None,
            share_nodes: false,
            queue: None,
        }
    }
}

/// A queue of the cluster's. Each trial's servers wait in it together, and are admitted together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Queue {
    /// The system that manages the queue. The chart's value `queues` must list it.
    pub kind: QueueKind,
    /// A LocalQueue of the sweep's namespace for Kueue, or a Queue for Volcano and KAI.
    #[schemars(length(min = 1, max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum QueueKind {
    Kueue,
    Volcano,
    Kai,
}

impl QueueKind {
    /// As its makers write it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Kueue => "Kueue",
            Self::Volcano => "Volcano",
            Self::Kai => "KAI",
        }
    }

    /// Whether it also chooses the nodes. Kueue only admits pods, and the usual scheduler places them.
    pub fn is_scheduler(self) -> bool {
        self != Self::Kueue
    }
}

impl fmt::Display for QueueKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} queue {}", self.kind.title(), self.name)
    }
}
