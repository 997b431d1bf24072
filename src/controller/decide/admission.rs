//! The part of placing in which a trial's servers wait in a queue of the cluster's.

use std::time::Duration;

use super::{attempt::Attempt, other_trials::OtherTrials};
use crate::{
    api::{
        spec::{QueueKind, Span},
        status::{Ending, Failure, Reason},
    },
    controller::{
        Role, Severity, WaitReason,
        clock::{after, elapsed},
    },
    plan::{Candidate, NodeAssignment},
};

/// Volcano and KAI do not say when a trial is larger than its queue may ever be.
const MAX_WAIT: Duration = Duration::from_secs(14 * 24 * 3600);
/// How long servers may wait to be scheduled on the nodes that Kueue has chosen for them.
const SCHEDULING_TIMEOUT: Duration = Duration::from_secs(30);
/// Each is a term in a pod's affinity.
const MAX_UNSUITABLE_NODES: usize = 32;

impl Attempt<'_> {
    /// Returns whether the queue has taken this pass, by keeping the trial or by ending its attempt.
    pub fn awaits_admission(
        &mut self,
        candidate: &Candidate,
        other_trials: &OtherTrials<'_>,
    ) -> bool {
        let is_cluster = self.workers.observed.site.only_node.is_none();
        let wanted = candidate.common.spec.placement.queue.as_ref().filter(|_| is_cluster);
        if wanted != self.status.progress.queue.as_ref() {
            self.end_wait_for_admission();
            self.stop(Ending::Replace, "placement.queue was edited");
            return true;
        }
        let Some(queue) = wanted else { return false };
        let is_any_scheduled = self.workers.of(Role::Server).any(|server| server.node.is_some());
        let wait = self.workers.wait_for(Role::Server, 0);
        // Such a queue says the same of full nodes as of a trial that fits no node.
        let is_set_aside = |node: &str| other_trials.set_aside.iter().any(|(own, _)| *own == node);
        let fits_no_node = wait.reason == WaitReason::QueuedForNodes
            && self.pool.is_known
            && !self.pool.has_enough(&NodeAssignment::of(self.trial), is_set_aside);
        match wait.reason {
            WaitReason::NoTopology if self.status.progress.queue_without_topology.is_none() => {
                self.end_wait_for_admission();
                self.status.progress.queue_without_topology = Some(queue.name.clone());
                self.stop(Ending::Replace, &format!("{queue} has no topology: {wait}"));
                true
            }
            WaitReason::Queued | WaitReason::QueuedForNodes
                if !is_any_scheduled && !fits_no_node =>
            {
                if self.status.progress.awaits_admission_since.is_none() {
                    self.status.progress.awaits_admission_since = Some(self.now);
                    self.note(Severity::Normal, "Queued", format!("waiting in {queue}"));
                }
                if elapsed(self.status.progress.awaits_admission_since, self.now) > MAX_WAIT {
                    let message =
                        format!("{queue} did not admit it within {}: {wait}", Span(MAX_WAIT));
                    self.fail(Failure::new(Reason::Unschedulable, message));
                } else {
                    self.set_message(format!("waiting in {queue}: {wait}"));
                }
                true
            }
            _ => {
                self.end_wait_for_admission();
                false
            }
        }
    }

    /// Moves the start of `placement.timeout` on by the time in the queue.
    fn end_wait_for_admission(&mut self) {
        let progress = &mut self.status.progress;
        if let Some(since) = progress.awaits_admission_since.take() {
            let waited = elapsed(Some(since), self.now);
            progress.placing_since = progress.placing_since.map(|start| after(start, waited));
            progress.queued_since = progress.queued_since.map(|start| after(start, waited));
            progress.since = Some(self.now);
        }
    }

    /// Kueue chooses nodes without regard to pod affinity, so it may choose one that another trial has.
    /// The servers would then keep their quota, unscheduled, until that trial ends.
    pub fn leave_forbidden_nodes(&mut self, other_trials: &OtherTrials<'_>) {
        let progress = &self.status.progress;
        let has_chosen =
            progress.queue.as_ref().is_some_and(|queue| queue.kind == QueueKind::Kueue)
                && progress.queue_without_topology.is_none();
        let taken =
            Vec::from_iter(self.pool.occupied.iter().chain(other_trials.nodes.iter().copied()));
        let is_taken = |node: &str| taken.iter().any(|own| *own == node);
        if has_chosen
            && self.waited() > SCHEDULING_TIMEOUT
            && taken.iter().any(|node| {
                self.pool.nodes.contains_key(*node) && !progress.unsuitable_nodes.contains(node)
            })
            && progress.unsuitable_nodes.len() < MAX_UNSUITABLE_NODES
            && self.pool.has_enough(&NodeAssignment::of(self.trial), is_taken)
        {
            let own = taken.into_iter().filter(|node| self.pool.nodes.contains_key(*node));
            self.find_unsuitable(own.cloned().collect());
            let why = self.status.message.clone();
            self.stop(Ending::Replace, &why);
        }
    }

    /// Keeps the next attempt off these nodes. Without a queue, a scout finds better ones.
    pub fn find_unsuitable(&mut self, mut nodes: Vec<String>) {
        let progress = &mut self.status.progress;
        if progress.queue.is_some() {
            nodes.retain(|node| !progress.unsuitable_nodes.contains(node));
            progress.unsuitable_nodes.splice(..0, nodes);
            progress.unsuitable_nodes.truncate(MAX_UNSUITABLE_NODES);
        }
    }
}
