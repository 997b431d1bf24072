//! The turns of conversations, as tables and as columns of `results.csv`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    document::{Block, figure, name},
    units,
};
use crate::{
    analysis::{Ranking, number},
    api::status::{Point, Results, TurnPoint},
};

/// At the load that gave the best candidate its score.
pub fn of_ranking(ranking: &Ranking<'_>) -> Vec<Block> {
    let blocks = ranking.scores.first().and_then(|best| {
        let (candidate, point) = (&best.trial.spec.candidate, best.point()?);
        let title = format!("Conversations of {candidate} at {}: {}.", point.load, count(point)?);
        Some(vec![Block::Text(title), table(point)?])
    });
    blocks.unwrap_or_default()
}

/// How many conversations a point had, and how a rate counts them.
pub fn count(point: &Point) -> Option<String> {
    let sent = |turn: &TurnPoint| turn.requests.ok + turn.requests.failed;
    let count = sent(point.turns.first()?);
    let turns = point.turns.iter().map(sent).sum::<u64>() as f64 / count.max(1) as f64;
    let mut text = format!("{count}, of {} turns on average", number(turns));
    if let Some(rate) = point.load.rate {
        let begun = number(rate * count as f64 / point.sent().max(1) as f64);
        text += &format!("; the rate counts every turn, so {begun} begin each second");
    }
    Some(text)
}

/// None without conversations.
pub fn table(point: &Point) -> Option<Block> {
    Block::table(point.turns.iter().map(|turn| {
        [
            name("Turn", turn.name()),
            figure("OK / failed", format!("{} / {}", turn.requests.ok, turn.requests.failed)),
            figure("Prompt tokens", turn.mean_input_tokens().map(|tokens| format!("{tokens:.0}"))),
            figure("Cache hits", turn.cache_hit_share().map(units::percent)),
            figure("TTFT p50 / p99", units::median_and_tail(turn.ttft_ms)),
            figure("TPOT p50 / p99", units::median_and_tail(turn.tpot_ms)),
            figure("Latency p50 / p99", units::median_and_tail(turn.latency_ms)),
            figure("Within the SLO", turn.slo_attainment.map(units::percent)),
        ]
    }))
}

/// Each turn that any point has figures for.
pub fn numbers(results: &Results) -> BTreeSet<u32> {
    let points = results.trials.iter().flat_map(|trial| &trial.status.points);
    points.flat_map(|point| &point.turns).map(|turn| turn.turn).collect()
}

/// The columns of one turn, which are empty for a point that does not have it.
pub fn columns(first: u32, point: Option<&Point>) -> Vec<(String, Value)> {
    let turn = json!(point.and_then(|point| point.turns.iter().find(|turn| turn.turn == first)));
    let paths = [
        "requests.ok",
        "requests.failed",
        "inputTokens",
        "cachedTokens",
        "ttftMs.p50",
        "ttftMs.p99",
        "tpotMs.p50",
        "tpotMs.p99",
        "latencyMs.p50",
        "latencyMs.p99",
        "sloAttainment",
    ];
    let column = |path: &str| {
        let value = path.split('.').fold(&turn, |value, field| &value[field]).clone();
        (format!("turns.{first}.{path}"), value)
    };
    paths.map(column).into()
}
