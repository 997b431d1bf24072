//! The classes of a finished point's mix. Pure.

use super::page::{Labels, Page};
use crate::api::status::ClassPoint;

pub fn write(page: &mut Page, point: &Labels, class: &ClassPoint) {
    let (labels, figures) = (&point.with("class", &class.name), &class.figures);
    for (metric, value) in [
        (
            ("gpusweep_class_requests_per_second", "The class's successful requests."),
            figures.requests_per_second,
        ),
        (
            ("gpusweep_class_output_tokens_per_second", "The class's reply tokens."),
            figures.output_tokens_per_second,
        ),
        (
            ("gpusweep_class_inputs_per_second", "The class's inputs embedded."),
            figures.inputs_per_second,
        ),
        (
            ("gpusweep_class_goodput_per_second", "Its requests that met every limit of its SLO."),
            figures.goodput_per_second,
        ),
        (
            ("gpusweep_class_slo_attainment_ratio", "The share of its requests that met them."),
            class.slo.map(|slo| slo.attainment),
        ),
        (
            ("gpusweep_class_slo_met", "1 if the class met its SLO, else 0."),
            class.slo.map(|slo| f64::from(slo.met)),
        ),
    ] {
        page.add(metric, labels, value);
    }
    for (outcome, requests) in [("ok", figures.requests.ok), ("failed", figures.requests.failed)] {
        page.add(
            ("gpusweep_class_requests", "The class's measured requests, by how they ended."),
            &labels.with("outcome", outcome),
            requests as f64,
        );
    }
    for (metric, times) in [
        (("gpusweep_class_ttft_seconds", "The class's time to the first token."), figures.ttft_ms),
        (("gpusweep_class_tpot_seconds", "The class's time per output token."), figures.tpot_ms),
        (("gpusweep_class_latency_seconds", "The class's time per request."), figures.latency_ms),
    ] {
        page.add_times(metric, labels, times);
    }
}
