//! Measures the loads that the spec lists and the trial does not have yet, in order.
//!
//! A load is measured once more with a longer point if a few failed requests cost it its score and
//! gpusweep chose its length, or if it ended by the clock with too few requests to judge a percentile.
//! A tuned sweep also measures it again if its client was held up, since it would lose the candidate.

use super::{
    outcome::Outcome,
    percentiles,
    point_size::PointSizer,
    step::{ScenarioProgress, Step},
};
use crate::{
    api::status::{CutReason, Load, Point},
    plan::PointSize,
    protocol::Length,
};

pub fn next_step(progress: ScenarioProgress<'_>) -> Option<Step> {
    let ScenarioProgress { candidate, scenario, measured, .. } = progress;
    let (loads, sizer) = (candidate.listed_loads(scenario)?, PointSizer::new(progress));
    let to_do = not_measured(&loads, measured);
    let step = |load: Load, size: PointSize, later: &[usize]| {
        let mut size = percentiles::lengthened(&scenario.shape, load, size);
        if let Some(length) = &mut size.default_length
            && scenario.files().next().is_some()
        {
            let least = candidate.min_requests(scenario);
            length.reserved += later.iter().filter_map(|index| least.get(*index)).sum::<u64>();
        }
        Step { load, size, search: None, purpose: None }
    };
    let second_try = |last: &&Point| {
        let (slots, loads_left) = (last.load.concurrency, to_do.len() as u32 + 1);
        let first = step(last.load, sizer.listed(slots, loads_left), &to_do).size;
        let was_timed = match first.length {
            Some(length) => length.requests().is_none(),
            None => !scenario.shape.is_trace,
        };
        let size = match Outcome::of(scenario, last) {
            _ if last.blames_the_client() && candidate.common.spec.tune().is_some() => first,
            Outcome::ClearFailure => return None,
            _ if was_timed
                && last.cut_short.is_none()
                && percentiles::is_too_short(scenario, last) =>
            {
                PointSize { length: Some(Length::Requests(last.sent().try_into().ok()?)), ..first }
            }
            Outcome::FewFailedRequests => Some(sizer.second_try(slots, loads_left))
                .filter(|size| size.default_length.is_some())?,
            Outcome::MayPass => return None,
        };
        Some(step(last.load, size, &to_do)).filter(|step| progress.has_prompts_for(step.size))
    };
    let is_first_try = |last: &&&Point| {
        last.score().is_none()
            && measured.iter().filter(|point| point.load == last.load).count() == 1
    };
    measured.last().filter(is_first_try).and_then(second_try).or_else(|| {
        let (next, later) = to_do.split_first()?;
        let load = loads[*next];
        Some(step(load, sizer.listed(load.concurrency, to_do.len() as u32), later))
    })
}

/// The indices of the loads that have no point. Points that were taken over may be of any of them.
fn not_measured(loads: &[Load], measured: &[&Point]) -> Vec<usize> {
    let mut to_do = Vec::from_iter(0..loads.len());
    for point in measured {
        // The budget's cut gives a point the rate at which its requests really came.
        let has_other_rate = point.was_cut_for(CutReason::Budget) && point.load.rate.is_some();
        if let Some(place) =
            to_do.iter().position(|index| has_other_rate || loads[*index] == point.load)
        {
            to_do.remove(place);
        }
    }
    to_do
}
