//! The section of one variant and scenario: its ranking and its charts.

use std::collections::HashMap;

use anyhow::Result;

use super::{
    bars::Bars,
    chart::{self, COLORS, GREY, Lines, RED, Series},
    trade_offs,
};
use crate::{
    analysis::{self, CandidateScore, LoadLevel, Ranking},
    api::{
        spec::{Objective, RankBy, Statistic, Time},
        status::{FrontierPoint, Judged, Limits, Point},
    },
    output::report::{
        document::{Block, Chart, figure, name},
        ranking, units,
    },
};

const MAX_ROWS: usize = 50;
const MAX_BARS: usize = 12;
/// The classes of a mix that get charts of their own.
const MAX_CHARTED_CLASSES: usize = 4;

pub struct RankingSection<'a> {
    ranking: &'a Ranking<'a>,
    objective: &'a Objective,
    bars: Bars<'a>,
    /// The best candidates' curves, in the order that they ran. That order gives each its colour,
    /// so that a layout keeps one from section to section.
    curves: Vec<&'a [LoadLevel<'a>]>,
}

/// One of the times that an SLO can limit.
struct LatencyMetric {
    name: &'static str,
    time: Time,
    limit: fn(Limits) -> Option<f64>,
}

const LATENCY_METRICS: [LatencyMetric; 3] = [
    LatencyMetric { name: "Time to first token", time: Time::Ttft, limit: |limits| limits.ttft_ms },
    LatencyMetric {
        name: "Time per output token",
        time: Time::Tpot,
        limit: |limits| limits.tpot_ms,
    },
    LatencyMetric { name: "Latency", time: Time::Latency, limit: |limits| limits.latency_ms },
];

fn candidate<'a>(curve: &[LoadLevel<'a>]) -> &'a str {
    curve.first().map_or("", |level| &level.trial.spec.candidate)
}

/// The unit for an axis of milliseconds, and the factor that leads to it.
fn time_unit(values: impl Iterator<Item = f64>) -> (&'static str, f64) {
    if values.fold(0.0, f64::max) < 5000.0 { ("ms", 1.0) } else { ("s", 1e-3) }
}

