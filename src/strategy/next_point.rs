//! Which point a trial measures next.

use super::{concurrency_ladder::Ladder, point_size::Sizer, rate_search::next_rate};
use crate::{
    api::{
        spec::Search,
        status::{Load, Point, Purpose, SearchStep, TrialStatus},
    },
    plan::{Candidate, Levels, NextPoint, PointSize, Scenario},
    protocol::JobId,
};

/// How many points a ladder or a search tends to take.
const USUAL_STEPS: usize = 8;

/// The part of a [`NextPoint`] that its scenario's own points decide.
struct Step {
    load: Load,
    size: PointSize,
    search: Option<SearchStep>,
    purpose: Option<Purpose>,
}

/// The point that follows those that a trial has; none once it is complete.
pub fn next_point(candidate: &Candidate, status: &TrialStatus) -> Option<NextPoint> {
    let (scenarios, measured) = (&candidate.variant.scenarios, &status.points);
    scenarios.iter().enumerate().find_map(|(index, scenario)| {
        if status.cut_short.iter().any(|cut| cut.scenario == scenario.name) {
            return None;
        }
        let own: Vec<&Point> =
            measured.iter().filter(|point| point.scenario == scenario.name).collect();
        let stops_when_precise = candidate.common.spec.objective().precision().is_some();
        let sizer = Sizer { scenario, measured: &own, stops_when_precise };
        let Step { load, size, search, purpose } = match scenario.levels {
            Levels::Search(search) => search_step(candidate, search, &sizer),
            Levels::Ladder => ladder_step(candidate, &sizer),
            _ => listed_step(candidate, &sizer),
        }?;
        let same_file = |point: &&Point| {
            scenarios.iter().any(|other| {
                other.name == point.scenario
                    && other.shape.prompt_file == scenario.shape.prompt_file
            })
        };
        let used = measured.iter().filter(same_file).filter_map(|point| point.prompts_used);
        let later = scenarios[index + 1..].iter();
        let later = later.filter(|other| other.shape.prompt_file == scenario.shape.prompt_file);
        let later = Vec::from_iter(later.map(|other| candidate.min_requests(other)));
        Some(NextPoint {
            id: JobId::Point(measured.len() as u32),
            scenario: index,
            load,
            size: size.leaving(later.len() as u32, later.iter().flatten().sum()),
            search,
            purpose,
            prompts_used: used.max().unwrap_or(0),
        })
    })
}

/// About how many points a trial has still to measure, the current one included.
pub fn points_left(candidate: &Candidate, status: &TrialStatus) -> usize {
    let current = next_point(candidate, status).map_or(usize::MAX, |next| next.scenario);
    let left = |scenario: &Scenario| {
        let measured = status.points.iter().filter(|point| point.scenario == scenario.name);
        let all = candidate.listed_loads(scenario).map_or(USUAL_STEPS, |loads| loads.len());
        all.saturating_sub(measured.count()).max(1)
    };
    candidate.variant.scenarios.iter().skip(current).map(left).sum()
}

fn search_step(candidate: &Candidate, search: Search, sizer: &Sizer<'_>) -> Option<Step> {
    if sizer.measured.is_empty() {
        let (slots, requests) = candidate.probe(sizer.scenario);
        let (load, size) = (Load::at_concurrency(slots), sizer.probe(requests));
        return Some(Step { load, size, search: Some(SearchStep::Probe), purpose: None });
    }
    let (step, purpose, rate) = next_rate(candidate, search, sizer)?;
    let size = sizer.at_rate(rate, purpose == Purpose::Confirm);
    let load = Load::at_rate(rate);
    let step = Step { load, size, search: Some(step), purpose: Some(purpose) };
    sizer.has_prompts_for(size).then_some(step)
}

fn ladder_step(candidate: &Candidate, sizer: &Sizer<'_>) -> Option<Step> {
    let Sizer { scenario, measured, .. } = *sizer;
    let ladder = Ladder { scenario, measured, replicas: candidate.layout.replicas };
    // As many prompts again are kept for confirming.
    let may_explore = |slots: u32| sizer.has_prompts_for(sizer.exploring(2 * slots));
    let (purpose, slots) = ladder.next(may_explore)?;
    let load = Load::at_concurrency(slots);
    let size = match purpose {
        Purpose::Explore => sizer.exploring(slots),
        Purpose::Confirm => {
            let short = measured.iter().find(|point| point.load == load);
            sizer.confirming(slots, short.and_then(|point| point.request_rate()).unwrap_or(0.0))
        }
    };
    let step = Step { load, size, search: None, purpose: Some(purpose) };
    sizer.has_prompts_for(size).then_some(step)
}

/// Each load once. One whose length is ours to choose is measured a second time, for longer, if
/// a few failed requests spoilt it.
fn listed_step(candidate: &Candidate, sizer: &Sizer<'_>) -> Option<Step> {
    let Sizer { scenario, measured, .. } = *sizer;
    let loads = candidate.listed_loads(scenario)?;
    let is_closed_twice =
        |pair: &&[&Point]| pair[0].load == pair[1].load && pair[0].load.concurrency.is_some();
    let done = measured.len() - measured.windows(2).filter(is_closed_twice).count();
    let loads_left = loads.len().saturating_sub(done) as u32;
    let step = |load: Load, size| Step { load, size, search: None, purpose: None };
    let needed_from = |index: usize| candidate.min_requests(scenario).iter().skip(index).sum();
    let again = measured.last().and_then(|last| {
        let size =
            sizer.listed(last.load.concurrency, loads_left + 1, true).leaving(0, needed_from(done));
        let is_first = measured.iter().filter(|point| point.load == last.load).count() == 1;
        let spoilt = last.score().is_none() && scenario.missed_by_chance(last);
        (is_first && spoilt && size.default_length.is_some() && sizer.has_prompts_for(size))
            .then(|| step(last.load, size))
    });
    again.or_else(|| {
        let load = *loads.get(done)?;
        Some(step(
            load,
            sizer.listed(load.concurrency, loads_left, false).leaving(0, needed_from(done + 1)),
        ))
    })
}
