//! What a sweep has learnt about nodes: which to avoid, and which are free for its next trial.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use jiff::Timestamp;

use super::{Placement, Site, clock::elapsed};
use crate::{
    api::status::{FailedNode, Incident, Reason, Trial, Trials},
    controller::NodePool,
    plan::NodeAssignment,
    strategy::WantedTrials,
};

/// A node that fails to set up this often in a row, where another has managed, is set aside.
const MAX_SETUP_FAILURES: usize = 2;
/// After this long without a trial, a node may have been given to others or scaled away.
const VACATED_TIMEOUT: Duration = Duration::from_secs(600);
/// Each is a term in a pod's affinity.
const MAX_AVOIDED: usize = 32;

/// Whether the failure may be caused by the node, and would then happen there again.
fn is_setup_failure(reason: Reason) -> bool {
    matches!(reason, Reason::ImagePullFailed | Reason::GpuBusy | Reason::AccessDenied)
}

/// A node that a trial has just left, and the pool in which that trial found it.
pub struct Vacated<'a> {
    pub node: &'a String,
    pool: &'a NodePool,
}

#[derive(Default)]
pub struct NodeHistory<'a> {
    /// Not used again by this sweep.
    pub set_aside: BTreeMap<&'a str, &'a Incident>,
    /// Nodes with an incident since their last point, which are used only if no other fits.
    suspect: BTreeMap<&'a str, &'a Incident>,
    /// By candidate, how many of its repeats each node has run. Empty with no repeats.
    uses: HashMap<&'a str, BTreeMap<&'a str, u32>>,
}

impl<'a> NodeHistory<'a> {
    pub fn new(wanted: &WantedTrials<'_>, trials: &'a Trials) -> Self {
        let (own, mut nodes) = (wanted.stored(trials), Self::default());
        for trial in own.iter().filter(|_| wanted.plan.spec.repeats > 1) {
            for node in &trial.status.nodes {
                *nodes.uses.entry(&trial.spec.candidate).or_default().entry(node).or_default() += 1;
            }
        }
        if own.iter().any(|trial| !trial.status.incidents.is_empty()) {
            nodes.classify(&own);
        }
        nodes
    }

