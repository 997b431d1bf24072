//! Works out the actions that make the workers match the trials' stored state.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    idle_clients, placing,
    readiness::{self, Readiness},
    stopping,
    trial_workers::TrialWorkers,
};
use crate::{
    api::{
        status::{Phase, Trial, TrialStatus, Trials},
        topology::Topology,
    },
    controller::{
        Action, Intent, Launch, Observed, Placement, Role, State, Worker, WorkerId,
        clock::{after, elapsed},
        node_history::NodeHistory,
    },
    plan::{Candidate, NodeAssignment},
    protocol::{AgentPhase, Job, JobReport, JobState, Start, StopRequest},
    strategy::{self, EarlyStopPolicy, WantedTrials},
};

/// Time for the order to start to reach every client.
const START_LEAD: Duration = Duration::from_millis(250);
/// While stopping, an agent that is silent for this long is removed, which also runs its stop sequence.
const STOP_SILENCE: Duration = Duration::from_secs(10);

pub fn needed(
    wanted: Option<&WantedTrials<'_>>,
    trials: &Trials,
    observed: &Observed,
    nodes: &NodeHistory<'_>,
    early_stop: Option<&EarlyStopPolicy<'_>>,
    checking: &[WorkerId],
    now: Timestamp,
) -> Vec<Action> {
    let mut actions = Vec::new();
    let mut current = Vec::new();
    for trial in trials.values().filter(|trial| trial.status.phase.is_active()) {
        let workers = TrialWorkers { observed, trial: &trial.name, attempt: trial.status.attempt };
        current.push(workers);
        let mut own = TrialActions {
            workers,
            status: &trial.status,
            repeat: trial.spec.repeat,
            actions: &mut actions,
            now,
        };
        match wanted.and_then(|wanted| wanted.get(&trial.name)) {
            Some(planned) if trial.status.phase != Phase::Stopping => {
                own.proceed(&planned.candidate, &|| nodes.search(trial, &observed.site));
                early_stop
                    .into_iter()
                    .for_each(|early_stop| own.cut_short(trial, &planned.candidate, early_stop));
            }
            _ => own.stop(),
        }
    }
    let leftovers = observed
        .workers
        .iter()
        .filter(|worker| !checking.contains(&worker.id))
        .filter(|worker| !current.iter().any(|workers| workers.includes(&worker.id)))
        .filter(|worker| !idle_clients::stays_while_placing(worker, trials, observed, now));
    actions.extend(leftovers.filter_map(removal));
    actions
}

fn removal(worker: &Worker) -> Option<Action> {
    (!worker.is_being_removed()).then(|| Action::Remove(worker.id.clone()))
}

struct TrialActions<'a> {
    workers: TrialWorkers<'a>,
    status: &'a TrialStatus,
    repeat: u32,
    actions: &'a mut Vec<Action>,
    now: Timestamp,
}

