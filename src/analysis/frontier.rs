//! The Pareto frontier of latency against throughput.

use super::load_level::LoadLevel;
use crate::api::{
    spec::Objective,
    status::{FrontierPoint, Point, rounded},
};

/// The levels that no other beats on both counts, fastest first. Where variants have prices of their
/// own, throughput counts for its price, so that a cheap GPU is not beaten just for being slower.
pub fn of(curves: &[Vec<LoadLevel<'_>>], objective: &Objective) -> Vec<FrontierPoint> {
    let by_price = objective.ranks_by_variant_prices();
    let placed = |level: &LoadLevel<'_>| {
        let gpus = f64::from(level.trial.spec.layout.gpus().max(1));
        let point = FrontierPoint {
            candidate: level.trial.spec.candidate.clone(),
            load: level.points.first()?.load,
            throughput_per_gpu: rounded(level.mean(Point::throughput)? / gpus),
            latency_ms: level.mean(|point| point.figures.latency_ms?.p50)?,
        };
        let price = if by_price { objective.price_of(&level.trial.spec.variant)? } else { 1.0 };
        Some((point.throughput_per_gpu / price, point))
    };
    let mut points: Vec<(f64, FrontierPoint)> = curves
        .iter()
        .flatten()
        .filter(|level| level.points.iter().all(|point| point.is_sustainable()))
        .filter_map(placed)
        .collect();
    points.sort_by(|a, b| a.1.latency_ms.total_cmp(&b.1.latency_ms).then(b.0.total_cmp(&a.0)));
    let mut highest = 0.0;
    points.retain(|(worth, _)| {
        let gains = *worth > highest;
        highest = worth.max(highest);
        gains
    });
    points.into_iter().map(|(_, point)| point).collect()
}
