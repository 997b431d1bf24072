//! `gpusweep simulate-router`: one port in front of several servers, or of a prefill and a decode side.

mod options;
mod policy;
mod proxy;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::Context;
use axum::{
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{StatusCode, request::Parts},
    response::Response,
    routing::get,
};
pub use options::RouterOptions;
use policy::Pool;
use proxy::Proxy;

use super::{
    error::ApiError,
    faults::{Faults, Kind, Subject},
    lifecycle,
    log::log_line,
};
use crate::system::control::direct_http;

const PROBE_INTERVAL: Duration = Duration::from_millis(100);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// Real engines close a connection that has been idle for 5 s, which would fail a request on it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

struct Router {
    proxy: Proxy,
    faults: Faults,
    has_reached_workers: AtomicBool,
}

pub async fn run(options: RouterOptions) -> anyhow::Result<()> {
    let faults = Faults::select(&options.fault, Subject { role: "router", rank: 0, tp: 0 });
    let signalled = lifecycle::stop_signal(&faults)?;
    let listener = lifecycle::listen("router", &options.host, options.port).await?;
    faults.inject_while_loading();
    let pool = |urls| Pool::new(urls, options.policy);
    let http = direct_http()
        .pool_idle_timeout(IDLE_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
    let proxy = Proxy {
        http: http.build()?,
        first: pool(&options.workers).or(pool(&options.prefill)).context("no worker is named")?,
        decode: pool(&options.decode),
    };
    let router = Arc::new(Router { proxy, faults, has_reached_workers: AtomicBool::new(false) });
    tokio::spawn(reach_workers(router.clone()));

    let health = async |State(router): State<Arc<Router>>| {
        router.faults.health(router.has_reached_workers.load(Relaxed)).await
    };
    let routes = axum::Router::new()
        .route("/health", get(health))
        // One worker's metrics would pass for those of all.
        .route("/metrics", get(StatusCode::NOT_FOUND))
        .fallback(forward)
        .layer(DefaultBodyLimit::max(64 << 20))
        .with_state(router);
    Ok(axum::serve(listener, routes).with_graceful_shutdown(signalled).await?)
}

async fn reach_workers(router: Arc<Router>) {
    let proxy = &router.proxy;
    for worker in [&proxy.first].into_iter().chain(&proxy.decode).flat_map(|pool| &pool.workers) {
        log_line(&format!("waiting for {}", worker.url));
        let probe = || proxy.http.get(format!("{}/health", worker.url)).timeout(PROBE_TIMEOUT);
        // A custom server may have no such route, so only a server's error means that it is not ready.
        while !probe().send().await.is_ok_and(|reply| !reply.status().is_server_error()) {
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    }
    router.has_reached_workers.store(true, Relaxed);
    log_line("reached every worker");
}

async fn forward(
    State(router): State<Arc<Router>>,
    head: Parts,
    body: Bytes,
) -> Result<Response, ApiError> {
    if proxy::is_inference(&head) {
        router.faults.count_request();
        router.faults.hang_if_due().await;
        if router.faults.is_past(Kind::UnhealthyAfter) {
            return Err(ApiError::unavailable());
        }
        let burn = Duration::from_millis(router.faults.value(Kind::BurnCpu).unwrap_or(0));
        let started = Instant::now();
        while started.elapsed() < burn {
            std::hint::spin_loop();
        }
    }
    router.proxy.pass(&head, body).await
}
