//! What a sweep concludes. Pure.

use super::{
    page::{Labels, Page},
    points,
};
use crate::api::status::{Recommendation, SweepStatus};

pub fn write(page: &mut Page, labels: &Labels, status: &SweepStatus, simulated: bool) {
    status.recommendations.iter().for_each(|best| write_recommendation(page, labels, best));
    for miss in &status.nearest_misses {
        page.add(
            (
                "gpusweep_nearest_miss_attainment_ratio",
                "Where nothing met the SLO, the share of requests within it for what came nearest.",
            ),
            &labels
                .with("variant", &miss.variant)
                .with("candidate", &miss.candidate)
                .with("simulated", simulated)
                .with("scenario", &miss.scenario)
                .with("load", points::load(miss.load)),
            miss.attainment,
        );
    }
}

fn write_recommendation(page: &mut Page, sweep: &Labels, best: &Recommendation) {
    let labels = &sweep
        .with("variant", &best.variant)
        .with("layout", &best.layout)
        .with("candidate", &best.candidate)
        .with("simulated", best.simulated)
        .with("scenario", &best.scenario)
        .with("load", points::load(best.load));
    for (metric, value) in [
        (
            (
                "gpusweep_recommendation_requests_per_second",
                "Successful requests of the best candidate, as the mean over its repeats.",
            ),
            Some(best.requests_per_second),
        ),
        (
            (
                "gpusweep_recommendation_output_tokens_per_second",
                "Reply tokens of the best candidate.",
            ),
            best.output_tokens_per_second,
        ),
        (
            (
                "gpusweep_recommendation_inputs_per_second",
                "Inputs that the best candidate embedded.",
            ),
            best.inputs_per_second,
        ),
        (
            (
                "gpusweep_recommendation_goodput_per_second",
                "Requests of the best candidate that met the SLO.",
            ),
            best.goodput_per_second,
        ),
        (
            (
                "gpusweep_recommendation_score",
                "What the best candidate was ranked by: work per GPU-second, per joule or per unit of money.",
            ),
            best.score,
        ),
        (
            ("gpusweep_recommendation_score_low", "The lower end of the score's 95% interval."),
            best.interval.map(|interval| interval.low),
        ),
        (
            ("gpusweep_recommendation_score_high", "The upper end of the score's 95% interval."),
            best.interval.map(|interval| interval.high),
        ),
        (
            (
                "gpusweep_recommendation_margin_ratio",
                "The share by which the best score is above the runner-up's.",
            ),
            best.margin,
        ),
        (
            ("gpusweep_recommendation_ties", "The candidates that are tied with the best."),
            Some(best.tied_with.len() as f64),
        ),
        (
            ("gpusweep_recommendation_cost_per_request", "In the currency of pricePerGpuHour."),
            best.cost_per_request,
        ),
        (
            (
                "gpusweep_recommendation_cost_per_million_tokens",
                "In the currency of pricePerGpuHour.",
            ),
            best.cost_per_million_tokens,
        ),
        (
            ("gpusweep_recommendation_sizing_replicas", "The replicas that carry targetRate."),
            best.sizing.map(|size| f64::from(size.replicas)),
        ),
        (
            ("gpusweep_recommendation_sizing_gpus", "The GPUs of those replicas."),
            best.sizing.map(|size| f64::from(size.gpus)),
        ),
        (
            ("gpusweep_recommendation_sizing_cost_per_hour", "In the currency of pricePerGpuHour."),
            best.sizing.and_then(|size| size.cost_per_hour),
        ),
        (
            (
                "gpusweep_recommendation_sizing_cost_per_million_tokens",
                "At targetRate, with the spare capacity paid for.",
            ),
            best.sizing.and_then(|size| size.cost_per_million_tokens),
        ),
        (
            (
                "gpusweep_recommendation_sizing_extrapolated",
                "1 if that is more replicas than were measured together.",
            ),
            best.sizing.map(|size| f64::from(u8::from(size.extrapolated))),
        ),
    ] {
        page.add(metric, labels, value);
    }
}
