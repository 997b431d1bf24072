//! Where the sweep's time and GPU-hours went.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;
use plotters::style::RGBColor;

use super::chart::{self, COLORS, GREY, Lane, RED};
use crate::{
    analysis::number,
    api::status::{Phase, Results, TrialStatus},
    output::report::{
        document::{Block, Chart, figure, name},
        ranking, units,
    },
};

const LEGEND: [(&str, RGBColor); 6] = [
    ("loading", COLORS[1]),
    ("warming up", COLORS[4]),
    ("measuring", COLORS[0]),
    ("stopping", COLORS[2]),
    ("anything else", GREY),
    ("failed", RED),
];

/// In seconds since the epoch.
type Span = (Range<f64>, RGBColor);

pub fn section(results: &Results) -> Result<Vec<Block>> {
    let lanes = results.trials.iter().map(|trial| (trial.spec.label(), spans(&trial.status)));
    let lanes: Vec<_> = lanes.filter(|(_, spans)| !spans.is_empty()).collect();
    let clock = Clock::of(lanes.iter().flat_map(|(_, spans)| spans).map(|(span, _)| span.clone()));
    let mut blocks = Vec::from_iter(ranking::spending(results).map(Block::Text));
    if !lanes.is_empty() {
        let total = clock.at(f64::INFINITY);
        let (unit, per) = match total {
            10_800.0.. => ("hours", 3600.0),
            180.0.. => ("minutes", 60.0),
            _ => ("seconds", 1.0),
        };
        let scaled =
            |(span, color): Span| (clock.at(span.start) / per..clock.at(span.end) / per, color);
        let lane = |(name, spans): (String, Vec<Span>)| Lane {
            name,
            spans: spans.into_iter().map(scaled).collect(),
        };
        let lanes: Vec<Lane> = lanes.into_iter().map(lane).collect();
        let used = |color| lanes.iter().flat_map(|lane| &lane.spans).any(|span| span.1 == color);
        let legend = LEGEND.iter().filter(|(_, color)| used(*color));
        blocks.push(Block::Charts(vec![Chart {
            title: format!("{} trial(s) in {}", lanes.len(), units::seconds(total)),
            caption: "One row for each trial. Time in which none ran is left out.".into(),
            svg: chart::timeline(&lanes, unit)?,
            legend: legend.map(|(name, color)| chart::key('■', *color, name)).collect(),
            wide: true,
        }]));
    }
    blocks.extend(results.gpu_hours.filter(|hours| hours.total > 0.0).and_then(|hours| {
        let row = |label: &str, shown: &dyn Fn(f64) -> String| {
            [
                name("", label.to_owned()),
                figure("Loading", shown(hours.loading)),
                figure("Warming up", shown(hours.warmup)),
                figure("Measuring", shown(hours.measuring)),
                figure("Stopping", shown(hours.stopping)),
                figure("Idle", shown(hours.idle)),
                figure("In all", shown(hours.total)),
            ]
        };
        let share = |part: f64| format!("{:.0}%", 100.0 * part / hours.total);
        Block::table([row("Device-hours", &number), row("Share", &share)])
    }));
    Ok(blocks)
}

/// Points are drawn over the phases, since a trial that is measuring also waits between them.
fn spans(status: &TrialStatus) -> Vec<Span> {
    let at = |instant: Timestamp| instant.as_duration().as_secs_f64();
    let points = status.points.iter().map(|point| {
        (at(point.started_at)..at(point.started_at) + point.duration_seconds, COLORS[0])
    });
    let latest = points.clone().map(|(span, _)| span.end).fold(0.0, f64::max);
    let until =
        |from: Timestamp, to: Option<Timestamp>| at(from)..to.map_or(latest, at).max(at(from));
    let color = |phase: Phase| match phase {
        Phase::Starting => COLORS[1],
        Phase::WarmingUp => COLORS[4],
        Phase::Stopping => COLORS[2],
        _ => GREY,
    };
    let active = status.timeline.iter().filter(|stint| stint.phase.is_active());
    let mut spans: Vec<Span> =
        active.map(|stint| (until(stint.from, stint.to), color(stint.phase))).collect();
    if spans.is_empty() {
        spans.extend(status.started_at.map(|from| (until(from, status.finished_at), GREY)));
    }
    spans.extend(points);
    let end = spans.iter().map(|(span, _)| span.end).reduce(f64::max);
    spans.extend(end.filter(|_| status.phase == Phase::Failed).map(|end| (end..end, RED)));
    spans
}

/// A clock that stands still while no trial runs, so that a night's pause does not fill the chart.
struct Clock {
    /// Each stretch of running, with the clock's reading at its start.
    stretches: Vec<(Range<f64>, f64)>,
}

impl Clock {
    fn of(spans: impl Iterator<Item = Range<f64>>) -> Self {
        let mut spans: Vec<_> = spans.collect();
        spans.sort_by(|a, b| a.start.total_cmp(&b.start));
        let mut stretches: Vec<(Range<f64>, f64)> = Vec::new();
        for span in spans {
            match stretches.last_mut() {
                Some((last, _)) if span.start <= last.end => last.end = last.end.max(span.end),
                last => {
                    let reading = last.map_or(0.0, |(last, start)| *start + last.end - last.start);
                    stretches.push((span, reading));
                }
            }
        }
        Self { stretches }
    }

    fn at(&self, instant: f64) -> f64 {
        let begun = self.stretches.partition_point(|(span, _)| span.start <= instant);
        let last = self.stretches[..begun].last();
        last.map_or(0.0, |(span, start)| start + (instant.min(span.end) - span.start))
    }
}

#[cfg(test)]
mod tests {
    use super::Clock;

    #[test]
    fn the_clock_stands_still_in_a_pause() {
        let clock = Clock::of([100.0..110.0, 1.0..4.0, 2.0..3.0, 3.0..6.0].into_iter());
        assert_eq!([1.0, 6.0, 50.0, 101.0, 999.0].map(|t| clock.at(t)), [0.0, 5.0, 5.0, 6.0, 15.0]);
    }
}
