//! Which point a trial measures next: each scenario in turn, by its own strategy for loads.

use super::{
    concurrency_ladder, listed_loads, percentiles, rate_search, screening_ladder,
    step::{ScenarioProgress, Step},
    trace_search,
};
use crate::{
    api::status::{Point, Purpose, TrialStatus},
    plan::{Candidate, Levels, NextPoint, Scenario},
    protocol::{JobId, RequestShape},
};

/// How many points a concurrency ladder or a rate search usually takes.
const USUAL_POINTS: usize = 8;

/// None once the scenario is complete.
fn next_step(progress: ScenarioProgress<'_>, status: &TrialStatus) -> Option<Step> {
    match progress.scenario.levels {
        Levels::Ladder if progress.candidate.is_screening() => {
            let first_slots = status.progress.first_slots.get(&progress.scenario.name);
            screening_ladder::next_step(progress, first_slots.copied())
        }
        Levels::Ladder => concurrency_ladder::next_step(progress),
        Levels::Search(search) => rate_search::next_step(progress, search),
        Levels::TraceSearch(search) => trace_search::next_step(progress, search),
        Levels::Total(_) | Levels::PerReplica(_) | Levels::Rates(_) | Levels::TraceSpeeds(_) => {
            listed_loads::next_step(progress)
        }
    }
}

/// The point that follows those that a trial has; none once it is complete.
pub fn next_point(candidate: &Candidate, status: &TrialStatus) -> Option<NextPoint> {
    let scenarios = &candidate.variant.scenarios;
    scenarios.iter().enumerate().find_map(|(index, scenario)| {
        if status.cut_short.iter().any(|cut| cut.scenario == scenario.name) {
            return None;
        }
        let later = scenarios[index + 1..].iter().flat_map(Scenario::classes);
        let later_readers = later.filter(|later| {
            let is_read = |file| later.shape.prompt_file.as_ref() == Some(file);
            scenario.files().any(is_read) && !later.shape.reuse_prompts
        });
        let reserved_prompts =
            later_readers.clone().flat_map(|later| candidate.min_requests(later)).sum();
        let measured = &Vec::from_iter(points_of(status, scenario));
        let Step { load, mut size, search, purpose } = next_step(
            ScenarioProgress { candidate, scenario, measured, reserved_prompts },
            status,
        )?;
        if purpose == Some(Purpose::Confirm) {
            size = percentiles::lengthened(&scenario.shape, load, size);
        }
        if let Some(length) = &mut size.default_length {
            length.file_parts *= later_readers.count() as u32 + 1;
            length.reserved += reserved_prompts;
        }
        let used = |shape: &RequestShape| prompts_used(shape, scenarios, status);
        Some(NextPoint {
            id: JobId::Point(status.points.len() as u32),
            scenario: index,
            load,
            size,
            search,
            purpose,
            prompts_used: used(&scenario.shape),
            class_prompts_used: std::array::from_fn(|class| {
                scenario.shape.mix.get(class).map_or(0, used)
            }),
        })
    })
}

/// How many prompts of this shape's file the trial has used, in any scenario or class.
fn prompts_used(shape: &RequestShape, scenarios: &[Scenario], status: &TrialStatus) -> u64 {
    let Some(file) = &shape.prompt_file else { return 0 };
    let mut used = None;
    for scenario in scenarios {
        let classes = scenario.shape.classes().iter().enumerate();
        for (index, _) in classes.filter(|(_, class)| class.prompt_file.as_ref() == Some(file)) {
            let by_point = |point: &Point| {
                point.classes.get(index).map_or(point.prompts_used, |class| class.prompts_used)
            };
            used = used.max(points_of(status, scenario).filter_map(by_point).max());
        }
    }
    used.unwrap_or(0)
}

/// About how many points a trial has still to measure, the current one included.
pub fn points_left(candidate: &Candidate, status: &TrialStatus) -> usize {
    let current = next_point(candidate, status).map_or(usize::MAX, |next| next.scenario);
    let left = |scenario: &Scenario| {
        let all = candidate.listed_loads(scenario).map_or(USUAL_POINTS, |loads| loads.len());
        all.saturating_sub(points_of(status, scenario).count()).max(1)
    };
    candidate.variant.scenarios.iter().skip(current).map(left).sum()
}

pub fn points_of<'a>(
    status: &'a TrialStatus,
    scenario: &'a Scenario,
) -> impl Iterator<Item = &'a Point> {
    status.points.iter().filter(|point| point.scenario == scenario.name)
}
