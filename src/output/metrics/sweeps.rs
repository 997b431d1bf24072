//! Sweeps and their trials, and what is left out when there are too many. Pure.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use jiff::Timestamp;

use super::{
    answers, layouts,
    live::LiveCounters,
    page::{Labels, Page},
    points, quality, tuning,
};
use crate::{
    analysis::{PointRoles, affects_sections, cost_per_hour},
    api::{
        spec::Objective,
        status::{Phase, Reason, Replica, SweepPhase, SweepStatus, Trial, Trials, rounded},
    },
    controller::Worker,
    plan::Plan,
    strategy,
};

/// One sweep after its latest pass.
#[derive(Clone)]
pub struct Snapshot {
    labels: Labels,
    status: Option<SweepStatus>,
    /// Those of the current spec.
    trials: Vec<Arc<Trial>>,
    live: LiveCounters,
    objective: Objective,
    /// Computed by the first scrape that needs it, and kept until a ranking may have changed. The
    /// copies that scrapes take share it.
    roles: Arc<OnceLock<PointRoles>>,
    last_progress: Timestamp,
}

impl Snapshot {
    pub fn new(namespace: &str, sweep: &str, created: Timestamp) -> Self {
        Self {
            labels: Labels::default().with("namespace", namespace).with("sweep", sweep),
            status: None,
            trials: Vec::new(),
            live: LiveCounters::default(),
            objective: Objective::default(),
            roles: Arc::default(),
            last_progress: created,
        }
    }

    pub fn update(
        &mut self,
        plan: Option<&Plan>,
        trials: &Trials,
        workers: &[Worker],
        status: &SweepStatus,
        now: Timestamp,
    ) {
        let current: Vec<Arc<Trial>> = match plan {
            Some(plan) => strategy::wanted_trials(plan, trials)
                .with_stored(trials)
                .map(|(_, trial)| trial.clone())
                .collect(),
            None => trials.values().filter(|trial| !trial.status.superseded).cloned().collect(),
        };
        let objective = plan.map(|plan| plan.spec.objective()).unwrap_or_default();
        if objective != self.objective || !ranked_trials(&current).eq(ranked_trials(&self.trials)) {
            self.roles = Arc::default();
        }
        (self.trials, self.objective) = (current, objective);
        let served = self.live.read(trials, workers);
        // Placing again and again is no progress.
        let steps = self.trials.iter().filter_map(|trial| {
            let progress = &trial.status.progress;
            trial.status.finished_at.or(progress.placing_since).or(progress.since)
        });
        self.last_progress =
            steps.chain(served.then_some(now)).fold(self.last_progress, Timestamp::max);
        self.status = Some(status.clone());
    }

    fn roles(&self) -> &PointRoles {
        self.roles.get_or_init(|| {
            PointRoles::new(
                &Vec::from_iter(self.trials.iter().map(|trial| &**trial)),
                &self.objective,
            )
        })
    }

    fn labels_of(&self, trial: &Trial) -> Labels {
        let staged = trial.spec.stage.map(|stage| self.labels.with("stage", stage));
        (staged.as_ref().unwrap_or(&self.labels))
            .with("variant", &trial.spec.variant)
            .with("layout", &trial.spec.layout.name)
            .with("candidate", &trial.spec.candidate)
            .with("repeat", trial.spec.repeat)
            .with("trial", &trial.name)
            .with("simulated", trial.status.simulated)
    }

