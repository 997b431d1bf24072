//! Fails a trial that is not placed within `placement.timeout`. Time behind other trials does not count.

use std::time::Duration;

use super::{attempt::Attempt, other_trials::OtherTrials};
use crate::{
    api::status::{Failure, Incident, Reason},
    controller::{WaitReason, clock::elapsed},
    plan::{Candidate, NodeAssignment},
};

/// The longest wait for another node, once one has been set aside. Long enough for an autoscaler.
const REPLACEMENT_TIMEOUT: Duration = Duration::from_secs(600);
/// The longest wait behind other trials.
const MAX_WAIT_BEHIND_OTHERS: Duration = Duration::from_secs(48 * 3600);

impl Attempt<'_> {
    /// `waits_for` is why the trial has no nodes yet, if it has none.
    pub fn check_placement_deadline(
        &mut self,
        candidate: &Candidate,
        other_trials: &OtherTrials<'_>,
        waits_for: Option<WaitReason>,
    ) {
        let has_nodes = !self.status.nodes.is_empty();
        let mut timeout = candidate.common.spec.placement.timeout;
        let (pool, assignment) = (self.pool, NodeAssignment::of(self.trial));
        let is_set_aside = |node: &str| other_trials.set_aside.iter().any(|(own, _)| *own == node);
        let too_few = !pool.has_enough(&assignment, is_set_aside);
        let set_aside =
            other_trials.set_aside.first().map(|(_, why)| *why).filter(|_| !has_nodes && too_few);
        if set_aside.is_some() {
            timeout.0 = timeout.0.min(REPLACEMENT_TIMEOUT);
        }
        let progress = &mut self.status.progress;
        let waited = elapsed(progress.placing_since, self.now);
        // Other trials explain a lack of room, but not a selector that matches nothing.
        let lacks_room = waits_for == Some(WaitReason::NoRoom);
        // Nor do they explain a trial that is too large for the cluster.
        let is_behind_others = (pool.used_by_others || !other_trials.nodes.is_empty())
            && (pool.nodes.is_empty() || !too_few);
        if is_behind_others
            && lacks_room
            && elapsed(progress.queued_since, self.now) < MAX_WAIT_BEHIND_OTHERS
        {
            // Restarting the clock only now and then spares the API server a write per pass.
            if waited > timeout.0 / 4 {
                progress.placing_since = Some(self.now);
            }
        } else if waited > timeout.0 {
            let cause = set_aside.map(|Incident { node, reason, message, .. }| {
                format!(
                    "{} was set aside after {reason}: {message}; ",
                    node.as_deref().unwrap_or_default()
                )
            });
            let message = format!(
                "{}not placed within {timeout}; {}",
                cause.unwrap_or_default(),
                self.status.message
            );
            self.fail(Failure::new(Reason::Unschedulable, message));
        }
    }
}
