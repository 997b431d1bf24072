//! The client: sends the load, and keeps each result until the next job arrives.
//!
//! A job runs on a thread of its own, so that answering the controller never delays a timestamp.

mod api;
mod command;
mod connection;
mod digests;
mod engine_metrics;
mod formats;
mod job;
mod lane;
mod outcome;
mod program;
mod prompts;
mod quality;
mod questions;
mod random;
mod records;
mod schedule;
mod session;
mod steady;
mod tally;
mod word_count;

use std::{
    net::SocketAddr,
    sync::{Arc, OnceLock},
};

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
pub use job::Running;
use parking_lot::Mutex;
pub use prompts::{Arrivals, Dataset, FileSummary, Lengths, summarize, survey};
pub use questions::Sample;
pub use session::Session;
use tokio::signal::unix::{SignalKind, signal};
#[cfg(test)]
pub use {
    prompts::{Outline, synthetic_lengths},
    schedule::{Item, Schedule},
    steady::{Marks, progress},
};

use crate::{
    protocol::{ClientReport, CutRequest, Job, JobState, PromptFacts, Start},
    system::{control, process},
};

struct Client {
    session: Arc<Session>,
    current: Mutex<Option<Running>>,
    prompts: Arc<OnceLock<Vec<PromptFacts>>>,
}

pub async fn run(listen: Option<SocketAddr>) -> anyhow::Result<()> {
    let session = Arc::new(Session::new(control::own_config()?));
    session.config.records.as_deref().into_iter().for_each(records::Records::clear);
    // Files are read before the model loads, so that a bad one costs no GPU time.
    let prompts = Arc::new(OnceLock::new());
    let (loading, surveyed) = (session.clone(), prompts.clone());
    std::thread::spawn(move || surveyed.set(loading.survey()));
    process::become_subreaper()?;
    let mut terminate = signal(SignalKind::terminate())?;
    let routes = Router::new()
        .route("/status", get(status))
        .route("/job", post(prepare))
        .route("/start", post(start))
        .route("/cut", post(cut));
    control::serve(
        routes.with_state(Arc::new(Client { session, current: Mutex::default(), prompts })),
        listen,
    )
    .await?;
    // Exiting closes every connection, which the servers wait for before they stop.
    terminate.recv().await;
    process::kill_descendants(process::own_pid());
    Ok(())
}

async fn status(State(client): State<Arc<Client>>) -> Json<ClientReport> {
    // Before the failure, so that a file that could not be read is never reported as read well.
    let prompts = client.prompts.get();
    let (session, mut job) = (&client.session, client.current.lock().as_ref().map(Running::report));
    // A failure may quote a file, a command or the server.
    if let Some(JobState::Failed(failure)) = job.as_mut().map(|job| &mut job.state) {
        *failure = session.secrets.redact_messages(failure.clone());
    }
    let failure = session.known_failure().map(|failure| session.secrets.redact_messages(failure));
    Json(ClientReport {
        failure,
        digests: session.known_digests(),
        quality_settings: session.config.quality.as_ref().map(|share| share.settings.clone()),
        is_reading: prompts.is_none(),
        prompts: prompts.filter(|_| job.is_none()).cloned().unwrap_or_default(),
        job,
    })
}

async fn prepare(State(client): State<Arc<Client>>, Json(job): Json<Job>) -> StatusCode {
    let mut current = client.current.lock();
    match current.as_ref().map(Running::report) {
        Some(report) if report.id >= job.id => {}
        Some(report) if !report.state.has_ended() => return StatusCode::CONFLICT,
        _ => *current = Some(Running::prepare(client.session.clone(), job)),
    }
    StatusCode::OK
}

async fn start(State(client): State<Arc<Client>>, Json(start): Json<Start>) {
    if let Some(current) =
        client.current.lock().as_mut().filter(|current| current.report().id == start.id)
    {
        current.start(start.at);
    }
}

async fn cut(State(client): State<Arc<Client>>, Json(order): Json<CutRequest>) {
    client.current.lock().iter().for_each(|current| current.cut(&order));
}
