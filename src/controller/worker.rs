//! A worker: a pod or process that a trial has started, and the state that it is in.

use std::{fmt, time::Duration};

use crate::{
    api::status::Failure,
    protocol::{AgentReport, ClientReport},
};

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
    /// A placeholder pod that reserves a node. It asks for as much as all the servers of that node, and starts no server.
    Scout,
    Server,
    Router,
    Client,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Scout, Self::Server, Self::Router, Self::Client];

    pub fn name(self) -> &'static str {
        match self {
            Self::Scout => "scout",
            Self::Server => "server",
            Self::Router => "router",
            Self::Client => "client",
        }
    }

    /// What messages call the worker of this role that has this index.
    pub fn with_index(self, index: u32) -> String {
        if self == Self::Router { "the router".into() } else { format!("{} {index}", self.name()) }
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
    /// Why a queue or the scheduler is taking its GPUs for another pod, in their words.
    pub preemption: Option<String>,
    pub state: State,
}

#[derive(Clone, Debug)]
pub enum State {
    /// Not running yet, and why.
    Waiting(Wait),
    Answered(Report),
    /// Running, but it has not answered for this long.
    Silent(Duration),
    /// Ended, or never to start.
    Ended(Failure),
    /// Being removed, by us or by someone else. Overdue once it has outlasted its grace period.
    Terminating {
        overdue: bool,
    },
    /// Being removed, and all its processes are known to have ended. Only its pod's object is left.
    Exited,
}

/// Why a worker is not running yet.
#[derive(Clone, Debug)]
pub struct Wait {
    pub reason: WaitReason,
    /// For people. No decision depends on it.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WaitReason {
    /// Other pods are using the nodes or the quota that it needs.
    NoRoom,
    /// It is refused for a reason that does not go away when other pods end, such as its node selector.
    Refused,
    /// Its queue has not admitted it yet.
    Queued,
    /// The same, by a queue that also chooses nodes, and may have found none with room.
    QueuedForNodes,
    /// Its queue would admit it, if it did not ask for its servers to be kept on one node.
    NoTopology,
    /// It is being created, scheduled or started.
    Starting,
}

impl Wait {
    pub fn starting(message: impl Into<String>) -> Self {
        Self { reason: WaitReason::Starting, message: message.into() }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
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

    pub fn is_being_removed(&self) -> bool {
        matches!(self.state, State::Terminating { .. } | State::Exited)
    }

    /// An overdue pod is on a lost node. It is never force-deleted, so the scheduler goes on
    /// counting its GPUs as taken, and we need not wait for it.
    pub fn is_overdue(&self) -> bool {
        matches!(self.state, State::Terminating { overdue: true })
    }

    pub fn may_hold_gpus(&self) -> bool {
        matches!(self.id.role, Role::Scout | Role::Server)
            && !self.is_overdue()
            && !matches!(self.state, State::Exited)
    }
}
