//! What `gpusweep plan` adds for a tuned sweep: its space, and an estimate of what the search takes.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{text::table, units};
use crate::{
    analysis::number,
    api::{spec::Span, status::rounded},
    plan::Plan,
    strategy::{self, Effort, Estimate, TrialTimes},
};

pub struct TuningPlan<'a> {
    plan: &'a Plan,
    times: TrialTimes,
    estimate: Estimate,
}

impl<'a> TuningPlan<'a> {
    /// None for a sweep that is not tuned.
    pub fn of(plan: &'a Plan, times: TrialTimes) -> Option<Self> {
        Some(Self { plan, times, estimate: strategy::tuning_estimate(plan, times)? })
    }

    /// Each with its values, leaving out those that `exclude` leaves no candidate.
    fn axes(&self) -> Vec<(&'a str, Vec<String>)> {
        let (mut axes, mut seen) = (Vec::<(&str, Vec<String>)>::new(), HashSet::new());
        let mut add = |axis: &'a str, value: String| {
            if seen.insert((axis, value.clone())) {
                match axes.iter_mut().find(|(name, _)| *name == axis) {
                    Some((_, values)) => values.push(value),
                    None => axes.push((axis, vec![value])),
                }
            }
        };
        let listed = self.plan.candidates().flat_map(|candidate| &candidate.matrix);
        let used: HashSet<(&str, &str)> = listed.map(|(axis, value)| (&**axis, &**value)).collect();
        for pairing in self.plan.space.pairings() {
            add("layout", pairing.layout.name.clone());
        }
        for variant in self.plan.variants().filter(|_| !self.plan.spec.variants.is_empty()) {
            add("variant", variant.name.clone());
        }
        let mut variants = HashSet::new();
        let firsts =
            self.plan.space.pairings().iter().filter(|own| variants.insert(&own.variant.name));
        for axis in firsts.flat_map(|pairing| pairing.axes()) {
            let values = axis.values.iter().map(ToString::to_string);
            let values = values.filter(|value| used.contains(&(axis.key(), value.as_str())));
            values.for_each(|value| add(axis.key(), value));
        }
        axes
    }

    pub fn space(&self) -> String {
        let row = |(axis, values): (&str, Vec<String>)| {
            [axis.into(), values.len().to_string(), values.join(", ")]
        };
        table(["AXIS", "COUNT", "VALUES"], &Vec::from_iter(self.axes().into_iter().map(row)))
    }

    pub fn estimate(&self) -> String {
        let Estimate { grid, usual, longest } = self.estimate;
        let unit = self.plan.spec.device_unit();
        let rows = [("usual search", usual), ("longest search", longest), ("whole grid", grid)];
        let rows = rows.map(|(name, effort)| {
            [
                name.into(),
                effort.screening_trials.to_string(),
                effort.full_size_trials.to_string(),
                number(effort.gpu_hours),
                units::percent(effort.gpu_hours / grid.gpu_hours.max(f64::MIN_POSITIVE)),
            ]
        });
        let hours = format!("{}-HOURS", unit.to_uppercase());
        let header = ["ESTIMATE", "SCREENING TRIALS", "FULL-SIZE TRIALS", &hours, "OF THE GRID"];
        let TrialTimes { startup, measuring } = self.times;
        let [startup, measuring, screening] =
            [startup, measuring, self.times.screening()].map(Span);
        let budget = self.plan.spec.budget.and_then(|budget| budget.gpu_hours);
        let budget = budget.filter(|hours| *hours < usual.gpu_hours).map(|hours| {
            format!("The budget of {hours} {unit}-hours is less than the usual search, so it may end the screening early.\n")
        });
        format!(
            "{}This is an estimate, and nothing in it was measured. It assumes that:
- a trial takes {startup} to start (--startup-time);
- a full-size trial measures for {measuring} (--measuring-time), and a screening trial for {screening};
- each ranking needs trials of its own, and no candidate is pruned or fails.
{}",
            table(header, &rows),
            budget.unwrap_or_default()
        )
    }

    pub fn json(&self) -> Value {
        let effort = |effort: Effort| {
            json!({
                "screeningTrials": effort.screening_trials,
                "fullSizeTrials": effort.full_size_trials,
                "gpuHours": rounded(effort.gpu_hours),
            })
        };
        let axes =
            self.axes().into_iter().map(|(axis, values)| json!({"axis": axis, "values": values}));
        json!({
            "candidates": self.plan.space.count(),
            "axes": Vec::from_iter(axes),
            "estimate": {
                "usual": effort(self.estimate.usual),
                "longest": effort(self.estimate.longest),
                "grid": effort(self.estimate.grid),
                "assumed": {
                    "startupSeconds": self.times.startup.as_secs_f64(),
                    "measuringSeconds": self.times.measuring.as_secs_f64(),
                    "screeningSeconds": self.times.screening().as_secs_f64(),
                },
            },
        })
    }
}
