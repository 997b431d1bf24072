//! Placing: gets all of a trial's nodes or none, and waits until every agent is ready on them.

use std::{collections::BTreeSet, time::Duration};

use super::{attempt::Attempt, other_trials::OtherTrials};
use crate::{
    api::status::{Ending, Phase, Replica, TrialStatus},
    controller::{
        Role, Severity, WaitReason,
        clock::{after, elapsed},
    },
    plan::{Candidate, NodeAssignment},
    protocol::AgentPhase,
};

/// How long servers may wait to be scheduled on a node that had room for them all.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a trial waits after leaving a node that another trial's servers are waiting for.
const CLAIMED_NODE_BACKOFF: Duration = Duration::from_secs(1);
/// How long it waits after leaving a node to an older trial. That one may be in its own backoff.
const YIELD_BACKOFF: Duration = Duration::from_secs(5);
/// If it then gets a node within this time, no older trial took that node, so it keeps it.
const YIELD_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a trial waits after releasing nodes because it could not get all that it needs.
const PARTIAL_PLACEMENT_BACKOFF: Duration = Duration::from_secs(30);

/// A device plugin may refuse a pod that asks for several shared GPUs, as a scout would.
pub fn is_scouting(status: &TrialStatus, candidate: &Candidate) -> bool {
    status.node.is_none() && candidate.uses_scouts() && status.progress.sharing.is_none()
}