    fn write_progress(&self, page: &mut Page, status: &SweepStatus) {
        use SweepPhase::*;
        let labels = &self.labels;
        for phase in [Pending, Running, Suspended, Succeeded, Failed] {
            page.add(
                ("gpusweep_sweep_phase", "1 for the phase that the sweep is in, else 0."),
                &labels.with("phase", phase),
                f64::from(status.phase == phase),
            );
        }
        let counts = status.trials;
        let active =
            self.trials.iter().filter(|trial| trial.status.phase.is_active()).count() as u32;
        let started = active + counts.succeeded + counts.failed + counts.skipped;
        for (state, count) in [
            ("pending", counts.total.saturating_sub(started)),
            ("active", active),
            ("succeeded", counts.succeeded),
            ("failed", counts.failed),
            ("skipped", counts.skipped),
        ] {
            page.add(
                ("gpusweep_sweep_trials", "The trials of the current spec."),
                &labels.with("state", state),
                f64::from(count),
            );
        }
        let simulated = self.trials.iter().any(|trial| trial.status.simulated);
        page.add(
            ("gpusweep_sweep_simulated", "1 if any figure comes from the simulated engine."),
            labels,
            f64::from(simulated),
        );
        page.add(
            (
                "gpusweep_sweep_last_progress_timestamp_seconds",
                "When a trial last took a step, or a request last ended.",
            ),
            labels,
            unix(self.last_progress),
        );
        page.add(
            ("gpusweep_sweep_estimated_finish_timestamp_seconds", "When the sweep should end."),
            labels,
            status.estimated_finish.map(unix),
        );
        let spent = status.gpu_hours.iter().flat_map(|hours| {
            [
                ("loading", hours.loading),
                ("warmup", hours.warmup),
                ("measuring", hours.measuring),
                ("stopping", hours.stopping),
                ("idle", hours.idle),
            ]
        });
        for (activity, hours) in spent {
            page.add(
                (
                    "gpusweep_sweep_gpu_seconds",
                    "GPUs held, times seconds, by what they were doing.",
                ),
                &labels.with("simulated", simulated).with("activity", activity),
                rounded(hours * 3600.0),
            );
        }
        for node in &status.nodes_set_aside {
            page.add(
                (
                    "gpusweep_sweep_node_set_aside",
                    "1 for a node where a GPU failed or was not released.",
                ),
                &labels.with("node", node),
                1.0,
            );
        }
        answers::write(page, labels, status, simulated);
        status.tuning.iter().for_each(|own| tuning::write(page, labels, own, simulated));
    }

    fn write_trial(&self, page: &mut Page, trial: &Trial) {
        let (labels, status) = (&self.labels_of(trial), &trial.status);
        page.add(
            ("gpusweep_trial_phase", "1, with the trial's phase as a label."),
            &labels.with("phase", status.phase),
            1.0,
        );
        page.add(
            ("gpusweep_trial_gpus", "The GPUs, or cores, of all the trial's replicas."),
            labels,
            f64::from(trial.spec.layout.gpus()),
        );
        page.add(
            ("gpusweep_trial_cost_per_hour", "Of all the trial's GPUs, at its pricePerGpuHour."),
            labels,
            cost_per_hour(&self.objective, &trial.spec),
        );
        page.add(
            ("gpusweep_trial_attempts", "How many times the trial has been placed."),
            labels,
            f64::from(status.attempt),
        );
        // Absent unless every replica has reported, since a missing one may be the slowest.
        let slowest = |seconds: fn(&Replica) -> Option<f64>| {
            let each: Option<Vec<f64>> = status.replicas.iter().map(seconds).collect();
            each?.into_iter().reduce(f64::max)
        };
        page.add(
            (
                "gpusweep_trial_startup_seconds",
                "How long the slowest replica took to become healthy.",
            ),
            labels,
            slowest(
                |server| if server.rank > Some(0) { Some(0.0) } else { server.startup_seconds },
            ),
        );
        page.add(
            ("gpusweep_trial_stop_seconds", "How long the slowest replica took to stop."),
            labels,
            slowest(|replica| replica.stop_seconds),
        );
        if let Some(failure) = status.failure.as_ref().filter(|_| status.phase == Phase::Failed) {
            page.add(
                ("gpusweep_trial_failure", "1 for a failed trial, with the reason as a label."),
                &labels.with("reason", failure.reason),
                1.0,
            );
        }
        let mut incidents: BTreeMap<(Reason, &str), f64> = BTreeMap::new();
        for incident in &status.incidents {
            let node = incident.node.as_deref().unwrap_or_default();
            *incidents.entry((incident.reason, node)).or_default() += 1.0;
        }
        for ((reason, node), count) in incidents {
            page.add(
                (
                    "gpusweep_trial_incidents",
                    "The faults of the infrastructure that the trial met.",
                ),
                &labels.with("reason", reason).with("node", node),
                count,
            );
        }
        layouts::write_shape(page, labels, &trial.spec.layout);
        quality::write(page, labels, status);
        self.live.write(page, labels, &trial.name, self.objective.slo.is_some());
        // Queries average points by candidate, which would mix these with the full-size ones.
        if !trial.spec.is_screening() {
            points::write(page, labels, &status.points, self.roles());
        }
    }
}

/// The addresses of the trials that rankings are made from. A trial that changes gets a new one.
fn ranked_trials(trials: &[Arc<Trial>]) -> impl Iterator<Item = *const Trial> {
    trials.iter().filter(|trial| affects_sections(trial)).map(Arc::as_ptr)
}

