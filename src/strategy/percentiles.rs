//! What limits on percentiles mean for a point's length, for the next load, and for ending early.

use crate::{
    analysis::duration,
    api::{
        spec::{PercentileLimit, Slo, Statistic},
        status::{Judged, Load, Point},
    },
    plan::{PointSize, Scenario},
    protocol::{DefaultLength, JobReport, Length, RequestShape},
};

/// A point is planned this much longer than it must be, since some requests may fail.
const SPARE_REQUESTS: f64 = 4.0 / 3.0;
/// A median or a mean, and a tail, that are this far over their limits are not so by chance.
const CLEAR_MEDIAN_RATIO: f64 = 1.02;
const CLEAR_TAIL_RATIO: f64 = 1.1;

/// Each class of a mix, or else the whole point, with its SLO.
fn with_slos<'a>(
    scenario: &'a Scenario,
    point: &'a Point,
) -> impl Iterator<Item = (Judged<'a>, Slo)> {
    point
        .judged()
        .zip(scenario.shape.classes())
        .filter_map(|(judged, class)| Some((judged, class.slo?)))
}

pub fn is_too_short(scenario: &Scenario, point: &Point) -> bool {
    with_slos(scenario, point)
        .any(|(judged, slo)| judged.figures.requests.ok < slo.requests_to_judge())
}

/// `size`, or more if that is known to be too short to judge the percentiles. A dataset may still
/// shorten it, but not below `size`.
pub fn lengthened(shape: &RequestShape, load: Load, size: PointSize) -> PointSize {
    let prompts_for = |class: &RequestShape| {
        let requests = SPARE_REQUESTS * class.slo?.requests_to_judge() as f64;
        Some((requests / class.share() / class.mean_turns()).round())
    };
    let needed = shape.classes().iter().filter_map(prompts_for).fold(0.0, f64::max) as u32;
    // A length that gpusweep chose counts prompts, and one that was written counts requests.
    let turns = if size.default_length.is_some() { 1.0 } else { shape.mean_turns() };
    let prompts = match (size.length, load.rate) {
        (Some(Length::Requests(requests)), _) => f64::from(requests) / turns,
        (Some(Length::Duration(duration)), Some(rate)) => rate * duration.0.as_secs_f64() / turns,
        _ => return size,
    };
    let least = prompts.ceil() as u32;
    if least >= needed {
        return size;
    }
    let slots = load.concurrency.unwrap_or(1).max(1);
    let may_shorten = DefaultLength { least, reserved: 0, file_parts: 1 };
    PointSize {
        length: Some(Length::Requests(needed.div_ceil(slots).saturating_mul(slots))),
        default_length: size.default_length.or((!shape.is_trace).then_some(may_shorten)),
        ..size
    }
}

/// Whether a percentile is over its limit by more than a longer point would undo.
pub fn clearly_broken(scenario: &Scenario, point: &Point) -> bool {
    with_slos(scenario, point).any(|(judged, slo)| {
        slo.percentile_limits().any(|limit| {
            let is_over = |statistic: Statistic, ratio: f64| {
                let measured =
                    judged.figures.times(limit.time).and_then(|times| times.get(statistic));
                measured > Some(ratio * limit.millis())
            };
            let is_judged = judged.figures.requests.ok >= limit.statistic.requests_to_judge();
            match limit.statistic {
                Statistic::Mean | Statistic::P50 => is_over(
                    limit.statistic,
                    if is_judged { CLEAR_MEDIAN_RATIO } else { CLEAR_TAIL_RATIO },
                ),
                // In a short point a tail is only its slowest request, and a lower percentile says more.
                tail => {
                    let has_p90 = tail == Statistic::P99
                        && judged.figures.requests.ok >= Statistic::P90.requests_to_judge();
                    is_over(if has_p90 { Statistic::P90 } else { Statistic::P50 }, 1.0)
                        || (is_judged && is_over(tail, CLEAR_TAIL_RATIO))
                }
            }
        })
    })
}

/// Why a running point can no longer meet a percentile limit of this class, however quick the rest of
/// its `planned` requests are.
pub fn cannot_be_met(slo: Slo, class: usize, planned: u64, jobs: &[&JobReport]) -> Option<String> {
    slo.percentile_limits().enumerate().find_map(|(index, limit)| {
        let own = jobs.iter().filter_map(|job| job.over_limits.get(&(class as u32))?.get(index));
        let (over, PercentileLimit { time, statistic, .. }) = (own.sum::<f64>(), limit);
        let allowed = if statistic == Statistic::Mean { 1.0 } else { statistic.share_over() };
        (over > allowed * planned as f64).then(|| {
            let limit = duration(limit.millis());
            format!(
                "its {statistic} {time} can no longer be within {limit} over all {planned} requests"
            )
        })
    })
}
