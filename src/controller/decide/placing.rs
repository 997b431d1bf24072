//! Placing: gathers all of a trial's nodes or none, and waits until every agent is ready on them.

use std::{collections::BTreeSet, time::Duration};

use super::{
    Role, Severity,
    attempt::{Attempt, after, elapsed},
};
use crate::{
    api::status::{Ending, Failure, Incident, Phase, Reason, Replica, Trial, TrialStatus},
    plan::{Candidate, Spread},
    protocol::AgentPhase,
};

/// How long replicas may wait for a node that was thought to have room for them all.
const HANDOVER: Duration = Duration::from_secs(30);
/// How long a scout stays away from a node that another trial's servers are queueing for.
const STEP_ASIDE: Duration = Duration::from_secs(1);
/// How long it stays away to let an older trial have the node. That one may be stepping aside.
const YIELD: Duration = Duration::from_secs(5);
/// If it then lands within this, the node stood free meanwhile, and those ahead cannot use it.
const STILL_FREE: Duration = Duration::from_secs(10);
/// How long a trial stays away after giving up some of the nodes that it needs.
const STAND_BACK: Duration = Duration::from_secs(30);
/// The longest wait for another node, once one has been set aside. Long enough for an autoscaler.
const REPLACEMENT: Duration = Duration::from_secs(600);
/// The longest wait behind other trials.
const BEHIND_OTHERS: Duration = Duration::from_secs(48 * 3600);

/// What the sweep's other trials mean for one that is being placed.
#[derive(Clone, Copy, Default)]
pub struct Siblings<'a> {
    /// The nodes that their servers are moving onto.
    pub claimed: &'a [&'a String],
    pub hold_nodes: bool,
    /// Whether an earlier one is gathering several nodes.
    pub one_gathers: bool,
    /// Why a node was set aside, if one was.
    pub set_aside: Option<&'a Incident>,
    pub all_set_aside: &'a [&'a str],
}

pub fn is_scouting(status: &TrialStatus, candidate: &Candidate) -> bool {
    status.node.is_none() && candidate.common.spec.placement.scout
}

/// Whether `earlier` needs several nodes, and began to wait for them before `later` did.
pub fn gathers_before(earlier: &Trial, later: &Trial) -> bool {
    let status = &earlier.status;
    status.waits_for_nodes()
        && Spread::new(&earlier.spec.layout.topology(), status.progress.gpus_per_node).slots() > 1
        && (status.progress.queued_since, &earlier.name)
            < (later.status.progress.queued_since, &later.name)
}

