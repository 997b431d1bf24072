//! Starts pending trials, in order, while there is room for them.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    attempt::Attempt,
    pass::Pass,
    room::{Place, Room},
};
use crate::{
    api::status::{Phase, QualityOutcome, Trial, TrialStatus},
    controller::{Note, Observed, Severity, node_history::NodeHistory},
    plan::{Candidate, NodeAssignment, TrialPlan},
    strategy::{self, QualityGate, WantedTrials},
};

/// Where an attempt begins.
struct Reservation {
    /// Empty if the scheduler has to find them.
    nodes: Vec<String>,
    gpus_per_node: Option<u32>,
    place: Place,
    first_slots: BTreeMap<String, u32>,
    queue_without_topology: Option<String>,
}

impl Pass {
    pub fn start_next(&mut self, wanted: &WantedTrials<'_>, observed: &Observed) {
        let (trials, site) = (self.trials.clone(), &observed.site);
        let active: Vec<&Trial> = trials
            .values()
            .map(|trial| &**trial)
            .filter(|trial| trial.status.phase.is_active())
            .collect();
        let mut room = Room::new(wanted.plan, site, &active);
        let is_left_over = |worker: &&crate::controller::Worker| {
            trials.get(&worker.id.trial).is_none_or(|trial| {
                !trial.status.phase.is_active() || trial.status.attempt != worker.id.attempt
            })
        };
        if room.is_full()
            || observed.workers.iter().filter(is_left_over).any(|worker| worker.may_hold_gpus())
        {
            return;
        }
        let quality = QualityGate::new(wanted, &trials);
        // A trial that is not stored yet, or is backing off, keeps its place in the order.
        let mut waiting: Vec<(&TrialPlan, &Trial)> = wanted
            .iter()
            .map_while(|planned| Some((planned, &**trials.get(&planned.name)?)))
            .filter(|(_, trial)| trial.status.phase == Phase::Pending)
            .filter(|(planned, _)| {
                !quality.outcome(&planned.candidate.name).is_some_and(QualityOutcome::holds_back)
            })
            .take(2 * room.most_at_once())
            .collect();
        if waiting.is_empty() {
            return;
        }
        let nodes = NodeHistory::new(wanted, &trials);
        let mut vacated = nodes.vacated(&trials, site, self.now);
        let mut in_use: BTreeSet<String> =
            active.iter().flat_map(|trial| &trial.status.nodes).cloned().collect();
        // What one trial has found out spares the others an attempt. Another variant may get another flavor.
        let without_topology = |variant: &str| {
            let queue = wanted.plan.spec.placement.queue.as_ref()?;
            let alike = trials.values().filter(|it| it.spec.variant == variant);
            let mut found =
                alike.filter_map(|it| it.status.progress.queue_without_topology.as_ref());
            found.find(|name| **name == queue.name).cloned()
        };
        let mut backing_off = 0;
        while !waiting.is_empty() && room.has_more_than(backing_off) {
            let next = vacated
                .first()
                .filter(|_| room.sets() > 1)
                .map_or(0, |left| next_for_node(&waiting, left.node, &nodes, &active));
            let (planned, trial) = waiting.remove(next);
            let status = &trial.status;
            let is_due = status.progress.not_before.is_none_or(|instant| self.now >= instant);
            let Some(place) = is_due.then(|| room.take(trial)).flatten() else {
                backing_off += usize::from(!trial.spec.is_screening());
                continue;
            };
            let gpus_per_node =
                site.gpus_per_node(&trial.spec.variant, &wanted.plan.spec.placement);
            let assignment = NodeAssignment::new(&trial.spec.layout.topology(), gpus_per_node);
            let first_try = status.progress.placing_since.is_none() && status.incidents.is_empty();
            let own = match &site.only_node {
                Some(machine) => vec![machine.clone(); assignment.slots() as usize],
                None if first_try
                    && planned.candidate.uses_scouts()
                    && site.pool(&trial.spec.variant).sharing.is_none()
                    && !trial.spec.is_screening() =>
                {
                    nodes.take(
                        &mut vacated,
                        trial,
                        &assignment,
                        site.pool(&trial.spec.variant),
                        &in_use,
                    )
                }
                None => Vec::new(),
            };
            in_use.extend(own.iter().cloned());
            let first_slots = strategy::first_slots(wanted.plan, &trials, planned);
            let queue_without_topology = without_topology(&trial.spec.variant);
            let reservation = Reservation {
                nodes: own,
                gpus_per_node,
                place,
                first_slots,
                queue_without_topology,
            };
            let (status, notes) = Attempt::new(trial, observed, None, self.now)
                .begin(&planned.candidate, reservation);
            self.change(trial, status, notes);
        }
    }
}