impl Attempt<'_> {
    pub fn placing(&mut self, candidate: &Candidate, other_trials: &OtherTrials<'_>) {
        if self.awaits_admission(candidate, other_trials) {
            return;
        }
        let scouting = is_scouting(&self.status, candidate);
        if let Some((wait, why)) = scouting.then(|| self.reason_to_yield(other_trials)).flatten() {
            return self.release_nodes(wait, &why);
        }
        let waits_for =
            self.status.nodes.is_empty().then(|| self.find_nodes(candidate, scouting)).flatten();
        match self.status.phase {
            Phase::Placing if waits_for == Some(WaitReason::NoRoom) => {
                self.leave_forbidden_nodes(other_trials)
            }
            Phase::Placing if self.status.nodes.is_empty() => {}
            Phase::Placing if scouting => self.await_scouts(),
            Phase::Placing => self.await_servers(candidate),
            _ => {}
        }
        if self.status.phase == Phase::Placing {
            self.check_placement_deadline(candidate, other_trials, waits_for);
        }
    }

    fn release_nodes(&mut self, wait: Duration, why: &str) {
        self.status.progress.not_before = Some(after(self.now, wait));
        self.stop(Ending::Replace, why);
    }

    fn reason_to_yield(&mut self, other_trials: &OtherTrials<'_>) -> Option<(Duration, String)> {
        let pool = self.pool;
        let scheduled: Vec<&String> =
            self.workers.of(Role::Scout).filter_map(|scout| scout.node.as_ref()).collect();
        // The scout was scheduled just as another trial's scout left. If both stayed, each would keep
        // taking the node from the other's replicas.
        let is_taken =
            |node: &&&String| pool.claimed.contains(**node) || other_trials.claimed.contains(node);
        if let Some(node) = scheduled.iter().find(is_taken) {
            return Some((CLAIMED_NODE_BACKOFF, format!("another trial is moving onto {node}")));
        }
        // The scheduler would give the node that another trial is leaving to this scout, which is
        // newer than the older sweep's and so has the shorter backoff.
        if pool.older_sweep_waiting
            && scheduled.is_empty()
            && let Some(until) = other_trials.yielding_until.filter(|until| *until > self.now)
        {
            self.status.progress.yielded = true;
            let wait = elapsed(Some(self.now), until).min(YIELD_BACKOFF);
            return Some((wait, "leaving a node to a trial that has waited longer".into()));
        }
        let node = scheduled.first().filter(|_| self.status.nodes.is_empty())?;
        let offered = self.status.progress.yielded && self.waited() < YIELD_TIMEOUT;
        ((pool.older_sweep_waiting || other_trials.earlier_needs_nodes) && !offered).then(|| {
            self.status.progress.yielded = true;
            (YIELD_BACKOFF, format!("leaving {node} to a trial that has waited longer"))
        })
    }

    /// Waits until the scheduler has given each slot a node: to its scout, or else to a server.
    /// Returns why a slot has none.
    fn find_nodes(&mut self, candidate: &Candidate, scouting: bool) -> Option<WaitReason> {
        let (workers, assignment) = (self.workers, NodeAssignment::of(self.trial));
        let role = if scouting { Role::Scout } else { Role::Server };
        let slot_of = |index| {
            if scouting { index } else { assignment.slot_of(candidate.topology.server(index)) }
        };
        let node_of = |slot| {
            workers
                .of(role)
                .filter(|worker| slot_of(worker.id.index) == slot)
                .find_map(|worker| worker.node.clone())
        };
        let found: Vec<Option<String>> = (0..assignment.slots()).map(node_of).collect();
        let Some(missing) =
            (0..).zip(&found).find_map(|(slot, node)| node.is_none().then_some(slot))
        else {
            self.status.nodes = found.into_iter().flatten().collect();
            self.status.progress.yielded = false;
            if !scouting {
                self.commit_to_nodes();
            }
            return None;
        };
        let index = (0..candidate.topology.server_count())
            .find(|&index| slot_of(index) == missing)
            .unwrap_or(0);
        let (had, placement) = (found.iter().flatten().count(), &candidate.common.spec.placement);
        let why = workers.wait_for(role, index);
        let wait = match found.len() {
            1 => format!("waiting for a node: {why}"),
            slots => format!("waiting for {} of its {slots} nodes: {why}", slots - had),
        };
        let held =
            self.status.timeline.last().filter(|_| self.status.holds_gpus()).map(|time| time.from);
        let fitted = NodeAssignment::new(
            &candidate.topology,
            workers.observed.site.gpus_per_node(&candidate.variant.name, placement),
        );
        if elapsed(held, self.now) > placement.partial_timeout.0 {
            self.note(
                Severity::Normal,
                "PlacementGivenUp",
                format!("giving {had} node(s) up after {} of {wait}", placement.partial_timeout),
            );
            self.release_nodes(PARTIAL_PLACEMENT_BACKOFF, &wait);
        } else if had == 0 && fitted != assignment {
            self.stop(Ending::Replace, "the nodes are of another size now");
        } else {
            self.set_message(wait);
        }
        Some(why.reason)
    }

    fn await_scouts(&mut self) {
        let workers = self.workers;
        let is_ready = |slot| {
            workers
                .get(Role::Scout, slot)
                .and_then(|scout| scout.agent())
                .is_some_and(|agent| agent.phase == AgentPhase::Ready)
        };
        match (0..).zip(&self.status.nodes).find(|(slot, _)| !is_ready(*slot)) {
            Some((slot, node)) => self
                .set_message(format!("preparing {node}: {}", workers.wait_for(Role::Scout, slot))),
            None => self.commit_to_nodes(),
        }
    }

    fn commit_to_nodes(&mut self) {
        self.status.node = self.status.nodes.first().cloned();
        self.enter(Phase::Placing, format!("placing the replicas on {}", self.node_names()));
    }

    fn node_names(&self) -> String {
        let mut names = self.status.nodes.clone();
        names.dedup();
        names.join(", ")
    }

    fn await_servers(&mut self, candidate: &Candidate) {
        let (workers, topology) = (self.workers, &candidate.topology);
        let unscheduled = topology
            .servers()
            .find(|&server| workers.server(server).is_none_or(|worker| worker.node.is_none()));
        let unready = topology.servers().find(|&server| {
            workers.agent(server).is_none_or(|agent| agent.phase != AgentPhase::Ready)
        });
        let Some(server) = unscheduled.or(unready) else { return self.start_servers(candidate) };
        let wait =
            format!("waiting for {server}: {}", workers.wait_for(Role::Server, server.index));
        if unscheduled.is_some() && self.waited() > HANDOVER_TIMEOUT {
            self.note(
                Severity::Normal,
                "PlacementGivenUp",
                format!("giving the node up after {}s of {wait}", HANDOVER_TIMEOUT.as_secs()),
            );
            self.find_unsuitable(self.status.nodes.clone());
            self.stop(Ending::Replace, &wait);
        } else {
            self.set_message(wait);
        }
    }

    fn start_servers(&mut self, candidate: &Candidate) {
        let topology = &candidate.topology;
        let unit = if candidate.devices().is_cores() { "cores" } else { "GPUs" };
        self.note(
            Severity::Normal,
            "Starting",
            format!("starting {} replica(s) on {}", topology.replica_count(), self.node_names()),
        );
        let workers = self.workers;
        self.status.replicas = topology
            .servers()
            .filter_map(|server| workers.described(workers.server(server)?, self.pool))
            .collect();
        for (server, Replica { gpus, port, .. }) in
            topology.servers().zip(self.status.replicas.clone())
        {
            let gpus = if gpus.is_empty() {
                format!("{} {unit}", topology.group(server).gpus_per_server())
            } else {
                format!("{unit} {}", gpus.join(","))
            };
            self.note(
                Severity::Detail,
                "Starting",
                format!("{server} starting: {gpus}, port {port}"),
            );
        }
        for gap in BTreeSet::from_iter(
            self.status.replicas.iter().filter_map(|server| server.gpu_note.clone()),
        ) {
            self.note(Severity::Detail, "GpuReadingsMissing", gap);
        }
        self.status.progress.end_placement();
        self.enter(Phase::Starting, "starting the servers".into());
    }
}
