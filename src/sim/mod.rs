//! `gpusweep simulate`: a small model of an inference server, for trying things out and for tests.
//!
//! It loads, batches, queues and stops as real engines do, but computes nothing. Every reply has a
//! header that marks it, so its figures are labelled however it was started.

mod batcher;
mod faults;
mod intake;
mod ledger;
mod options;
mod stages;
mod text;
mod video;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Context;
use axum::{
    Json, Router,
    extract::State,
    http::{HeaderValue, StatusCode},
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
    serve::ListenerExt,
};
use faults::{Faults, Kind};
pub use options::Options;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::protocol::SIMULATED_HEADER;

struct Engine {
    options: Options,
    faults: Faults,
    started: Instant,
    ledger: Arc<ledger::Ledger>,
    batcher: batcher::Batcher,
    studio: video::Studio,
    stages: stages::Stages,
    requests: AtomicU64,
    stopping: AtomicBool,
}

type Shared = State<Arc<Engine>>;

pub async fn run(mut options: Options) -> anyhow::Result<()> {
    let (rank, nodes) = (options.node_rank, options.nodes);
    anyhow::ensure!(
        rank < nodes,
        "--node-rank is {rank}, but must be below --nodes, which is {nodes}"
    );
    crate::system::process::raise_open_file_limit();
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let address = (options.host.as_str(), options.port);
    let listener = tokio::net::TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {}:{}", address.0, address.1))?;
    // A deep accept queue, as real servers have, for clients that open thousands of connections.
    rustix::net::listen(&listener, 65535)?;
    say(&format!("simulated engine listening on {}", listener.local_addr()?));

    let faults = Faults::select(&options);
    options.speed /= faults.value(Kind::Slow).unwrap_or(1).max(1) as f64;
    let ledger = Arc::new(ledger::Ledger::open(options.gpu_ledger.as_deref())?);
    let engine = Arc::new(Engine {
        faults,
        started: Instant::now(),
        batcher: batcher::Batcher::start(&options, ledger.clone()),
        studio: video::Studio::default(),
        stages: stages::Stages::default(),
        requests: AtomicU64::new(0),
        stopping: AtomicBool::new(false),
        ledger,
        options,
    });
    tokio::spawn(load(engine.clone()));

    let (heeds_interrupt, heeds_terminate) =
        (!engine.faults.has(Kind::IgnoreSigint), !engine.faults.has(Kind::IgnoreSigterm));
    let stop_time = engine.options.scaled(engine.options.stop_time.0);
    let stopping = engine.clone();
    let signalled = async move {
        tokio::select! {
            _ = interrupt.recv(), if heeds_interrupt => {}
            _ = terminate.recv(), if heeds_terminate => {}
            () = std::future::pending() => {}
        }
        stopping.stopping.store(true, Ordering::Relaxed);
        say("shutting down once open requests have ended");
        tokio::time::sleep(stop_time).await;
    };
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    if engine.options.node_rank > 0 {
        return tokio::select! { ended = stages::follow(engine) => ended, () = signalled => Ok(()) };
    }
    tokio::select! {
        served = axum::serve(listener, routes(engine.clone())).with_graceful_shutdown(signalled) => Ok(served?),
        Err(error) = stages::lead(engine.clone()) => Err(error),
    }
}

fn routes(engine: Arc<Engine>) -> Router {
    let mark = async |mut response: Response| {
        response.headers_mut().insert(SIMULATED_HEADER, HeaderValue::from_static("true"));
        response
    };
    let models = async |State(engine): Shared| {
        Json(json!({"object": "list", "data": [{"id": engine.model(), "object": "model"}]}))
    };
    Router::new()
        .route("/health", get(health))
        .route("/metrics", get(text::metrics))
        .route("/tokenize", post(text::tokenize))
        .route("/v1/models", get(models))
        .route("/v1/images/generations", post(video::image))
        .route("/v1/images/edits", post(video::image))
        .route("/v1/chat/completions", post(text::chat))
        .route("/v1/completions", post(text::completions))
        .route("/v1/videos", post(video::submit))
        .route("/v1/videos/{id}", get(video::poll))
        .route("/v1/videos/{id}/content", get(video::content))
        .layer(axum::extract::DefaultBodyLimit::max(64 << 20))
        .layer(middleware::map_response(mark))
        .with_state(engine)
}

/// Unlike `println!`, survives a closed pipe.
fn say(line: &str) {
    use std::io::Write;
    let _ = writeln!(std::io::stdout(), "{line}");
}

async fn load(engine: Arc<Engine>) {
    for shard in 1..=4 {
        say(&format!("loading shard {shard}/4"));
        tokio::time::sleep(engine.load_time() / 4).await;
        if shard == 2 {
            engine.faults.strike_while_loading();
        }
    }
    say("model loaded");
}

async fn health(State(engine): Shared) -> Response {
    if let Some(millis) = engine.faults.value(Kind::SlowHealth) {
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
    let healthy = (engine.is_loaded() || engine.faults.has(Kind::EarlyHealth))
        && !engine.faults.has(Kind::NeverHealthy);
    if healthy && !engine.is_past(Kind::UnhealthyAfter) {
        StatusCode::OK.into_response()
    } else {
        Refusal::unavailable().into_response()
    }
}

struct Refusal(StatusCode, String);

impl Refusal {
    fn invalid(error: impl ToString) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, error.to_string())
    }

    fn unavailable() -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, "the engine is not ready".into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": {"message": self.1, "code": self.0.as_u16()}})))
            .into_response()
    }
}

impl Engine {
    fn model(&self) -> &str {
        self.options.served_model_name.as_deref().unwrap_or("simulated")
    }

    fn load_time(&self) -> Duration {
        self.options.scaled(self.options.load_time.0)
    }

    fn is_loaded(&self) -> bool {
        self.started.elapsed() >= self.load_time() && self.stages.have_joined()
    }

    /// Whether more requests have come than the fault's value.
    fn is_past(&self, kind: Kind) -> bool {
        self.faults.value(kind).is_some_and(|limit| self.requests.load(Ordering::Relaxed) > limit)
    }

    fn count_request(&self) -> u64 {
        let number = self.requests.fetch_add(1, Ordering::Relaxed) + 1;
        if self.is_past(Kind::ExitAfter) {
            faults::crash("simulated crash while serving", 1);
        }
        number
    }

    async fn hang_if_due(&self) {
        if self.is_past(Kind::HangAfter) {
            std::future::pending::<()>().await;
        }
    }

    /// Takes a request for `model`, and returns its number, from 1.
    async fn admit(&self, model: Option<&str>) -> Result<u64, Refusal> {
        if !self.is_loaded() {
            return Err(Refusal::unavailable());
        }
        if let Some(model) =
            model.filter(|model| self.options.served_model_name.is_some() && *model != self.model())
        {
            return Err(Refusal(
                StatusCode::NOT_FOUND,
                format!("The model `{model}` does not exist."),
            ));
        }
        let number = self.count_request();
        self.stages.pass(number).await;
        self.hang_if_due().await;
        if self.is_past(Kind::UnhealthyAfter) { Err(Refusal::unavailable()) } else { Ok(number) }
    }
}