impl Attempt<'_> {
    fn begin(
        mut self,
        candidate: &Candidate,
        reservation: Reservation,
    ) -> (TrialStatus, Vec<Note>) {
        // A trial that was deleted and made again may still have a pod on a lost node.
        let same_name = self
            .workers
            .observed
            .workers
            .iter()
            .filter(|worker| worker.id.trial == self.workers.trial);
        let status = &mut self.status;
        status.attempt = same_name
            .map(|worker| worker.id.attempt)
            .fold(status.attempt, u32::max)
            .saturating_add(1);
        (status.node, status.nodes) = (reservation.nodes.first().cloned(), reservation.nodes);
        status.progress.gpus_per_node = reservation.gpus_per_node;
        (status.progress.device_set, status.progress.device_offset) =
            (reservation.place.set, reservation.place.offset);
        status.progress.first_slots = reservation.first_slots;
        if self.workers.observed.site.only_node.is_none() {
            status.progress.queue.clone_from(&candidate.common.spec.placement.queue);
            status.progress.queue_without_topology = reservation.queue_without_topology;
            status.progress.device_class = candidate.devices().class().map(Into::into);
            status.progress.sharing = self.pool.sharing;
        }
        status.progress.queued_since.get_or_insert(self.now);
        (status.replicas, status.router) = (Vec::new(), None);
        status.simulated |= candidate.variant.engine.descriptor().is_simulated;
        status.started_at.get_or_insert(self.now);
        status.progress.not_before = None;
        status.progress.placing_since.get_or_insert(self.now);
        status.progress.retry_key.clone_from(&candidate.retry_key);
        status.setup_key = Some(candidate.setup_key().into());
        status.progress.stop_seconds = candidate.longest_stop().as_secs() as u32;
        let attempt = status.attempt;
        self.workers.attempt = attempt;
        let unit = candidate.devices().unit();
        let groups = self.topology.groups().iter().map(|group| {
            let side =
                if group.role.is_both() { String::new() } else { format!("{} ", group.role) };
            format!("{} {side}replica(s) of {} {unit}(s)", group.replicas, group.gpus_per_replica)
        });
        let message = format!("placing {}", Vec::from_iter(groups).join(" and "));
        self.note(Severity::Normal, "Placing", format!("{message}, attempt {attempt}"));
        self.enter(Phase::Placing, message);
        self.accounted()
    }
}

/// The place of the trial, within the first round of repeats that is waiting, that should get `node`.
///
/// Otherwise the repeats of a candidate would always get the same node, if trials take equally long. One whose
/// earlier repeat is still running goes first, or it would be left with that repeat's node.
fn next_for_node(
    waiting: &[(&TrialPlan, &Trial)],
    node: &str,
    nodes: &NodeHistory<'_>,
    active: &[&Trial],
) -> usize {
    let round = waiting.iter().take_while(|(planned, _)| planned.repeat == waiting[0].0.repeat);
    let fitness = |(_, (_, trial)): &(usize, &(&TrialPlan, &Trial))| {
        let candidate = &trial.spec.candidate;
        (
            nodes.uses(candidate, node),
            !active.iter().any(|other| other.spec.candidate == *candidate),
        )
    };
    round.enumerate().min_by_key(fitness).map_or(0, |(place, _)| place)
}
