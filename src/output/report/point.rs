//! One point in full, as `gpusweep bench` prints it.

use std::fmt::Write;

use super::{
    classes,
    text::{table, terminal},
    turns, units,
};
use crate::{
    analysis::{self, duration, number},
    api::status::Point,
};

pub fn point(point: &Point, simulated: bool) -> String {
    let figures = &point.figures;
    let mut text =
        format!("{}\n", analysis::describe(point, simulated).trim_start_matches("default at "));
    let rate = |per_second: f64| analysis::request_rate(point.api, per_second);
    let steady = point.steady.as_ref().map(|steady| {
        let throughput = analysis::throughput(
            point.api,
            steady
                .output_tokens_per_second
                .or(steady.inputs_per_second)
                .unwrap_or(steady.requests_per_second),
        );
        format!("{throughput} over {} s", number(steady.duration_seconds))
    });
    let counted = |count: u64, per_second: Option<f64>| match per_second {
        Some(rate) => format!("{count}, or {}/s", number(rate)),
        None => count.to_string(),
    };
    for (name, value) in [
        ("Requests", figures.requests_per_second.map(rate)),
        ("Conversations", turns::count(point)),
        ("Goodput", figures.goodput_per_second.map(rate)),
        ("Steady state", steady),
        ("Inputs", figures.inputs.map(|inputs| counted(inputs, figures.inputs_per_second))),
        (
            "Input tokens",
            figures.input_tokens.map(|tokens| counted(tokens, figures.input_tokens_per_second)),
        ),
        ("Template", figures.template_tokens.map(|tokens| format!("{tokens} tokens a prompt"))),
        ("Pictures", figures.image_tokens.map(|tokens| format!("{tokens} tokens a message"))),
        ("Cache hits", figures.cache_hit_share().map(units::percent)),
        ("Drafts", figures.draft_acceptance_rate.map(|rate| units::percent(rate) + " accepted")),
        ("Output tokens", figures.output_tokens.map(|tokens| tokens.to_string())),
        (
            "Peak queue",
            figures
                .engine
                .and_then(|engine| engine.queue_depth)
                .map(|depth| depth.peak.to_string()),
        ),
    ] {
        value.into_iter().for_each(|value| _ = writeln!(text, "{name:<15}{value}"));
    }
    let times = [
        ("TTFT", figures.ttft_ms),
        ("First answer", figures.first_answer_ms),
        ("TPOT", figures.tpot_ms),
        ("ITL", figures.itl_ms),
        ("Queueing", figures.queue_ms),
        ("Generation", figures.generation_ms),
        ("Latency", figures.latency_ms),
        ("Download", figures.download_ms),
    ];
    let cell = |milliseconds: Option<f64>| milliseconds.map(duration).unwrap_or_default();
    let rows: Vec<_> = times
        .iter()
        .filter_map(|(name, times)| {
            times.map(|t| [(*name).into(), duration(t.mean), cell(t.p50), cell(t.p90), cell(t.p99)])
        })
        .collect();
    if !rows.is_empty() {
        let _ = write!(text, "\n{}", table(["", "MEAN", "p50", "p90", "p99"], &rows));
    }
    text += &terminal(&Vec::from_iter(classes::table([(None, point)])));
    text += &terminal(&Vec::from_iter(turns::table(point)));
    let _ = writeln!(text, "\nThe point is {}.", if point.valid { "valid" } else { "NOT valid" });
    point
        .warnings
        .iter()
        .for_each(|warning| _ = writeln!(text, "{}: {}", warning.reason, warning.message));
    text
}