    fn classify(&mut self, trials: &[&'a Trial]) {
        let mut last_point: HashMap<&str, Timestamp> = HashMap::new();
        let mut served_on: HashMap<&str, BTreeSet<&str>> = HashMap::new();
        for (trial, point) in
            trials.iter().filter_map(|trial| Some((trial, trial.status.points.last()?)))
        {
            for node in trial.status.nodes.iter().filter(|_| point.attempt == trial.status.attempt)
            {
                let last = last_point.entry(node).or_insert(point.started_at);
                *last = point.started_at.max(*last);
                served_on.entry(&trial.spec.variant).or_default().insert(node);
            }
        }
        let mut failures: HashMap<&str, usize> = HashMap::new();
        for (trial, incident) in trials
            .iter()
            .flat_map(|trial| trial.status.incidents.iter().map(move |incident| (trial, incident)))
        {
            let Some(node) = incident.node.as_deref() else { continue };
            let is_recent = incident.at.is_some() && incident.at.as_ref() > last_point.get(node);
            if is_recent && self.suspect.get(node).is_none_or(|known| known.at < incident.at) {
                self.suspect.insert(node, incident);
            }
            // A misspelt image fails everywhere, and is no reason to keep other variants off a node.
            let works_elsewhere = served_on
                .get(&*trial.spec.variant)
                .is_some_and(|nodes| nodes.iter().any(|other| *other != node));
            let failures = failures.entry(node).or_default();
            *failures +=
                usize::from(is_recent && is_setup_failure(incident.reason) && works_elsewhere);
            if *failures >= MAX_SETUP_FAILURES
                || matches!(incident.reason, Reason::GpuFault | Reason::GpuNotReleased)
            {
                self.set_aside.entry(node).or_insert(incident);
            }
        }
    }

    pub fn failed(&self) -> Vec<FailedNode> {
        let all: BTreeMap<_, _> = self.suspect.iter().chain(&self.set_aside).collect();
        let described = |(node, incident): (&&str, &&Incident)| FailedNode {
            node: (*node).into(),
            reason: incident.reason,
            message: incident.message.clone(),
            set_aside: self.set_aside.contains_key(node),
        };
        all.into_iter().map(described).collect()
    }

    pub fn uses(&self, candidate: &str, node: &str) -> u32 {
        self.uses.get(candidate).and_then(|uses| uses.get(node)).copied().unwrap_or(0)
    }

    /// Where to look for a trial's nodes.
    pub fn search(&self, trial: &Trial, site: &Site) -> Placement {
        let pool = site.pool(&trial.spec.variant);
        let mut excluded: BTreeSet<String> =
            self.set_aside.keys().map(|node| (*node).into()).collect();
        // While the good nodes are busy, a bad one is always free, and would use up every retry.
        let failed_here =
            trial.status.incidents.iter().filter(|incident| is_setup_failure(incident.reason));
        let all_excluded: BTreeSet<String> = failed_here
            .filter_map(|incident| incident.node.clone())
            .chain(excluded.clone())
            .collect();
        let assignment = &NodeAssignment::of(trial);
        if pool.has_enough(assignment, |node| all_excluded.contains(node)) {
            excluded = all_excluded;
        }
        // Kueue ignores a preference, and would choose the same nodes again.
        let unsuitable = &trial.status.progress.unsuitable_nodes;
        let is_barred =
            |node: &str| excluded.contains(node) || unsuitable.iter().any(|own| own == node);
        if pool.has_enough(assignment, is_barred) {
            excluded.extend(unsuitable.iter().cloned());
        }
        let used = self.uses.get(&*trial.spec.candidate).into_iter().flatten();
        let fewest = pool
            .fitting(assignment)
            .map(|node| self.uses(&trial.spec.candidate, node))
            .min()
            .unwrap_or(0);
        let overused = used.filter(|(node, uses)| {
            **uses > fewest && !trial.status.nodes.iter().any(|own| own == **node)
        });
        let avoided = self.suspect.keys().chain(overused.map(|(node, _)| node)).copied();
        let avoided = avoided.chain(unsuitable.iter().map(String::as_str));
        // Karpenter adds no node for a pod that names one, so a node that is gone or cordoned is left out.
        let is_there = |node: &str| !pool.is_known || pool.schedulable.contains(node);
        excluded.retain(|node| is_there(node));
        let avoided = avoided.filter(|node| is_there(node)).take(MAX_AVOIDED).map(Into::into);
        Placement::Anywhere { excluded, avoided: avoided.collect() }
    }

    /// The nodes that finished trials have just left and nobody is waiting for, the latest first.
    pub fn vacated<'b>(
        &self,
        trials: &'b Trials,
        site: &'b Site,
        now: Timestamp,
    ) -> Vec<Vacated<'b>> {
        let statuses = || trials.values().map(|trial| &trial.status);
        let pools = || site.pools.values();
        if pools().any(|pool| pool.older_sweep_waiting)
            || statuses().any(|status| status.waits_for_nodes())
        {
            return Vec::new();
        }
        let mut taken: BTreeSet<&String> = statuses()
            .filter(|status| status.phase.is_active())
            .flat_map(|status| &status.nodes)
            .chain(pools().flat_map(|pool| &pool.claimed))
            .collect();
        let mut finished: Vec<_> = trials
            .values()
            .filter(|trial| {
                let status = &trial.status;
                status.finished_at.is_some()
                    && elapsed(status.finished_at, now) < VACATED_TIMEOUT
                    && !status.replicas.is_empty()
            })
            .collect();
        finished.sort_by_key(|trial| Reverse(trial.status.finished_at));
        let is_trusted =
            |node: &str| !self.set_aside.contains_key(node) && !self.suspect.contains_key(node);
        let nodes = finished.into_iter().flat_map(|trial| {
            let pool = site.pool(&trial.spec.variant);
            trial.status.nodes.iter().map(move |node| Vacated { node, pool })
        });
        nodes.filter(|left| is_trusted(left.node) && taken.insert(left.node)).collect()
    }

    /// Those of the `vacated` nodes that a trial can move onto without a scout; none if they are too few.
    pub fn take(
        &self,
        vacated: &mut Vec<Vacated<'_>>,
        trial: &Trial,
        assignment: &NodeAssignment,
        pool: &NodePool,
        in_use: &BTreeSet<String>,
    ) -> Vec<String> {
        let uses = |node: &str| self.uses(&trial.spec.candidate, node);
        // A repeat uses a scout if that may find it a node that its candidate has run on less.
        let others = pool.fitting(assignment).filter(|node| {
            !in_use.contains(*node)
                && !self.set_aside.contains_key(node)
                && !self.suspect.contains_key(node)
        });
        let mut use_counts: Vec<u32> = others.map(uses).collect();
        use_counts.sort();
        let most = use_counts.get(assignment.slots() as usize - 1).copied().unwrap_or(u32::MAX);
        let fits = |left: &Vacated<'_>| match pool.nodes.get(left.node) {
            Some(node) => node.gpus >= assignment.gpus_per_slot(),
            // With no nodes to read, only a trial on the same hardware shows that the node has it.
            None => pool.nodes.is_empty() && std::ptr::eq(pool, left.pool),
        };
        let chosen: Vec<String> = vacated
            .iter()
            .filter(|left| fits(left) && uses(left.node) <= most)
            .take(assignment.slots() as usize)
            .map(|left| left.node.clone())
            .collect();
        if chosen.len() < assignment.slots() as usize {
            return Vec::new();
        }
        vacated.retain(|left| !chosen.contains(left.node));
        chosen
    }
}
