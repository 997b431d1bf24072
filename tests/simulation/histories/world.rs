//! Agents, clients and a scheduler in simulated time, with things going wrong at random.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::{
    api::status::{Failure, FailureKind, Reason},
    controller::{
        Action, Launch, Observed, Placement, Report, Role, Site, State, Wait, WaitReason, Worker,
        WorkerId,
    },
    protocol::{
        AgentPhase, AgentReport, ClientReport, Job, JobReport, JobState, LaneResult, Window,
    },
};

const GPUS: u32 = 2;
pub const MAX_AT_ONCE: usize = 2;
pub const GRACE: Duration = Duration::from_secs(200);

struct Process {
    launch: Launch,
    gpus: u32,
    node: Option<String>,
    agent: AgentReport,
    client: ClientReport,
    job: Option<Job>,
    never_loads: bool,
    ended: Option<Failure>,
    /// Since when its node has been lost.
    lost: Option<Timestamp>,
    removed: Option<Timestamp>,
    /// A removed pod whose containers have ended. It holds no GPU, but is still listed.
    exited: bool,
}

pub struct World {
    pub random: Pcg64Mcg,
    pub now: Timestamp,
    pub stormy: bool,
    /// One machine has no scheduler to stop two trials from sharing its GPUs.
    nodes: Vec<String>,
    processes: BTreeMap<WorkerId, Process>,
    started: Vec<WorkerId>,
    serial: u64,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let nodes = if seed.is_multiple_of(3) {
            vec!["machine".into()]
        } else {
            vec!["a".into(), "b".into()]
        };
        Self {
            random: Pcg64Mcg::seed_from_u64(seed),
            now: Timestamp::UNIX_EPOCH,
            stormy: true,
            nodes,
            processes: BTreeMap::new(),
            started: Vec::new(),
            serial: 0,
        }
    }

    pub fn is_cluster(&self) -> bool {
        self.nodes.len() > 1
    }

    pub fn unlucky(&mut self, percent: u32) -> bool {
        self.stormy && self.random.random_ratio(percent, 100)
    }

    /// A pod on a lost node stays for ever.
    pub fn is_at_rest(&self) -> bool {
        self.processes.values().all(|process| process.lost.is_some() && process.removed.is_some())
    }

    /// The roles of a trial's workers that are still listed, and whether each has exited. Those on
    /// lost nodes are left out.
    pub fn workers_of<'a>(&'a self, trial: &'a str) -> impl Iterator<Item = (Role, bool)> {
        let own = self.processes.iter().filter(move |(id, _)| id.trial == trial);
        own.filter(|(_, process)| process.lost.is_none())
            .map(|(id, process)| (id.role, process.exited))
    }

    pub fn lose_every_worker(&mut self) {
        self.processes.clear();
    }

    /// A trial that comes back after being discarded is a new one.
    pub fn forget(&mut self, trial: &str) {
        self.started.retain(|id| id.trial != trial);
    }

    pub fn observe(&mut self) -> Observed {
        let dropped = self.unlucky(15).then(|| self.random.random_range(0..4));
        let since = |instant: Timestamp| self.now.duration_since(instant).unsigned_abs();
        let worker = |(position, (id, process)): (usize, (&WorkerId, &Process))| Worker {
            id: id.clone(),
            node: process.node.clone(),
            url: process.node.clone(),
            image_id: None,
            preemption: None,
            state: match process {
                Process { exited: true, .. } => State::Exited,
                Process { removed: Some(at), .. } => {
                    State::Terminating { overdue: since(*at) > GRACE }
                }
                Process { lost: Some(at), .. } => State::Silent(since(*at)),
                Process { ended: Some(failure), .. } => State::Ended(failure.clone()),
                Process { node: None, launch, .. }
                    if launch.candidate.common.spec.placement.queue.is_some() && self.stormy =>
                {
                    State::Waiting(Wait {
                        reason: WaitReason::Queued,
                        message: "not admitted".into(),
                    })
                }
                Process { node: None, .. } => State::Waiting(Wait::starting("not scheduled yet")),
                _ if dropped == Some(position) => State::Silent(Duration::ZERO),
                _ if id.role == Role::Client => {
                    State::Answered(Report::Client(Box::new(process.client.clone())))
                }
                _ => State::Answered(Report::Agent(Box::new(process.agent.clone()))),
            },
        };
        let site = Site {
            only_node: (!self.is_cluster()).then(|| self.nodes[0].clone()),
            device_sets: (!self.is_cluster()).then_some(MAX_AT_ONCE),
            ..Site::default()
        };
        Observed {
            workers: self.processes.iter().enumerate().map(worker).collect(),
            site,
            ..Observed::default()
        }
    }

    /// An action may be lost, or arrive twice.
    pub fn perform(&mut self, action: &Action) {
        let times = if self.unlucky(8) { self.random.random_range(0..=2) } else { 1 };
        (0..times).for_each(|_| self.deliver(action));
    }

    fn deliver(&mut self, action: &Action) {
        let id = match action {
            Action::Launch(launch) => {
                let topology = &launch.candidate.topology;
                let gpus = |index| topology.group(topology.server(index)).gpus_per_server();
                let gpus = match launch.id.role {
                    Role::Scout => launch.assignment.servers_in(launch.id.index).map(gpus).sum(),
                    Role::Server => gpus(launch.id.index),
                    Role::Router | Role::Client => 0,
                };
                return self.launch(launch, gpus);
            }
            Action::StartServer(id)
            | Action::Introduce { member: id, .. }
            | Action::IntroduceClients { server: id, .. }
            | Action::Prepare(id, _)
            | Action::StartJob(id, _)
            | Action::CutJob(id, _)
            | Action::StopServer(id, _)
            | Action::Remove(id) => id,
        };
        self.check_order(action, id);
        let Some(process) = self.processes.get_mut(id) else { return };
        match (action, &mut process.client.job) {
            (Action::Remove(_), _) => drop(process.removed.get_or_insert(self.now)),
            _ if process.lost.is_some() || process.ended.is_some() => {}
            (Action::Introduce { member, leader }, _) => {
                assert_eq!(
                    (&member.trial, member.attempt),
                    (&leader.trial, leader.attempt),
                    "a member joined another attempt"
                );
                process.agent.introduced = true;
            }
            (Action::StartServer(_), _) if process.agent.phase == AgentPhase::Ready => {
                assert!(!self.started.contains(id), "{id} was started twice");
                self.started.push(id.clone());
                process.agent.phase = AgentPhase::Loading;
            }
            (Action::StopServer(..), _) => {
                process.agent.phase = process.agent.phase.max(AgentPhase::Stopping)
            }
            (Action::Prepare(_, job), current)
                if current.as_ref().is_none_or(|current| current.id < job.id) =>
            {
                assert!(
                    current
                        .as_ref()
                        .is_none_or(|current| matches!(current.state, JobState::Done(_))),
                    "a running job was replaced"
                );
                *current = Some(JobReport::preparing(job.id));
                process.job = Some(job.clone());
            }
            (Action::StartJob(_, start), Some(job))
                if job.id == start.id && job.state == JobState::Prepared =>
            {
                job.state = JobState::Running
            }
            _ => {}
        }
    }

    /// A router starts after its servers have loaded, and stops before they are told to.
    fn check_order(&self, action: &Action, id: &WorkerId) {
        let of_role = |role: Role| {
            let own = self.processes.iter().filter(move |(other, _)| {
                (&other.trial, other.attempt, other.role) == (&id.trial, id.attempt, role)
            });
            own.map(|(_, process)| process)
        };
        let has_loaded = |server: &Process| {
            !server.launch.server().is_leader() || server.agent.replica.startup_seconds.is_some()
        };
        let is_routing = |router: &Process| {
            matches!(router.agent.phase, AgentPhase::Loading | AgentPhase::Healthy)
                && (router.ended.is_none() && router.lost.is_none() && router.removed.is_none())
        };
        match (action, id.role) {
            (Action::StartServer(_), Role::Router) => {
                assert!(
                    of_role(Role::Server).all(has_loaded),
                    "a router started before its servers"
                );
            }
            (Action::StopServer(_, request), Role::Server) if !request.hurry => {
                assert!(
                    !of_role(Role::Router).any(is_routing),
                    "a server stopped before its router"
                );
            }
            _ => {}
        }
    }

    fn launch(&mut self, launch: &Launch, gpus: u32) {
        let id = &launch.id;
        let mut agent = AgentReport { usage: Some(Vec::new()), ..AgentReport::default() };
        (agent.replica.index, agent.replica.rank) = (launch.server().replica, launch.server().rank);
        agent.introduced = agent.replica.rank.is_none() || id.role != Role::Server;
        let (never_loads, client) = (self.unlucky(2), ClientReport::default());
        let new = Process {
            launch: launch.clone(),
            gpus,
            node: None,
            agent,
            client,
            job: None,
            never_loads,
            ended: None,
            lost: None,
            removed: None,
            exited: false,
        };
        self.processes.entry(id.clone()).or_insert(new);
        let held: u32 = self
            .processes
            .values()
            .filter(|process| process.launch.first_device == launch.first_device)
            .map(|process| process.gpus)
            .sum();
        assert!(self.is_cluster() || held <= GPUS, "two trials hold one GPU");
    }

    pub fn advance(&mut self, step: Duration) {
        self.now += step;
        for id in self.processes.keys().cloned().collect::<Vec<_>>() {
            let Some(mut process) = self.processes.remove(&id) else { continue };
            let stalls = self.unlucky(20);
            let deleted = self.is_cluster() && self.unlucky(1) && self.unlucky(30);
            if process.lost.is_none() && !stalls && (process.removed.is_some() || deleted) {
                // Most pods are seen to have exited before they go, and a client may be slow to.
                if self.is_cluster() && !deleted && self.random.random_ratio(2, 3) {
                    process.exited |= id.role != Role::Client || self.random.random_ratio(1, 2);
                    process.gpus = 0;
                    self.processes.insert(id, process);
                }
                continue;
            }
            match process.node {
                _ if stalls || process.lost.is_some() || process.ended.is_some() => {}
                None => process.node = self.schedule(&process),
                Some(_) if self.unlucky(2) => self.strike(&id, &mut process),
                Some(_) if id.role == Role::Client => self.run_client(&mut process),
                Some(_) => self.run_agent(&mut process, step),
            }
            self.processes.insert(id, process);
        }
        let serving = self.processes.iter().filter(|(id, process)| {
            self.started.contains(id) && process.lost.is_none() && !process.exited
        });
        let mut attempts = BTreeMap::new();
        for (id, _) in serving {
            assert_eq!(
                *attempts.entry(&id.trial).or_insert(id.attempt),
                id.attempt,
                "the servers of two attempts ran together"
            );
        }
        assert!(attempts.len() <= MAX_AT_ONCE, "too many trials ran together");
    }

    fn schedule(&self, process: &Process) -> Option<String> {
        let fits = |node: &&String| {
            let used: u32 = self
                .processes
                .values()
                .filter(|other| other.node.as_ref() == Some(node))
                .map(|other| other.gpus)
                .sum();
            let allowed = match &process.launch.placement {
                Placement::On(only) => only == *node,
                Placement::Anywhere { excluded, .. } => !excluded.contains(*node),
            };
            // What the pods' affinity asks of the scheduler.
            let may_share = |other: &Process| {
                let (ours, theirs) = (&process.launch, &other.launch);
                let here = other.node.as_ref() == Some(node);
                let other_trials = (&ours.id.trial, ours.id.attempt, ours.id.role)
                    == (&theirs.id.trial, theirs.id.attempt, theirs.id.role);
                match other.node {
                    _ if process.gpus == 0 || other.gpus == 0 => true,
                    Some(_) if other_trials => here == (ours.slot() == theirs.slot()),
                    _ => !here || ours.id.trial == theirs.id.trial,
                }
            };
            !self.is_cluster()
                || (allowed
                    && used + process.gpus <= GPUS
                    && self.processes.values().all(may_share))
        };
        self.nodes.iter().find(fits).cloned()
    }

    fn strike(&mut self, id: &WorkerId, process: &mut Process) {
        let failure = |reason| Some(Failure::new(reason, "struck"));
        match self.random.random_range(0..8) {
            0 if self.is_cluster() => process.lost = Some(self.now),
            1 | 2 => process.ended = failure(Reason::Evicted),
            _ if id.role == Role::Client => process.ended = failure(Reason::ClientFailed),
            3 if id.role != Role::Router => process.agent.failure = failure(Reason::GpuFault),
            _ => {
                (process.agent.failure, process.agent.phase) =
                    (failure(Reason::ServerExited), AgentPhase::Stopped)
            }
        }
    }

    fn run_agent(&mut self, process: &mut Process, step: Duration) {
        let agent = &mut process.agent;
        match agent.phase {
            AgentPhase::Checking if agent.introduced => agent.phase = AgentPhase::Ready,
            AgentPhase::Loading if process.never_loads => {
                agent.loading_seconds += step.as_secs_f64()
            }
            AgentPhase::Loading => {
                (agent.phase, agent.replica.startup_seconds) = (AgentPhase::Healthy, Some(1.0))
            }
            AgentPhase::Stopping => {
                agent.phase = AgentPhase::Stopped;
                agent.stop_failure =
                    self.unlucky(3).then(|| Failure::new(Reason::GpuNotReleased, "stuck"));
            }
            _ => {}
        }
    }

    fn run_client(&mut self, process: &mut Process) {
        let is_first = process.launch.id.index == 0;
        let (Some(report), Some(job)) = (&mut process.client.job, &process.job) else { return };
        match report.state {
            JobState::Preparing => report.state = JobState::Prepared,
            JobState::Running => {
                let window = Some(Window { from: Timestamp::UNIX_EPOCH, to: self.now });
                let mut result = |lane: &crate::protocol::Lane| {
                    self.serial += 1;
                    let replica = lane.replicas[0];
                    let failed = self
                        .unlucky(5)
                        .then_some((FailureKind::ServerError, 1))
                        .into_iter()
                        .collect();
                    // Only the first client's lane counts, so that the point's sum is the serial number.
                    let input_tokens = if is_first { self.serial } else { 0 };
                    LaneResult {
                        replica,
                        window,
                        ok: 5,
                        failed,
                        peak_open: 4,
                        input_tokens,
                        output_tokens: 50,
                        ..LaneResult::default()
                    }
                };
                report.state = JobState::Done(job.lanes.iter().map(&mut result).collect());
            }
            _ => {}
        }
    }
}
