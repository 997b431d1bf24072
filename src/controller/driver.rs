//! One pass of the loop that both back ends run: observe, decide, store, act.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures::future::{join, join_all};
use jiff::Timestamp;

use super::{Action, Intent, Observed, Refusal, Report, Role, State, Worker, WorkerId, decide};
use crate::{
    api::status::{Phase, TrialStatus, Trials},
    controller::{Backend, LaunchError, WorkerStatus},
    plan::Plan,
    protocol::{LeaderInfo, Window},
    system::control::ControlClient,
};

/// The time between passes while GPUs may be waiting for the controller.
const FAST_INTERVAL: Duration = Duration::from_millis(50);
const SLOW_INTERVAL: Duration = Duration::from_millis(500);
/// How long passes stay fast after a change of state, since another is likely to follow.
const FAST_FOR: Duration = Duration::from_secs(20);
/// The pause after a refused launch, such as one over quota.
const RELAUNCH_BACKOFF: Duration = Duration::from_secs(2);
/// The same just after a change of state. A quota counts pods for a moment after they have exited.
const FIRST_RELAUNCH_BACKOFF: Duration = Duration::from_millis(200);

/// What is remembered of one sweep between passes. Losing it only restarts some timers.
pub struct Driver {
    /// As last stored.
    pub trials: Trials,
    caller: ControlClient,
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
    pub fn new(trials: Trials, caller: ControlClient) -> Self {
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
        let statuses = backend.workers().await;
        let workers = self.poll(&statuses).await;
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
        let ordered = self.act(backend, &decision.actions, &statuses).await;

        let phases = || self.trials.values().map(|trial| trial.status.phase);
        let between_work = phases().any(|phase| matches!(phase, Phase::Placing | Phase::Stopping))
            || !phases().any(Phase::is_active);
        let fast_for = if between_work { FAST_FOR } else { FAST_FOR / 4 };
        Ok(if ordered || self.last_step.elapsed() < fast_for {
            FAST_INTERVAL
        } else {
            SLOW_INTERVAL
        })
    }

    /// Asks the clients first, so that the agents can be asked about the window that they measured.
    async fn poll(&mut self, statuses: &[WorkerStatus]) -> Vec<Worker> {
        let (clients, agents): (Vec<_>, Vec<_>) =
            statuses.iter().partition(|status| status.id.role == Role::Client);
        let caller = &self.caller;
        let mut answers = join_all(clients.into_iter().map(async |status| {
            let report = async { caller.get(status.reach.as_ref().ok()?, "/status").await.ok() };
            (status, report.await.map(Report::Client))
        }))
        .await;
        let window_of = |agent: &WorkerId| {
            let workers = answers.iter().filter(|(client, _)| {
                client.id.trial == agent.trial && client.id.attempt == agent.attempt
            });
            let lanes = workers.map(|(_, report)| match report {
                Some(Report::Client(report)) => report.lanes(),
                _ => None,
            });
            Window::over(lanes.collect::<Option<Vec<_>>>()?.into_iter().flatten())
        };
        let agents = join_all(agents.into_iter().map(async |status| {
            let path = window_of(&status.id).map_or("/status".into(), |window| {
                format!("/status?from={}&to={}", window.from, window.to)
            });
            let report = async { caller.get(status.reach.as_ref().ok()?, &path).await.ok() };
            (status, report.await.map(Report::Agent))
        }))
        .await;
        answers.extend(agents);

        let silent_before = std::mem::take(&mut self.silent_since);
        let worker = |(status, report): (&WorkerStatus, Option<Report>)| {
            let state = match (&status.reach, report) {
                (Err(state), _) => state.clone(),
                (_, Some(report)) => State::Answered(report),
                (_, None) if let Some(wait) = &status.starting => State::Waiting(wait.clone()),
                (_, None) => {
                    let since = silent_before.get(&status.id).copied().unwrap_or_else(Instant::now);
                    self.silent_since.insert(status.id.clone(), since);
                    State::Silent(since.elapsed())
                }
            };
            Worker {
                id: status.id.clone(),
                node: status.node.clone(),
                url: status.url.clone(),
                image_id: status.image_id.clone(),
                preemption: status.preemption.clone(),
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
        statuses: &[WorkerStatus],
    ) -> bool {
        let has_just_stepped = self.last_step.elapsed() < RELAUNCH_BACKOFF / 2;
        let backoff = if has_just_stepped { FIRST_RELAUNCH_BACKOFF } else { RELAUNCH_BACKOFF };
        self.refusals.retain(|_, (at, _)| at.elapsed() < backoff);
        // Side by side, so that servers are not kept from starting while their clients are launched.
        let (refusals, ordered) =
            join(self.launch_and_remove(backend, actions), self.give_orders(actions, statuses))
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
            let LaunchError { wait, permanent } = backend.launch(launch).await.err()?;
            Some(Refusal { worker: launch.id.clone(), wait, permanent })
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
    async fn give_orders(&self, actions: &[Action], statuses: &[WorkerStatus]) -> bool {
        let endpoint_of =
            |id: &WorkerId| statuses.iter().find(|status| status.id == *id)?.reach.as_ref().ok();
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
                let introduction = LeaderInfo {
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
