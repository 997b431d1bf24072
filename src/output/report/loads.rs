//! One line for each load, as `gpusweep bench` prints several.

use super::{
    document::{Block, figure, name},
    text::terminal,
    units,
};
use crate::{analysis, api::status::Point};

pub fn loads(points: &[Point]) -> String {
    let row = |point: &Point| {
        let (api, figures) = (point.api, &point.figures);
        let remark = match point {
            _ if !point.valid => Some("not valid"),
            _ if point.is_probe() => Some("probe"),
            _ => point.explores().then_some("short point"),
        };
        [
            name("Load", point.load.to_string()),
            figure("Throughput", point.throughput().map(|rate| analysis::throughput(api, rate))),
            figure("TTFT p50 / p99", units::median_and_tail(figures.ttft_ms)),
            figure("TPOT p50 / p99", units::median_and_tail(figures.tpot_ms)),
            figure("Latency p50 / p99", units::median_and_tail(figures.latency_ms)),
            figure("Failed", figures.requests.failed.to_string()),
            figure("SLO", point.slo.map(units::slo_outcome)),
            name("Note", remark.map(String::from)),
        ]
    };
    terminal(&Vec::from_iter(Block::table(points.iter().map(row)))) + "\n"
}
