//! The figures of each turn of a point's conversations.

use super::{figures, measurement::Measurement};
use crate::{
    api::status::{TurnPoint, rounded},
    protocol::{LaneResult, Subset},
};

/// Empty unless some conversation had a second turn.
pub fn turns(measurement: &Measurement<'_>) -> Vec<TurnPoint> {
    let shape = &measurement.scenario().shape;
    let turn = |(subset, lanes): (Subset, Vec<&LaneResult>)| {
        let Subset::Turn(first) = subset else { return None };
        let figures = figures::whole(&lanes, shape, measurement.window);
        let last = lanes.iter().map(|lane| lane.last_turn).max().filter(|last| *last > first);
        let good: u64 = lanes.iter().map(|lane| lane.good).sum();
        let sent = figures.requests.ok + figures.requests.failed;
        Some(TurnPoint {
            turn: first + 1,
            last_turn: last.map(|last| last + 1),
            requests: figures.requests,
            input_tokens: figures.input_tokens,
            cached_tokens: figures.cached_tokens,
            output_tokens: figures.output_tokens,
            ttft_ms: figures.ttft_ms,
            tpot_ms: figures.tpot_ms,
            latency_ms: figures.latency_ms,
            slo_attainment: shape.slo.map(|_| rounded(good as f64 / sent.max(1) as f64)),
        })
    };
    let turns = Vec::from_iter(measurement.subsets().into_iter().filter_map(turn));
    if turns.len() > 1 { turns } else { Vec::new() }
}
