//! `gpusweep run`: a sweep on one machine, with processes for pods and a folder for the API server.

mod devices;
pub mod folder;
mod rules;
mod screen;
mod workers;

use std::{
    collections::BTreeSet,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

pub use devices::Devices;

use folder::Folder;
pub use folder::FolderError;
use jiff::Timestamp;
pub use rules::check;
use screen::Screen;
use tokio::signal::unix::{Signal, SignalKind, signal};
use workers::Workers;

use crate::{
    api::status::{Results, SweepPhase, SweepStatus, Trial, TrialStatus, Trials},
    controller::{
        decide::{self, Intent, Launch, Note, Site, WorkerId},
        driver::{Backend, Driver, LaunchError, WorkerStatus},
    },
    output::{metrics::SweepMetrics, report},
    plan::{Candidate, Plan, TrialPlan},
    secrets::Written,
    strategy,
    system::{control::Caller, log::Secrets},
};

struct Machine {
    name: String,
    /// How many trials there are devices for.
    lanes: usize,
    folder: Folder,
    workers: Workers,
    screen: Screen,
    /// The secrets that are written out in the spec.
    written: Written,
    /// Whether `results.json` is behind the trials.
    stale: bool,
}

/// Runs the sweep to its end, or until it is interrupted, in which case its phase is Suspended.
pub async fn run(
    plan: &Plan,
    out: &Path,
    devices: Devices,
    retry_failed: bool,
    exhibit: &SweepMetrics,
    interrupts: &mut Interrupts,
) -> anyhow::Result<Results> {
    let folder = Folder::open(out, &plan.sweep)?;
    let written = Written::in_spec(&plan.spec);
    let trials = resumed(plan, &written, &folder, retry_failed)?;
    let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let lanes = devices.lanes(plan);
    let workers = Workers::new(name.clone(), devices, out.into())?;
    let mut machine = Machine {
        name,
        lanes,
        folder,
        workers,
        screen: Screen::new(strategy::wanted_trials(plan, &trials).count()),
        written,
        stale: true,
    };
    let mut driver = Driver::new(trials, Caller::new()?);
    driver.input_check_since = Some(Instant::now());

    let outcome = machine.sweep(plan, &mut driver, exhibit, interrupts).await;
    machine.workers.dismiss().await;
    machine.screen.finish();
    outcome
}

/// The stored trials, and the wanted ones that are new.
fn resumed(
    plan: &Plan,
    written: &Written,
    folder: &Folder,
    retry_failed: bool,
) -> anyhow::Result<Trials> {
    let declared = plan.candidates().flat_map(Candidate::secrets).map(|variable| &variable.name);
    let secrets = Secrets::of_variables(BTreeSet::from_iter(declared)).with_written(written);
    let mut trials: Trials =
        folder.trials()?.into_iter().map(|trial| (trial.name.clone(), Arc::new(trial))).collect();
    let wanted = strategy::wanted_trials(plan, &trials);
    for stored in trials.values_mut() {
        // An earlier release stored secrets, and an edit may have renumbered those of the matrix.
        let spec = wanted.get(&stored.name).filter(|_| !written.in_matrix.is_empty());
        let mut trial = Trial {
            name: stored.name.clone(),
            spec: written.conceal(spec.map_or_else(|| stored.spec.clone(), TrialPlan::spec)),
            status: secrets.redact_messages(stored.status.clone()),
        };
        if trial != **stored {
            folder.store(&trial)?;
        }
        if trial.status.phase.is_active() {
            trial.status = decide::abandoned(&trial.status, Timestamp::now());
            folder.store(&trial)?;
        }
        if retry_failed && trial.status.is_worth_retrying() && wanted.get(&trial.name).is_some() {
            trial.status = decide::reopened(&trial.status);
            folder.store(&trial)?;
        }
        *stored = Arc::new(trial);
    }
    create_missing(plan, written, &mut trials);
    Ok(trials)
}

fn create_missing(plan: &Plan, written: &Written, trials: &mut Trials) {
    for planned in strategy::wanted_trials(plan, trials).iter() {
        let new = || {
            Arc::new(Trial {
                name: planned.name.clone(),
                spec: written.conceal(planned.spec()),
                status: TrialStatus::default(),
            })
        };
        trials.entry(planned.name.clone()).or_insert_with(new);
    }
}

impl Machine {
    async fn sweep(
        &mut self,
        plan: &Plan,
        driver: &mut Driver,
        exhibit: &SweepMetrics,
        interrupts: &mut Interrupts,
    ) -> anyhow::Result<Results> {
        let mut intent = if plan.spec.suspend { Intent::Pause } else { Intent::Run };
        if self.workers.earlier_run_lingers() {
            self.screen.say("waiting for the servers of an earlier run to stop");
        }
        while intent == Intent::Run && self.workers.earlier_run_lingers() {
            if interrupts.within(Duration::from_millis(100)).await {
                intent = Intent::Pause;
            }
        }
        if self.lanes < plan.parallelism() {
            self.screen.say(&format!(
                "there are devices for {} trial(s) at once, not {}",
                self.lanes,
                plan.parallelism()
            ));
        }
        let wanted = strategy::wanted_trials(plan, &driver.trials);
        let finished = wanted
            .stored(&driver.trials)
            .into_iter()
            .filter(|trial| trial.status.phase.is_finished());
        self.screen.say(&format!(
            "sweep {}: {} trial(s), {} finished earlier",
            plan.sweep,
            wanted.count(),
            finished.count()
        ));

        loop {
            let wait = driver.pass(self, Some(plan), intent).await?;
            create_missing(plan, &self.written, &mut driver.trials);
            let status = decide::summarize(
                plan,
                &driver.trials,
                intent,
                &SweepStatus::default(),
                Timestamp::now(),
            );
            self.screen.show(&status);
            exhibit.show(Some(plan), &driver.trials, &driver.workers, &status);
            let over = driver.workers.is_empty()
                && driver.input_check_since.is_none()
                && (status.phase.is_finished() || status.phase == SweepPhase::Suspended);
            if std::mem::take(&mut self.stale) || over {
                let results = report::results(plan, &driver.trials, status);
                self.folder.publish(&results)?;
                if over {
                    return Ok(results);
                }
            }
            if interrupts.within(wait.min(Duration::from_millis(200))).await {
                let (next, message) = match intent {
                    Intent::Run => (
                        Intent::Pause,
                        "interrupted: stopping the servers; interrupt again to skip the waits",
                    ),
                    _ => (Intent::Hurry, "interrupted again: killing the servers"),
                };
                intent = next;
                self.screen.say(message);
            }
        }
    }
}

impl Backend for Machine {
    async fn sightings(&mut self) -> Vec<WorkerStatus> {
        self.workers.sightings()
    }

    fn site(&self, _: Option<&Plan>) -> Site {
        Site { only_node: Some(self.name.clone()), lanes: Some(self.lanes), ..Site::default() }
    }

    async fn store(&mut self, trial: &Trial, message_only: bool) -> anyhow::Result<bool> {
        if !message_only {
            self.folder.store(trial)?;
            self.stale |= !trial.status.points.is_empty() || !trial.status.phase.is_active();
        }
        Ok(true)
    }

    async fn discard(&mut self, trial: &str) -> anyhow::Result<()> {
        self.folder.discard(trial)
    }

    fn announce(&mut self, trial: &Trial, note: Note) {
        self.screen.say(&format!("[{}] {}", trial.spec.label(), note.message));
    }

    async fn launch(&self, launch: &Launch) -> Result<(), LaunchError> {
        self.workers
            .launch(launch)
            .map_err(|error| LaunchError { message: format!("{error:#}"), permanent: true })
    }

    async fn remove(&self, worker: &WorkerId) {
        self.workers.remove(worker);
    }
}

/// Ctrl-C and SIGTERM. SIGHUP is left alone, so that `nohup` works.
pub struct Interrupts(Signal, Signal);

impl Interrupts {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }

    /// Waits, and returns whether an interrupt cut that short.
    async fn within(&mut self, wait: Duration) -> bool {
        tokio::time::timeout(wait, self.next()).await.is_ok()
    }
}
