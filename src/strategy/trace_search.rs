//! The search for the highest speed at which a replay of the trace meets the SLO.
//!
//! It starts at the recorded speed, and needs no probe. Every point is a whole replay, since a part
//! of a trace may lack the burst that decides the answer. One that cannot pass is cut short.

use super::{
    outcome::is_invalid_at_any_load,
    point_size::PointSizer,
    rate_search::{RateGrid, fails_at_any_rate},
    step::{ScenarioProgress, Step},
};
use crate::{
    analysis::Bracket,
    api::{
        spec::Search,
        status::{Load, Purpose, SearchStep},
    },
    plan::MAX_SEARCH_STEPS,
};

/// The speed is multiplied or divided by these in turn, until one has passed and one has failed.
const STEP_FACTORS: [f64; 3] = [2.0, 2.0, 4.0];
/// A slower replay takes too long to be started unasked.
const DEFAULT_MIN_SPEED: f64 = 0.25;
const DEFAULT_MAX_SPEED: f64 = 10_000.0;

pub fn next_step(progress: ScenarioProgress<'_>, search: Search) -> Option<Step> {
    let (step, speed) = next_speed(progress, search)?;
    Some(Step {
        load: Load { trace_speed: Some(speed), ..Load::default() },
        size: PointSizer::new(progress).listed(None, 1),
        search: Some(step),
        purpose: Some(Purpose::Confirm),
    })
}

fn next_speed(progress: ScenarioProgress<'_>, search: Search) -> Option<(SearchStep, f64)> {
    let ScenarioProgress { scenario, measured, .. } = progress;
    let (min, max) = (search.min_trace_speed, search.max_trace_speed);
    let speeds = RateGrid {
        ratio: search.ratio(),
        min: min.unwrap_or(DEFAULT_MIN_SPEED.min(max.unwrap_or(1.0))),
        max: max.unwrap_or(DEFAULT_MAX_SPEED.max(min.unwrap_or(1.0))),
    };
    let Some(done) = measured.len().checked_sub(1) else {
        return Some((SearchStep::Bracket, speeds.nearest(1.0)));
    };
    let bracket = Bracket::of(measured.iter().copied());
    let no_lower_speed_helps =
        is_invalid_at_any_load(scenario, measured) || fails_at_any_rate(scenario, measured);
    if (bracket.passed.is_none() && no_lower_speed_helps) || measured.len() >= MAX_SEARCH_STEPS {
        return None;
    }
    speeds.next(bracket, STEP_FACTORS[done.min(STEP_FACTORS.len() - 1)], speeds.ratio)
}
