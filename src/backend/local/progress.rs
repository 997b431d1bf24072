//! What `gpusweep run` shows as it goes: a line per step and, on a terminal, a live status below.

use std::{io::Write, time::Duration};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::{
    analysis::number,
    api::status::{SweepStatus, Trials, shorten},
    output::report::TuningProgress,
    plan::Plan,
};

pub struct Progress {
    bar: ProgressBar,
    /// What was last logged of a tuned sweep's best scores.
    best: Vec<String>,
}

impl Progress {
    pub fn start() -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {elapsed_precise} {prefix}  {wide_msg}");
        let bar =
            ProgressBar::no_length().with_style(style.unwrap_or(ProgressStyle::default_spinner()));
        bar.enable_steady_tick(Duration::from_millis(200));
        Self { bar, best: Vec::new() }
    }

    /// A closed terminal must not end the sweep, so errors are dropped.
    pub fn log(&self, line: &str) {
        let line = format!("{:.3} {}\n", jiff::Timestamp::now(), shorten(line, 2000));
        let _ = self.bar.suspend(|| std::io::stderr().write_all(line.as_bytes()));
    }

    pub fn show(&mut self, plan: &Plan, trials: &Trials, status: &SweepStatus) {
        self.bar.set_message(shorten(&status.message, 2000));
        if let Some(tuning) = &status.tuning {
            let simulated = trials.values().any(|trial| trial.status.simulated);
            let tuning = TuningProgress { tuning, device: plan.spec.device_unit(), simulated };
            return self.show_tuning(&tuning, status);
        }
        let left = status.estimated_finish.and_then(|finish| {
            Duration::try_from(finish.duration_since(jiff::Timestamp::now())).ok()
        });
        let left = left.map(|left| format!(", about {} left", HumanDuration(left)));
        self.bar.set_prefix(format!("{} trials{}", status.progress, left.unwrap_or_default()));
    }

    fn show_tuning(&mut self, tuning: &TuningProgress<'_>, status: &SweepStatus) {
        let hours = status
            .gpu_hours
            .map(|hours| format!("{} {}-hours", number(hours.total), tuning.device));
        let parts = [Some(tuning.counts()), hours, tuning.best_score()];
        self.bar.set_prefix(Vec::from_iter(parts.into_iter().flatten()).join(", "));
        let best = tuning.best_lines();
        best.iter().filter(|line| !self.best.contains(line)).for_each(|line| self.log(line));
        self.best = best;
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
