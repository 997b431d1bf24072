//! Starts pending trials, in order, while fewer than `parallelism` are running.

use std::collections::BTreeSet;

use super::{Observed, Pass, attempt::Attempt, nodes::Nodes};
use crate::{
    api::status::{Phase, Reason, Trial},
    plan::{Spread, TrialPlan},
    strategy::WantedTrials,
};

/// Where an attempt begins.
pub struct Reservation {
    /// None, if it has to find some.
    pub nodes: Vec<String>,
    pub gpus_per_node: Option<u32>,
    pub lane: u32,
}

impl Pass {
    pub fn start_next(&mut self, wanted: &WantedTrials<'_>, observed: &Observed) {
        let (trials, site) = (self.trials.clone(), &observed.site);
        let active: Vec<&Trial> = trials
            .values()
            .map(|trial| &**trial)
            .filter(|trial| trial.status.phase.is_active())
            .collect();
        let lanes = wanted.plan.parallelism().min(site.lanes.unwrap_or(usize::MAX));
        let is_left_over = |worker: &&super::Worker| {
            trials.get(&worker.id.trial).is_none_or(|trial| {
                !trial.status.phase.is_active() || trial.status.attempt != worker.id.attempt
            })
        };
        if active.len() >= lanes
            || observed.workers.iter().filter(is_left_over).any(|worker| worker.may_hold_gpus())
        {
            return;
        }
        // A trial that is not stored yet, or is backing off, keeps its place in the order.
        let mut waiting: Vec<(&TrialPlan, &Trial)> = wanted
            .iter()
            .map_while(|planned| Some((planned, &**trials.get(&planned.name)?)))
            .filter(|(_, trial)| trial.status.phase == Phase::Pending)
            .take(2 * lanes)
            .collect();
        if waiting.is_empty() {
            return;
        }
        let nodes = Nodes::new(wanted, &trials);
        let mut vacated = nodes.vacated(&trials, site, self.now);
        let mut in_use: BTreeSet<String> =
            active.iter().flat_map(|trial| &trial.status.nodes).cloned().collect();
        let mut busy_lanes: BTreeSet<u32> =
            active.iter().map(|trial| trial.status.progress.device_set).collect();
        for _ in 0..(lanes - active.len()).min(waiting.len()) {
            let next = vacated
                .first()
                .filter(|_| lanes > 1)
                .map_or(0, |node| rotated(&waiting, node, &nodes, &active));
            let (planned, trial) = waiting.remove(next);
            let status = &trial.status;
            if status.progress.not_before.is_some_and(|instant| self.now < instant) {
                continue;
            }
            let lane = match site.lanes {
                Some(all) => free_lane(trial, all as u32, &busy_lanes),
                None => Some(0),
            };
            let Some(lane) = lane else { continue };
            busy_lanes.insert(lane);
            let gpus_per_node = site.gpus_per_node(&wanted.plan.spec.placement);
            let spread = Spread::new(&trial.spec.layout.topology(), gpus_per_node);
            let first_try = status.progress.placing_since.is_none() && status.incidents.is_empty();
            let own = match &site.only_node {
                Some(machine) => vec![machine.clone(); spread.slots() as usize],
                None if first_try && wanted.plan.spec.placement.scout => {
                    nodes.take(&mut vacated, trial, &spread, site, &in_use)
                }
                None => Vec::new(),
            };
            in_use.extend(own.iter().cloned());
            let berth = Reservation { nodes: own, gpus_per_node, lane };
            let (status, notes) =
                Attempt::new(trial, observed, None, self.now).begin(&planned.candidate, berth);
            self.change(trial, status, notes);
        }
    }
}

/// A share of one machine's devices. Starting from its repeat's number takes a candidate round them.
///
/// A trial that has just found its share busy waits for another: that one would always be free, and
/// would use up every retry.
fn free_lane(trial: &Trial, lanes: u32, busy: &BTreeSet<u32>) -> Option<u32> {
    let status = &trial.status;
    let dirty = status
        .incidents
        .last()
        .filter(|last| {
            lanes > 1 && last.attempt == status.attempt && last.reason == Reason::GpuBusy
        })
        .map(|_| status.progress.device_set);
    let mut in_turn = (0..lanes).cycle().skip(trial.spec.repeat as usize).take(lanes as usize);
    in_turn.find(|lane| !busy.contains(lane) && Some(*lane) != dirty)
}

/// The place of the trial, within the first round of repeats that is waiting, that should get `node`.
///
/// Trials of equal length would otherwise follow themselves onto the same nodes for ever. One whose
/// earlier repeat is still running goes first, or it would be left with that repeat's node.
fn rotated(
    waiting: &[(&TrialPlan, &Trial)],
    node: &str,
    nodes: &Nodes<'_>,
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
