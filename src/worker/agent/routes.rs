//! The agent's control port.

use std::{sync::Arc, time::Instant};

use axum::{
    Json, Router,
    extract::{Query, State},
    routing::{get, post},
};
use jiff::Timestamp;

use super::state::{Agent, Instruction};
use crate::{
    api::status::Reason,
    protocol::{AgentPhase, AgentReport, LeaderInfo, StopRequest, Window},
    system::{control::Endpoint, log},
};

pub fn router(agent: Arc<Agent>) -> Router {
    Router::new()
        .route("/status", get(status))
        .route(
            "/start",
            post(async |State(agent): State<Arc<Agent>>| agent.instruct(Instruction::Start)),
        )
        // For the other agents of its replica, whose calls are no sign of a controller.
        .route("/alive", get(async || Json(true)))
        .route("/leader", post(set_leader))
        .route("/clients", post(set_clients))
        .route("/stop", post(stop))
        .with_state(agent)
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
    report.log_tail = agent.log.tail(log::TAIL_LINES);
    report.first_error = agent.log.errors.lock().cause().map(Into::into);
    report.replica.gpu_note = agent.gpus.note();
    if report.phase != AgentPhase::Ready {
        report.facts = Default::default();
    }
    report.readings = agent.gpus.readings();
    let window = query.from.zip(query.to).map(|(from, to)| Window { from, to });
    report.usage = window.and_then(|window| agent.gpus.usage(window, agent.config.replica));
    report.router_usage = window.and_then(|window| agent.cpu.as_ref()?.usage(window));
    // Read after the usage, so that a window never arrives without a fault that was in it.
    match agent.gpus.fault() {
        Some(fault) if report.phase < AgentPhase::Stopping => report.failure = Some(fault),
        // An error that only needs a new server no longer matters.
        Some(fault) if fault.reason == Reason::GpuFault => report.stop_failure = Some(fault),
        _ => {}
    }
    Json(report)
}

async fn set_leader(State(agent): State<Arc<Agent>>, Json(leader_info): Json<LeaderInfo>) {
    agent.leader_info.send_modify(|known| _ = known.get_or_insert(leader_info));
    agent.update(|report| report.introduced = true);
}

async fn set_clients(State(agent): State<Arc<Agent>>, Json(clients): Json<Vec<Endpoint>>) {
    agent.contact.lock().clients = clients;
    agent.update(|report| report.wants_clients = false);
}

async fn stop(State(agent): State<Arc<Agent>>, Json(request): Json<StopRequest>) {
    agent.instruct(if request.hurry { Instruction::StopAtOnce } else { Instruction::Stop });
}
