//! Sweeps as Prometheus metrics, for the operator and `gpusweep run` alike.
//!
//! A back end updates its sweep's `SweepMetrics` after each pass, and each scrape renders the page from
//! those. No series is stored, so none can outlive its sweep or be missing after a restart.

mod answers;
mod classes;
mod layouts;
mod live;
mod page;
mod points;
mod process;
mod quality;
mod sweeps;
#[cfg(test)]
mod tests;
mod tuning;
mod turns;

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{Arc, Weak},
};

use anyhow::Context;
use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::get,
};
use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus::{Registry, TextEncoder};
use sweeps::Snapshot;
use tokio::sync::{Semaphore, watch};

use crate::{
    api::status::{SweepStatus, Trials},
    controller::Worker,
    plan::Plan,
};

/// About 1,000 points.
pub const DEFAULT_SERIES: usize = 50_000;

/// A namespace and a name.
type SweepKey = (String, String);

pub struct Exporter {
    /// For the program's own health.
    pub registry: Registry,
    max_series: usize,
    sweeps: Mutex<BTreeMap<SweepKey, Weak<Mutex<Snapshot>>>>,
    /// One page is rendered at a time, however many ask.
    render_permit: Arc<Semaphore>,
    scrapes: watch::Sender<u64>,
}

/// One sweep's metrics. Its series disappear when this is dropped.
pub struct SweepMetrics(Arc<Mutex<Snapshot>>);

impl Exporter {
    pub fn new(max_series: usize) -> Arc<Self> {
        Arc::new(Self {
            registry: Registry::new(),
            max_series,
            sweeps: Mutex::default(),
            render_permit: Arc::new(Semaphore::new(1)),
            scrapes: watch::Sender::new(0),
        })
    }

    /// Serves `/metrics` and `/healthz` in the background, and returns the address that it got.
    pub async fn serve(self: &Arc<Self>, address: SocketAddr) -> anyhow::Result<SocketAddr> {
        let routes = Router::new()
            .route("/metrics", get(scrape))
            .route("/healthz", get(async || "ok"))
            .with_state(self.clone());
        let listener = tokio::net::TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot serve metrics on {address}"))?;
        let address = listener.local_addr()?;
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(address)
    }

    /// Replaces an earlier sweep of the same name. Nothing is exported before its first `show`.
    pub fn register(&self, namespace: &str, sweep: &str, created: Timestamp) -> SweepMetrics {
        let snapshot = Arc::new(Mutex::new(Snapshot::new(namespace, sweep, created)));
        let mut sweeps = self.sweeps.lock();
        sweeps.retain(|_, snapshot| snapshot.strong_count() > 0);
        sweeps.insert((namespace.into(), sweep.into()), Arc::downgrade(&snapshot));
        SweepMetrics(snapshot)
    }

    pub fn was_scraped(&self) -> bool {
        *self.scrapes.borrow() > 0
    }

    /// Waits until a scrape has begun to render what is shown now.
    pub async fn next_scrape(&self) {
        // The sender lives in `self`, so the channel cannot close.
        let _ = self.scrapes.subscribe().changed().await;
        drop(self.render_permit.acquire().await);
    }

    fn render(&self) -> String {
        let sweeps: Vec<_> = self.sweeps.lock().values().filter_map(Weak::upgrade).collect();
        let snapshots: Vec<_> = sweeps.iter().map(|snapshot| snapshot.lock().clone()).collect();
        let mut page = sweeps::page(&snapshots, self.max_series);
        process::write(&mut page);
        page.text() + &TextEncoder.encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}

/// A large page takes a while, and the one thread that drives sweeps must not wait for it.
async fn scrape(State(exporter): State<Arc<Exporter>>) -> Result<impl IntoResponse, StatusCode> {
    let render_permit = exporter.render_permit.clone().acquire_owned().await;
    exporter.scrapes.send_modify(|count| *count += 1);
    let rendered = tokio::task::spawn_blocking(move || {
        let _render_permit = render_permit;
        exporter.render()
    });
    let text = rendered.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

impl SweepMetrics {
    /// `workers` are those of the latest pass.
    pub fn show(
        &self,
        plan: Option<&Plan>,
        trials: &Trials,
        workers: &[Worker],
        status: &SweepStatus,
    ) {
        self.0.lock().update(plan, trials, workers, status, Timestamp::now());
    }
}
