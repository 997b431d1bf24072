//! The agent: supervises one server, as PID 1 of its container or as a child of `gpusweep run`.
//!
//! It checks the GPUs, starts the server when told to, watches it, and stops it by the ladder. It
//! then stays to report until it gets SIGTERM, which runs the same ladder at any earlier point.
//! If the controller has gone for long and there is no load, it stops and exits by itself.

mod engine;
mod health;
mod idle;
mod leader;
mod occupancy;
mod server;
mod stop;

use std::{
    fs,
    net::SocketAddr,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use axum::{
    Json, Router,
    extract::{Query, State},
    routing::{get, post},
};
use jiff::Timestamp;
use parking_lot::Mutex;
use server::Server;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

use crate::{
    api::status::{Failure, Reason, Replica},
    engines::diagnosis::Exit,
    protocol::{
        AgentConfig, AgentPhase, AgentReport, GpuSelection, Introduction, StopRequest, Window,
        variables,
    },
    system::{
        control::{self, Endpoint},
        gpu, inspect, log, process,
    },
};

/// What the agent has been told. It only ever moves down this list.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Order {
    Wait,
    Start,
    Stop,
    Hurry,
}

#[derive(clap::Args)]
pub struct Options {
    /// Keep a record of the server's processes and shared memory here, and clear them up at its end
    #[arg(long, value_name = "PATH")]
    leftovers: Option<PathBuf>,
}

struct Agent {
    config: AgentConfig,
    options: Options,
    gpus: gpu::Watch,
    log: Arc<log::Log>,
    report: Mutex<AgentReport>,
    contact: Mutex<idle::Contact>,
    order: watch::Sender<Order>,
    introduction: watch::Sender<Option<Introduction>>,
}

/// Copies this binary into a volume that the server's container shares.
pub fn install(destination: &Path) -> anyhow::Result<()> {
    fs::copy("/proc/self/exe", destination)
        .and_then(|_| fs::set_permissions(destination, fs::Permissions::from_mode(0o755)))
        .with_context(|| format!("cannot copy the agent to {}", destination.display()))
}

/// Returns the exit code.
pub async fn run(listen: Option<SocketAddr>, options: Options) -> anyhow::Result<u8> {
    let config: AgentConfig = control::own_config()?;
    process::become_subreaper().context("cannot become a subreaper")?;
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let agent = Arc::new(Agent::new(config, options));
    let routes = Router::new()
        .route("/status", get(status))
        .route("/start", post(async |State(agent): State<Arc<Agent>>| agent.obey(Order::Start)))
        // For the other agents of its replica, whose calls are no sign of a controller.
        .route("/alive", get(async || Json(true)))
        .route("/leader", post(introduce))
        .route("/clients", post(introduce_clients))
        .route("/stop", post(stop));
    control::serve(routes.with_state(agent.clone()), listen).await?;

    let terminated = async {
        let code = tokio::select! {
            _ = terminate.recv() => 0,
            _ = interrupt.recv() => 0,
            () = idle::wait(&agent) => {
                let failure = Failure::left_idle();
                agent.log.remark(&failure.message);
                agent.update(|report| _ = report.failure.get_or_insert(failure));
                Exit::LEFT_IDLE
            }
        };
        agent.obey(Order::Stop);
        code
    };
    Ok(tokio::join!(agent.supervise(), terminated).1)
}

#[derive(serde::Deserialize)]
struct StatusQuery {
    from: Option<Timestamp>,
    to: Option<Timestamp>,
}

async fn status(
    State(agent): State<Arc<Agent>>,
    Query(query): Query<StatusQuery>,
) -> Json<AgentReport> {
    agent.contact.lock().at = Instant::now();
    let mut report = agent.report.lock().clone();
    report.log_tail = agent.log.tail(log::KEPT_LINES);
    report.first_error = agent.log.errors.lock().cause().map(Into::into);
    report.replica.gpu_note = agent.gpus.note();
    if report.phase != AgentPhase::Ready {
        report.facts = Default::default();
    }
    report.readings = agent.gpus.readings();
    report.usage = query
        .from
        .zip(query.to)
        .and_then(|(from, to)| agent.gpus.usage(Window { from, to }, agent.config.replica));
    // Read after the usage, so that a window never arrives without a fault that was in it.
    if let Some(fault) = agent.gpus.fault() {
        let slot = if report.phase >= AgentPhase::Stopping {
            &mut report.stop_failure
        } else {
            &mut report.failure
        };
        *slot = Some(Failure::new(Reason::GpuFault, fault));
    }
    Json(report)
}

async fn introduce(State(agent): State<Arc<Agent>>, Json(introduction): Json<Introduction>) {
    agent.introduction.send_modify(|known| _ = known.get_or_insert(introduction));
    agent.update(|report| report.introduced = true);
}

async fn introduce_clients(State(agent): State<Arc<Agent>>, Json(clients): Json<Vec<Endpoint>>) {
    agent.contact.lock().clients = clients;
    agent.update(|report| report.wants_clients = false);
}

