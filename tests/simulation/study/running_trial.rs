//! The agents, servers and clients of one trial on the simulated machine.

use std::{collections::BTreeMap, sync::Arc};

use rand_pcg::Pcg64Mcg;

use super::{engine::Engines, load::Running, server::Server};
use crate::{
    api::status::{Failure, Reason},
    controller::{Launch, Report, State, Worker, WorkerId},
    plan::Candidate,
    protocol::{AgentPhase, AgentReport, ClientReport, CutRequest, Job, JobReport, JobState, Pace},
};

pub const NODE: &str = "machine";
pub const STOP_SECONDS: f64 = 15.0;
/// How much a server that is loading disturbs the others, against one that is serving.
const LOADING_ACTIVITY: f64 = 0.5;

/// When the controller looks at a running job.
#[derive(Clone, Copy)]
pub struct Polling {
    /// After something has happened.
    pub seconds: f64,
    /// Even if nothing has.
    pub longest: f64,
    pub by_round: bool,
}

struct Agent {
    phase: AgentPhase,
    /// When it reaches the next phase.
    until: f64,
    has_loaded: bool,
    failure: Option<Failure>,
}

pub struct RunningTrial {
    candidate: Arc<Candidate>,
    repeat: u32,
    server: Server,
    engines: Option<Engines>,
    agents: BTreeMap<WorkerId, Agent>,
    /// Each with the job that it has prepared.
    clients: BTreeMap<WorkerId, Option<Job>>,
    job: Option<Running>,
    /// The job's concurrency for each replica.
    slots: Option<u32>,
    /// The time that the job has been run to, if the sweep is not there yet, and the reports from
    /// before. Another trial's pass must not see the future.
    ahead: Option<(f64, Vec<JobReport>)>,
}

impl RunningTrial {
    pub fn new(launch: &Launch, server: Server) -> Self {
        Self {
            candidate: launch.candidate.clone(),
            repeat: launch.repeat,
            server,
            engines: None,
            agents: BTreeMap::new(),
            clients: BTreeMap::new(),
            job: None,
            slots: None,
            ahead: None,
        }
    }

    pub fn add_agent(&mut self, id: WorkerId, random: Pcg64Mcg) {
        self.engines =
            Some(Engines::start(self.server.model, self.candidate.layout.replicas, random));
        let agent = Agent {
            phase: AgentPhase::Ready,
            until: f64::INFINITY,
            has_loaded: false,
            failure: None,
        };
        self.agents.insert(id, agent);
    }

    pub fn add_client(&mut self, id: WorkerId) {
        self.clients.insert(id, None);
    }

    pub fn start_server(&mut self, id: WorkerId, now: f64) {
        let seconds = self.server.model.load_seconds * self.server.out_of_memory.unwrap_or(1.0);
        let agent = self.agents.get_mut(&id).unwrap();
        (agent.phase, agent.until) = (AgentPhase::Loading, now + seconds);
    }

    pub fn stop_server(&mut self, id: &WorkerId, now: f64) {
        let agent = self.agents.get_mut(id).unwrap();
        (agent.phase, agent.until) = (AgentPhase::Stopping, now + STOP_SECONDS);
    }

    pub fn prepare(&mut self, id: WorkerId, job: Job) {
        self.clients.insert(id, Some(job));
    }

    /// The first client's order starts all of them.
    pub fn start_job(&mut self, now: f64, counts_times: bool, is_coarse: bool) {
        let jobs: Vec<Job> = self.clients.values_mut().filter_map(Option::take).collect();
        let Some(engines) = self.engines.as_mut().filter(|_| !jobs.is_empty()) else { return };
        self.slots = jobs.iter().flat_map(|job| &job.lanes).find_map(|lane| match lane.pace {
            Pace::Closed { total, .. } => Some(total.div_ceil(self.candidate.layout.replicas)),
            _ => None,
        });
        engines.set_model(self.server.serving(self.slots, 0.0));
        let mut job = Running::start(&jobs, self.candidate.shapes(self.repeat), engines, now);
        (job.counts_times, job.is_coarse) = (counts_times, is_coarse);
        self.job = Some(job);
    }

    pub fn cut(&mut self, id: &WorkerId, order: CutRequest) {
        let earlier = self.ahead.iter_mut().map(|(_, reports)| reports);
        for reports in earlier.chain(self.job.iter_mut().map(|job| &mut job.reports)) {
            reports[id.index as usize].cut = Some(order.clone());
        }
    }

