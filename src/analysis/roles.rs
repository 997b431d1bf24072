//! Each point's role in the ranking, for the metrics.

use std::collections::HashMap;

use super::{
    grouping::{by_load, grouped},
    load_level::LoadLevel,
    score::{CandidateScore, Denominator},
    sections::sections,
};
use crate::api::{
    spec::Objective,
    status::{Point, Purpose, Trial},
};

#[derive(Clone, Copy, Debug, Default)]
pub struct PointRole {
    /// It is valid and not a probe, its trial succeeded, and its candidate is not disqualified.
    pub eligible: bool,
    /// It competes: it is eligible, it did more than explore, and every repeat passed at its load.
    pub ranked: bool,
    /// Its candidate ranks best at its load or, if it is ranked at none, came nearest to the SLO.
    pub best: bool,
}

/// By address, since two points of a trial can have the same scenario and load.
pub struct PointRoles(HashMap<usize, PointRole>);

impl PointRoles {
    pub fn new(trials: &[&Trial], objective: &Objective) -> Self {
        let mut roles = HashMap::new();
        for entries in sections(trials, objective) {
            let denominator = Denominator::new(objective, &entries);
            for of_candidate in grouped(entries, |(trial, _)| &trial.spec.candidate) {
                let (levels, scored) =
                    (LoadLevel::all(&of_candidate), CandidateScore::of(&of_candidate, denominator));
                let best = scored.as_ref().map(|scored| &scored.points);
                let best = best.or_else(|| Some(&nearest(&levels)?.points));
                let counted = by_load(&of_candidate).concat();
                let passed_always = |point: &Point| {
                    let mut same = counted.iter().filter(|(_, other)| other.load == point.load);
                    same.all(|(_, other)| other.score().is_some())
                };
                for &(_, point) in of_candidate.iter().filter(|(_, point)| point.valid) {
                    // Each repeat of a ladder or a search has loads of its own.
                    let is_listed = point.search.is_none() && point.purpose.is_none();
                    let met = point.score().is_some() && (!is_listed || passed_always(point));
                    let best = best.into_iter().flatten().any(|best| std::ptr::eq(*best, point));
                    let competes = met && (best || point.purpose != Some(Purpose::Explore));
                    let role =
                        PointRole { eligible: true, ranked: scored.is_some() && competes, best };
                    roles.insert(std::ptr::from_ref(point).addr(), role);
                }
            }
        }
        Self(roles)
    }

    /// `point` must be in one of the trials that were given to `new`, and not a copy.
    pub fn of(&self, point: &Point) -> PointRole {
        self.0.get(&std::ptr::from_ref(point).addr()).copied().unwrap_or_default()
    }
}

/// The lowest of the loads with the most requests within the SLO.
fn nearest<'a, 'b>(levels: &'b [LoadLevel<'a>]) -> Option<&'b LoadLevel<'a>> {
    let attained = |level: &LoadLevel<'_>| level.mean(|point| Some(point.deciding()?.1.attainment));
    let judged = levels.iter().rev().filter_map(|level| Some((level, attained(level)?)));
    judged.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(level, _)| level)
}
