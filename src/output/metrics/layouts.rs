//! A trial's shape, and how busy its sides and its router were. Pure.

use super::page::{Labels, Page};
use crate::api::status::{Layout, Point, rounded};

pub fn write_shape(page: &mut Page, trial: &Labels, layout: &Layout) {
    let router = layout.router.as_ref().map(ToString::to_string).unwrap_or_default();
    for group in layout.topology().groups() {
        let sizes = [("tp", group.tp), ("pp", group.pp), ("dp", group.dp), ("ep", group.ep_size())];
        let labels = trial.with("role", group.role).with("router", &router);
        page.add(
            ("gpusweep_trial_replicas", "The replicas of each role, with their sizes as labels."),
            &sizes.into_iter().fold(labels, |labels, (name, size)| labels.with(name, size)),
            f64::from(group.replicas),
        );
    }
}

pub fn write_point(page: &mut Page, labels: &Labels, point: &Point) {
    for side in &point.sides {
        let limited = point.limited_by.as_ref().is_some_and(|own| own.role == side.role);
        for (metric, value) in [
            (
                ("gpusweep_point_side_busy_ratio", "The share of the time with a request running."),
                side.busy_share,
            ),
            (
                ("gpusweep_point_side_gpu_utilization_ratio", "The mean over the side's GPUs."),
                side.gpu_utilization_percent.map(|percent| rounded(percent / 100.0)),
            ),
            (
                ("gpusweep_point_side_latency_seconds", "The mean time of a request on this side."),
                side.latency_ms.map(|ms| rounded(ms / 1e3)),
            ),
            (
                ("gpusweep_point_side_waiting_requests", "The mean queue of one replica."),
                side.queue_depth,
            ),
            (
                ("gpusweep_point_side_limited", "1 if this side limited the point, else 0."),
                Some(f64::from(limited)),
            ),
        ] {
            page.add(metric, &labels.with("role", side.role), value);
        }
    }
    page.add(
        ("gpusweep_point_router_cores", "The CPU cores that the router used."),
        labels,
        point.router.map(|usage| usage.cores),
    );
    page.add(
        (
            "gpusweep_point_router_busiest_thread_ratio",
            "The share of the time in which the router's busiest thread ran or waited for a core.",
        ),
        labels,
        point.router.map(|usage| usage.busiest_thread),
    );
}
