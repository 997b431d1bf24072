//! The client: sends the load, and keeps each result until the next job arrives.
//!
//! A job runs on a thread of its own, so that answering the controller never delays a timestamp.

mod clip;
mod connection;
mod job;
mod outcome;
mod prompts;
mod stream;
mod text;
mod video;

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

use crate::{
    control,
    protocol::{ClientConfig, ClientReport, Job, JobReport, JobState, Start},
};

struct Client {
    config: Arc<ClientConfig>,
    current: Mutex<Option<Current>>,
}

struct Current {
    report: Arc<Mutex<JobReport>>,
    start: Option<oneshot::Sender<Timestamp>>,
}

pub async fn run(listen: Option<SocketAddr>) -> anyhow::Result<()> {
    let client = Client { config: Arc::new(control::own_config()?), current: Mutex::default() };
    let mut terminate = signal(SignalKind::terminate())?;
    let routes = Router::new()
        .route("/status", get(status))
        .route("/job", post(prepare))
        .route("/start", post(start));
    control::serve(routes.with_state(Arc::new(client)), listen).await?;
    // Exiting closes every connection, which the servers wait for before they stop.
    terminate.recv().await;
    Ok(())
}

async fn status(State(client): State<Arc<Client>>) -> Json<ClientReport> {
    Json(ClientReport {
        job: client.current.lock().as_ref().map(|current| current.report.lock().clone()),
    })
}

async fn prepare(State(client): State<Arc<Client>>, Json(job): Json<Job>) -> StatusCode {
    let mut current = client.current.lock();
    match current.as_ref().map(|current| current.report.lock().clone()) {
        Some(report) if report.id >= job.id => return StatusCode::OK,
        Some(JobReport {
            state: JobState::Preparing | JobState::Prepared | JobState::Running,
            ..
        }) => return StatusCode::CONFLICT,
        _ => {}
    }
    let report = Arc::new(Mutex::new(JobReport {
        id: job.id,
        state: JobState::Preparing,
        finished: 0,
        failing: Vec::new(),
    }));
    let (start, started) = oneshot::channel();
    *current = Some(Current { report: report.clone(), start: Some(start) });
    let config = client.config.clone();
    std::thread::spawn(move || {
        let state = job::run(&config, &job, &report, started);
        report.lock().state = state;
    });
    StatusCode::OK
}

async fn start(State(client): State<Arc<Client>>, Json(start): Json<Start>) {
    let mut current = client.current.lock();
    let matching = current.as_mut().filter(|current| current.report.lock().id == start.id);
    // A job that has failed no longer listens.
    let _ = matching.and_then(|current| current.start.take()).map(|sender| sender.send(start.at));
}
