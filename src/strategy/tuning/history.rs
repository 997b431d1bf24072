//! The stored trials that a tuned sweep's plan still has.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use crate::{
    api::status::{Phase, Trial, Trials},
    plan::{CandidateId, Levels, Plan, Scenario, TrialPlan},
    strategy::{next_point::points_of, screening_ladder},
};

#[derive(Clone, Copy)]
pub struct Entry<'p, 't> {
    pub id: CandidateId,
    pub planned: &'p TrialPlan,
    pub trial: &'t Trial,
}

impl Entry<'_, '_> {
    pub fn is_screening(&self) -> bool {
        self.trial.spec.is_screening()
    }

    pub fn scenario(&self, name: &str) -> Option<&Scenario> {
        self.planned.candidate.variant.scenarios.iter().find(|own| own.name == name)
    }
}

pub struct History<'p, 't> {
    pub plan: &'p Plan,
    /// Also those that an edit has superseded, which have used the budget too.
    pub stored: &'t Trials,
    /// In the order in which they started, or should start.
    pub entries: Vec<Entry<'p, 't>>,
}

impl<'p, 't> History<'p, 't> {
    pub fn new(plan: &'p Plan, stored: &'t Trials) -> Self {
        // A sweep that was a grid keeps what it measured, and drops the trials that it had queued.
        let counts = |trial: &&Trial| {
            trial.spec.stage.is_some()
                || !matches!(trial.status.phase, Phase::Pending | Phase::Skipped)
        };
        let entry = |trial: &'t Trial| {
            let (id, planned) = plan.space.locate(trial)?;
            Some(Entry { id, planned, trial })
        };
        let mut entries =
            Vec::from_iter(stored.values().map(|it| &**it).filter(counts).filter_map(entry));
        // The largest first, so that the others fill the GPUs that those leave.
        entries.sort_by_key(|Entry { id, trial: Trial { spec, status, .. }, .. }| {
            (
                status.started_at.is_none(),
                status.started_at,
                spec.repeat,
                Reverse(spec.layout.gpus()),
                *id,
            )
        });
        Self { plan, stored, entries }
    }

    pub fn is_finished(&self) -> bool {
        self.entries.iter().all(|entry| entry.trial.status.phase.is_finished())
    }

    /// Those of the finalists that have succeeded, the earlier repeats first.
    pub fn missing_repeats(&self) -> Vec<&'p TrialPlan> {
        let names: HashSet<&String> =
            self.entries.iter().map(|entry| &entry.planned.name).collect();
        let finalists = self.entries.iter().filter(|Entry { trial, .. }| {
            trial.spec.stage.is_some_and(|stage| !stage.is_screening())
                && trial.spec.repeat == 0
                && trial.status.phase == Phase::Succeeded
        });
        let of_repeat =
            |repeat| finalists.clone().map(move |it| self.plan.space.trial(it.id, repeat));
        let repeats = (1..self.plan.spec.repeats).flat_map(of_repeat);
        repeats.filter(|planned| !names.contains(&planned.name)).collect()
    }

    /// Changes whenever a trial ends, or one that had ended changes what it says.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for Trial { name, status, .. } in self.stored.values().map(|trial| &**trial) {
            if status.phase.is_finished() {
                let quality = status.quality_outcome().map(|outcome| outcome as u8);
                (name, status.phase as u8, status.finished_at, status.points.len(), quality)
                    .hash(&mut hasher);
            }
        }
        hasher.finish()
    }
}

/// By scenario, the concurrency for each replica that was best for the screened candidate most like this one.
pub fn first_slots(plan: &Plan, stored: &Trials, planned: &TrialPlan) -> BTreeMap<String, u32> {
    let own = &planned.candidate;
    if !own.is_screening() {
        return BTreeMap::new();
    }
    let mut others = History::new(plan, stored).entries;
    others.retain(|entry| {
        entry.is_screening() && entry.planned.candidate.layout.name == own.layout.name
    });
    others.sort_by_cached_key(|entry| {
        let other = &entry.planned.candidate;
        let differing =
            own.matrix.iter().filter(|(axis, value)| other.matrix.get(*axis) != Some(value));
        (other.variant.name != own.variant.name, differing.count())
    });
    let slots = |scenario: &Scenario| {
        let best = others.iter().find_map(|entry| {
            let points = Vec::from_iter(points_of(&entry.trial.status, scenario));
            screening_ladder::best_slots(scenario, &points, own.topology.serving_replicas())
        });
        Some((scenario.name.clone(), best?))
    };
    own.variant
        .scenarios
        .iter()
        .filter(|it| it.levels == Levels::Ladder)
        .filter_map(slots)
        .collect()
}
