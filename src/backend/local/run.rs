//! Runs the controller's loop on this machine, until the sweep ends or is interrupted.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{
    devices::Devices,
    folder::Folder,
    interrupts::Interrupts,
    progress::Progress,
    resume::{create_missing, load_trials},
    workers::Workers,
};
use crate::{
    api::status::{Results, SweepStatus, Trial},
    controller::{
        self, Backend, Intent, Launch, LaunchError, Note, Site, Wait, WaitReason, WorkerId,
        WorkerStatus, driver::Driver,
    },
    output::{metrics::SweepMetrics, report},
    plan::Plan,
    secrets::SpecSecrets,
    strategy,
    system::control::ControlClient,
};

struct LocalBackend {
    hostname: String,
    /// How many trials can run at once.
    device_sets: usize,
    folder: Folder,
    workers: Workers,
    progress: Progress,
    /// The secrets that are written out in the spec.
    written: SpecSecrets,
    /// Whether `results.json` is behind the trials.
    results_are_stale: bool,
}

/// Runs the sweep to its end, or until it is interrupted, in which case its phase is Suspended.
pub async fn run(
    plan: &Plan,
    out: &Path,
    devices: Devices,
    retry_failed: bool,
    metrics: &SweepMetrics,
    interrupts: &mut Interrupts,
) -> anyhow::Result<Results> {
    let folder = Folder::open(out, &plan.sweep)?;
    let written = SpecSecrets::in_spec(&plan.spec);
    let trials = load_trials(plan, &written, &folder, retry_failed)?;
    let hostname = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let device_sets = devices.device_sets(plan);
    let workers = Workers::new(hostname.clone(), devices, out.into())?;
    let mut backend = LocalBackend {
        hostname,
        device_sets,
        folder,
        workers,
        progress: Progress::start(),
        written,
        results_are_stale: true,
    };
    let mut driver = Driver::new(trials, ControlClient::new()?);
    driver.input_check_since = Some(Instant::now());

    let outcome = backend.sweep(plan, &mut driver, metrics, interrupts).await;
    backend.workers.stop_all().await;
    backend.progress.finish();
    outcome
}

impl LocalBackend {
    async fn sweep(
        &mut self,
        plan: &Plan,
        driver: &mut Driver,
        metrics: &SweepMetrics,
        interrupts: &mut Interrupts,
    ) -> anyhow::Result<Results> {
        let mut intent = if plan.spec.suspend { Intent::Pause } else { Intent::Run };
        if self.workers.earlier_run_is_alive() {
            self.progress.log("waiting for the servers of an earlier run to stop");
        }
        while intent == Intent::Run && self.workers.earlier_run_is_alive() {
            if interrupts.within(Duration::from_millis(100)).await {
                intent = Intent::Pause;
            }
        }
        if self.device_sets < plan.parallelism() {
            self.progress.log(&format!(
                "there are devices for {} trial(s) at once, not {}",
                self.device_sets,
                plan.parallelism()
            ));
        }
        let wanted = strategy::wanted_trials(plan, &driver.trials);
        let finished = wanted
            .stored(&driver.trials)
            .into_iter()
            .filter(|trial| trial.status.phase.is_finished());
        let size = match plan.spec.tune() {
            Some(_) => {
                format!("tuning {} candidate(s), {} trial(s)", plan.space.count(), finished.count())
            }
            None => format!("{} trial(s), {}", wanted.count(), finished.count()),
        };
        self.progress.log(&format!("sweep {}: {size} finished earlier", plan.sweep));

        loop {
            let wait = driver.pass(self, Some(plan), intent).await?;
            create_missing(plan, &self.written, &mut driver.trials);
            let status = controller::summarize(
                plan,
                &driver.trials,
                intent,
                &SweepStatus::default(),
                Timestamp::now(),
            );
            self.progress.show(plan, &driver.trials, &status);
            metrics.show(Some(plan), &driver.trials, &driver.workers, &status);
            let is_over = driver.workers.is_empty()
                && driver.input_check_since.is_none()
                && !status.phase.is_in_progress();
            if std::mem::take(&mut self.results_are_stale) || is_over {
                let results = report::results(plan, &driver.trials, status);
                self.folder.publish(&results)?;
                if is_over {
                    return Ok(results);
                }
            }
            if interrupts.within(wait.min(Duration::from_millis(200))).await {
                let (next, message) = match intent {
                    Intent::Run => (
                        Intent::Pause,
                        "interrupted: stopping the servers; interrupt again to skip the waits",
                    ),
                    _ => (Intent::Kill, "interrupted again: killing the servers"),
                };
                intent = next;
                self.progress.log(message);
            }
        }
    }
}

impl Backend for LocalBackend {
    async fn workers(&mut self) -> Vec<WorkerStatus> {
        self.workers.statuses()
    }

    fn site(&self, _: Option<&Plan>) -> Site {
        Site {
            only_node: Some(self.hostname.clone()),
            device_sets: Some(self.device_sets),
            ..Site::default()
        }
    }

    async fn store(&mut self, trial: &Trial, message_only: bool) -> anyhow::Result<bool> {
        if !message_only {
            self.folder.store(trial)?;
            self.results_are_stale |=
                !trial.status.points.is_empty() || !trial.status.phase.is_active();
        }
        Ok(true)
    }

    async fn discard(&mut self, trial: &str) -> anyhow::Result<()> {
        self.folder.discard(trial)
    }

    fn announce(&mut self, trial: &Trial, note: Note) {
        self.progress.log(&format!("[{}] {}", trial.spec.label(), note.message));
    }

    async fn launch(&self, launch: &Launch) -> Result<(), LaunchError> {
        self.workers.launch(launch).map_err(|error| LaunchError {
            wait: Wait { reason: WaitReason::Refused, message: format!("{error:#}") },
            permanent: true,
        })
    }

    async fn remove(&self, worker: &WorkerId) {
        self.workers.remove(worker);
    }
}