impl TrialActions<'_> {
    fn proceed(&mut self, candidate: &Arc<Candidate>, search: &dyn Fn() -> Placement) {
        let (workers, topology) = (self.workers, &candidate.topology);
        let assignment = NodeAssignment::new(topology, self.status.progress.gpus_per_node);
        let settled = self.status.nodes.iter().filter(|_| self.status.node.is_some());
        let on = |slot: u32| {
            settled.clone().nth(slot as usize).cloned().map_or_else(search, Placement::On)
        };
        let mut launch =
            |role: Role, count: u32, placement: &dyn Fn(u32) -> Placement, urls: &[String]| {
                let missing = (0..count).filter(|&index| workers.get(role, index).is_none());
                self.actions.extend(missing.map(|index| {
                    Action::Launch(Launch {
                        id: workers.id(role, index),
                        candidate: candidate.clone(),
                        repeat: self.repeat,
                        placement: placement(index),
                        assignment: assignment.clone(),
                        first_device: self.status.progress.first_device(candidate.common.spec.gpus),
                        urls: urls.to_vec(),
                        sharing: self.status.progress.sharing,
                        asks_for_topology: self.status.progress.queue_without_topology.is_none(),
                    })
                }));
            };
        match self.status.phase {
            Phase::Placing if placing::is_scouting(self.status, candidate) => {
                return launch(Role::Scout, assignment.slots(), &on, &[]);
            }
            // The servers queue for their nodes before the scouts leave them.
            Phase::Placing => {
                let node = |index| on(assignment.slot_of(topology.server(index)));
                launch(Role::Server, topology.server_count(), &node, &[]);
                self.introduce(topology);
            }
            Phase::Starting => {
                let url = |leader| workers.server(leader)?.url.clone();
                if let Some(mut urls) = topology.leaders().map(url).collect::<Option<Vec<_>>>() {
                    let routers = u32::from(topology.entry.is_router);
                    // One that is gone is a fault, since the clients have its address.
                    if self.status.router.is_none() && workers.of(Role::Client).next().is_none() {
                        launch(Role::Router, routers, &|_| on(0), &urls);
                    }
                    urls.extend(workers.router().and_then(|router| router.url.clone()));
                    if urls.len() as u32 == topology.replica_count() + routers {
                        launch(Role::Client, candidate.clients(), &|_| on(0), &urls);
                    }
                }
                self.start(candidate);
            }
            Phase::WarmingUp if self.may_ask(candidate) => self.run(candidate.quality_jobs()),
            Phase::WarmingUp => self.run(candidate.warmup_jobs()),
            _ => self.run(
                strategy::next_point(candidate, self.status)
                    .map(|next| candidate.point_jobs(&next))
                    .unwrap_or_default(),
            ),
        }
        self.introduce_clients(candidate.clients());
        self.actions.extend(workers.of(Role::Scout).filter_map(removal));
    }

    /// Clients that were launched before an edit of `spec.quality` have other questions, or none.
    fn may_ask(&self, candidate: &Candidate) -> bool {
        self.workers.are_warm(candidate.clients())
            && self.workers.asks_questions(self.status)
            && self.workers.quality_settings(candidate).is_some()
    }

    /// Starts the servers, and the router once all of them are healthy.
    fn start(&mut self, candidate: &Candidate) {
        let workers = self.workers;
        let may_start = matches!(readiness::readiness(workers, candidate), Readiness::Ready);
        let is_healthy = |leader| {
            workers.agent(leader).is_some_and(|agent| agent.replica.startup_seconds.is_some())
        };
        let router = workers.router().filter(|_| candidate.topology.leaders().all(is_healthy));
        let ready = workers.of(Role::Server).chain(router).filter(|worker| {
            may_start && worker.agent().is_some_and(|agent| agent.phase == AgentPhase::Ready)
        });
        self.actions.extend(ready.map(|worker| Action::StartServer(worker.id.clone())));
    }

    fn introduce_clients(&mut self, count: u32) {
        let workers = self.workers;
        let wants = |server: &&Worker| server.agent().is_some_and(|agent| agent.wants_clients);
        if workers.clients(count).is_some() {
            self.actions.extend(workers.supervised().filter(wants).map(|server| {
                let clients = (0..count).map(|index| workers.id(Role::Client, index)).collect();
                Action::IntroduceClients { server: server.id.clone(), clients }
            }));
        }
    }

    /// Waits until the leader's agent answers, so that a follower does not time out during an image pull.
    fn introduce(&mut self, topology: &Topology) {
        for member in self.workers.of(Role::Server) {
            let server = topology.server(member.id.index);
            if server.rank.is_some()
                && member.agent().is_some_and(|agent| !agent.introduced)
                && let leader = topology.leader(server.replica)
                && self.workers.agent(leader).is_some()
            {
                let leader = self.workers.id(Role::Server, leader.index);
                self.actions.push(Action::Introduce { member: member.id.clone(), leader });
            }
        }
    }

    /// Gives each client its job, and starts them together once all are prepared.
    fn run(&mut self, jobs: Vec<Job>) {
        let Some(clients) = self.workers.clients(jobs.len() as u32) else { return };
        let mut starts = Vec::new();
        let mut all_prepared = true;
        for ((index, job), client) in (0..).zip(jobs).zip(clients) {
            let id = self.workers.id(Role::Client, index);
            match client
                .job
                .as_ref()
                .filter(|current| current.id >= job.id)
                .map(|current| &current.state)
            {
                None => {
                    all_prepared = false;
                    self.actions.push(Action::Prepare(id, job));
                }
                Some(JobState::Preparing) => all_prepared = false,
                Some(JobState::Prepared) => starts.push(Action::StartJob(
                    id,
                    Start { id: job.id, at: after(self.now, START_LEAD) },
                )),
                Some(_) => {}
            }
        }
        if all_prepared {
            self.actions.extend(starts);
        }
    }

    fn cut_short(
        &mut self,
        trial: &Trial,
        candidate: &Candidate,
        early_stop: &EarlyStopPolicy<'_>,
    ) {
        let workers = self.workers;
        let verdict = || {
            let point = strategy::next_point(candidate, &trial.status)?;
            let started = |job: &&JobReport| {
                job.id == point.id && (job.state == JobState::Running || job.state.has_ended())
            };
            let clients = workers.clients(candidate.clients())?.into_iter();
            let jobs: Vec<&JobReport> =
                clients.map(|client| client.job.as_ref().filter(started)).collect::<Option<_>>()?;
            Some((early_stop.cut(trial, candidate, &point, &jobs)?, jobs))
        };
        let Some((order, jobs)) = verdict() else { return };
        let untold = (0..).zip(jobs).filter(|(_, job)| job.cut.is_none() && !job.state.has_ended());
        self.actions.extend(
            untold.map(|(index, _)| Action::CutJob(workers.id(Role::Client, index), order.clone())),
        );
    }

    fn stop(&mut self) {
        let workers = self.workers;
        let waited = elapsed(self.status.progress.since, self.now);
        let hurry = workers.observed.intent == Intent::Kill;
        // Real engines do not exit on SIGINT while a stream is open, so the clients stop first.
        let quiet = |worker: &Worker| {
            matches!(worker.state, State::Waiting(_) | State::Ended(_) | State::Exited)
                || worker.client().is_some_and(|client| !client.is_busy())
        };
        let may_signal =
            hurry || waited > stopping::CLIENT_GRACE || workers.of(Role::Client).all(quiet);
        let router_runs = workers.router().is_some_and(|router| match router.state {
            State::Silent(silence) => silence < STOP_SILENCE,
            _ => router.agent().is_some_and(|agent| agent.phase < AgentPhase::Stopped),
        });
        let is_next = |worker: &Worker| worker.id.role == Role::Router || !router_runs;
        for worker in workers.all() {
            let worth_waiting = matches!(worker.id.role, Role::Server | Role::Router)
                && !self.status.replicas.is_empty()
                && waited <= stopping::deadline(self.status);
            match (&worker.state, worker.agent()) {
                // It stays until its last report has been stored.
                (_, Some(agent)) if worth_waiting && agent.phase < AgentPhase::Stopped => {
                    if hurry
                        || (may_signal && agent.phase < AgentPhase::Stopping && is_next(worker))
                    {
                        self.actions
                            .push(Action::StopServer(worker.id.clone(), StopRequest { hurry }));
                    }
                }
                (State::Silent(silence), _) if worth_waiting && *silence < STOP_SILENCE => {}
                _ if idle_clients::stays_while_stopping(worker, self.status, workers.observed) => {}
                _ => self.actions.extend(removal(worker)),
            }
        }
    }
}