impl<'a> RankingSection<'a> {
    pub fn new(ranking: &'a Ranking<'a>, objective: &'a Objective) -> Self {
        let names = ranking.scores.iter().map(|scored| scored.trial.spec.candidate.as_str());
        let ranks: HashMap<&str, usize> = names.zip(0..).collect();
        let mut curves: Vec<_> =
            ranking.curves.iter().filter(|curve| !curve.is_empty()).enumerate().collect();
        curves.sort_by_key(|(_, curve)| ranks.get(candidate(curve)).unwrap_or(&usize::MAX));
        curves.truncate(COLORS.len());
        curves.sort_by_key(|(order, _)| *order);
        let curves: Vec<&[LoadLevel<'_>]> =
            curves.into_iter().map(|(_, curve)| &curve[..]).collect();
        let colored = |scored: &'a CandidateScore<'a>| {
            let index =
                curves.iter().position(|curve| candidate(curve) == scored.trial.spec.candidate);
            (scored, index.map_or(GREY, |index| COLORS[index]))
        };
        let shown = ranking.scores.iter().take(MAX_BARS).map(colored).collect();
        Self { ranking, objective, bars: Bars { ranking, shown }, curves }
    }

    /// Throughput, energy and cost are left out if another section has them.
    pub fn blocks(&self, all_bars: bool) -> Result<Vec<Block>> {
        let mut charts = vec![self.bars.scores()?];
        if all_bars {
            if self.ranking.under_slo || self.ranking.ranked_by != RankBy::Gpu {
                charts.push(self.bars.throughput()?);
            }
            charts.extend(self.bars.energy_and_cost(self.objective)?);
        }
        charts.extend(trade_offs::cost_by_rate(
            &self.bars,
            &self.scores_with_curves(),
            self.objective,
        )?);
        charts.extend(trade_offs::per_user(
            &self.bars,
            &self.series(trade_offs::speed_and_throughput),
        )?);
        charts.extend(self.frontier()?);
        let example = self.ranking.scores.first().and_then(CandidateScore::point);
        for judged in example.into_iter().flat_map(Point::judged).take(MAX_CHARTED_CLASSES) {
            for metric in &LATENCY_METRICS {
                charts.extend(self.against_load(metric, judged)?);
            }
        }
        let mut blocks = ranking::score_table(self.ranking, self.objective, MAX_ROWS);
        blocks.push(Block::Charts(charts));
        if self.ranking.curves.len() > COLORS.len() {
            let (lines, all) = (self.curves.len(), self.ranking.curves.len());
            let text = format!(
                "Of {all} candidates, the best {MAX_BARS} have bars and the best {lines} have lines."
            );
            blocks.push(Block::Text(text));
        }
        blocks.extend(self.frontier_table());
        Ok(blocks)
    }

    /// The scores of the candidates that have a curve, each with the curve's place.
    fn scores_with_curves(&self) -> Vec<(usize, &'a CandidateScore<'a>)> {
        let score = |(index, curve): (usize, &&[LoadLevel<'_>])| {
            let is_its =
                |scored: &&CandidateScore<'_>| scored.trial.spec.candidate == candidate(curve);
            Some((index, self.ranking.scores.iter().find(is_its)?))
        };
        self.curves.iter().enumerate().filter_map(score).collect()
    }

    fn series(&self, place: impl Fn(&LoadLevel<'_>) -> Option<(f64, f64)>) -> Vec<Series> {
        let series = self.curves.iter().enumerate().map(|(index, curve)| Series {
            name: candidate(curve).into(),
            index,
            points: curve.iter().filter_map(&place).collect(),
            loads: (curve.iter().filter(|level| place(level).is_some()))
                .map(|level| {
                    level.points.first().map(|point| point.load.to_string()).unwrap_or_default()
                })
                .collect(),
        });
        series.filter(|series| !series.points.is_empty()).collect()
    }

    fn frontier(&self) -> Result<Option<Chart>> {
        let frontier = &self.ranking.frontier;
        let highest = frontier.iter().map(|point| point.throughput_per_gpu).fold(0.0, f64::max);
        let (y_unit, y) = units::rate_unit(self.ranking.api, false, highest);
        let (x_unit, x) = time_unit(frontier.iter().map(|point| point.latency_ms));
        let by_price = self.objective.ranks_by_variant_prices();
        let price = |candidate: &str| {
            let levels = self.ranking.curves.iter().filter_map(|curve| curve.first());
            let spec = levels.map(|level| &level.trial.spec).find(|it| it.candidate == candidate);
            self.objective.price_of(&spec?.variant)
        };
        let scale = |candidate: &str| {
            by_price.then(|| price(candidate)).flatten().map_or(y, |price| y / price)
        };
        let series = self.series(|level| {
            let y = scale(&level.trial.spec.candidate);
            let gpus = f64::from(level.trial.spec.layout.gpus().max(1));
            let latency = level.mean(|point| point.figures.latency_ms?.p50)?;
            let is_sustainable = level.points.iter().all(|point| point.is_sustainable());
            is_sustainable.then_some((latency * x, level.mean(Point::throughput)? / gpus * y))
        });
        if series.iter().map(|series| series.points.len()).sum::<usize>() < 2 {
            return Ok(None);
        }
        let place = |point: &FrontierPoint| {
            (point.latency_ms * x, point.throughput_per_gpu * scale(&point.candidate))
        };
        let divisor = if by_price { "unit of money an hour" } else { self.ranking.device };
        let lines = Lines {
            series: &series,
            x_unit: &format!("median latency, {x_unit}"),
            y_unit: &format!("{y_unit} per {divisor}"),
            frontier: &frontier.iter().map(place).collect::<Vec<_>>(),
            ..Lines::default()
        };
        let caption = "Circled points are on the frontier: no other point has both lower latency and higher throughput.";
        let legend = series.iter().map(Series::key).collect();
        Ok(Some(self.bars.chart("The frontier", caption, lines.draw()?, legend)))
    }

    fn frontier_table(&self) -> Option<Block> {
        let frontier = &self.ranking.frontier;
        let table = Block::table(frontier.iter().take(MAX_ROWS).map(|point| {
            let throughput = analysis::throughput(self.ranking.api, point.throughput_per_gpu);
            [
                name("Candidate", point.candidate.clone()),
                name("At", point.load.to_string()),
                figure("Latency p50", analysis::duration(point.latency_ms)),
                figure("Throughput per device", throughput),
            ]
        }))?;
        let summary = "The points on the frontier".into();
        (frontier.len() > 1).then(|| Block::Folded { summary, open: false, blocks: vec![table] })
    }

    /// The statistic that an SLO is about, or else the median, and its limit in milliseconds.
    fn limited(&self, metric: &LatencyMetric, judged: Judged<'_>) -> (Statistic, Option<f64>) {
        let limits = judged.limits.or(self.objective.slo.map(Limits::from)).unwrap_or_default();
        if let Some(own) = limits.on_percentiles_of(metric.time).last() {
            return (own.statistic, Some(own.millis()));
        }
        let own = judged.class.and(judged.slo).and_then(|slo| slo.needed);
        let statistic = match own.or(self.objective.slo.map(|slo| slo.attainment())) {
            Some(0.95..) => Statistic::P99,
            Some(0.7..) => Statistic::P90,
            _ => Statistic::P50,
        };
        (statistic, (metric.limit)(limits))
    }

    /// For the whole of each point, or for the class that `judged` is.
    fn against_load(&self, metric: &LatencyMetric, judged: Judged<'_>) -> Result<Option<Chart>> {
        let (statistic, limit) = self.limited(metric, judged);
        let percentile =
            if statistic == Statistic::P50 { "median".into() } else { statistic.to_string() };
        let of = |point: &Point| {
            point
                .judged()
                .find(|own| own.class == judged.class)?
                .figures
                .times(metric.time)?
                .get(statistic)
        };
        let levels = self.curves.iter().copied().flatten();
        let (unit, factor) =
            time_unit(levels.clone().filter_map(|level| level.mean(of)).chain(limit));
        let series = self
            .series(|level| Some((level.points.first()?.load.level(), level.mean(of)? * factor)));
        let Some(load) = levels.flat_map(|level| &level.points).map(|point| point.load).next()
        else {
            return Ok(None);
        };
        let slo_legend =
            limit.map(|ms| chart::key('╍', RED, &format!("SLO, {}", analysis::duration(ms))));
        let (title, limit) = (
            format!("{}{}, {percentile}", metric.name, judged.of_class()),
            limit.map(|ms| ms * factor),
        );
        if series.is_empty() {
            return Ok(None);
        }
        // With one load each there is no curve to draw.
        if series.iter().all(|series| series.points.len() == 1) {
            let svg = self.bars.draw((unit, factor), limit, |scored| scored.mean(of), |_| None)?;
            return Ok(Some(self.bars.chart(
                &title,
                "Lower is better.",
                svg,
                Vec::from_iter(slo_legend),
            )));
        }
        let mut points = self.curves.iter().copied().flatten().flat_map(|level| &level.points);
        let has_turns = points.any(|point| !point.turns.is_empty());
        let x_unit = match (load.concurrency, load.rate) {
            (Some(_), _) if has_turns => "conversations in progress",
            (Some(_), _) => "requests in flight",
            (_, Some(_)) => "requests/s offered",
            _ => "trace speed",
        };
        let svg =
            Lines { series: &series, x_unit, y_unit: unit, limit, ..Lines::default() }.draw()?;
        let legend = series.iter().map(Series::key).chain(slo_legend).collect();
        Ok(Some(self.bars.chart(&title, "Against the load on all replicas together.", svg, legend)))
    }
}
