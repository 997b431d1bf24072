//! What keeps exported pods serving: probes, draining, and a disruption budget.
//!
//! Whatever the user's template sets is left as it is.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::{
        Container, HTTPGetAction, LifecycleHandler, PodSpec, Probe, SleepAction, TCPSocketAction,
    },
    apimachinery::pkg::util::intstr::IntOrString,
};
use serde_json::{Value, json};

use crate::{api::status::ServerRole, protocol::AgentConfig};

const PROBE_PERIOD_SECONDS: u16 = 5;
/// What a server has for stopping, once it has drained.
const STOP_SECONDS: i64 = 30;

/// `start` is how long the container may take to become healthy.
pub(super) fn add_probes(container: &mut Container, config: &AgentConfig, start: Duration) {
    let port = IntOrString::Int(config.port.into());
    let health = Probe {
        http_get: Some(HTTPGetAction {
            path: Some(config.health_path.clone()),
            port: port.clone(),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(PROBE_PERIOD_SECONDS.into()),
        // A busy engine is slow to answer, and taking it out would load the others more.
        timeout_seconds: Some(5),
        ..Probe::default()
    };
    let tries = start.as_secs().div_ceil(PROBE_PERIOD_SECONDS.into()).max(1);
    let failure_threshold = Some(i32::try_from(tries).unwrap_or(i32::MAX));
    container.startup_probe.get_or_insert(Probe { failure_threshold, ..health.clone() });
    // A restart loads the model again, so it takes two minutes of failures.
    let mut liveness = Probe {
        period_seconds: Some(20),
        timeout_seconds: Some(15),
        failure_threshold: Some(6),
        ..health.clone()
    };
    // A router's health route can fail for its replicas, which restarting it would not help.
    if config.role == ServerRole::Router {
        (liveness.http_get, liveness.tcp_socket) =
            (None, Some(TCPSocketAction { host: None, port }));
    }
    container.liveness_probe.get_or_insert(liveness);
    container.readiness_probe.get_or_insert(health);
}

/// Delays SIGTERM, on which some engines drop their open requests. The kubelet does the waiting,
/// so the image needs no `sleep`.
pub(super) fn add_draining(spec: &mut PodSpec, container: &mut Container, drain: Duration) {
    let wanted = i64::try_from(drain.as_secs()).unwrap_or(i64::MAX);
    let grace =
        spec.termination_grace_period_seconds.get_or_insert(wanted.saturating_add(STOP_SECONDS));
    // The API server refuses a wait that is longer than the grace period, or zero.
    let seconds = wanted.min(grace.saturating_sub(STOP_SECONDS).max(*grace / 2));
    if seconds > 0 {
        let wait = LifecycleHandler { sleep: Some(SleepAction { seconds }), ..<_>::default() };
        container.lifecycle.get_or_insert_default().pre_stop.get_or_insert(wait);
    }
}

/// Lets a node drain take one pod of these workloads at a time.
pub(super) fn disruption_budget(name: &str, workloads: &[String]) -> Value {
    let selected =
        json!({"key": "app.kubernetes.io/instance", "operator": "In", "values": workloads});
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "labels": {"app.kubernetes.io/instance": name}},
        "spec": {
            "maxUnavailable": 1,
            "selector": {"matchExpressions": [selected]},
            // Otherwise a pod that cannot start would hold up its node's drain for ever.
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
        },
    })
}
