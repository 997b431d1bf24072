//! Measures the loads that the spec lists, in order.
//!
//! If a few failed requests cost a point its score, and gpusweep chose its length, its load is
//! measured once more with a longer point.

use super::{
    outcome::Outcome,
    point_size::PointSizer,
    step::{ScenarioProgress, Step},
};
use crate::{
    api::status::{Load, Point},
    plan::PointSize,
};

pub fn next_step(progress: ScenarioProgress<'_>) -> Option<Step> {
    let ScenarioProgress { candidate, scenario, measured, .. } = progress;
    let (loads, sizer) = (candidate.listed_loads(scenario)?, PointSizer::new(progress));
    let is_second_try =
        |pair: &&[&Point]| pair[0].load == pair[1].load && pair[0].load.concurrency.is_some();
    let loads_done = measured.len() - measured.windows(2).filter(is_second_try).count();
    let loads_left = loads.len().saturating_sub(loads_done) as u32;
    let step = |load: Load, mut size: PointSize, later_loads_from: usize| {
        if let Some(length) = &mut size.default_length
            && scenario.files().next().is_some()
        {
            length.reserved +=
                candidate.min_requests(scenario).iter().skip(later_loads_from).sum::<u64>();
        }
        Step { load, size, search: None, purpose: None }
    };
    let deserves_second_try = |last: &&&Point| {
        last.score().is_none()
            && Outcome::of(scenario, last) == Outcome::FewFailedRequests
            && measured.iter().filter(|point| point.load == last.load).count() == 1
    };
    let second_try = measured.last().filter(deserves_second_try).map(|last| {
        step(last.load, sizer.second_try(last.load.concurrency, loads_left + 1), loads_done)
    });
    second_try
        .filter(|step| step.size.default_length.is_some() && progress.has_prompts_for(step.size))
        .or_else(|| {
            let load = *loads.get(loads_done)?;
            Some(step(load, sizer.listed(load.concurrency, loads_left), loads_done + 1))
        })
}
