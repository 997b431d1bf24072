//! A whole sweep through the real state machine, on one machine where nothing goes wrong.

use std::{collections::BTreeMap, sync::Arc};

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use super::{
    engine::{Engines, Model},
    load::{Running, instant},
};
use crate::{
    api::status::{SweepStatus, Trial, Trials},
    controller::{Action, Intent, Observed, Report, Role, Site, State, Worker, WorkerId, decide},
    plan::{Candidate, Plan},
    protocol::{AgentPhase, AgentReport, ClientReport, Job, JobReport, JobState},
    strategy,
};

pub const STOP_SECONDS: f64 = 15.0;
const POLL_SECONDS: f64 = 1.0;
/// The time that one pass of the controller takes to have its effect.
const PASS_SECONDS: f64 = 0.25;

pub struct Sweep {
    pub trials: Trials,
    pub status: SweepStatus,
    /// Each estimated finish that was given.
    pub forecasts: Vec<f64>,
    pub now: f64,
    counts_times: bool,
    random: Pcg64Mcg,
    servers: Option<(Arc<Candidate>, Engines)>,
    repeat: u32,
    /// Each agent's phase, and when it reaches the next.
    agents: BTreeMap<WorkerId, (AgentPhase, f64)>,
    clients: BTreeMap<WorkerId, Option<Job>>,
    running: Option<Running>,
}

impl Sweep {
    pub fn new(seed: u64) -> Self {
        Self {
            trials: Trials::new(),
            status: SweepStatus::default(),
            forecasts: Vec::new(),
            now: 0.0,
            counts_times: false,
            random: Pcg64Mcg::seed_from_u64(seed),
            servers: None,
            repeat: 0,
            agents: BTreeMap::new(),
            clients: BTreeMap::new(),
            running: None,
        }
    }

    /// For text, with the times that percentile limits and another SLO need.
    pub fn with_times(seed: u64) -> Self {
        Self { counts_times: true, ..Self::new(seed) }
    }

    /// Runs, or resumes, to the end.
    pub fn run(mut self, plan: &Plan, model: &dyn Fn(&Candidate) -> Model) -> Self {
        self.create_missing(plan);
        // Only these can end a point early, and watching every point closely would take long.
        let watched =
            plan.spec.budget.is_some()
                || plan.spec.objective.as_ref().is_some_and(|objective| {
                    objective.slo.is_some() || objective.early_stop.is_some()
                });
        let poll = if watched { POLL_SECONDS } else { f64::INFINITY };
        // While nothing happens, only a budget can run out.
        let longest = plan.spec.budget.map_or(f64::INFINITY, |_| 10.0);
        for _ in 0..1_000_000 {
            let decision =
                decide::decide(Some(plan), &self.trials, &self.observe(), instant(self.now));
            let resting = decision.actions.is_empty();
            let ended =
                decision.changes.iter().any(|change| change.trial.status.phase.is_finished());
            let settled = decision.changes.is_empty();
            self.trials.extend(
                decision
                    .changes
                    .into_iter()
                    .map(|change| (change.trial.name.clone(), change.trial)),
            );
            decision.actions.into_iter().for_each(|action| self.perform(action, model));
            if ended || self.agents.is_empty() {
                self.create_missing(plan);
                self.status = crate::controller::summarize(
                    plan,
                    &self.trials,
                    Intent::Run,
                    &self.status,
                    instant(self.now),
                );
                self.forecasts
                    .extend(self.status.estimated_finish.map(|finish| finish.as_second() as f64));
                if settled && self.status.phase.is_finished() {
                    return self;
                }
            }
            self.advance(resting, poll, longest);
        }
        panic!("it did not end: {:#?}", self.trials);
    }

    fn create_missing(&mut self, plan: &Plan) {
        for planned in strategy::wanted_trials(plan, &self.trials).iter() {
            let new = Trial {
                name: planned.name.clone(),
                spec: planned.spec(),
                status: Default::default(),
            };
            self.trials.entry(planned.name.clone()).or_insert(Arc::new(new));
        }
    }

