//! What `watch` knows of a sweep, and the table that it makes of that. Pure.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;

use crate::{
    analysis,
    api::status::{Phase, SweepPhase, SweepStatus, Trial, Trials, shorten},
    output::report,
    plan::Plan,
    strategy,
};

const BAR_WIDTH: u32 = 20;

#[derive(Default)]
pub struct SweepView {
    pub name: String,
    pub status: SweepStatus,
    pub trials: Trials,
    /// Why the cluster is not answering.
    pub outage: Option<String>,
    generation: Option<i64>,
    /// Of the latest spec that was valid.
    plan: Option<Plan>,
    /// Each wanted trial's position in the order that they run.
    order: HashMap<String, usize>,
    unit: &'static str,
}

impl SweepView {
    pub fn new(name: &str, trials: Trials) -> Self {
        Self { name: name.into(), trials, unit: "GPU", ..Self::default() }
    }

    /// `plan` is only called if the generation is new.
    pub fn update(
        &mut self,
        generation: Option<i64>,
        status: SweepStatus,
        plan: impl FnOnce() -> Option<Plan>,
    ) {
        if self.generation != generation
            && let Some(plan) = plan()
        {
            self.unit = plan.spec.device_unit();
            self.plan = Some(plan);
        }
        if let Some(plan) = &self.plan {
            let wanted = strategy::wanted_trials(plan, &self.trials);
            self.order = wanted.iter().map(|trial| trial.name.clone()).zip(0..).collect();
        }
        (self.generation, self.status, self.outage) = (generation, status, None);
        if !self.is_current() {
            self.status.message = "waiting for the operator to see this spec; if that lasts, check that it runs and watches this namespace".into();
            if !self.status.phase.is_in_progress() {
                self.status.phase = SweepPhase::Pending;
            }
        }
    }

    fn is_current(&self) -> bool {
        self.status.observed_generation == self.generation
    }

    /// The current spec's trials, and superseded ones that still run, in the plan's order.
    pub fn listed(&self) -> Vec<&Trial> {
        let is_listed = |trial: &&Trial| !trial.status.superseded || trial.status.phase.is_active();
        let mut trials: Vec<&Trial> =
            self.trials.values().map(|trial| &**trial).filter(is_listed).collect();
        trials.sort_by_key(|trial| self.order.get(&trial.name));
        trials
    }

    pub fn finished(&self) -> u32 {
        let counts = self.status.trials;
        counts.succeeded.saturating_add(counts.failed).saturating_add(counts.skipped)
    }

    /// Progress, GPU-hours and time left, as far as they are known.
    pub fn progress_text(&self, now: Timestamp) -> String {
        let status = &self.status;
        let mut parts = vec![format!("{}/{} trials", self.finished(), status.trials.total)];
        parts
            .extend((status.trials.failed > 0).then(|| format!("{} failed", status.trials.failed)));
        parts.extend(
            status
                .gpu_hours
                .map(|hours| format!("{} {}-hours", analysis::number(hours.total), self.unit)),
        );
        if status.phase.is_in_progress() {
            parts.push(match status.estimated_finish {
                Some(finish) if finish > now => {
                    format!("about {} left", duration_text(now, finish))
                }
                Some(_) => "taking longer than estimated".into(),
                None => "time left not known yet".into(),
            });
        }
        parts.join(", ")
    }

    /// At most `height` lines. Where the trials do not all fit, those that run come first.
    pub fn lines(&self, now: Timestamp, height: usize) -> Vec<String> {
        let status = &self.status;
        let filled = (self.finished().saturating_mul(BAR_WIDTH) / status.trials.total.max(1))
            .min(BAR_WIDTH) as usize;
        let bar = format!("{}{}", "#".repeat(filled), "-".repeat(BAR_WIDTH as usize - filled));
        let mut lines = vec![format!(
            "Sweep {} {} [{bar}] {}",
            self.name,
            status.phase,
            self.progress_text(now)
        )];
        let trials = self.listed();
        let first_active = trials.iter().position(|trial| trial.status.phase.is_active());
        lines.extend(self.outage.as_ref().map(|why| format!("Reconnecting: {why}")));
        // While a trial runs, the sweep's message only repeats that trial's row.
        if first_active.is_none() || !self.is_current() {
            lines.push(status.message.clone());
        }
        lines.extend(status.best.as_ref().map(|best| format!("Best so far: {best}")));
        let mut lines: Vec<String> = lines.iter().map(|line| shorten(line, 1000)).collect();

        // A blank line, the header, and the count of what is left out.
        let max_rows = height.saturating_sub(lines.len() + 3);
        let pending = trials.iter().position(|trial| trial.status.phase == Phase::Pending);
        let focus = first_active.or(pending).unwrap_or(trials.len());
        let mut shown: Vec<usize> = (0..trials.len()).collect();
        shown
            .sort_by_key(|index| (!trials[*index].status.phase.is_active(), index.abs_diff(focus)));
        shown.truncate(max_rows);
        shown.sort_unstable();
        if !shown.is_empty() {
            let rows: Vec<_> = shown.iter().map(|index| row(trials[*index], now)).collect();
            let table = report::table(
                ["CANDIDATE", "PHASE", "TIME", "POINTS", "THROUGHPUT", "STATUS"],
                &rows,
            );
            lines.push(String::new());
            lines.extend(table.lines().map(String::from));
        }
        if shown.len() < trials.len() {
            lines.push(format!("and {} more", trials.len() - shown.len()));
        }
        lines.truncate(height);
        lines
    }
}

