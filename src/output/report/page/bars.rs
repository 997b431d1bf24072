//! Bar charts of candidates, each at its best load.

use std::ops::Range;

use anyhow::Result;
use plotters::style::RGBColor;

use super::chart::{self, Bar};
use crate::{
    analysis::{CandidateScore, Ranking, number},
    api::{
        spec::{Objective, RankBy},
        status::{Basis, Point},
    },
    output::report::{
        document::{Chart, LegendEntry},
        ranking, units,
    },
};

pub struct Bars<'a> {
    pub ranking: &'a Ranking<'a>,
    pub shown: Vec<(&'a CandidateScore<'a>, RGBColor)>,
}

impl Bars<'_> {
    pub fn chart(
        &self,
        title: &str,
        caption: &str,
        svg: String,
        legend: Vec<LegendEntry>,
    ) -> Chart {
        let label = if ranking::is_simulated(self.ranking) { " (simulated)" } else { "" };
        Chart {
            title: format!("{title}{label}"),
            caption: caption.into(),
            svg,
            legend,
            wide: false,
        }
    }

    /// A bar for each candidate that has this figure. `factor` leads from the figure to `unit`.
    pub fn draw(
        &self,
        (unit, factor): (&str, f64),
        limit: Option<f64>,
        figure: impl Fn(&CandidateScore<'_>) -> Option<f64>,
        interval: impl Fn(&CandidateScore<'_>) -> Option<Range<f64>>,
    ) -> Result<String> {
        let bar = |(scored, color): &(&CandidateScore<'_>, RGBColor)| {
            let value = figure(scored)? * factor;
            Some(Bar {
                name: scored.trial.spec.candidate.clone(),
                value,
                interval: interval(scored).map(|range| range.start * factor..range.end * factor),
                text: number(value),
                color: *color,
            })
        };
        chart::bars(&Vec::from_iter(self.shown.iter().filter_map(bar)), unit, limit)
    }

    fn candidates(&self) -> impl Iterator<Item = &CandidateScore<'_>> + Clone {
        self.shown.iter().map(|(scored, _)| *scored)
    }

    /// What the candidates are ranked by.
    pub fn scores(&self) -> Result<Chart> {
        let Ranking { api, under_slo, ranked_by, device, .. } = *self.ranking;
        let work = if under_slo { "Goodput" } else { "Throughput" };
        let sizes = Vec::from_iter(self.candidates().map(|scored| scored.trial.spec.layout.gpus()));
        let highest = self.candidates().map(|scored| scored.score).fold(0.0, f64::max);
        let rate = |gpus: f64| units::rate_unit(api, under_slo, highest * gpus);
        let (each, factor) = rate(1.0);
        let work_unit = each.split('/').next().unwrap_or_default();
        let per_device = format!(" per {device}");
        let (title, unit, factor) = match (ranked_by, &sizes[..]) {
            // On equal GPUs the totals rank alike, and mean more.
            (RankBy::Gpu, [size, rest @ ..]) if rest.iter().all(|other| other == size) => {
                let (unit, factor) = rate(f64::from(*size));
                ("", unit.to_owned(), factor * f64::from(*size))
            }
            (RankBy::Gpu, _) => (per_device.as_str(), format!("{each}{per_device}"), factor),
            (RankBy::Energy, _) if work_unit == "tokens" => {
                (" for the energy", "tokens/J".into(), 1.0)
            }
            (RankBy::Energy, _) => (" for the energy", format!("{work_unit}/kWh"), 3.6e6),
            (RankBy::Cost, _) => (" for the money", format!("{work_unit} per unit of money"), 1.0),
        };
        let interval =
            |scored: &CandidateScore<'_>| scored.interval.map(|range| range.low..range.high);
        let svg = self.draw((&unit, factor), None, |scored| Some(scored.score), interval)?;
        let caption =
            interval_caption(self.candidates().filter_map(|scored| Some(scored.interval?.basis)));
        Ok(self.chart(&format!("{work}{title}"), caption, svg, Vec::new()))
    }

    pub fn throughput(&self) -> Result<Chart> {
        let rate = |scored: &CandidateScore<'_>| scored.mean(Point::throughput);
        let highest = self.candidates().filter_map(rate).fold(0.0, f64::max);
        let unit = units::rate_unit(self.ranking.api, false, highest);
        let svg = self.draw(unit, None, rate, |scored| Some(throughput_interval(scored)?.0))?;
        let bases = self.candidates().filter_map(|scored| Some(throughput_interval(scored)?.1));
        Ok(self.chart("Throughput", interval_caption(bases), svg, Vec::new()))
    }

    /// A chart of energy and one of cost, each only if it is known.
    pub fn energy_and_cost(&self, objective: &Objective) -> Result<Vec<Chart>> {
        let (api, mut charts) = (self.ranking.api, Vec::new());
        let mut add =
            |title, caption: &str, svg| charts.push(self.chart(title, caption, svg, Vec::new()));
        let joules = |scored: &CandidateScore<'_>| scored.mean(units::joules_each);
        if let Some(typical) = self.candidates().find_map(joules) {
            let (unit, factor) = units::energy_unit(api, typical);
            let svg = self.draw((&unit, factor), None, joules, |_| None)?;
            add("Energy", "Of the GPUs alone. Lower is better.", svg);
        }
        let cost = |scored: &CandidateScore<'_>| ranking::cost(scored, objective);
        if self.candidates().find_map(cost).is_some() {
            let svg = self.draw((units::cost_unit(api).0, 1.0), None, cost, |_| None)?;
            let price = match objective.price_per_gpu_hour {
                Some(price) if !objective.has_variant_prices() => price.to_string(),
                _ => "each variant's price".into(),
            };
            add("Cost", &format!("At {price} per GPU-hour. Lower is better."), svg);
        }
        Ok(charts)
    }
}

/// Student's interval over the repeats, or else the one point's own.
fn throughput_interval(scored: &CandidateScore<'_>) -> Option<(Range<f64>, Basis)> {
    if let [only] = scored.points[..] {
        return only.intervals().0.map(|interval| (interval.low..interval.high, interval.basis));
    }
    let rates = Vec::from_iter(scored.points.iter().filter_map(|point| point.throughput()));
    crate::analysis::of_mean(&rates)
        .map(|range| (*range.start()..*range.end(), Basis::AcrossRestarts))
}

fn interval_caption(bases: impl Iterator<Item = Basis> + Clone) -> &'static str {
    let has = |basis| bases.clone().any(|other| other == basis);
    match (has(Basis::AcrossRestarts), has(Basis::WithinRun)) {
        (true, true) => {
            "With 95% intervals: across restarts where there are repeats, else within the run."
        }
        (true, false) => "With 95% intervals across restarts.",
        (false, true) => "With 95% intervals within the run.",
        (false, false) => "These results have no intervals.",
    }
}
