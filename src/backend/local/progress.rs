//! What `gpusweep run` shows as it goes: a line per step and, on a terminal, a live status below.

use std::{io::Write, time::Duration};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::api::status::{SweepStatus, shorten};

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(trials: usize) -> Self {
        let style = ProgressStyle::with_template(
            "{spinner} {elapsed_precise} {pos}/{len} trials{prefix}  {wide_msg}",
        );
        let bar = ProgressBar::new(trials as u64)
            .with_style(style.unwrap_or(ProgressStyle::default_spinner()));
        bar.enable_steady_tick(Duration::from_millis(200));
        Self(bar)
    }

    /// A closed terminal must not end the sweep, so errors are dropped.
    pub fn log(&self, line: &str) {
        let line = format!("{:.3} {}\n", jiff::Timestamp::now(), shorten(line, 2000));
        let _ = self.0.suspend(|| std::io::stderr().write_all(line.as_bytes()));
    }

    pub fn show(&self, status: &SweepStatus) {
        self.0.set_position(
            (status.trials.succeeded + status.trials.failed + status.trials.skipped).into(),
        );
        let left = status.estimated_finish.and_then(|finish| {
            Duration::try_from(finish.duration_since(jiff::Timestamp::now())).ok()
        });
        self.0.set_prefix(
            left.map(|left| format!(", about {} left", HumanDuration(left))).unwrap_or_default(),
        );
        self.0.set_message(status.message.clone());
    }

    pub fn finish(&self) {
        self.0.finish_and_clear();
    }
}
