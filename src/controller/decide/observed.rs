//! What a back end tells the state machine.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use crate::{
    api::{
        spec,
        status::{Failure, Replica},
        topology::ServerId,
    },
    plan::Spread,
    protocol::{AgentReport, ClientReport},
};

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub intent: Intent,
    /// Every pod or process of the sweep, of any trial and attempt.
    pub workers: Vec<Worker>,
    /// Of each trial, the latest launch that did not go through.
    pub refusals: Vec<Refusal>,
    pub site: Site,
    /// How long ago a check of the workload's files was asked for, until it is done.
    pub input_check: Option<Duration>,
}

/// What the user wants of the sweep now.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Intent {
    #[default]
    Run,
    /// Let the running trial finish, and start no other.
    Drain,
    /// Stop the running trial by the ladder.
    Pause,
    /// The same, without the ladder's waits.
    Hurry,
}

#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The machine's name, where there is no cluster to choose a node from.
    pub only_node: Option<String>,
    /// How many trials that machine has devices for.
    pub lanes: Option<usize>,
    /// The nodes that the sweep's servers may run on. Empty if there is none, or if that is not known.
    pub nodes: BTreeMap<String, Node>,
    /// Nodes that another sweep's replicas are queueing for.
    pub claimed: BTreeSet<String>,
    /// Whether another sweep has GPUs or nodes that this one could use.
    pub rivals: bool,
    /// Whether an older sweep is waiting for GPUs of the same kind.
    pub older_sweep_waiting: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub gpus: u32,
    pub gpu_model: Option<String>,
    pub gpus_shared: bool,
}

impl Site {
    pub fn gpus_per_node(&self, placement: &spec::Placement) -> Option<u32> {
        // Going by a node's slices would put every trial on that node.
        let largest = self.nodes.values().max_by_key(|node| (!node.gpus_shared, node.gpus));
        let largest = largest.map(|node| node.gpus);
        placement.gpus_per_node.or(largest).filter(|_| self.only_node.is_none())
    }

    pub fn fitting(&self, spread: &Spread) -> impl Iterator<Item = &str> + use<'_> {
        let needed = spread.gpus_per_slot();
        let large = self.nodes.iter().filter(move |(_, node)| node.gpus >= needed);
        large.map(|(name, _)| name.as_str())
    }
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub worker: WorkerId,
    pub message: String,
    /// Whether trying again is pointless, as it is for an invalid pod but not for a full quota.
    pub permanent: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkerId {
    pub trial: String,
    pub attempt: u32,
    pub role: Role,
    pub index: u32,
}

impl WorkerId {
    /// Where its log goes, within the output folder.
    pub fn log_file(&self) -> std::path::PathBuf {
        self.file("logs", "log")
    }

    /// Where a client's record of each request goes, within the output folder.
    pub fn records_file(&self) -> std::path::PathBuf {
        self.file("requests", "jsonl")
    }

    fn file(&self, folder: &str, extension: &str) -> std::path::PathBuf {
        format!(
            "{folder}/{}/attempt-{}-{}-{}.{extension}",
            self.trial,
            self.attempt,
            self.role.name(),
            self.index
        )
        .into()
    }
}

