//! `gpusweep simulate`: a small model of an inference server, for trying things out and for tests.
//!
//! It loads, batches, queues and stops as real engines do, but computes nothing. Every reply has a
//! header that marks it, so its figures are labelled however it was started.

mod batcher;
mod engine;
mod error;
mod faults;
mod gpu_hold;
mod log;
mod multi_node;
mod options;
mod request_body;
mod routes;
mod stages;
mod text;
mod video;
mod video_jobs;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Instant,
};

use anyhow::Context;
use axum::serve::ListenerExt;
use engine::Engine;
use faults::{Faults, Kind};
use log::log_line;
pub use options::Options;
use tokio::signal::unix::{SignalKind, signal};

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
    log_line(&format!("simulated engine listening on {}", listener.local_addr()?));

    let faults = Faults::select(&options.fault, rank, options.tp);
    options.speed /= faults.value(Kind::Slow).unwrap_or(1).max(1) as f64;
    let gpu_hold = Arc::new(gpu_hold::GpuHold::open(options.gpu_ledger.as_deref())?);
    let engine = Arc::new(Engine {
        faults,
        started: Instant::now(),
        batcher: batcher::Batcher::start(&options, gpu_hold.clone()),
        video_jobs: video_jobs::VideoJobs::default(),
        stages: stages::Stages::default(),
        requests: AtomicU64::new(0),
        stopping: AtomicBool::new(false),
        gpu_hold,
        options,
    });
    tokio::spawn(load(engine.clone()));

    let (handles_interrupt, handles_terminate) =
        (!engine.faults.has(Kind::IgnoreSigint), !engine.faults.has(Kind::IgnoreSigterm));
    let stop_time = engine.options.scaled(engine.options.stop_time.0);
    let stopping = engine.clone();
    let signalled = async move {
        tokio::select! {
            _ = interrupt.recv(), if handles_interrupt => {}
            _ = terminate.recv(), if handles_terminate => {}
            () = std::future::pending() => {}
        }
        stopping.stopping.store(true, Ordering::Relaxed);
        log_line("shutting down once open requests have ended");
        tokio::time::sleep(stop_time).await;
    };
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    if engine.options.node_rank > 0 {
        return tokio::select! { ended = multi_node::follow(engine) => ended, () = signalled => Ok(()) };
    }
    tokio::select! {
        served = axum::serve(listener, routes::router(engine.clone())).with_graceful_shutdown(signalled) => Ok(served?),
        Err(error) = multi_node::lead(engine.clone()) => Err(error),
    }
}

async fn load(engine: Arc<Engine>) {
    for shard in 1..=4 {
        log_line(&format!("loading shard {shard}/4"));
        tokio::time::sleep(engine.load_time() / 4).await;
        if shard == 2 {
            engine.faults.inject_while_loading();
        }
    }
    log_line("model loaded");
}
