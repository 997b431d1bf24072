//! One-line descriptions of a point, a trial and a sweep, for logs and `kubectl get`.

use super::{
    format::{duration, labelled, number, throughput},
    sample::Sample,
    slo::miss_in_words,
};
use crate::api::status::{
    Judged, Point, Recommendation, SloOutcome, Summary, WarningReason, shorten,
};

fn throughput_of(point: &Point, simulated: bool) -> String {
    let assumed = if point.has_counts() { "" } else { " (assumed)" };
    let shown = |rate: f64| labelled(throughput(point.api, rate) + assumed, simulated);
    point.throughput().map_or("no throughput".into(), shown)
}

pub fn describe(point: &Point, simulated: bool) -> String {
    let requests = &point.figures.requests;
    format!(
        "{} at {}: {}, {requests} in {} s{}{}",
        point.scenario,
        point.load,
        throughput_of(point, simulated),
        number(point.duration_seconds),
        match point.slo {
            _ if !point.valid => "; not valid".into(),
            _ if point.is_probe() => "; a probe, for the search to start from".into(),
            Some(slo) if point.warns_of(WarningReason::QueueGrowing) => format!(
                "; the SLO is missed because the queue was growing, with {}% within its limits",
                number(100.0 * slo.attainment)
            ),
            Some(slo) if slo.undecided => "; too little was measured to judge the SLO".into(),
            Some(_) if let Some(why) = miss_in_words(point) =>
                format!("; the SLO is missed: {why}"),
            Some(SloOutcome { met: false, .. })
                if let Some((Judged { class: Some(class), .. }, slo)) = point.deciding() =>
            {
                format!(
                    "; {}% of class {class} within its SLO, which is missed",
                    number(100.0 * slo.attainment)
                )
            }
            Some(slo) => format!(
                "; {}% within the SLO, which is {}",
                number(100.0 * slo.attainment),
                if slo.met { "met" } else { "missed" }
            ),
            None => String::new(),
        },
        point
            .cut_short
            .as_ref()
            .map(|cut| format!("; cut short: {}", cut.message))
            .unwrap_or_default(),
    )
}

/// The best valid point of the first scenario.
pub fn summary(points: &[Point], simulated: bool, is_screening: bool) -> Option<Summary> {
    let best = best_point(points, simulated)?;
    // It is shown in one column with the figures of full-size trials.
    let stage = if is_screening { "screening: " } else { "" };
    Some(Summary { throughput: format!("{stage}{}", best.throughput), ..best })
}

fn best_point(points: &[Point], simulated: bool) -> Option<Summary> {
    let first = points.first()?;
    let in_scenario =
        Vec::from_iter(points.iter().filter(|point| point.scenario == first.scenario));
    let Some(Sample { point: best, .. }) = Sample::best(&in_scenario) else {
        return Some(Summary {
            throughput: if in_scenario.iter().any(|point| point.valid) {
                "SLO not met"
            } else {
                "no valid point"
            }
            .into(),
            load: String::new(),
            latency: String::new(),
        });
    };
    let several = points.iter().any(|point| point.scenario != first.scenario);
    Some(Summary {
        throughput: throughput_of(best, simulated),
        load: if several {
            format!("{}, {}", best.scenario, best.load)
        } else {
            best.load.to_string()
        },
        latency: best
            .figures
            .latency_ms
            .and_then(|latency| latency.p50)
            .map(duration)
            .unwrap_or_default(),
    })
}

/// The recommended candidates, short enough for a column. A sizing is its replicas times their GPUs.
pub fn headline(recommendations: &[Recommendation]) -> Option<String> {
    let name = |best: &Recommendation| match best.sizing {
        Some(size) => {
            let cost = size.cost_per_hour.map(|cost| format!(" for {}/h", number(cost)));
            let (replicas, gpus) = (size.replicas, size.gpus / size.replicas.max(1));
            format!("{} as {replicas} × {gpus}{}", best.candidate, cost.unwrap_or_default())
        }
        None => best.candidate.clone(),
    };
    let mut names: Vec<String> = recommendations.iter().map(name).collect();
    names.dedup();
    let simulated = recommendations.iter().any(|best| best.simulated);
    (!names.is_empty()).then(|| labelled(shorten(&names.join(", "), 80), simulated))
}
