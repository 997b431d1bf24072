//! What `watch` knows of a sweep, and the table that it makes of that. Pure.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;

use crate::{
    analysis,
    api::status::{Phase, SweepPhase, SweepStatus, Trial, TrialSpec, Trials, shorten},
    output::report::{self, TuningProgress},
    plan::Plan,
    strategy,
};

const BAR_WIDTH: u32 = 20;
const MAX_NAME_BYTES: usize = 60;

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

    /// None for a sweep that is not tuned.
    pub fn tuning(&self) -> Option<TuningProgress<'_>> {
        let simulated = self.trials.values().any(|trial| trial.status.simulated);
        Some(TuningProgress { tuning: self.status.tuning.as_ref()?, device: self.unit, simulated })
    }

    /// Progress, GPU-hours and time left, as far as they are known.
    pub fn progress_text(&self, now: Timestamp) -> String {
        let status = &self.status;
        let mut parts = vec![match self.tuning() {
            Some(tuning) => tuning.counts(),
            None => format!("{}/{} trials", self.finished(), status.trials.total),
        }];
        parts
            .extend((status.trials.failed > 0).then(|| format!("{} failed", status.trials.failed)));
        parts.extend(
            status
                .gpu_hours
                .map(|hours| format!("{} {}-hours", analysis::number(hours.total), self.unit)),
        );
        if status.phase.is_in_progress() && status.tuning.is_none() {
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
        // A search does not know how many trials it will take.
        let bar = if status.tuning.is_some() { ":".into() } else { format!(" [{bar}]") };
        let mut lines =
            vec![format!("Sweep {} {}{bar} {}", self.name, status.phase, self.progress_text(now))];
        let trials = self.listed();
        let first_active = trials.iter().position(|trial| trial.status.phase.is_active());
        lines.extend(self.outage.as_ref().map(|why| format!("Reconnecting: {why}")));
        // While a trial runs, the sweep's message only repeats that trial's row.
        if first_active.is_none() || !self.is_current() {
            lines.push(status.message.clone());
        }
        lines.extend(status.best.as_ref().map(|best| format!("Best so far: {best}")));
        if let Some(tuning) = self.tuning() {
            // The running trials keep half of a short terminal.
            let room = (height / 2).saturating_sub(lines.len());
            lines.extend(tuning.best_lines().into_iter().chain(tuning.finding_lines()).take(room));
        }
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
                ["CANDIDATE", "STAGE", "PHASE", "TIME", "POINTS", "THROUGHPUT", "STATUS"],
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

/// A long name first loses the names of its matrix axes, since their values tell candidates apart.
fn short_name(spec: &TrialSpec) -> String {
    let whole = if spec.is_screening() { spec.candidate.clone() } else { spec.label() };
    if whole.len() <= MAX_NAME_BYTES {
        return whole;
    }
    let values = whole.split('/').map(|part| part.split_once('=').map_or(part, |(_, value)| value));
    shorten(&Vec::from_iter(values).join("/"), MAX_NAME_BYTES)
}

fn row(trial: &Trial, now: Timestamp) -> [String; 7] {
    let status = &trial.status;
    let end = if status.phase.is_active() { Some(now) } else { status.finished_at };
    [
        short_name(&trial.spec),
        trial.spec.stage.map(|stage| stage.to_string()).unwrap_or_default(),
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
    use crate::api::status::{GpuHours, Layout, Stage, TrialCounts, TrialStatus};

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
    fn a_tuned_sweep_shows_its_best_scores_and_each_trials_stage_and_no_share_of_its_trials() {
        let mut view = view(&[Phase::Measuring]);
        let trial = Arc::make_mut(view.trials.get_mut("c0").unwrap());
        trial.spec.stage = Some(Stage::Refine);
        trial.spec.candidate =
            "tp1x8/max-num-seqs=128/max-num-batched-tokens=8192/gpu-memory-utilization=0.9".into();
        let step = |candidate: &str, stage: &str, score: f64, hours: f64| serde_json::json!({"candidate": candidate, "stage": stage, "score": score, "gpuHours": hours});
        let tuning = serde_json::json!({
            "stage": "refine", "candidates": 400, "tried": 12, "confirmed": 1,
            "pruned": [{"candidates": 100, "message": "tp3 does not divide the heads"}],
            "untried": [{"axis": "--seqs", "count": 3, "values": ["1", "2"]}],
            "searches": [{
                "scenario": "default", "api": "chat", "rankedBy": "gpu", "underSlo": false,
                "progress": [step("a", "screen", 500.0, 1.0), step("b\n", "refine", 900.0, 2.0), step("a", "confirm", 700.0, 4.0)],
                "effects": [{"axis": "--seqs", "best": "8", "worst": "4", "estimatedLoss": 0.25}],
            }],
        });
        view.status.tuning = serde_json::from_value(tuning).unwrap();
        view.status.phase = SweepPhase::Running;
        let lines = view.lines(Timestamp::UNIX_EPOCH, 24);
        assert_eq!(
            lines[..6],
            [
                "Sweep test Running: refining, 12 of 400 candidates tried, 1 confirmed",
                "Best screening score: 900 tokens/s per GPU after 2.00 GPU-hours, by b",
                "Best confirmed score: 700 tokens/s per GPU after 4.00 GPU-hours, by a",
                "Estimated loss with an axis's worst value: --seqs 25%",
                "Pruned 100 candidate(s): tp3 does not divide the heads",
                "Not tried: --seqs 1, 2 and 1 more",
            ]
        );
        assert!(lines[8].starts_with("tp1x8/128/8192/0.9  refine  Measuring"), "{}", lines[8]);
        assert!(view.lines(Timestamp::UNIX_EPOCH, 8).last().unwrap().contains("Measuring"));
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
