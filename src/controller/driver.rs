//! One pass of the loop that both back ends run: observe, decide, store, act.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures::future::{join, join_all};
use jiff::Timestamp;

use super::decide::{
    self, Action, Intent, Launch, Note, Observed, Refusal, Report, Role, Site, State, Worker,
    WorkerId,
};
use crate::{
    api::status::{Phase, Trial, TrialStatus, Trials},
    plan::Plan,
    protocol::{Introduction, Window},
    system::control::{Caller, Endpoint},
};

/// How soon to look again while GPUs wait for us, and while they do not.
const BRISK: Duration = Duration::from_millis(50);
const RELAXED: Duration = Duration::from_millis(500);
/// How long after a change of state the next is likely to follow.
const BRISK_FOR: Duration = Duration::from_secs(20);
/// The pause after a refused launch, such as one over quota.
const RELAUNCH: Duration = Duration::from_secs(2);

/// A worker as its back end sees it.
pub struct WorkerStatus {
    pub id: WorkerId,
    pub node: Option<String>,
    pub url: Option<String>,
    pub image_id: Option<String>,
    /// Where to ask a running worker, or else its state.
    pub reach: Result<Endpoint, State>,
    /// What it is waiting for, should it not answer, if it is not known to be running yet.
    pub starting: Option<String>,
}

pub struct LaunchError {
    pub message: String,
    pub permanent: bool,
}

/// Launches, observes and removes workers, and stores trials. It decides nothing.
pub trait Backend {
    async fn sightings(&mut self) -> Vec<WorkerStatus>;
    /// What there is to run the sweep on, and what others are doing with it.
    fn site(&self, plan: Option<&Plan>) -> Site;
    /// Returns whether the change was taken. One to the message alone may be put off.
    async fn store(&mut self, trial: &Trial, message_only: bool) -> anyhow::Result<bool>;
    async fn discard(&mut self, trial: &str) -> anyhow::Result<()>;
    fn announce(&mut self, trial: &Trial, note: Note);
    /// Launching what exists, and removing what does not, are no errors.
    async fn launch(&self, launch: &Launch) -> Result<(), LaunchError>;
    async fn remove(&self, worker: &WorkerId);
}

/// What is remembered of one sweep between passes. Losing it only restarts some timers.
pub struct Driver {
    /// As last stored.
    pub trials: Trials,
    caller: Caller,
    silent_since: HashMap<WorkerId, Instant>,
    /// By trial.
    refusals: HashMap<String, (Instant, Refusal)>,
    last_step: Instant,
    /// As seen in the latest pass.
    pub workers: Vec<Worker>,
    /// Set it to check whether the workload's files have changed. It is cleared when that is done.
    pub input_check_since: Option<Instant>,
}

impl Driver {
    pub fn new(trials: Trials, caller: Caller) -> Self {
        Self {
            trials,
            caller,
            silent_since: HashMap::new(),
            refusals: HashMap::new(),
            last_step: Instant::now(),
            workers: Vec::new(),
            input_check_since: None,
        }
    }

    /// Returns how long to wait before the next pass.
    pub async fn pass(
        &mut self,
        backend: &mut impl Backend,
        plan: Option<&Plan>,
        intent: Intent,
    ) -> anyhow::Result<Duration> {
        let sightings = backend.sightings().await;
        let workers = self.question(&sightings).await;
        let refusals = self.refusals.values().map(|(_, refusal)| refusal.clone()).collect();
        let input_check = self.input_check_since.map(|since| since.elapsed());
        let observed =
            Observed { intent, workers, refusals, site: backend.site(plan), input_check };
        let decision = decide::decide(plan, &self.trials, &observed, Timestamp::now());
        self.workers = observed.workers;

        let mut stepped = false;
        for change in decision.changes {
            let old = self.trials.get(&change.trial.name);
            let message_only = old.is_some_and(|old| {
                TrialStatus { message: old.status.message.clone(), ..change.trial.status.clone() }
                    == old.status
            });
            if backend.store(&change.trial, message_only).await? {
                change.notes.into_iter().for_each(|note| backend.announce(&change.trial, note));
                self.trials.insert(change.trial.name.clone(), change.trial);
            }
            stepped |= !message_only;
        }
        for name in decision.discard {
            backend.discard(&name).await?;
            self.trials.remove(&name);
        }
        self.input_check_since.take_if(|_| !decision.checks_inputs);
        if stepped {
            self.last_step = Instant::now();
        }
        let ordered = self.act(backend, &decision.actions, &sightings).await;

        let phases = || self.trials.values().map(|trial| trial.status.phase);
        let between_work = phases().any(|phase| matches!(phase, Phase::Placing | Phase::Stopping))
            || !phases().any(Phase::is_active);
        let brisk_for = if between_work { BRISK_FOR } else { BRISK_FOR / 4 };
        Ok(if ordered || self.last_step.elapsed() < brisk_for { BRISK } else { RELAXED })
    }