fn row(trial: &Trial, now: Timestamp) -> [String; 6] {
    let status = &trial.status;
    let end = if status.phase.is_active() { Some(now) } else { status.finished_at };
    [
        shorten(&trial.spec.label(), 60),
        status.phase.to_string(),
        status
            .started_at
            .zip(end)
            .map(|(start, end)| duration_text(start, end))
            .unwrap_or_default(),
        if status.points.is_empty() { String::new() } else { status.points.len().to_string() },
        status.summary.as_ref().map(|summary| summary.throughput.clone()).unwrap_or_default(),
        activity(trial),
    ]
}

/// What a trial waits for, or how it ended.
pub fn activity(trial: &Trial) -> String {
    let status = &trial.status;
    match (&status.failure, status.phase) {
        (Some(failure), Phase::Failed) => failure.to_string(),
        (_, Phase::Pending) if status.message.is_empty() => "waiting for its turn".into(),
        _ => status.message.clone(),
    }
}

/// The time between them, in its two largest units.
fn duration_text(start: Timestamp, end: Timestamp) -> String {
    let seconds = Duration::try_from(end.duration_since(start)).unwrap_or_default().as_secs();
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::api::status::{GpuHours, Layout, TrialCounts, TrialSpec, TrialStatus};

    fn view(phases: &[Phase]) -> SweepView {
        let layout =
            Layout { name: "tp1x1".into(), replicas: 1, gpus_per_replica: 1, ..Layout::default() };
        let mut view = SweepView { name: "test".into(), unit: "GPU", ..SweepView::default() };
        for (index, phase) in phases.iter().enumerate() {
            let name = format!("c{index}");
            let spec = TrialSpec {
                candidate: name.clone(),
                variant: "default".into(),
                matrix: Default::default(),
                repeat: 0,
                layout: layout.clone(),
                stage: None,
            };
            let message = if phase.is_active() { "\x1b[2Jloading\nweights" } else { "" }.into();
            let status = TrialStatus { phase: *phase, message, ..TrialStatus::default() };
            view.order.insert(name.clone(), index);
            view.trials.insert(name.clone(), Arc::new(Trial { name, spec, status }));
        }
        view
    }

    #[test]
    fn a_short_terminal_shows_every_running_trial_and_counts_the_rest() {
        let mut phases = [[Phase::Succeeded; 50], [Phase::Pending; 50]].concat();
        (phases[50], phases[90]) = (Phase::Starting, Phase::Measuring);
        let lines = view(&phases).lines(Timestamp::UNIX_EPOCH, 8);
        let names: Vec<&str> =
            lines[3..].iter().filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(names, ["c49", "c50", "c51", "c90", "and"]);
        assert!(lines[4].ends_with("Starting   loading weights"), "{}", lines[4]);
        assert!(lines[5].ends_with("waiting for its turn"));
        assert_eq!(lines[7], "and 96 more");
        assert_eq!(view(&phases).lines(Timestamp::UNIX_EPOCH, 1).len(), 1);
    }

    #[test]
    fn time_left_is_shown_only_while_it_is_known() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut view = view(&[]);
        view.status.trials = TrialCounts { total: 6, succeeded: 2, failed: 1, skipped: 0 };
        assert_eq!(view.progress_text(at(0)), "3/6 trials, 1 failed, time left not known yet");
        view.status.estimated_finish = Some(at(7500));
        view.status.gpu_hours = Some(GpuHours { total: 12.5, ..GpuHours::default() });
        assert_eq!(
            view.progress_text(at(0)),
            "3/6 trials, 1 failed, 12.5 GPU-hours, about 2h05m left"
        );
        assert!(view.progress_text(at(8000)).ends_with("taking longer than estimated"));
        view.status.phase = SweepPhase::Failed;
        assert!(view.progress_text(at(0)).ends_with("GPU-hours"));
    }
}
