//! Every candidate of a sweep, by number. A candidate or a trial is made when it is first asked for,
//! and kept, so a space may hold far more than will ever run.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;

use super::{Candidate, CandidateId, Pairing, TrialPlan, identity, variants::Common};
use crate::api::status::{Stage, Trial, TrialSpec};

/// Bounds the search for the candidate of a stored trial whose matrix values were concealed.
const MAX_GUESSES: usize = 1024;
/// How many of an axis's values are checked again with each further layout.
const VALUES_CHECKED_WITH_EVERY_LAYOUT: usize = 16;

/// A candidate, and those of its trials that have been asked for.
#[derive(Debug)]
struct Made {
    candidate: Arc<Candidate>,
    repeats: OnceLock<Vec<OnceLock<Box<TrialPlan>>>>,
    screen: OnceLock<TrialPlan>,
    refine: OnceLock<TrialPlan>,
}

#[derive(Debug)]
pub struct Space {
    sweep: String,
    common: Arc<Common>,
    /// Only those that have a candidate.
    pairings: Vec<Pairing>,
    made: Vec<OnceLock<Box<Made>>>,
    /// By the name of a stored trial, its candidate if it has one here.
    located: Mutex<HashMap<String, Option<CandidateId>>>,
}

impl Space {
    pub(super) fn new(sweep: &str, common: Arc<Common>, pairings: Vec<Pairing>) -> Self {
        let count = pairings.last().map_or(0, |last| last.ids().end);
        let made = (0..count).map(|_| OnceLock::new()).collect();
        Self { sweep: sweep.into(), common, pairings, made, located: Mutex::default() }
    }

    pub fn count(&self) -> usize {
        self.made.len()
    }

    pub fn pairings(&self) -> &[Pairing] {
        &self.pairings
    }

    /// An index into [`Self::pairings`].
    pub fn pairing_index(&self, id: CandidateId) -> usize {
        self.pairings.partition_point(|pairing| pairing.ids().end <= id)
    }

    pub fn pairing(&self, id: CandidateId) -> &Pairing {
        &self.pairings[self.pairing_index(id)]
    }

    pub fn candidate(&self, id: CandidateId) -> &Arc<Candidate> {
        &self.made(id).candidate
    }

    /// A full-size trial. `repeat` is below `spec.repeats`.
    pub fn trial(&self, id: CandidateId, repeat: u32) -> &TrialPlan {
        let (made, spec) = (self.made(id), &self.common.spec);
        let repeats = made.repeats.get_or_init(|| vec![OnceLock::new(); spec.repeats as usize]);
        repeats[repeat as usize].get_or_init(|| {
            let stage = spec.tune().map(|_| Stage::Confirm);
            Box::new(self.planned(made.candidate.clone(), repeat, stage))
        })
    }

    /// Its first trial in that stage. The two screening stages name the same trial.
    pub fn first_trial(&self, id: CandidateId, stage: Stage) -> &TrialPlan {
        let made = self.made(id);
        let kept = match stage {
            Stage::Screen => &made.screen,
            Stage::Refine => &made.refine,
            Stage::Confirm => return self.trial(id, 0),
        };
        kept.get_or_init(|| self.planned(Arc::new(made.candidate.for_screening()), 0, Some(stage)))
    }

    /// None if the sweep has been edited so that it no longer has this trial.
    pub fn locate(&self, trial: &Trial) -> Option<(CandidateId, &TrialPlan)> {
        let planned = |id: CandidateId| match trial.spec.stage {
            Some(stage) if stage.is_screening() => Some(self.first_trial(id, stage)),
            _ => (trial.spec.repeat < self.common.spec.repeats)
                .then(|| self.trial(id, trial.spec.repeat)),
        };
        let is_its_own = |id: &CandidateId| planned(*id).is_some_and(|own| own.name == trial.name);
        let known = self.located.lock().get(&trial.name).copied();
        let id = known.unwrap_or_else(|| {
            let id = self.possible_candidates(&trial.spec).into_iter().find(is_its_own);
            self.located.lock().insert(trial.name.clone(), id);
            id
        })?;
        Some((id, planned(id)?))
    }

    /// The candidates that a stored trial may be of. There are several if a value was a secret.
    pub fn possible_candidates(&self, trial: &TrialSpec) -> Vec<CandidateId> {
        let is_its_own = |pairing: &&Pairing| {
            pairing.variant.name == trial.variant && pairing.layout.name == trial.layout.name
        };
        let Some(pairing) = self.pairings.iter().find(is_its_own) else { return Vec::new() };
        let mut cells = vec![Vec::new()];
        for axis in pairing.axes() {
            let Some(stored) = trial.matrix.get(axis.key()) else { return Vec::new() };
            let own = axis.values.iter().position(|value| value.to_string() == *stored);
            let values = own.map_or(0..axis.values.len(), |own| own..own + 1);
            let longer =
                |cell: Vec<usize>| values.clone().map(move |it| [&cell[..], &[it]].concat());
            cells = cells.into_iter().flat_map(longer).take(MAX_GUESSES).collect();
        }
        cells.iter().filter_map(|values| pairing.find(values)).collect()
    }

    /// A few candidates that between them have every pairing, and every matrix value of each variant.
    pub(super) fn covering(&self) -> Vec<CandidateId> {
        let mut ids = BTreeSet::new();
        let mut of_variant = HashSet::new();
        for pairing in &self.pairings {
            ids.insert(pairing.first);
            let mut of_pairing = HashSet::new();
            for id in pairing.ids() {
                for (axis, value) in pairing.values(id).into_iter().enumerate() {
                    let is_new = value < VALUES_CHECKED_WITH_EVERY_LAYOUT
                        && of_pairing.insert((axis, value));
                    if is_new | of_variant.insert((Arc::as_ptr(&pairing.variant), axis, value)) {
                        ids.insert(id);
                    }
                }
            }
        }
        ids.into_iter().collect()
    }

    fn made(&self, id: CandidateId) -> &Made {
        self.made[id].get_or_init(|| {
            let pairing = self.pairing(id);
            let candidate = self.with_values(pairing, &pairing.values(id));
            Box::new(Made {
                candidate: Arc::new(Candidate { cell: id - pairing.first, ..candidate }),
                repeats: OnceLock::new(),
                screen: OnceLock::new(),
                refine: OnceLock::new(),
            })
        })
    }

    /// A candidate that is not kept, and whose values may be excluded.
    pub fn with_values(&self, pairing: &Pairing, values: &[usize]) -> Candidate {
        Candidate::new(&self.common, pairing, values)
    }

    fn planned(&self, candidate: Arc<Candidate>, repeat: u32, stage: Option<Stage>) -> TrialPlan {
        let name = identity::trial_name(&self.sweep, &candidate, repeat);
        TrialPlan { name, repeat, stage, candidate }
    }
}