    /// Asks the clients first, so that the agents can be asked about the window that they measured.
    async fn question(&mut self, sightings: &[WorkerStatus]) -> Vec<Worker> {
        let (clients, agents): (Vec<_>, Vec<_>) =
            sightings.iter().partition(|sighting| sighting.id.role == Role::Client);
        let caller = &self.caller;
        let mut answers = join_all(clients.into_iter().map(async |sighting| {
            let report = async { caller.get(sighting.reach.as_ref().ok()?, "/status").await.ok() };
            (sighting, report.await.map(Report::Client))
        }))
        .await;
        let window_of = |agent: &WorkerId| {
            let crew = answers.iter().filter(|(client, _)| {
                client.id.trial == agent.trial && client.id.attempt == agent.attempt
            });
            let lanes = crew.map(|(_, report)| match report {
                Some(Report::Client(report)) => report.lanes(),
                _ => None,
            });
            Window::over(lanes.collect::<Option<Vec<_>>>()?.into_iter().flatten())
        };
        let agents = join_all(agents.into_iter().map(async |sighting| {
            let path = window_of(&sighting.id).map_or("/status".into(), |window| {
                format!("/status?from={}&to={}", window.from, window.to)
            });
            let report = async { caller.get(sighting.reach.as_ref().ok()?, &path).await.ok() };
            (sighting, report.await.map(Report::Agent))
        }))
        .await;
        answers.extend(agents);

        let silent_before = std::mem::take(&mut self.silent_since);
        let worker = |(sighting, report): (&WorkerStatus, Option<Report>)| {
            let state = match (&sighting.reach, report) {
                (Err(state), _) => state.clone(),
                (_, Some(report)) => State::Answered(report),
                (_, None) if let Some(wait) = &sighting.starting => State::Waiting(wait.clone()),
                (_, None) => {
                    let since =
                        silent_before.get(&sighting.id).copied().unwrap_or_else(Instant::now);
                    self.silent_since.insert(sighting.id.clone(), since);
                    State::Silent(since.elapsed())
                }
            };
            Worker {
                id: sighting.id.clone(),
                node: sighting.node.clone(),
                url: sighting.url.clone(),
                image_id: sighting.image_id.clone(),
                state,
            }
        };
        answers.into_iter().map(worker).collect()
    }

    /// Returns whether a worker was given an order.
    async fn act(
        &mut self,
        backend: &impl Backend,
        actions: &[Action],
        sightings: &[WorkerStatus],
    ) -> bool {
        self.refusals.retain(|_, (at, _)| at.elapsed() < RELAUNCH);
        // Side by side, so that servers are not kept from starting while their clients are launched.
        let (refusals, ordered) =
            join(self.launch_and_remove(backend, actions), self.give_orders(actions, sightings))
                .await;
        for refusal in refusals {
            self.refusals.entry(refusal.worker.trial.clone()).or_insert((Instant::now(), refusal));
        }
        ordered
    }

    /// In that order, since servers must queue for a node before its scout leaves it.
    async fn launch_and_remove(&self, backend: &impl Backend, actions: &[Action]) -> Vec<Refusal> {
        let launches = actions.iter().filter_map(|action| match action {
            Action::Launch(launch) if !self.refusals.contains_key(&launch.id.trial) => Some(launch),
            _ => None,
        });
        let refusals = join_all(launches.map(async |launch| {
            let LaunchError { message, permanent } = backend.launch(launch).await.err()?;
            Some(Refusal { worker: launch.id.clone(), message, permanent })
        }))
        .await;
        join_all(actions.iter().filter_map(|action| match action {
            Action::Remove(id) => Some(backend.remove(id)),
            _ => None,
        }))
        .await;
        refusals.into_iter().flatten().collect()
    }

    /// Returns whether any arrived. One that is lost is given again next pass.
    async fn give_orders(&self, actions: &[Action], sightings: &[WorkerStatus]) -> bool {
        let endpoint_of = |id: &WorkerId| {
            sightings.iter().find(|sighting| sighting.id == *id)?.reach.as_ref().ok()
        };
        let tell = async |id: &WorkerId, path: &str, body: serde_json::Value| {
            let Some(endpoint) = endpoint_of(id) else { return false };
            self.caller
                .post(endpoint, path, &body)
                .await
                .inspect_err(|error| tracing::debug!(%id, path, %error, "an order was lost"))
                .is_ok()
        };
        let told = join_all(actions.iter().map(async |action| match action {
            Action::Launch(_) | Action::Remove(_) => false,
            Action::Introduce { member, leader } => {
                let Some((own, leader)) = endpoint_of(member).zip(endpoint_of(leader)) else {
                    return false;
                };
                let introduction = Introduction {
                    own: own.address.ip(),
                    leader: leader.address,
                    token: leader.token.clone(),
                };
                tell(member, "/leader", serde_json::json!(introduction)).await
            }
            Action::IntroduceClients { server, clients } => {
                match clients.iter().map(endpoint_of).collect::<Option<Vec<_>>>() {
                    Some(clients) => tell(server, "/clients", serde_json::json!(clients)).await,
                    None => false,
                }
            }
            Action::StartServer(id) => tell(id, "/start", serde_json::Value::Null).await,
            Action::StopServer(id, request) => tell(id, "/stop", serde_json::json!(request)).await,
            Action::Prepare(id, job) => tell(id, "/job", serde_json::json!(job)).await,
            Action::StartJob(id, start) => tell(id, "/start", serde_json::json!(start)).await,
            Action::CutJob(id, order) => tell(id, "/cut", serde_json::json!(order)).await,
        }));
        told.await.contains(&true)
    }
}