impl fmt::Display for WorkerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-a{}-{}-{}", self.trial, self.attempt, self.role.name(), self.index)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// An agent that is as large as all the servers of one node and is never told to start.
    Scout,
    Server,
    Client,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Scout, Self::Server, Self::Client];

    pub fn name(self) -> &'static str {
        match self {
            Self::Scout => "scout",
            Self::Server => "server",
            Self::Client => "client",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Worker {
    pub id: WorkerId,
    /// None until it is scheduled.
    pub node: Option<String>,
    /// Where its server listens.
    pub url: Option<String>,
    /// The image that it runs, with its digest.
    pub image_id: Option<String>,
    pub state: State,
}

#[derive(Clone, Debug)]
pub enum State {
    /// Not running yet, and why.
    Waiting(String),
    Answered(Report),
    /// Running, but it has not answered for this long.
    Silent(Duration),
    /// Ended, or never to start.
    Ended(Failure),
    /// Being removed, by us or by someone else. Overdue once it has outlasted its grace period.
    Leaving {
        overdue: bool,
    },
}

#[derive(Clone, Debug)]
pub enum Report {
    Agent(Box<AgentReport>),
    Client(Box<ClientReport>),
}

impl Worker {
    pub fn agent(&self) -> Option<&AgentReport> {
        match &self.state {
            State::Answered(Report::Agent(report)) => Some(report),
            _ => None,
        }
    }

    pub fn client(&self) -> Option<&ClientReport> {
        match &self.state {
            State::Answered(Report::Client(report)) => Some(report),
            _ => None,
        }
    }

    /// An overdue pod is on a lost node. It is never force-deleted, so the scheduler goes on
    /// counting its GPUs as taken, and we need not wait for it.
    pub fn may_hold_gpus(&self) -> bool {
        self.id.role != Role::Client && !matches!(self.state, State::Leaving { overdue: true })
    }
}

/// The workers of one attempt at one trial.
#[derive(Clone, Copy)]
pub struct TrialWorkers<'a> {
    pub observed: &'a Observed,
    pub trial: &'a str,
    pub attempt: u32,
}

impl<'a> TrialWorkers<'a> {
    pub fn id(self, role: Role, index: u32) -> WorkerId {
        WorkerId { trial: self.trial.into(), attempt: self.attempt, role, index }
    }

    pub fn includes(self, id: &WorkerId) -> bool {
        id.trial == self.trial && id.attempt == self.attempt
    }

    pub fn all(self) -> impl Iterator<Item = &'a Worker> {
        self.observed.workers.iter().filter(move |worker| self.includes(&worker.id))
    }

    pub fn of(self, role: Role) -> impl Iterator<Item = &'a Worker> {
        self.all().filter(move |worker| worker.id.role == role)
    }

    pub fn get(self, role: Role, index: u32) -> Option<&'a Worker> {
        self.of(role).find(|worker| worker.id.index == index)
    }

    pub fn server(self, server: ServerId) -> Option<&'a Worker> {
        self.get(Role::Server, server.index)
    }

    pub fn agent(self, server: ServerId) -> Option<&'a AgentReport> {
        self.server(server)?.agent()
    }

    /// A server that has answered, with what only the back end knows of it.
    pub fn described(self, server: &Worker) -> Option<Replica> {
        let reported = server.agent()?.replica.clone();
        let node = server.node.as_ref().and_then(|name| self.observed.site.nodes.get(name));
        let by_nvml = reported.devices.first().and_then(|device| device.model.clone());
        Some(Replica {
            node: server.node.clone(),
            image_id: server.image_id.clone(),
            gpu_model: by_nvml.or_else(|| node?.gpu_model.clone()),
            gpus_shared: node.is_some_and(|node| node.gpus_shared),
            ..reported
        })
    }

    /// The reports of the first `count` clients, if all of them have answered.
    pub fn clients(self, count: u32) -> Option<Vec<&'a ClientReport>> {
        (0..count).map(|index| self.get(Role::Client, index)?.client()).collect()
    }

    pub fn refusal(self) -> Option<&'a Refusal> {
        self.observed.refusals.iter().find(|refusal| self.includes(&refusal.worker))
    }

    /// Why a worker has not answered yet.
    pub fn wait_for(self, role: Role, index: u32) -> String {
        match (self.get(role, index), self.refusal()) {
            (Some(Worker { state: State::Waiting(why), .. }), _) => why.clone(),
            (Some(worker), _) => worker
                .agent()
                .and_then(|agent| agent.waiting.clone())
                .unwrap_or("starting up".into()),
            (None, Some(refusal)) => refusal.message.clone(),
            (None, None) => "being launched".into(),
        }
    }
}
