//! The operator's own Prometheus metrics.

use prometheus::{Histogram, HistogramOpts, IntCounter, IntGauge, Registry, core::Collector};

pub struct OperatorMetrics {
    pub reconciles: IntCounter,
    pub errors: IntCounter,
    pub durations: Histogram,
    pub watch_errors: IntCounter,
    pub leader: IntGauge,
    pub crds_outdated: IntGauge,
}

impl OperatorMetrics {
    pub fn register(registry: &Registry) -> prometheus::Result<Self> {
        let durations = HistogramOpts::new(
            "gpusweep_operator_reconcile_duration_seconds",
            "How long a pass over a sweep took.",
        );
        let buckets = vec![0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0];
        let metrics = Self {
            reconciles: IntCounter::new(
                "gpusweep_operator_reconciles_total",
                "Passes over a sweep.",
            )?,
            errors: IntCounter::new(
                "gpusweep_operator_reconcile_errors_total",
                "Passes over a sweep that ended in an error.",
            )?,
            durations: Histogram::with_opts(durations.buckets(buckets))?,
            watch_errors: IntCounter::new(
                "gpusweep_operator_watch_errors_total",
                "Watches of sweeps, trials or pods that failed.",
            )?,
            leader: IntGauge::new(
                "gpusweep_operator_leader",
                "1 while this operator is the one that runs sweeps.",
            )?,
            crds_outdated: IntGauge::new(
                "gpusweep_operator_crds_outdated",
                "1 while the leader finds the installed CRDs older than it needs.",
            )?,
        };
        let all: [Box<dyn Collector>; 6] = [
            Box::new(metrics.reconciles.clone()),
            Box::new(metrics.errors.clone()),
            Box::new(metrics.durations.clone()),
            Box::new(metrics.watch_errors.clone()),
            Box::new(metrics.leader.clone()),
            Box::new(metrics.crds_outdated.clone()),
        ];
        all.into_iter().try_for_each(|metric| registry.register(metric))?;
        Ok(metrics)
    }
}
