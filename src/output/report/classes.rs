//! The classes of a mix, as tables and as columns of `results.csv`.

use serde_json::{Value, json};

use super::{
    document::{Block, figure, name, prose},
    units,
};
use crate::{
    analysis::{self, Ranking, duration},
    api::status::{ClassPoint, Point, Results},
};

/// A ranking shows the classes of this many of its best candidates.
const MAX_CANDIDATES: usize = 4;

/// At the load that gave each of the best candidates its score.
pub fn of_ranking(ranking: &Ranking<'_>) -> Vec<Block> {
    let best =
        ranking.scores.iter().take(MAX_CANDIDATES).filter_map(|scored| {
            Some((Some(scored.trial.spec.candidate.as_str()), scored.point()?))
        });
    let Some(table) = table(best) else { return Vec::new() };
    vec![Block::Text("Each class of the mix, at the best candidates' loads:".into()), table]
}

/// A row for each class of each point, under the name of its candidate. None without a mix.
pub fn table<'a>(points: impl IntoIterator<Item = (Option<&'a str>, &'a Point)>) -> Option<Block> {
    let classes = points.into_iter().flat_map(|(candidate, point)| {
        point.classes.iter().map(move |class| (candidate, point, class))
    });
    Block::table(classes.map(|(candidate, point, class)| {
        let figures = &class.figures;
        let rate = figures.throughput(point.api);
        [
            name("Candidate", candidate.map(String::from)),
            name(
                "Scenario",
                (candidate.is_none() && point.scenario != "default")
                    .then(|| point.scenario.clone()),
            ),
            name("At", point.load.to_string()),
            name("Class", class.name.clone()),
            figure("OK / failed", format!("{} / {}", figures.requests.ok, figures.requests.failed)),
            figure("Throughput", rate.map(|rate| analysis::throughput(point.api, rate))),
            figure("TTFT p50 / p99", units::median_and_tail(figures.ttft_ms)),
            figure("TPOT p50 / p99", units::median_and_tail(figures.tpot_ms)),
            figure("Latency p50 / p99", units::median_and_tail(figures.latency_ms)),
            figure("Cache hits", figures.cache_hit_share().map(units::percent)),
            figure("Within the SLO", class.slo.map(units::slo_outcome)),
            prose("SLO", limits(class)),
        ]
    }))
}

fn limits(class: &ClassPoint) -> Option<String> {
    let limits = class.limits?;
    let named =
        [("TTFT", limits.ttft_ms), ("TPOT", limits.tpot_ms), ("latency", limits.latency_ms)];
    let named =
        named.iter().filter_map(|(name, ms)| Some(format!("{name} ≤ {}", duration((*ms)?))));
    let share = class.slo.and_then(|slo| slo.needed).map(units::percent);
    let share = share.map(|share| format!(" for {share}")).unwrap_or_default();
    let on_each = Some(Vec::from_iter(named).join(", ")).filter(|text| !text.is_empty());
    let on_all = limits.percentiles.into_iter().flat_map(|percentiles| percentiles.each());
    let all =
        on_each.map(|text| text + &share).into_iter().chain(on_all.map(|own| own.to_string()));
    Some(Vec::from_iter(all).join(", "))
}

/// Each class that any point has, in the order that they first appear.
pub fn names(results: &Results) -> Vec<&str> {
    let points = results.trials.iter().flat_map(|trial| &trial.status.points);
    let mut seen = std::collections::HashSet::new();
    let all = points.flat_map(|point| &point.classes).map(|class| class.name.as_str());
    all.filter(|name| seen.insert(*name)).collect()
}

/// The columns of the class `name`, which are empty for a point that does not have it.
pub fn columns(name: &str, point: Option<&Point>) -> Vec<(String, Value)> {
    let class =
        json!(point.and_then(|point| point.classes.iter().find(|class| class.name == name)));
    let times = ["ttftMs", "tpotMs", "itlMs", "latencyMs"].into_iter().flat_map(|times| {
        ["mean", "p50", "p90", "p99"].map(|statistic| format!("{times}.{statistic}"))
    });
    let paths = [
        "requests.ok",
        "requests.failed",
        "inputTokens",
        "outputTokens",
        "cachedTokens",
        "requestsPerSecond",
        "outputTokensPerSecond",
        "inputsPerSecond",
        "goodputPerSecond",
        "slo.attainment",
        "slo.met",
    ];
    let column = |path: String| {
        let value = path.split('.').fold(&class, |value, field| &value[field]).clone();
        (format!("classes.{name}.{path}"), value)
    };
    paths.into_iter().map(String::from).chain(times).map(column).collect()
}