    pub fn remove(&mut self, id: &WorkerId) {
        self.agents.remove(id);
        self.clients.remove(id);
        (self.job, self.ahead) = (None, None);
    }

    pub fn has_workers(&self) -> bool {
        !(self.agents.is_empty() && self.clients.is_empty())
    }

    fn gpus_in(&self, phase: AgentPhase) -> u32 {
        let agents = self.agents.values().filter(|agent| agent.phase == phase);
        agents.count() as u32 * self.candidate.layout.gpus_per_replica
    }

    pub fn gpus_in_use(&self) -> u32 {
        let phases = [AgentPhase::Loading, AgentPhase::Healthy, AgentPhase::Stopping];
        phases.into_iter().map(|phase| self.gpus_in(phase)).sum()
    }

    /// How much it disturbs other servers, in busy GPUs.
    pub fn activity(&self) -> f64 {
        f64::from(self.gpus_in(AgentPhase::Healthy))
            + LOADING_ACTIVITY * f64::from(self.gpus_in(AgentPhase::Loading))
    }

    /// Runs its job to the next poll. `activity` is that of all trials on the machine's `gpus`.
    pub fn run_ahead(&mut self, now: f64, polling: Polling, activity: f64, gpus: u32) {
        let (Some(job), Some(engines), None) = (&mut self.job, &mut self.engines, &self.ahead)
        else {
            return;
        };
        if job.reports[0].state == JobState::Running {
            // A replica's neighbours include the other replicas of its own trial.
            let others = activity - f64::from(self.candidate.layout.gpus_per_replica);
            engines.set_model(self.server.serving(self.slots, others / f64::from(gpus)));
            job.polled_by_round = polling.by_round;
            let before = job.reports.clone();
            self.ahead = Some((job.run(engines, now, polling.seconds, polling.longest), before));
        }
    }

    pub fn next_report(&self) -> f64 {
        self.ahead.as_ref().map_or(f64::INFINITY, |(until, _)| *until)
    }

    pub fn next_phase(&self) -> f64 {
        self.agents.values().map(|agent| agent.until).fold(f64::INFINITY, f64::min)
    }

    /// Lets the clock reach this time.
    pub fn reach(&mut self, now: f64) {
        self.ahead.take_if(|(until, _)| *until <= now);
        for agent in self.agents.values_mut().filter(|agent| agent.until <= now) {
            (agent.phase, agent.until) = match agent.phase {
                AgentPhase::Loading if self.server.out_of_memory.is_some() => {
                    agent.failure = Some(Failure::new(Reason::OutOfMemory, "CUDA out of memory"));
                    (AgentPhase::Stopping, now + STOP_SECONDS)
                }
                AgentPhase::Loading => (AgentPhase::Healthy, f64::INFINITY),
                _ => (AgentPhase::Stopped, f64::INFINITY),
            };
            agent.has_loaded |= agent.phase == AgentPhase::Healthy;
        }
    }

    pub fn workers(&self) -> impl Iterator<Item = Worker> {
        let worker = |id: &WorkerId, report| Worker {
            id: id.clone(),
            node: Some(NODE.into()),
            url: Some(String::new()),
            image_id: None,
            preemption: None,
            state: State::Answered(report),
        };
        let agents = self.agents.iter().map(move |(id, agent)| {
            let mut report = AgentReport {
                phase: agent.phase,
                simulated: true,
                usage: Some(Vec::new()),
                failure: agent.failure.clone(),
                ..AgentReport::default()
            };
            report.replica.index = id.index;
            report.replica.startup_seconds =
                agent.has_loaded.then_some(self.server.model.load_seconds);
            worker(id, Report::Agent(Box::new(report)))
        });
        let earlier = self.ahead.as_ref().map(|(_, reports)| reports);
        let reports = earlier.or(self.job.as_ref().map(|job| &job.reports));
        let clients = self.clients.iter().map(move |(id, prepared)| {
            let job = match prepared {
                Some(job) => {
                    Some(JobReport { state: JobState::Prepared, ..JobReport::preparing(job.id) })
                }
                None => reports.map(|reports| reports[id.index as usize].clone()),
            };
            worker(id, Report::Client(Box::new(ClientReport { job, ..ClientReport::default() })))
        });
        agents.chain(clients)
    }
}
