//! What the agent's tasks share: its configuration, its report and what it has been told.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::environment;
use crate::{
    api::status::{Replica, ServerRole},
    protocol::{AgentConfig, AgentReport, GpuSelection, LeaderInfo},
    system::{control::Endpoint, gpu, log, process::CpuMonitor},
};

/// What the agent has been told. It only ever moves down this list.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Instruction {
    Wait,
    Start,
    Stop,
    StopAtOnce,
}

#[derive(clap::Args)]
pub struct Options {
    /// Keep a record of the server's processes and shared memory here, and clear them up at its end
    #[arg(long, value_name = "PATH")]
    pub leftovers: Option<PathBuf>,
}

pub struct Agent {
    pub config: AgentConfig,
    pub options: Options,
    pub gpus: gpu::Monitor,
    /// Only for a router.
    pub cpu: Option<CpuMonitor>,
    pub log: Arc<log::Log>,
    pub report: Mutex<AgentReport>,
    pub contact: Mutex<Contact>,
    pub instruction: watch::Sender<Instruction>,
    pub leader_info: watch::Sender<Option<LeaderInfo>>,
}

/// The latest call from the controller.
pub struct Contact {
    pub at: Instant,
    /// The control ports of the trial's clients.
    pub clients: Vec<Endpoint>,
}

impl Agent {
    pub fn new(config: AgentConfig, options: Options) -> Self {
        let gpus = match &config.gpus {
            GpuSelection::Uuids(labels) | GpuSelection::Unwatched { labels, .. } => labels.clone(),
            GpuSelection::Cores(cores) => cores.iter().map(usize::to_string).collect(),
            GpuSelection::Visible(_) => Vec::new(),
        };
        let replica = Replica {
            index: config.replica,
            role: config.role,
            rank: config.member.map(|member| member.rank),
            port: config.port,
            gpus,
            gpus_shared: config.gpus_are_shared,
            ..Replica::default()
        };
        Self {
            gpus: gpu::Monitor::start(config.vendor, &config.gpus),
            cpu: (config.role == ServerRole::Router).then(CpuMonitor::start),
            log: Arc::new(log::Log::new(environment::secrets_of(&config))),
            report: Mutex::new(AgentReport {
                replica,
                wants_clients: true,
                ..AgentReport::default()
            }),
            contact: Mutex::new(Contact { at: Instant::now(), clients: Vec::new() }),
            instruction: watch::Sender::new(Instruction::Wait),
            leader_info: watch::Sender::new(None),
            config,
            options,
        }
    }

    pub fn instruct(&self, instruction: Instruction) {
        self.instruction.send_if_modified(|current| {
            let further = instruction > *current;
            if further {
                *current = instruction;
            }
            further
        });
    }

    pub async fn instructed(&self, instruction: Instruction) {
        // The sender lives in `self`, so the channel cannot close.
        let _ = self.instruction.subscribe().wait_for(|current| *current >= instruction).await;
    }

    pub fn update(&self, change: impl FnOnce(&mut AgentReport)) {
        change(&mut self.report.lock());
    }
}

/// Rounded to milliseconds.
pub fn seconds(duration: Duration) -> f64 {
    (duration.as_secs_f64() * 1e3).round() / 1e3
}
