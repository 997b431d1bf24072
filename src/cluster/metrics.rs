//! The operator's own health, for Prometheus and the kubelet.

use std::net::SocketAddr;

use anyhow::Context;
use axum::{Router, http::header, routing::get};
use prometheus::{IntCounter, IntGauge, Registry, TextEncoder};

pub struct Metrics {
    pub reconciles: IntCounter,
    pub errors: IntCounter,
    pub leader: IntGauge,
}

impl Metrics {
    /// Serves `/metrics` and `/healthz` in the background.
    pub async fn serve(address: SocketAddr) -> anyhow::Result<Self> {
        let metrics = Self {
            reconciles: IntCounter::new(
                "gpusweep_operator_reconciles_total",
                "Passes over a sweep.",
            )?,
            errors: IntCounter::new(
                "gpusweep_operator_reconcile_errors_total",
                "Passes over a sweep that ended in an error.",
            )?,
            leader: IntGauge::new(
                "gpusweep_operator_leader",
                "1 while this operator is the one that runs sweeps.",
            )?,
        };
        let registry = Registry::new();
        registry.register(Box::new(metrics.reconciles.clone()))?;
        registry.register(Box::new(metrics.errors.clone()))?;
        registry.register(Box::new(metrics.leader.clone()))?;
        let scrape = async move || {
            (
                [(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)],
                TextEncoder.encode_to_string(&registry.gather()).unwrap_or_default(),
            )
        };
        let routes =
            Router::new().route("/metrics", get(scrape)).route("/healthz", get(async || "ok"));
        let listener = tokio::net::TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(metrics)
    }
}
