//! The two sides of disaggregated layouts, as a table and as columns of `results.csv`.

use serde_json::{Value, json};

use super::{
    document::{Block, figure, name, prose},
    units,
};
use crate::{
    analysis::{Ranking, duration, number},
    api::status::{Bottleneck, Layout, NearestMiss, Point, Results, ServerRole, Shape, Trial},
};

/// A ranking shows the sides of this many of its best disaggregated candidates.
const MAX_CANDIDATES: usize = 8;

/// At the load that gave each candidate its score. For one that missed the SLO, at the load that came nearest.
pub fn of_ranking(ranking: &Ranking<'_>) -> Vec<Block> {
    let scored = ranking.scores.iter().filter_map(|scored| Some((scored.trial, scored.point()?)));
    let is_scored = |trial: &Trial| {
        ranking.scores.iter().any(|scored| scored.trial.spec.candidate == trial.spec.candidate)
    };
    let attainment = |point: &Point| point.slo.map_or(0.0, |slo| slo.attainment);
    let unscored = ranking.curves.iter().filter_map(|curve| {
        let trial = curve.first().map(|level| level.trial).filter(|trial| !is_scored(trial))?;
        let points = curve.iter().rev().flat_map(|level| level.points.iter().copied());
        Some((trial, points.max_by(|a, b| attainment(a).total_cmp(&attainment(b)))?))
    });
    blocks(scored.chain(unscored))
}

/// At the load that came nearest to an SLO that every candidate missed.
pub fn of_miss(miss: &NearestMiss, results: &Results) -> Vec<Block> {
    let trials = results.full_size_trials().filter(|trial| trial.spec.candidate == miss.candidate);
    let points =
        trials.flat_map(|trial| trial.status.points.iter().map(move |point| (trial, point)));
    blocks(
        points
            .filter(|(_, point)| point.scenario == miss.scenario && point.load == miss.load)
            .take(1),
    )
}

fn blocks<'a>(points: impl Iterator<Item = (&'a Trial, &'a Point)>) -> Vec<Block> {
    let shown = points.filter(|(_, point)| !point.sides.is_empty());
    let shown = Vec::from_iter(shown.take(MAX_CANDIDATES));
    let Some(table) = table(&shown) else { return Vec::new() };
    let advice = shown.iter().map(|(trial, point)| {
        Block::Text(format!("{}: {}", trial.spec.candidate, advice(point.limited_by.as_ref())))
    });
    [Block::Text("How busy each side was:".into()), table].into_iter().chain(advice).collect()
}

fn table(points: &[(&Trial, &Point)]) -> Option<Block> {
    let sides = points
        .iter()
        .flat_map(|(trial, point)| point.sides.iter().map(move |side| (trial, point, side)));
    Block::table(sides.map(|(trial, point, side)| {
        let shape = shape_of(&trial.spec.layout, side.role);
        let limited = point.limited_by.as_ref().is_some_and(|own| own.role == side.role);
        [
            name("Candidate", trial.spec.candidate.clone()),
            name("At", point.load.to_string()),
            name("Side", side.role.to_string()),
            figure(
                "Replicas × devices",
                shape.map(|own| format!("{} × {}", own.replicas, own.gpus_per_replica)),
            ),
            figure("Busy", side.busy_share.map(units::percent)),
            figure(
                "GPU busy",
                side.gpu_utilization_percent.map(|percent| units::percent(percent / 100.0)),
            ),
            figure("Time there", side.latency_ms.map(duration)),
            figure("Running", side.running_requests.map(number)),
            figure("Waiting", side.queue_depth.map(number)),
            figure("KV cache", side.kv_cache_usage.map(units::percent)),
            prose("Limited", limited.then(|| "yes".to_owned())),
        ]
    }))
}

fn advice(bottleneck: Option<&Bottleneck>) -> String {
    match bottleneck {
        Some(Bottleneck { is_transfer: true, message, .. }) => format!(
            "the KV transfer limited it, since {message}. No ratio helps; check the network between the sides, and that it uses RDMA."
        ),
        Some(Bottleneck { role, message, .. }) => {
            format!(
                "{role} limited it, since {message}. Try a ratio that gives {role} more of the GPUs."
            )
        }
        None => "neither side was shown to be at its limit at this load.".into(),
    }
}

fn shape_of(layout: &Layout, role: ServerRole) -> Option<Shape> {
    if role == ServerRole::Prefill { layout.prefill } else { layout.decode }
}

/// Empty for a layout that is not disaggregated.
pub fn columns(layout: Option<&Layout>, point: Option<&Point>) -> Vec<(String, Value)> {
    let mut columns = Vec::new();
    for role in [ServerRole::Prefill, ServerRole::Decode] {
        let shape = json!(layout.and_then(|layout| shape_of(layout, role)));
        let usage =
            json!(point.and_then(|point| point.sides.iter().find(|side| side.role == role)));
        let of_shape = ["tp", "pp", "dp", "ep", "replicas", "gpusPerReplica", "nodes"];
        let of_usage = [
            "busyShare",
            "gpuUtilizationPercent",
            "latencyMs",
            "runningRequests",
            "queueDepth",
            "kvCacheUsage",
        ];
        columns.extend(of_shape.map(|field| (format!("{role}.{field}"), shape[field].clone())));
        columns.extend(of_usage.map(|field| (format!("{role}.{field}"), usage[field].clone())));
    }
    let limited_by = point.and_then(|point| point.limited_by.as_ref());
    columns.push(("limitedBy.role".into(), json!(limited_by.map(|own| own.role))));
    columns
}
