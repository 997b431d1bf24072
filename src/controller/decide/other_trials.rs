//! What a sweep's other trials mean for one that is being placed.

use jiff::Timestamp;

use crate::{
    api::status::{Incident, Phase, Trial},
    controller::node_history::NodeHistory,
    plan::NodeAssignment,
};

#[derive(Default)]
pub struct OtherTrials<'a> {
    /// The nodes that their servers are waiting to be scheduled on.
    pub claimed: Vec<&'a String>,
    /// The nodes that they have.
    pub nodes: Vec<&'a String>,
    /// Whether an earlier one is waiting for several nodes.
    pub earlier_needs_nodes: bool,
    /// When one that is leaving its node to an older trial will ask for a node again.
    pub yielding_until: Option<Timestamp>,
    /// The nodes that they have set aside, and why.
    pub set_aside: Vec<(&'a str, &'a Incident)>,
}

impl<'a> OtherTrials<'a> {
    /// Empty unless `trial` is being placed.
    pub fn new(trial: &Trial, active: &[&'a Trial], history: &NodeHistory<'a>) -> Self {
        if trial.status.phase != Phase::Placing {
            return Self::default();
        }
        let others = || active.iter().filter(|other| other.name != trial.name);
        let committed = others()
            .filter(|other| other.status.phase == Phase::Placing && other.status.node.is_some());
        let yielding = others()
            .filter(|other| other.status.phase == Phase::Stopping && other.status.progress.yielded);
        Self {
            yielding_until: yielding.filter_map(|other| other.status.progress.not_before).max(),
            claimed: committed.flat_map(|other| &other.status.nodes).collect(),
            nodes: others().flat_map(|other| &other.status.nodes).collect(),
            earlier_needs_nodes: others().any(|other| needs_nodes_before(other, trial)),
            set_aside: history.set_aside.iter().map(|(node, why)| (*node, *why)).collect(),
        }
    }
}

/// Whether `earlier` needs several nodes, and began to wait for them before `later` did.
fn needs_nodes_before(earlier: &Trial, later: &Trial) -> bool {
    let status = &earlier.status;
    status.waits_for_nodes()
        && NodeAssignment::of(earlier).slots() > 1
        && (status.progress.queued_since, &earlier.name)
            < (later.status.progress.queued_since, &later.name)
}
