//! Prometheus' text format.
//!
//! Written as text at once: the `prometheus` crate keeps a copy of every label for every series,
//! which for a full page is more than the rest of the operator's memory.

use std::{
    collections::BTreeMap,
    fmt::{Display, Write},
};

use crate::api::status::{Percentiles, rounded};

/// Labels as they are written between the braces.
#[derive(Clone, Default)]
pub struct Labels(String);

impl Labels {
    pub fn with(&self, name: &str, value: impl Display) -> Self {
        let value =
            value.to_string().replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
        let comma = if self.0.is_empty() { "" } else { "," };
        Self(format!("{}{comma}{name}=\"{value}\"", self.0))
    }
}

/// A metric's name and help text. One whose name ends in `_total` is a counter.
pub type Metric = (&'static str, &'static str);

#[derive(Default)]
pub struct Page {
    /// The format wants the lines of one metric together.
    lines: BTreeMap<Metric, String>,
    pub series: usize,
}

impl Page {
    /// A figure that was not measured has no series.
    pub fn add(&mut self, metric: Metric, labels: &Labels, value: impl Into<Option<f64>>) {
        if let Some(value) = value.into().filter(|value| value.is_finite()) {
            let lines = self.lines.entry(metric).or_default();
            let _ = match labels.0.as_str() {
                "" => writeln!(lines, "{} {value}", metric.0),
                labels => writeln!(lines, "{}{{{labels}}} {value}", metric.0),
            };
            self.series += 1;
        }
    }

    /// In seconds, with a series for each statistic.
    pub fn add_times(&mut self, metric: Metric, labels: &Labels, times: Option<Percentiles>) {
        let Some(Percentiles { mean, p50, p90, p99, .. }) = times else { return };
        // Not `quantile`, which is reserved for summaries.
        for (stat, ms) in [("mean", Some(mean)), ("p50", p50), ("p90", p90), ("p99", p99)] {
            self.add(metric, &labels.with("stat", stat), ms.map(|ms| rounded(ms / 1e3)));
        }
    }

    pub fn append(&mut self, other: Self) {
        self.series += other.series;
        for (metric, lines) in other.lines {
            self.lines.entry(metric).or_default().push_str(&lines);
        }
    }

    pub fn text(self) -> String {
        let mut text = String::new();
        for ((name, help), lines) in self.lines {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let _ = write!(text, "# HELP {name} {help}\n# TYPE {name} {kind}\n{lines}");
        }
        text
    }
}
