//! The Pareto frontier of latency against throughput.

use super::load_level::LoadLevel;
use crate::api::status::{FrontierPoint, Point, rounded};

/// The levels that no other beats on both counts, fastest first.
pub fn of(curves: &[Vec<LoadLevel<'_>>]) -> Vec<FrontierPoint> {
    let placed = |level: &LoadLevel<'_>| {
        let gpus = f64::from(level.trial.spec.layout.gpus().max(1));
        Some(FrontierPoint {
            candidate: level.trial.spec.candidate.clone(),
            load: level.points.first()?.load,
            throughput_per_gpu: rounded(level.mean(Point::throughput)? / gpus),
            latency_ms: level.mean(|point| point.figures.latency_ms?.p50)?,
        })
    };
    let mut points: Vec<FrontierPoint> = curves
        .iter()
        .flatten()
        .filter(|level| level.points.iter().all(|point| point.is_sustainable()))
        .filter_map(placed)
        .collect();
    points.sort_by(|a, b| {
        let more_first = b.throughput_per_gpu.total_cmp(&a.throughput_per_gpu);
        a.latency_ms.total_cmp(&b.latency_ms).then(more_first)
    });
    let mut highest = 0.0;
    points.retain(|point| {
        let gains = point.throughput_per_gpu > highest;
        highest = point.throughput_per_gpu.max(highest);
        gains
    });
    points
}
