//! Predicts from the failures so far which trials would fail in the same way, so that they are skipped.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::wanted_trials::WantedTrials;
use crate::{
    api::status::{Failure, Phase, Reason, ServerRole, Trial, Trials, shorten},
    plan::{Candidate, NodeAssignment},
};

/// What fails on one variant's nodes, or with its pull secrets, may work with another's.
type HardwareId = usize;

fn hardware_id(candidate: &Candidate) -> HardwareId {
    Arc::as_ptr(&candidate.variant.hardware).addr()
}

/// The trials that failed with one reason and exit code.
struct Pattern {
    failure: Failure,
    trials: usize,
    variants: BTreeSet<String>,
    layouts: BTreeSet<String>,
    matrix: BTreeMap<String, BTreeSet<String>>,
    images: BTreeSet<(Option<String>, HardwareId)>,
    /// Which of the `features` all of the trials had.
    features: [bool; 4],
    /// The nodes that each could use, the size of node that it was spread for, and that spread.
    assignments: Vec<(HardwareId, Option<u32>, NodeAssignment)>,
}

pub struct FailurePatterns {
    /// By reason, exit code, and whether it was the router that failed.
    patterns: BTreeMap<(Reason, Option<i32>, bool), Pattern>,
    /// The variants that have served requests in some trial.
    served_variants: BTreeSet<String>,
}

impl FailurePatterns {
    pub fn new(wanted: &WantedTrials<'_>, trials: &Trials) -> Self {
        let mut known = Self { patterns: BTreeMap::new(), served_variants: BTreeSet::new() };
        for (planned, trial) in wanted.with_stored(trials) {
            known.add(&planned.candidate, trial);
        }
        known
    }

    fn add(&mut self, candidate: &Candidate, trial: &Arc<Trial>) {
        if trial.status.points.iter().any(|point| point.figures.requests_per_second.is_some())
            && !self.served_variants.contains(&trial.spec.variant)
        {
            self.served_variants.insert(trial.spec.variant.clone());
        }
        let Some(failure) =
            trial.status.failure.as_ref().filter(|_| trial.status.phase == Phase::Failed)
        else {
            return;
        };
        let pattern = self
            .patterns
            .entry((failure.reason, failure.exit_code, failure.role == ServerRole::Router))
            .or_insert_with(|| Pattern {
                failure: failure.clone(),
                trials: 0,
                variants: BTreeSet::new(),
                layouts: BTreeSet::new(),
                matrix: BTreeMap::new(),
                images: BTreeSet::new(),
                features: features(candidate),
                assignments: Vec::new(),
            });
        pattern.trials += 1;
        pattern.variants.insert(candidate.variant.name.clone());
        pattern.layouts.insert(candidate.layout.name.clone());
        pattern.images.insert((image_of(candidate, failure.role), hardware_id(candidate)));
        pattern.features.iter_mut().zip(features(candidate)).for_each(|(all, own)| *all &= own);
        let size = trial.status.progress.gpus_per_node;
        let assignment =
            (hardware_id(candidate), size, NodeAssignment::new(&candidate.topology, size));
        // One that had its nodes, and ran out of time pulling its image, says nothing about room.
        let lacked_room = failure.reason != Reason::Unschedulable || trial.status.nodes.is_empty();
        pattern.assignments.extend(
            Some(assignment)
                .filter(|assignment| lacked_room && !pattern.assignments.contains(assignment)),
        );
        for (axis, value) in &candidate.matrix {
            pattern.matrix.entry(axis.clone()).or_default().insert(value.clone());
        }
    }

    pub fn reason_to_skip(&self, candidate: &Candidate) -> Option<String> {
        let has_served = self.served_variants.contains(&candidate.variant.name);
        let pattern = self
            .patterns
            .values()
            .find(|pattern| pattern.predicts_failure_of(candidate, has_served))?;
        let Failure { reason, message, .. } = &pattern.failure;
        Some(format!(
            "it would fail as {} trial(s) did, with {reason}: {}",
            pattern.trials,
            shorten(message, 300)
        ))
    }
}

/// What a layout can add that has programs, libraries or flags of its own.
fn features(candidate: &Candidate) -> [bool; 4] {
    let groups = candidate.topology.groups();
    [
        candidate.router.is_some(),
        candidate.layout.is_disaggregated(),
        groups.iter().any(|group| group.dp > 1),
        groups.iter().any(|group| group.ep),
    ]
}

fn image_of(candidate: &Candidate, role: ServerRole) -> Option<String> {
    let router = candidate.router.as_ref().filter(|_| role == ServerRole::Router);
    router.map_or(&candidate.variant.image, |router| &router.image).clone()
}

impl Pattern {
    fn predicts_failure_of(&self, candidate: &Candidate, has_served: bool) -> bool {
        let same_variant = self.variants.contains(&candidate.variant.name) && !has_served;
        // The failures may have come from a feature that this candidate does without.
        let needs_room = matches!(self.failure.reason, Reason::Unschedulable | Reason::GpuBusy);
        if self.features.iter().zip(features(candidate)).any(|(all, own)| *all && !own)
            && (!needs_room || self.failure.role == ServerRole::Router)
        {
            return false;
        }
        match self.failure.reason {
            // These have used up their retries or their deadline already.
            Reason::ImagePullFailed => {
                let image = image_of(candidate, self.failure.role);
                self.images.contains(&(image, hardware_id(candidate))) && !has_served
            }
            // Trials of this variant have found free GPUs elsewhere.
            Reason::GpuBusy if has_served => false,
            // The engine's own complaint depends on how much memory its flags ask for.
            Reason::GpuBusy if self.failure.exit_code.is_some() => false,
            Reason::Unschedulable | Reason::GpuBusy => {
                self.assignments.iter().any(|(hardware, size, failed)| {
                    let needed = NodeAssignment::new(&candidate.topology, *size);
                    *hardware == hardware_id(candidate)
                        && needed.slots() >= failed.slots()
                        && needed.gpus_per_slot() >= failed.gpus_per_slot()
                })
            }
            Reason::AccessDenied | Reason::LaunchFailed | Reason::WrongModel => {
                same_variant && self.trials >= 2
            }
            // Another layout may have enough memory.
            Reason::OutOfMemory => false,
            // Each trial finds this out for itself, before its model loads.
            Reason::Misconfigured => false,
            // The cause is unknown, so it must have been seen not to depend on whatever is new about
            // this candidate. Two layouts are not enough: TP 8 and 4 both fail on 14 heads, and 2 works.
            _ => {
                let seen_or_varied = |seen: &BTreeSet<String>, value: &String| {
                    seen.contains(value) || seen.len() >= 3
                };
                let axis_covered = |(axis, value)| {
                    self.matrix.get(axis).is_some_and(|seen| seen_or_varied(seen, value))
                };
                same_variant
                    && self.trials >= 3
                    && seen_or_varied(&self.layouts, &candidate.layout.name)
                    && candidate.matrix.iter().all(axis_covered)
            }
        }
    }
}