impl Attempt<'_> {
    pub fn spread(&self) -> Spread {
        Spread::new(&self.topology, self.status.progress.gpus_per_node)
    }

    pub fn placing(&mut self, candidate: &Candidate, siblings: Siblings<'_>) {
        let scouting = is_scouting(&self.status, candidate);
        if let Some((wait, why)) = scouting.then(|| self.reason_to_yield(siblings)).flatten() {
            return self.stand_back(wait, &why);
        }
        if self.status.nodes.is_empty() {
            self.gather(candidate, scouting);
        }
        match self.status.phase {
            Phase::Placing if self.status.nodes.is_empty() => {}
            Phase::Placing if scouting => self.await_scouts(),
            Phase::Placing => self.await_servers(candidate),
            _ => {}
        }
        if self.status.phase == Phase::Placing {
            self.mind_the_deadline(candidate, siblings);
        }
    }

    fn stand_back(&mut self, wait: Duration, why: &str) {
        self.status.progress.not_before = Some(after(self.now, wait));
        self.stop(Ending::Replace, why);
    }

    fn reason_to_yield(&mut self, siblings: Siblings<'_>) -> Option<(Duration, String)> {
        let site = &self.crew.observed.site;
        let landed: Vec<&String> =
            self.crew.of(Role::Scout).filter_map(|scout| scout.node.as_ref()).collect();
        // The scout slipped in as another trial's scout left. If both insisted, each would keep
        // taking the node from the other's replicas.
        let is_taken =
            |node: &&&String| site.claimed.contains(**node) || siblings.claimed.contains(node);
        if let Some(node) = landed.iter().find(is_taken) {
            return Some((STEP_ASIDE, format!("another trial is moving onto {node}")));
        }
        let node = landed.first().filter(|_| self.status.nodes.is_empty())?;
        let offered = self.status.progress.yielded && self.waited() < STILL_FREE;
        ((site.older_sweep_waiting || siblings.one_gathers) && !offered).then(|| {
            self.status.progress.yielded = true;
            (YIELD, format!("leaving {node} to a trial that has waited longer"))
        })
    }

    /// Waits until the scheduler has given each slot a node: to its scout, or else to a server.
    fn gather(&mut self, candidate: &Candidate, scouting: bool) {
        let (crew, spread) = (self.crew, self.spread());
        let role = if scouting { Role::Scout } else { Role::Server };
        let slot_of =
            |index| if scouting { index } else { spread.slot_of(candidate.topology.server(index)) };
        let node_of = |slot| {
            crew.of(role)
                .filter(|worker| slot_of(worker.id.index) == slot)
                .find_map(|worker| worker.node.clone())
        };
        let found: Vec<Option<String>> = (0..spread.slots()).map(node_of).collect();
        let Some(missing) =
            (0..).zip(&found).find_map(|(slot, node)| node.is_none().then_some(slot))
        else {
            self.status.nodes = found.into_iter().flatten().collect();
            self.status.progress.yielded = false;
            if !scouting {
                self.settle();
            }
            return;
        };
        let index = (0..candidate.topology.server_count())
            .find(|&index| slot_of(index) == missing)
            .unwrap_or(0);
        let (had, placement) = (found.iter().flatten().count(), &candidate.common.spec.placement);
        let wait = match (found.len(), crew.wait_for(role, index)) {
            (1, why) => format!("waiting for a node: {why}"),
            (slots, why) => format!("waiting for {} of its {slots} nodes: {why}", slots - had),
        };
        let held = self
            .status
            .timeline
            .last()
            .filter(|_| self.status.holds_gpus())
            .map(|stint| stint.from);
        let fitted = Spread::new(&candidate.topology, crew.observed.site.gpus_per_node(placement));
        if elapsed(held, self.now) > placement.partial_timeout.0 {
            self.note(
                Severity::Normal,
                "PlacementGivenUp",
                format!("giving {had} node(s) up after {} of {wait}", placement.partial_timeout),
            );
            self.stand_back(STAND_BACK, &wait);
        } else if had == 0 && fitted != spread {
            self.stop(Ending::Replace, "the nodes are of another size now");
        } else {
            self.say(wait);
        }
    }

    fn await_scouts(&mut self) {
        let crew = self.crew;
        let is_ready = |slot| {
            crew.get(Role::Scout, slot)
                .and_then(|scout| scout.agent())
                .is_some_and(|agent| agent.phase == AgentPhase::Ready)
        };
        match (0..).zip(&self.status.nodes).find(|(slot, _)| !is_ready(*slot)) {
            Some((slot, node)) => {
                self.say(format!("preparing {node}: {}", crew.wait_for(Role::Scout, slot)))
            }
            None => self.settle(),
        }
    }

    fn settle(&mut self) {
        self.status.node = self.status.nodes.first().cloned();
        self.enter(Phase::Placing, format!("placing the replicas on {}", self.node_names()));
    }

    fn node_names(&self) -> String {
        let mut names = self.status.nodes.clone();
        names.dedup();
        names.join(", ")
    }

    fn await_servers(&mut self, candidate: &Candidate) {
        let (crew, topology) = (self.crew, &candidate.topology);
        let unscheduled = topology
            .servers()
            .find(|&server| crew.server(server).is_none_or(|worker| worker.node.is_none()));
        let unready = topology.servers().find(|&server| {
            crew.agent(server).is_none_or(|agent| agent.phase != AgentPhase::Ready)
        });
        let Some(server) = unscheduled.or(unready) else { return self.start_servers(candidate) };
        let wait = format!("waiting for {server}: {}", crew.wait_for(Role::Server, server.index));
        if unscheduled.is_some() && self.waited() > HANDOVER {
            self.note(
                Severity::Normal,
                "PlacementGivenUp",
                format!("giving the node up after {}s of {wait}", HANDOVER.as_secs()),
            );
            self.stop(Ending::Replace, &wait);
        } else {
            self.say(wait);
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
        let crew = self.crew;
        self.status.replicas =
            topology.servers().filter_map(|server| crew.described(crew.server(server)?)).collect();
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
        self.status.progress.leave_the_queue();
        self.enter(Phase::Starting, "starting the servers".into());
    }

    fn mind_the_deadline(&mut self, candidate: &Candidate, siblings: Siblings<'_>) {
        let has_nodes = !self.status.nodes.is_empty();
        let mut timeout = candidate.common.spec.placement.timeout;
        let (site, spread) = (&self.crew.observed.site, self.spread());
        let usable =
            site.fitting(&spread).filter(|node| !siblings.all_set_aside.contains(node)).count();
        let too_few = usable < spread.slots() as usize;
        let set_aside = siblings.set_aside.filter(|_| !has_nodes && too_few);
        if set_aside.is_some() {
            timeout.0 = timeout.0.min(REPLACEMENT);
        }
        let progress = &mut self.status.progress;
        let waited = elapsed(progress.placing_since, self.now);
        // Other trials explain a lack of room, but not a selector that matches nothing.
        let lacks_room = ["Insufficient", "exceeded quota", "anti-affinity"]
            .iter()
            .any(|cause| self.status.message.contains(cause));
        // Nor do they explain a trial that is too large for the cluster.
        let has_rivals =
            (site.rivals || siblings.hold_nodes) && (site.nodes.is_empty() || !too_few);
        if has_rivals
            && lacks_room
            && !has_nodes
            && elapsed(progress.queued_since, self.now) < BEHIND_OTHERS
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
