//! Finished points. Pure.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    classes, layouts,
    page::{Labels, Page},
    turns,
};
use crate::{
    analysis::{PointRole, PointRoles},
    api::status::{Load, Point},
};

/// The value of the label `load`.
pub fn load(load: Load) -> String {
    match (load.concurrency, load.rate) {
        (Some(concurrency), _) => format!("concurrency={concurrency}"),
        (_, Some(rate)) => format!("rate={rate}"),
        _ => format!("traceSpeed={}", load.trace_speed.unwrap_or(1.0)),
    }
}

pub fn write(page: &mut Page, trial: &Labels, points: &[Point], roles: &PointRoles) {
    let mut seen = BTreeMap::new();
    for point in points {
        let mut load = load(point.load);
        // Prometheus would keep only one of two series with the same labels.
        let times = seen.entry((&point.scenario, load.clone())).or_insert(0);
        *times += 1;
        if *times > 1 {
            load += &format!("#{times}");
        }
        let labels = trial.with("scenario", &point.scenario).with("load", load);
        write_point(page, &labels, point, roles.of(point));
    }
}

fn write_point(page: &mut Page, labels: &Labels, point: &Point, role: PointRole) {
    let figures = &point.figures;
    let count = |count: Option<u64>| count.map(|count| count as f64);
    let (throughput, goodput) = (point.throughput_interval, point.goodput_interval);
    for (metric, value) in [
        (
            ("gpusweep_point_valid", "1 if the point's figures can be trusted, else 0."),
            Some(f64::from(point.valid)),
        ),
        (
            (
                "gpusweep_point_eligible",
                "1 if it is valid, not a probe, and of a candidate that did not fail, else 0.",
            ),
            Some(f64::from(role.eligible)),
        ),
        (
            (
                "gpusweep_point_best",
                "1 at the load where its candidate ranks best, or came nearest to the SLO, else 0.",
            ),
            Some(f64::from(role.best)),
        ),
        (
            ("gpusweep_point_ranked", "1 if the point competes for the recommendation, else 0."),
            Some(f64::from(role.ranked)),
        ),
        (
            ("gpusweep_point_score", "What a point that competes is ranked by, over all replicas."),
            point.score().filter(|_| role.ranked),
        ),
        (
            ("gpusweep_point_cut_short", "1 if the point ended before its planned length, else 0."),
            Some(f64::from(point.cut_short.is_some())),
        ),
        (
            ("gpusweep_point_duration_seconds", "From the first request sent to the last reply."),
            Some(point.duration_seconds),
        ),
        (
            ("gpusweep_point_requests_per_second", "Successful requests, over all replicas."),
            figures.requests_per_second,
        ),
        (
            ("gpusweep_point_output_tokens_per_second", "Reply tokens, over all replicas."),
            figures.output_tokens_per_second,
        ),
        (
            ("gpusweep_point_inputs_per_second", "Inputs embedded, over all replicas."),
            figures.inputs_per_second,
        ),
        (
            ("gpusweep_point_input_tokens_per_second", "The tokens of the inputs embedded."),
            figures.input_tokens_per_second,
        ),
        (
            ("gpusweep_point_goodput_per_second", "Requests that met every limit of the SLO."),
            figures.goodput_per_second,
        ),
        (
            (
                "gpusweep_point_throughput_low_per_second",
                "The lower end of the 95% interval of the throughput: tokens for text, inputs for embeddings, else requests.",
            ),
            throughput.map(|interval| interval.low),
        ),
        (
            (
                "gpusweep_point_throughput_high_per_second",
                "The upper end of the 95% interval of the throughput.",
            ),
            throughput.map(|interval| interval.high),
        ),
        (
            (
                "gpusweep_point_goodput_low_per_second",
                "The lower end of the 95% interval of the goodput.",
            ),
            goodput.map(|interval| interval.low),
        ),
        (
            (
                "gpusweep_point_goodput_high_per_second",
                "The upper end of the 95% interval of the goodput.",
            ),
            goodput.map(|interval| interval.high),
        ),
        (
            (
                "gpusweep_point_slo_attainment_ratio",
                "The share of requests that met every limit of the SLO.",
            ),
            point.slo.map(|slo| slo.attainment),
        ),
        (
            ("gpusweep_point_slo_met", "1 if the point met the SLO, else 0."),
            point.slo.map(|slo| f64::from(slo.met)),
        ),
        (
            ("gpusweep_point_input_tokens", "Prompt tokens of the successful requests."),
            count(figures.input_tokens),
        ),
        (
            ("gpusweep_point_output_tokens", "Reply tokens of the successful requests."),
            count(figures.output_tokens),
        ),
        (
            (
                "gpusweep_point_draft_acceptance_ratio",
                "The share of draft tokens that were accepted.",
            ),
            figures.draft_acceptance_rate,
        ),
        (
            ("gpusweep_point_image_tokens", "The tokens of the pictures in one message."),
            figures.image_tokens.map(f64::from),
        ),
        (
            ("gpusweep_point_energy_joules", "The energy of all the trial's GPUs."),
            point.energy_joules,
        ),
        (
            ("gpusweep_point_energy_per_request_joules", "Energy per successful request."),
            point.energy_per_request_joules,
        ),
        (
            (
                "gpusweep_point_energy_per_token_joules",
                "Energy per reply token, or token embedded.",
            ),
            point.energy_per_token_joules,
        ),
    ] {
        page.add(metric, labels, value);
    }
    let counted = |requests: u64| point.has_counts().then_some(requests);
    for (outcome, requests) in [
        ("ok", counted(figures.requests.ok)),
        ("failed", counted(figures.requests.failed)),
        ("assumed", figures.requests.assumed),
    ] {
        page.add(
            ("gpusweep_point_requests", "The measured requests, by how they ended."),
            &labels.with("outcome", outcome),
            count(requests),
        );
    }
    for (metric, times) in [
        (("gpusweep_point_ttft_seconds", "Time to the first token."), figures.ttft_ms),
        (
            (
                "gpusweep_point_tpot_seconds",
                "Time per output token after the first, one sample per request.",
            ),
            figures.tpot_ms,
        ),
        (
            ("gpusweep_point_itl_seconds", "The gaps between chunks, pooled over requests."),
            figures.itl_ms,
        ),
        (
            ("gpusweep_point_latency_seconds", "From sending a request to the end of its reply."),
            figures.latency_ms,
        ),
    ] {
        page.add_times(metric, labels, times);
    }
    layouts::write_point(page, labels, point);
    point.classes.iter().for_each(|class| classes::write(page, labels, class));
    // Those of every load would be several times as many series as all the rest.
    point.turns.iter().filter(|_| role.best).for_each(|turn| turns::write(page, labels, turn));
    let reasons: BTreeSet<String> =
        point.warnings.iter().map(|warning| warning.reason.to_string()).collect();
    for reason in reasons {
        page.add(
            ("gpusweep_point_warning", "1 for each kind of warning that the point has."),
            &labels.with("reason", reason),
            1.0,
        );
    }
}
