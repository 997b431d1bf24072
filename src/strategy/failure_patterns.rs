//! Predicts from the failures so far which trials would fail in the same way, so that they are skipped.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::wanted_trials::WantedTrials;
use crate::{
    api::status::{Failure, Phase, Reason, Trial, Trials, shorten},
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
    /// The nodes that each could use, the size of node that it was spread for, and that spread.
    assignments: Vec<(HardwareId, Option<u32>, NodeAssignment)>,
}

pub struct FailurePatterns {
    patterns: BTreeMap<(Reason, Option<i32>), Pattern>,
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
        let pattern =
            self.patterns.entry((failure.reason, failure.exit_code)).or_insert_with(|| Pattern {
                failure: failure.clone(),
                trials: 0,
                variants: BTreeSet::new(),
                layouts: BTreeSet::new(),
                matrix: BTreeMap::new(),
                images: BTreeSet::new(),
                assignments: Vec::new(),
            });
        pattern.trials += 1;
        pattern.variants.insert(candidate.variant.name.clone());
        pattern.layouts.insert(candidate.layout.name.clone());
        pattern.images.insert((candidate.variant.image.clone(), hardware_id(candidate)));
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

impl Pattern {
    fn predicts_failure_of(&self, candidate: &Candidate, has_served: bool) -> bool {
        let same_variant = self.variants.contains(&candidate.variant.name) && !has_served;
        match self.failure.reason {
            // These have used up their retries or their deadline already.
            Reason::ImagePullFailed => {
                self.images.contains(&(candidate.variant.image.clone(), hardware_id(candidate)))
                    && !has_served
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