async fn stop(State(agent): State<Arc<Agent>>, Json(request): Json<StopRequest>) {
    agent.obey(if request.hurry { Order::Hurry } else { Order::Stop });
}

impl Agent {
    fn new(config: AgentConfig, options: Options) -> Self {
        let gpus = match &config.gpus {
            GpuSelection::Uuids(labels) | GpuSelection::Unwatched { labels, .. } => labels.clone(),
            GpuSelection::Cores(cores) => cores.iter().map(usize::to_string).collect(),
            GpuSelection::Visible(_) => Vec::new(),
        };
        let replica = Replica {
            index: config.replica,
            rank: config.member.map(|member| member.rank),
            port: config.port,
            gpus,
            ..Replica::default()
        };
        Self {
            gpus: gpu::Watch::start(&config.gpus),
            log: Arc::new(log::Log::new(server::secrets_of(&config))),
            report: Mutex::new(AgentReport {
                replica,
                wants_clients: true,
                ..AgentReport::default()
            }),
            contact: Mutex::new(idle::Contact { at: Instant::now(), clients: Vec::new() }),
            order: watch::Sender::new(Order::Wait),
            introduction: watch::Sender::new(None),
            config,
            options,
        }
    }

    fn obey(&self, order: Order) {
        self.order.send_if_modified(|current| {
            let further = order > *current;
            if further {
                *current = order;
            }
            further
        });
    }

    async fn ordered(&self, order: Order) {
        // The sender lives in `self`, so the channel cannot close.
        let _ = self.order.subscribe().wait_for(|current| *current >= order).await;
    }

    fn update(&self, change: impl FnOnce(&mut AgentReport)) {
        change(&mut self.report.lock());
    }

    async fn supervise(&self) {
        let mut started = None;
        tokio::select! {
            biased;
            () = self.ordered(Order::Stop) => {}
            failure = self.serve(&mut started) => {
                let (Ok(failure) | Err(failure)) = failure;
                self.update(|report| _ = report.failed_at.get_or_insert(Timestamp::now()));
                // A server often dies of a GPU's fault before our next reading shows it.
                self.gpus.fresh().await;
                let failure = match self.gpus.fault() {
                    Some(fault) => Failure { exit_code: failure.exit_code, log_tail: failure.log_tail, ..Failure::new(Reason::GpuFault, fault) },
                    None => failure,
                };
                self.log.remark(&failure.to_string());
                self.update(|report| report.failure = Some(failure));
            }
        }
        self.update(|report| report.phase = AgentPhase::Stopping);
        if let Some((server, baseline)) = started {
            stop::stop(self, &server, baseline).await;
            server.clear_leftovers().await;
            self.log.drain().await;
        }
        self.update(|report| (report.phase, report.waiting) = (AgentPhase::Stopped, None));
    }

    /// Runs the server, and returns only when something has gone wrong.
    async fn serve(
        &self,
        started: &mut Option<(Server, Option<gpu::Snapshot>)>,
    ) -> Result<Failure, Failure> {
        occupancy::await_free(self).await?;
        leader::join(self).await?;
        // On another thread, since a network volume can be slow to answer.
        let files = self.config.files.clone();
        let facts = tokio::task::spawn_blocking(move || inspect::server(&files)).await;
        let facts = facts.unwrap_or_default();
        self.update(|report| (report.phase, report.facts) = (AgentPhase::Ready, facts));
        self.ordered(Order::Start).await;
        // The other replicas may have kept us waiting for long.
        let baseline = occupancy::await_free(self).await?;
        health::check_port_is_free(self.config.port)?;
        let mut config = self.config.clone();
        let leader = self.introduction.borrow().as_ref().map(|known| known.leader.ip().to_string());
        config.variables.extend(leader.map(|address| (variables::LEADER.into(), address)));
        let variables = engine::variables(&server::variables_of(&config), &self.log.secrets);
        self.update(|report| report.engine.variables = variables);
        let server = Server::start(&config, &self.log, self.options.leftovers.as_deref())?;
        let (server, _) = started.insert((server, baseline));
        let follows = config.member.is_some_and(|member| member.rank > 0);
        // Only a leader serves, and its health speaks for the whole replica.
        self.update(|report| {
            report.phase = if follows { AgentPhase::Healthy } else { AgentPhase::Loading }
        });
        tokio::select! {
            biased;
            exit = server.exited() => {
                self.update(|report| report.failed_at = Some(Timestamp::now()));
                self.log.drain().await;
                let tail = self.log.tail(log::KEPT_LINES);
                Ok(exit.of_server(&self.log.errors.lock(), &tail))
            }
            failure = health::watch(self), if !follows => Ok(failure),
            failure = leader::follow(self), if follows => Ok(failure),
        }
    }
}

fn seconds(duration: Duration) -> f64 {
    (duration.as_secs_f64() * 1e3).round() / 1e3
}
