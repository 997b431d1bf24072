//! Where the sweep's time and GPU-hours went.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;
use plotters::style::RGBColor;

use super::chart::{self, COLORS, GREY, RED, TimelineRow};
use crate::{
    analysis::number,
    api::status::{Phase, Results, Trial},
    output::report::{
        document::{Block, Chart, figure, name},
        ranking, units,
    },
};

const LEGEND: [(&str, RGBColor); 7] = [
    ("loading", COLORS[1]),
    ("warming up", COLORS[4]),
    ("measuring", COLORS[0]),
    ("screening", COLORS[6]),
    ("stopping", COLORS[2]),
    ("anything else", GREY),
    ("failed", RED),
];

/// In seconds since the epoch.
type Segment = (Range<f64>, RGBColor);

pub fn section(results: &Results) -> Result<Vec<Block>> {
    let rows = results.trials.iter().map(|trial| (trial.spec.label(), spans(trial)));
    let rows: Vec<_> = rows.filter(|(_, spans)| !spans.is_empty()).collect();
    let clock =
        ActiveClock::of(rows.iter().flat_map(|(_, spans)| spans).map(|(span, _)| span.clone()));
    let mut blocks = Vec::from_iter(ranking::spending(results).map(Block::Text));
    if !rows.is_empty() {
        let total = clock.at(f64::INFINITY);
        let (unit, per) = match total {
            10_800.0.. => ("hours", 3600.0),
            180.0.. => ("minutes", 60.0),
            _ => ("seconds", 1.0),
        };
        let scaled =
            |(span, color): Segment| (clock.at(span.start) / per..clock.at(span.end) / per, color);
        let to_row = |(name, spans): (String, Vec<Segment>)| TimelineRow {
            name,
            spans: spans.into_iter().map(scaled).collect(),
        };
        let rows: Vec<TimelineRow> = rows.into_iter().map(to_row).collect();
        let used = |color| rows.iter().flat_map(|row| &row.spans).any(|span| span.1 == color);
        let legend = LEGEND.iter().filter(|(_, color)| used(*color));
        blocks.push(Block::Charts(vec![Chart {
            title: format!("{} trial(s) in {}", rows.len(), units::seconds(total)),
            caption: "One row for each trial. Time in which none ran is left out.".into(),
            svg: chart::timeline(&rows, unit)?,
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
fn spans(Trial { spec, status, .. }: &Trial) -> Vec<Segment> {
    let measuring = if spec.is_screening() { COLORS[6] } else { COLORS[0] };
    let at = |instant: Timestamp| instant.as_duration().as_secs_f64();
    let points = status.points.iter().map(|point| {
        (at(point.started_at)..at(point.started_at) + point.duration_seconds, measuring)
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
    let active = status.timeline.iter().filter(|phase_time| phase_time.phase.is_active());
    let mut spans: Vec<Segment> = active
        .map(|phase_time| (until(phase_time.from, phase_time.to), color(phase_time.phase)))
        .collect();
    if spans.is_empty() {
        spans.extend(status.started_at.map(|from| (until(from, status.finished_at), GREY)));
    }
    spans.extend(points);
    let end = spans.iter().map(|(span, _)| span.end).reduce(f64::max);
    spans.extend(end.filter(|_| status.phase == Phase::Failed).map(|end| (end..end, RED)));
    spans
}

/// A clock that stands still while no trial runs, so that a night's pause does not fill the chart.
struct ActiveClock {
    /// Each period in which a trial ran, with the clock's reading at its start.
    active_periods: Vec<(Range<f64>, f64)>,
}

impl ActiveClock {
    fn of(spans: impl Iterator<Item = Range<f64>>) -> Self {
        let mut spans: Vec<_> = spans.collect();
        spans.sort_by(|a, b| a.start.total_cmp(&b.start));
        let mut active_periods: Vec<(Range<f64>, f64)> = Vec::new();
        for span in spans {
            match active_periods.last_mut() {
                Some((last, _)) if span.start <= last.end => last.end = last.end.max(span.end),
                last => {
                    let reading = last.map_or(0.0, |(last, start)| *start + last.end - last.start);
                    active_periods.push((span, reading));
                }
            }
        }
        Self { active_periods }
    }

    fn at(&self, instant: f64) -> f64 {
        let begun = self.active_periods.partition_point(|(span, _)| span.start <= instant);
        let last = self.active_periods[..begun].last();
        last.map_or(0.0, |(span, start)| start + (instant.min(span.end) - span.start))
    }
}

#[cfg(test)]
mod tests {
    use super::ActiveClock;

    #[test]
    fn the_clock_stands_still_in_a_pause() {
        let clock = ActiveClock::of([100.0..110.0, 1.0..4.0, 2.0..3.0, 3.0..6.0].into_iter());
        assert_eq!([1.0, 6.0, 50.0, 101.0, 999.0].map(|t| clock.at(t)), [0.0, 5.0, 5.0, 6.0, 15.0]);
    }
}
