//! Probes the server's health, and makes sure that what answers is our server.

use std::{
    net::TcpListener,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    caches::{Caches, Warmth},
    state::{Agent, seconds},
    version,
};
use crate::{
    api::status::{Failure, Reason, ServerRole, shorten},
    protocol::{AgentPhase, SIMULATED_HEADER, WorkerCount},
    system::{control, network, process},
};

/// Some engines take 20 s to answer under load.
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
/// A server that is still healthy this long after an error has survived it.
const SURVIVED_AFTER: Duration = Duration::from_secs(10);
/// A call to a network volume may never return.
const WARMTH_TIMEOUT: Duration = Duration::from_secs(5);

pub fn check_port_is_free(port: u16) -> Result<(), Failure> {
    match TcpListener::bind((network::every_address(), port)) {
        Err(error) if error.kind() == std::io::ErrorKind::AddrInUse => Err(port_in_use(port)),
        _ => Ok(()),
    }
}

fn port_in_use(port: u16) -> Failure {
    let holder =
        process::listeners(port).first().map(|pid| format!(" (PID {pid})")).unwrap_or_default();
    Failure::new(Reason::PortInUse, format!("another process{holder} holds port {port}"))
}

/// Another server may have taken the port while ours was loading.
fn another_process_listens(port: u16) -> bool {
    let ours = process::descendants(process::own_pid(), &process::all());
    let listeners = process::listeners(port);
    !listeners.is_empty()
        && !listeners.iter().any(|pid| ours.iter().any(|process| process.pid == *pid))
}

async fn bad_answer(response: reqwest::Response, workers: Option<&WorkerCount>) -> Option<String> {
    if !response.status().is_success() {
        return Some(format!("HTTP {}", response.status()));
    }
    let WorkerCount { field, expected } = workers?;
    let healthy = response.json::<serde_json::Value>().await.ok()?[field].as_u64()?;
    (healthy < (*expected).into()).then(|| format!("only {healthy} of {expected} replicas"))
}

/// Returns only if the server cannot be used.
pub async fn watch(agent: &Agent, caches: Arc<Caches>) -> Failure {
    let started = Instant::now();
    let (port, path) = (agent.config.port, &agent.config.health_path);
    // No kept connection: it could delay a graceful stop.
    let http = match control::direct_http().timeout(PROBE_TIMEOUT).pool_max_idle_per_host(0).build()
    {
        Ok(http) => http,
        Err(error) => {
            return Failure::new(Reason::LaunchFailed, format!("cannot probe the server: {error}"));
        }
    };
    let probe = async || {
        let (healthy, bad_answer) =
            match http.get(format!("http://{}{path}", network::loopback(port))).send().await {
                Ok(response) => {
                    agent.update(|report| {
                        report.simulated |= response.headers().contains_key(SIMULATED_HEADER)
                    });
                    let bad_answer =
                        bad_answer(response, agent.config.healthy_workers.as_ref()).await;
                    (bad_answer.is_none(), bad_answer)
                }
                // A slow answer is not a bad one.
                Err(error) => (false, (!error.is_timeout()).then(|| "no connection".into())),
            };
        (healthy, bad_answer)
    };

    let loaded = async {
        while let (false, bad_answer) = probe().await {
            agent.update(|report| report.unhealthy = bad_answer);
            tokio::time::sleep(
                (started.elapsed() / 100).clamp(Duration::from_millis(50), Duration::from_secs(1)),
            )
            .await;
        }
    };
    let report_time = async {
        loop {
            agent.update(|report| report.loading_seconds = seconds(started.elapsed()));
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    };
    tokio::select! { () = loaded => {}, () = report_time => {} }
    let startup = seconds(started.elapsed());
    if another_process_listens(port) {
        return port_in_use(port);
    }
    let lines = || agent.log.errors.lock().lines();
    let mut checkpoint = (Instant::now(), lines());
    agent.log.errors.lock().started_after(checkpoint.1);
    // Before it counts as healthy, so that this request is never part of a measurement.
    let version = match agent.config.role {
        // It would pass the question on to a server.
        ServerRole::Router => None,
        _ => version::ask(&http, port).await,
    };
    let counting = tokio::task::spawn_blocking(move || caches.warmth());
    let counted = tokio::time::timeout(WARMTH_TIMEOUT, counting).await;
    let Warmth { was_warm, filled } = counted.ok().and_then(Result::ok).unwrap_or_default();
    agent.update(|report| {
        (report.replica.warm_start, report.replica.caches_filled) = (was_warm, filled);
        report.engine.version = version.map(|text| shorten(&agent.log.secrets.redact(&text), 100));
        (report.phase, report.replica.startup_seconds, report.unhealthy) =
            (AgentPhase::Healthy, Some(startup), None)
    });
    loop {
        // One bad answer may be a passing fault, so only two in a row count.
        let (healthy, mut bad_answer) = probe().await;
        if healthy && checkpoint.0.elapsed() >= SURVIVED_AFTER {
            agent.log.errors.lock().served_after(checkpoint.1);
            checkpoint = (Instant::now(), lines());
        }
        if bad_answer.is_some() {
            tokio::time::sleep(PROBE_INTERVAL / 4).await;
            bad_answer = probe().await.1;
        }
        agent.update(|report| report.unhealthy = bad_answer);
        tokio::time::sleep(PROBE_INTERVAL).await;
    }
}
