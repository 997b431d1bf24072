//! Which points a new trial takes over from one that differs only in its listed loads.

use crate::{
    api::status::{CutReason, Point, Trial},
    plan::{Candidate, Scenario},
};

/// The points of `earlier` that a trial of `candidate` would measure again, in their order.
///
/// None are taken if a dataset has too few unused prompts for the rest, since no prompt is sent twice
/// in one trial's points.
pub fn points_to_take_over(candidate: &Candidate, earlier: &Trial) -> Vec<Point> {
    let scenarios = &candidate.variant.scenarios;
    let is_wanted = |point: &&Point| {
        let scenario = scenarios.iter().find(|scenario| scenario.name == point.scenario);
        // Each step of a ladder or a search follows from all those before it.
        scenario.is_some_and(|scenario| {
            candidate.listed_loads(scenario).is_none_or(|loads| {
                loads.contains(&point.load)
                    && !point.blames_the_client()
                    && !point.was_cut_for(CutReason::Budget)
                    && !point.was_cut_for(CutReason::CannotWin)
            })
        })
    };
    let points = Vec::from_iter(earlier.status.points.iter().filter(is_wanted));
    if !scenarios.iter().all(|scenario| has_prompts_for_the_rest(candidate, scenario, &points)) {
        return Vec::new();
    }
    let taken = |point: &Point| Point {
        measured_in: point.measured_in.clone().or(Some(earlier.name.clone())),
        ..point.clone()
    };
    points.into_iter().map(taken).collect()
}

fn has_prompts_for_the_rest(candidate: &Candidate, scenario: &Scenario, taken: &[&Point]) -> bool {
    let shares_a_file =
        |other: &&Scenario| other.files().any(|file| scenario.files().any(|own| own == file));
    let readers = || candidate.variant.scenarios.iter().filter(shares_a_file);
    let of = |reader: &Scenario| {
        Vec::from_iter(taken.iter().filter(|point| point.scenario == reader.name))
    };
    let still_needs = |reader: &Scenario| {
        let (loads, points) = (candidate.listed_loads(reader).unwrap_or_default(), of(reader));
        let each = loads.into_iter().zip(candidate.min_requests(reader));
        let missing = each.filter(|(load, _)| points.iter().all(|point| point.load != *load));
        missing.map(|(_, requests)| requests).sum::<u64>()
    };
    let left = readers().flat_map(of).filter_map(|point| point.prompts_left).min();
    left.is_none_or(|left| left >= readers().map(still_needs).sum())
}
