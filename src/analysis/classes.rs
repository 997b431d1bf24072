//! The figures of each class of a mix, and whether the mix meets its SLO.

use super::{figures, measurement::Measurement, request_times, slo};
use crate::{
    api::status::{ClassPoint, SloOutcome, rounded},
    protocol::{LaneResult, RequestShape, Window},
};

pub fn classes(measurement: &Measurement<'_>) -> Vec<ClassPoint> {
    let classes = measurement.classes().into_iter();
    let count = classes.len();
    classes.filter_map(|(shape, lanes)| class(shape, &lanes, measurement.window, count)).collect()
}

fn class(
    shape: &RequestShape,
    lanes: &[&LaneResult],
    window: Window,
    classes: usize,
) -> Option<ClassPoint> {
    let figures = figures::whole(lanes, shape, window);
    let (ok, failed) = (figures.requests.ok as f64, figures.requests.failed as f64);
    let good = lanes.iter().map(|lane| lane.good).sum::<u64>() as f64;
    let slo = shape.slo.filter(|slo| slo.has_limits());
    let outcome =
        slo.filter(|_| ok + failed > 0.0).map(|own| slo::outcome(own, shape.api, &figures, good));
    let mut steady = figures::steady(lanes, shape.api, window).filter(|_| ok > 0.0);
    if let Some(steady) = steady.as_mut().filter(|_| shape.slo.is_some()) {
        steady.goodput_per_second = Some(rounded(steady.requests_per_second * good / ok));
    }
    Some(ClassPoint {
        name: shape.class.as_ref()?.name.clone(),
        figures,
        steady,
        slo: outcome,
        limits: slo.map(Into::into),
        request_times: request_times::of_lanes(lanes, classes),
        prompts_used: lanes.iter().filter_map(|lane| lane.prompts_used).max(),
    })
}

/// The outcome of all of a point's requests, once each class has to meet its own SLO too. A class
/// that got no request has not shown that it does.
pub fn with_classes(whole: SloOutcome, classes: &[ClassPoint]) -> SloOutcome {
    if classes.is_empty() {
        return whole;
    }
    let passes = |class: &ClassPoint| class.slo.map_or(class.limits.is_none(), |slo| slo.met);
    let sent =
        |class: &ClassPoint| (class.figures.requests.ok + class.figures.requests.failed) as f64;
    // A class without limits adds what it has, so that it neither helps nor hurts.
    let needed = classes.iter().map(|class| match class.slo.and_then(|slo| slo.needed) {
        Some(share) => share * sent(class),
        None => class.figures.requests.ok as f64,
    });
    let needed = needed.sum::<f64>() / classes.iter().map(sent).sum::<f64>().max(1.0);
    let met = whole.met && classes.iter().all(passes);
    let may_pass = |class: &ClassPoint| passes(class) || class.slo.is_some_and(|slo| slo.undecided);
    SloOutcome {
        met,
        undecided: whole.met && !met && classes.iter().all(may_pass),
        needed: Some(rounded(needed)),
        ..whole
    }
}
