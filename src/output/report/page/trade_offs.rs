//! The charts of what a choice costs: each user's speed against the GPUs' output, and money against rate.

use anyhow::Result;

use super::{
    bars::Bars,
    chart::{Lines, Series},
};
use crate::{
    analysis::{self, CandidateScore, LoadLevel},
    api::{
        spec::Objective,
        status::{DeploymentSize, Point},
    },
    output::report::document::Chart,
};

/// The rates at which costs are drawn, in quarters of the target.
const QUARTERS: std::ops::RangeInclusive<u32> = 1..=12;

/// Tokens a second for one user and for one GPU, at a load that the servers kept up with.
pub fn speed_and_throughput(level: &LoadLevel<'_>) -> Option<(f64, f64)> {
    let tpot = level.mean(|point| point.figures.tpot_ms?.p50).filter(|ms| *ms > 0.0)?;
    let gpus = f64::from(level.trial.spec.layout.gpus().max(1));
    let is_sustainable = level.points.iter().all(|point| point.is_sustainable());
    is_sustainable.then_some((1e3 / tpot, level.mean(Point::token_rate)? / gpus))
}

/// The frontier is that of all candidates, also of those that have no line.
pub fn per_user(bars: &Bars<'_>, series: &[Series]) -> Result<Option<Chart>> {
    let all = bars.ranking.curves.iter().flatten().filter_map(speed_and_throughput);
    let all = Vec::from_iter(all);
    if all.len() < 2 {
        return Ok(None);
    }
    let lines = Lines {
        series,
        x_unit: "tokens/s per user",
        y_unit: &format!("tokens/s per {}", bars.ranking.device),
        frontier: &frontier(all),
        ..Lines::default()
    };
    let caption = "A user's speed is one over the median TPOT. Circled points are on the frontier: no other is higher and further right.";
    let legend = series.iter().map(Series::key).collect();
    Ok(Some(bars.chart("Throughput against each user's speed", caption, lines.draw()?, legend)))
}

/// The points that no other exceeds in both values, from right to left.
fn frontier(mut points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    points.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1)));
    let mut highest = f64::NEG_INFINITY;
    points.retain(|point| {
        let is_higher = point.1 > highest;
        highest = highest.max(point.1);
        is_higher
    });
    points
}

/// What each candidate's sizing costs at rates around the target. `shown` has each one's series index.
pub fn cost_by_rate(
    bars: &Bars<'_>,
    shown: &[(usize, &CandidateScore<'_>)],
    objective: &Objective,
) -> Result<Option<Chart>> {
    let Some(target) = objective.target_rate else { return Ok(None) };
    let has_price = |(_, own): &(usize, &CandidateScore<'_>)| {
        objective.price_of(&own.trial.spec.variant).is_some()
    };
    let in_money = shown.iter().all(has_price);
    let series = shown.iter().map(|&(index, scored)| {
        let rates = QUARTERS.map(|quarters| target * f64::from(quarters) / 4.0);
        let sizes =
            Vec::from_iter(rates.filter_map(|rate| analysis::sizing(scored, objective, rate)));
        let cost = |size: &DeploymentSize| {
            size.cost_per_hour.filter(|_| in_money).unwrap_or(size.gpus.into())
        };
        let about = |size: &DeploymentSize| {
            format!(
                "{} replica(s){}",
                size.replicas,
                if size.extrapolated { ", extrapolated" } else { "" }
            )
        };
        Series {
            name: scored.trial.spec.candidate.clone(),
            index,
            points: sizes.iter().map(|size| (size.target_rate, cost(size))).collect(),
            loads: sizes.iter().map(about).collect(),
        }
    });
    let series = Vec::from_iter(series.filter(|series| !series.points.is_empty()));
    if series.is_empty() {
        return Ok(None);
    }
    let y_unit =
        if in_money { "cost per hour".into() } else { format!("{}s", bars.ranking.device) };
    let lines =
        Lines { series: &series, x_unit: "target requests/s", y_unit: &y_unit, ..Lines::default() };
    let caption = format!(
        "The fewest replicas for each marked rate, with the headroom. The target is {}. Lower is better.",
        analysis::number(target)
    );
    let legend = series.iter().map(Series::key).collect();
    Ok(Some(bars.chart("Cost against the target rate", &caption, lines.draw()?, legend)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_frontier_has_the_points_that_none_beats_in_both() {
        let points = vec![(10.0, 500.0), (40.0, 300.0), (20.0, 250.0), (40.0, 100.0), (5.0, 500.0)];
        assert_eq!(super::frontier(points), [(40.0, 300.0), (10.0, 500.0)]);
    }
}