    pub fn gpu_hours(&self) -> f64 {
        self.status.gpu_hours.unwrap().total
    }

    fn advance(&mut self, resting: bool, poll: f64, longest: f64) {
        let next_phase = self.agents.values().map(|agent| agent.1).fold(f64::INFINITY, f64::min);
        self.now = match (&mut self.running, &mut self.servers) {
            (Some(job), Some((_, engines))) if job.reports[0].state == JobState::Running => {
                job.run(engines, self.now, poll, longest)
            }
            _ if resting && next_phase.is_finite() => next_phase.max(self.now),
            _ => self.now + PASS_SECONDS,
        };
        for agent in self.agents.values_mut().filter(|agent| agent.1 <= self.now) {
            let next = if agent.0 == AgentPhase::Loading {
                AgentPhase::Healthy
            } else {
                AgentPhase::Stopped
            };
            *agent = (next, f64::INFINITY);
        }
    }

    fn observe(&self) -> Observed {
        let worker = |id: &WorkerId, report| Worker {
            id: id.clone(),
            node: Some("machine".into()),
            url: Some(String::new()),
            image_id: None,
            state: State::Answered(report),
        };
        let agents = self.agents.iter().map(|(id, &(phase, _))| {
            let mut report = AgentReport {
                phase,
                simulated: true,
                usage: Some(Vec::new()),
                ..AgentReport::default()
            };
            report.replica.index = id.index;
            report.replica.startup_seconds = (phase >= AgentPhase::Healthy).then_some(1.0);
            worker(id, Report::Agent(Box::new(report)))
        });
        let clients = self.clients.iter().map(|(id, prepared)| {
            let job = match prepared {
                Some(job) => {
                    Some(JobReport { state: JobState::Prepared, ..JobReport::preparing(job.id) })
                }
                None => self.running.as_ref().map(|job| job.reports[id.index as usize].clone()),
            };
            worker(id, Report::Client(Box::new(ClientReport { job, ..ClientReport::default() })))
        });
        let site = Site { only_node: Some("machine".into()), ..Site::default() };
        Observed { workers: agents.chain(clients).collect(), site, ..Observed::default() }
    }

    fn perform(&mut self, action: Action, model: &dyn Fn(&Candidate) -> Model) {
        match action {
            Action::Launch(launch) if launch.id.role == Role::Client => {
                drop(self.clients.insert(launch.id, None))
            }
            Action::Launch(launch) => {
                let (candidate, random) = (launch.candidate, Pcg64Mcg::from_rng(&mut self.random));
                let engines = Engines::start(model(&candidate), candidate.layout.replicas, random);
                (self.servers, self.repeat) = (Some((candidate, engines)), launch.repeat);
                self.agents.insert(launch.id, (AgentPhase::Ready, f64::INFINITY));
            }
            Action::Introduce { .. } => unreachable!("every replica here has one server"),
            Action::IntroduceClients { .. } => unreachable!("no agent here asks for that"),
            Action::StartServer(id) => {
                let loaded = self.now + model(&self.servers.as_ref().unwrap().0).load_seconds;
                self.agents.insert(id, (AgentPhase::Loading, loaded));
            }
            Action::StopServer(id, _) => {
                self.agents.insert(id, (AgentPhase::Stopping, self.now + STOP_SECONDS));
            }
            Action::Prepare(id, job) => drop(self.clients.insert(id, Some(job))),
            Action::StartJob(..) => {
                let jobs: Vec<Job> = self.clients.values_mut().filter_map(Option::take).collect();
                if let Some((candidate, engines)) =
                    self.servers.as_mut().filter(|_| !jobs.is_empty())
                {
                    let shapes = candidate.shapes(self.repeat);
                    let running =
                        self.running.insert(Running::start(&jobs, shapes, engines, self.now));
                    running.counts_times = self.counts_times;
                }
            }
            Action::CutJob(id, order) => {
                self.running.as_mut().unwrap().reports[id.index as usize].cut = Some(order)
            }
            Action::Remove(id) => {
                self.agents.remove(&id);
                self.clients.remove(&id);
                self.running = None;
            }
        }
    }
}
