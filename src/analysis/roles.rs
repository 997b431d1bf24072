//! What each point is to the answer, for those who show points one by one.

use std::collections::HashMap;

use super::{
    ranking::{self, grouped},
    standing::{CandidateScore, Level, Scale, by_load},
};
use crate::api::{
    spec::Objective,
    status::{Point, Purpose, Trial},
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Role {
    /// It is valid and no probe, its trial succeeded, and its candidate crashed in no repeat.
    pub eligible: bool,
    /// It competes: it is eligible, not only explores, and every repeat met any SLO at its load.
    pub ranked: bool,
    /// Its candidate ranks best at its load or, if it is ranked at none, came nearest to the SLO.
    pub best: bool,
}

/// By address, since two points of a trial can have the same scenario and load.
pub struct Roles(HashMap<*const Point, Role>);

impl Roles {
    pub fn new(trials: &[&Trial], objective: &Objective) -> Self {
        let mut roles = HashMap::new();
        for entries in ranking::contests(trials, objective) {
            let scale = Scale::new(objective, &entries);
            for own in grouped(entries, |(trial, _)| &trial.spec.candidate) {
                let (levels, standing) = (Level::all(&own), CandidateScore::of(&own, scale));
                let best = standing.as_ref().map(|standing| &standing.points);
                let best = best.or_else(|| Some(&nearest(&levels)?.points));
                let counted = by_load(&own).concat();
                let passed_always = |point: &Point| {
                    let mut same = counted.iter().filter(|(_, other)| other.load == point.load);
                    same.all(|(_, other)| other.score().is_some())
                };
                for &(_, point) in own.iter().filter(|(_, point)| point.valid) {
                    // Each repeat of a ladder or a search has loads of its own.
                    let is_listed = point.search.is_none() && point.purpose.is_none();
                    let met = point.score().is_some() && (!is_listed || passed_always(point));
                    let best = best.into_iter().flatten().any(|own| std::ptr::eq(*own, point));
                    let competes = met && (best || point.purpose != Some(Purpose::Explore));
                    let role =
                        Role { eligible: true, ranked: standing.is_some() && competes, best };
                    roles.insert(std::ptr::from_ref(point), role);
                }
            }
        }
        Self(roles)
    }

    /// `point` is one of those that these were made from, and not a copy.
    pub fn of(&self, point: &Point) -> Role {
        self.0.get(&std::ptr::from_ref(point)).copied().unwrap_or_default()
    }
}

/// The lowest of the loads with the most requests within the SLO.
fn nearest<'a, 'b>(levels: &'b [Level<'a>]) -> Option<&'b Level<'a>> {
    let attained = |level: &Level<'_>| level.mean(|point| Some(point.slo?.attainment));
    let judged = levels.iter().rev().filter_map(|level| Some((level, attained(level)?)));
    judged.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(level, _)| level)
}
