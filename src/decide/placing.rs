//! Placing: finds a node, and waits until every replica's agent is ready on it.

use std::{collections::BTreeSet, time::Duration};

use super::{
    Role, Site, Trials, Weight,
    attempt::{Attempt, after, elapsed},
};
use crate::{
    plan::{Candidate, Plan},
    protocol::AgentPhase,
    results::{Ending, Failure, Phase, Reason, Replica, TrialStatus},
};

/// How long replicas may wait for a node that was thought to have room for them all.
const HANDOVER: Duration = Duration::from_secs(30);
/// How long a scout stays away from a node on which another sweep is placing its replicas.
const YIELD: Duration = Duration::from_secs(5);
/// The longest wait for another node, once one has been set aside. Long enough for an autoscaler.
const REPLACEMENT: Duration = Duration::from_secs(600);

/// The longest wait behind other sweeps.
const BEHIND_OTHERS: Duration = Duration::from_secs(48 * 3600);

/// The node to use without a scout: the one that served the previous trial.
pub fn known_node(
    status: &TrialStatus,
    trials: &Trials,
    plan: &Plan,
    site: &Site,
    set_aside: &BTreeSet<String>,
) -> Option<String> {
    if site.only_node.is_some() {
        return site.only_node.clone();
    }
    let first_try = status.progress.placing_since.is_none() && status.incidents.is_empty();
    let placed =
        trials.values().map(|trial| &trial.status).filter(|status| !status.replicas.is_empty());
    let node = placed.max_by_key(|status| status.finished_at)?.node.clone()?;
    (plan.spec.placement.scout
        && first_try
        && !set_aside.contains(&node)
        && !site.claimed.contains(&node))
    .then_some(node)
}

pub fn is_scouting(status: &TrialStatus, candidate: &Candidate) -> bool {
    status.node.is_none() && candidate.common.spec.placement.scout
}

impl Attempt<'_> {
    pub fn placing(&mut self, candidate: &Candidate, short_of_nodes: bool) {
        if is_scouting(&self.status, candidate) {
            self.await_scout();
        } else {
            self.await_replicas(candidate);
        }
        if self.status.phase == Phase::Placing {
            self.mind_the_deadline(candidate, short_of_nodes);
        }
    }

    fn await_scout(&mut self) {
        let scout = self.crew.get(Role::Scout, 0);
        let ready = scout
            .and_then(|scout| scout.agent())
            .is_some_and(|agent| agent.phase == AgentPhase::Ready);
        match scout.and_then(|scout| scout.node.as_ref()) {
            // The scout slipped in as the other sweep's scout left. If both insisted, each would
            // keep taking the node from the other's replicas.
            Some(node) if self.crew.observed.site.claimed.contains(node) => {
                self.status.progress.not_before = Some(after(self.now, YIELD));
                self.stop(Ending::Replace, &format!("another sweep is moving onto {node}"));
            }
            Some(node) if ready => self.settle_on(node),
            Some(node) => {
                self.say(format!("preparing {node}: {}", self.crew.wait_for(Role::Scout, 0)))
            }
            None => self.say(format!("waiting for a node: {}", self.crew.wait_for(Role::Scout, 0))),
        }
    }

    fn settle_on(&mut self, node: &str) {
        self.status.node = Some(node.into());
        self.enter(Phase::Placing, format!("placing the replicas on {node}"));
    }

    fn await_replicas(&mut self, candidate: &Candidate) {
        let crew = self.crew;
        let node_of =
            |replica| crew.get(Role::Server, replica).and_then(|worker| worker.node.as_ref());
        let replicas = || 0..candidate.layout.replicas;
        if let Some(node) = replicas().find_map(node_of).filter(|_| self.status.node.is_none()) {
            self.settle_on(node);
        }
        let unscheduled = replicas().find(|&replica| node_of(replica).is_none());
        let unready = replicas().find(|&replica| {
            crew.agent(replica).is_none_or(|agent| agent.phase != AgentPhase::Ready)
        });
        let Some(replica) = unscheduled.or(unready) else { return self.start_servers(candidate) };
        let wait =
            format!("waiting for replica {replica}: {}", crew.wait_for(Role::Server, replica));
        if unscheduled.is_some() && self.status.node.is_some() && self.waited() > HANDOVER {
            self.note(
                Weight::Normal,
                "PlacementGivenUp",
                format!("giving the node up after {}s of {wait}", HANDOVER.as_secs()),
            );
            self.stop(Ending::Replace, &wait);
        } else {
            self.say(wait);
        }
    }

    fn start_servers(&mut self, candidate: &Candidate) {
        let unit = if candidate.common.spec.carves_cores() { "cores" } else { "GPUs" };
        let node = self.status.node.clone().unwrap_or_default();
        self.note(
            Weight::Normal,
            "Starting",
            format!("starting {} replica(s) on {node}", candidate.layout.replicas),
        );
        let mut gaps = BTreeSet::new();
        for (index, agent) in (0..candidate.layout.replicas)
            .filter_map(|index| Some((index, self.crew.agent(index)?)))
            .collect::<Vec<_>>()
        {
            let Replica { gpus, port, gpu_note, .. } = &agent.replica;
            let gpus = if gpus.is_empty() {
                format!("{} {unit}", candidate.layout.gpus_per_replica)
            } else {
                format!("{unit} {}", gpus.join(","))
            };
            self.note(
                Weight::Detail,
                "Starting",
                format!("replica {index} starting: {gpus}, port {port}"),
            );
            self.status
                .replicas
                .push(Replica { node: self.status.node.clone(), ..agent.replica.clone() });
            gaps.extend(gpu_note);
        }
        for gap in gaps {
            self.note(Weight::Detail, "GpuReadingsMissing", gap.clone());
        }
        self.status.progress.placing_since = None;
        self.enter(Phase::Starting, "starting the servers".into());
    }

    fn mind_the_deadline(&mut self, candidate: &Candidate, short_of_nodes: bool) {
        let has_node = self.crew.all().any(|worker| worker.node.is_some());
        let mut timeout = candidate.common.spec.placement.timeout;
        if short_of_nodes && !has_node {
            timeout.0 = timeout.0.min(REPLACEMENT);
        }
        let waited = elapsed(self.status.progress.placing_since, self.now);
        // Another sweep explains a lack of room, but not a selector that matches nothing.
        let lacks_room = ["Insufficient", "exceeded quota"]
            .iter()
            .any(|cause| self.status.message.contains(cause));
        if self.crew.observed.site.rivals
            && lacks_room
            && !has_node
            && self.waited() < BEHIND_OTHERS
        {
            // Restarting the clock only now and then spares the API server a write per pass.
            if waited > timeout.0 / 4 {
                self.status.progress.placing_since = Some(self.now);
            }
        } else if waited > timeout.0 {
            let message = format!("not placed within {timeout}; {}", self.status.message);
            self.fail(Failure::new(Reason::Unschedulable, message));
        }
    }
}