fn unix(instant: Timestamp) -> f64 {
    instant.as_millisecond() as f64 / 1e3
}

/// A page with a limit on its series. It takes parts whole and in order, until one does not fit.
struct LimitedPage {
    page: Page,
    max_series: usize,
    full: bool,
}

impl LimitedPage {
    /// Returns whether the part was taken.
    fn try_add(&mut self, write: impl FnOnce(&mut Page)) -> bool {
        if !self.full {
            let mut part = Page::default();
            write(&mut part);
            self.full = self.page.series + part.series > self.max_series;
            if !self.full {
                self.page.append(part);
            }
        }
        !self.full
    }
}

/// Every sweep's progress and answer come first, then the trials that are running, then the others.
/// Within each, the sweep that made progress last comes first.
pub fn page(snapshots: &[Snapshot], max_series: usize) -> Page {
    let mut sweeps: Vec<_> =
        snapshots.iter().filter_map(|sweep| Some((sweep, sweep.status.as_ref()?))).collect();
    sweeps.sort_by_key(|(sweep, _)| Reverse(sweep.last_progress));
    let mut trials: Vec<_> = sweeps
        .iter()
        .flat_map(|(sweep, _)| sweep.trials.iter().map(move |trial| (sweep, trial)))
        .filter(|(_, trial)| trial.status.phase != Phase::Pending || trial.status.attempt > 0)
        .collect();
    trials.sort_by_key(|(_, trial)| !trial.status.phase.is_active());

    let mut limited = LimitedPage { page: Page::default(), max_series, full: false };
    let omitted_sweeps = sweeps
        .iter()
        .filter(|(sweep, status)| !limited.try_add(|page| sweep.write_progress(page, status)))
        .count();
    let omitted_trials = trials
        .iter()
        .filter(|(sweep, trial)| !limited.try_add(|page| sweep.write_trial(page, trial)))
        .count();

    let (mut page, none) = (limited.page, Labels::default());
    let series = page.series as f64;
    page.add(("gpusweep_metrics_series", "The series of sweeps on this page."), &none, series);
    page.add(
        ("gpusweep_metrics_series_limit", "The limit on the series of sweeps on this page."),
        &none,
        max_series as f64,
    );
    for (kind, count) in [("sweep", omitted_sweeps), ("trial", omitted_trials)] {
        page.add(
            (
                "gpusweep_metrics_omitted",
                "Sweeps and trials that were left out to keep to the limit.",
            ),
            &none.with("kind", kind),
            count as f64,
        );
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::status::TrialStatus, plan::tests::planned};

    #[test]
    fn trials_are_ranked_again_only_when_a_finished_one_or_the_objective_changes() {
        let plan = |rest: &str| {
            planned(&format!("gpus: 2, server: {{engine: simulated}}, {rest}")).unwrap()
        };
        let (plan, edited) = (plan(""), plan("objective: {acrossVariants: true}"));
        let (mut snapshot, mut trials) =
            (Snapshot::new("n", "s", Timestamp::UNIX_EPOCH), Trials::new());
        let mut ranks_again = |plan: &Plan, change: Option<(usize, Phase)>| {
            if let Some((candidate, phase)) = change {
                let (planned, status) =
                    (plan.trial(candidate, 0), TrialStatus { phase, ..TrialStatus::default() });
                let trial = Trial { name: planned.name.clone(), spec: planned.spec(), status };
                trials.insert(trial.name.clone(), Arc::new(trial));
            }
            snapshot.update(
                Some(plan),
                &trials,
                &[],
                &SweepStatus::default(),
                Timestamp::UNIX_EPOCH,
            );
            let is_stale = snapshot.roles.get().is_none();
            page(std::slice::from_ref(&snapshot.clone()), usize::MAX);
            is_stale
        };
        assert!(ranks_again(&plan, Some((0, Phase::Succeeded))));
        assert!(!ranks_again(&plan, None));
        assert!(!ranks_again(&plan, Some((1, Phase::Measuring))));
        assert!(ranks_again(&plan, Some((1, Phase::Failed))));
        assert!(ranks_again(&plan, Some((0, Phase::Succeeded))));
        assert!(ranks_again(&plan, Some((0, Phase::Pending))));
        assert!(ranks_again(&edited, None));
        assert!(!ranks_again(&edited, None));
    }
}
