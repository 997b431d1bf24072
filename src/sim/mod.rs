//! `gpusweep simulate`: a small model of an inference server, for trying things out and for tests.
//!
//! It loads, batches, queues and stops as real engines do, but computes nothing. Every reply has a
//! header that marks it, so its figures are labelled however it was started.

mod answers;
mod batcher;
mod compile;
mod costs;
mod embeddings;
mod engine;
mod error;
mod faults;
mod gpu_hold;
mod kv_transfer;
mod lifecycle;
mod log;
mod metrics;
mod multi_node;
mod options;
mod prefix_cache;
mod prompt;
mod rank;
mod request_body;
pub mod router;
mod routes;
mod stages;
mod text;
mod video;
mod video_jobs;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use engine::Engine;
use faults::{Faults, Kind, Subject};
use log::log_line;
pub use options::Options;

pub async fn run(mut options: Options) -> anyhow::Result<()> {
    let (rank, nodes) = (options.node_rank, options.nodes);
    anyhow::ensure!(
        rank < nodes,
        "--node-rank is {rank}, but must be below --nodes, which is {nodes}"
    );
    let subject = Subject { role: options.role.name(), rank, tp: options.tp };
    let faults = Faults::select(&options.fault, subject);
    let signal = lifecycle::stop_signal(&faults)?;
    let listener = lifecycle::listen("engine", &options.host, options.port).await?;

    options.load_time.0 = options.load_time.0.saturating_add(compile::time(&options)?);
    options.speed /= faults.value(Kind::Slow).unwrap_or(1).max(1) as f64;
    let gpu_hold = Arc::new(gpu_hold::GpuHold::open(&options)?);
    let engine = Arc::new(Engine {
        faults,
        answers: answers::Answers::read(&options)?,
        started: Instant::now(),
        batcher: batcher::Batcher::start(&options, gpu_hold.clone()),
        video_jobs: video_jobs::VideoJobs::default(),
        stages: stages::Stages::default(),
        stopping: AtomicBool::new(false),
        gpu_hold,
        options,
    });
    tokio::spawn(load(engine.clone()));

    let stop_time = engine.options.scaled(engine.options.stop_time.0);
    let stopping = engine.clone();
    let signalled = async move {
        signal.await;
        stopping.stopping.store(true, Ordering::Relaxed);
        tokio::time::sleep(stop_time).await;
    };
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
