//! Starting and WarmingUp: waits for every replica and the router to be healthy, and then to serve a request.

use std::{collections::BTreeSet, time::Duration};

use super::{
    attempt::Attempt,
    readiness::{self, Readiness},
    retries::Fault,
};
use crate::{
    api::{
        spec::Span,
        status::{Failure, Phase, Reason, server_name, shorten},
    },
    controller::{Role, Severity},
    plan::{Candidate, RouterPlan},
    protocol::{AgentPhase, AgentReport},
};

/// How long loaded servers may sit idle waiting for a client or the router.
const WORKER_START_TIMEOUT: Duration = Duration::from_secs(600);

impl Attempt<'_> {
    pub fn starting(&mut self, candidate: &Candidate) {
        match readiness::readiness(self.workers, candidate) {
            Readiness::Impossible(failure) => return self.fail(failure),
            // The clients are launched once the router has an address.
            Readiness::AwaitsClient
                if candidate.router.is_some() && self.workers.get(Role::Client, 0).is_none() =>
            {
                return self.await_worker(Role::Router, 0);
            }
            Readiness::AwaitsClient => return self.await_worker(Role::Client, 0),
            Readiness::Ready => {}
        }
        let replicas = self.topology.replica_count();
        let loading: Vec<u32> = self
            .status
            .replicas
            .iter()
            .filter(|server| server.rank.unwrap_or(0) == 0 && server.startup_seconds.is_none())
            .map(|replica| replica.index)
            .collect();
        if let Some(&replica) = loading.first() {
            return self.await_health(candidate, replica, replicas - loading.len() as u32);
        }
        let is_routing =
            self.status.router.as_ref().is_some_and(|own| own.startup_seconds.is_some());
        if let Some(router) = candidate.router.as_ref().filter(|_| !is_routing) {
            return self.await_router(router);
        }
        let absent = (0..candidate.clients()).find(|&index| {
            self.workers.get(Role::Client, index).is_none_or(|worker| worker.client().is_none())
        });
        if let Some(client) = absent {
            return self.await_worker(Role::Client, client);
        }
        self.note_file_readings();
        self.note(Severity::Normal, "Healthy", format!("all {replicas} replica(s) healthy"));
        for client in 0..candidate.clients() {
            let targets = self.topology.name_of_targets(&candidate.replicas_of(client));
            self.note(
                Severity::Detail,
                "ClientStarted",
                format!("client {client} started for {targets}"),
            );
        }
        self.enter(Phase::WarmingUp, "warming up".into());
    }

    /// On a cluster, only the clients may have seen the files.
    fn note_file_readings(&mut self) {
        let client = self.workers.get(Role::Client, 0).and_then(|worker| worker.client());
        let facts = client.into_iter().flat_map(|client| &client.prompts);
        for reading in BTreeSet::from_iter(facts.filter_map(|facts| facts.file_reading.as_ref())) {
            self.note(Severity::Normal, "FileRead", shorten(reading, 1000));
        }
    }

    fn await_health(&mut self, candidate: &Candidate, replica: u32, healthy: u32) {
        // Without a fresh report the server may be healthy, for all we know.
        let leader = self.topology.leader(replica);
        let Some(agent) = self.workers.agent(leader) else { return };
        let health = &candidate.common.spec.server.health;
        if let Some(failure) = startup_timeout(agent, health.timeout, &health.path) {
            return self.fail(self.with_server_log(failure.on_replica(replica)));
        }
        let last_line = agent.log_tail.last().map_or("no output yet", String::as_str);
        self.set_message(format!(
            "{healthy}/{} healthy; {} is loading: {last_line}",
            self.topology.replica_count(),
            server_name(leader.role, replica, None)
        ));
    }

    fn await_router(&mut self, router: &RouterPlan) {
        let Some(agent) = self.workers.router().and_then(|worker| worker.agent()) else {
            return self.await_worker(Role::Router, 0);
        };
        match startup_timeout(agent, router.health_timeout, &router.health_path) {
            Some(failure) => self.fail(self.with_server_log(failure.on_router())),
            None => {
                let last_line = agent.log_tail.last().map_or("no output yet", String::as_str);
                self.set_message(format!("the router is starting: {last_line}"));
            }
        }
    }

    /// Waits for a client or the router to answer.
    fn await_worker(&mut self, role: Role, index: u32) {
        let wait = self.workers.wait_for(role, index);
        let wait = format!("waiting for {}: {wait}", role.with_index(index));
        let loading = self
            .status
            .replicas
            .iter()
            .filter_map(|replica| replica.startup_seconds)
            .fold(0.0, f64::max);
        if self.waited().as_secs_f64() > loading + WORKER_START_TIMEOUT.as_secs_f64() {
            let message =
                format!("the servers sat idle for {} s, {wait}", WORKER_START_TIMEOUT.as_secs());
            let failure = match role {
                Role::Router => Failure::new(Reason::Unschedulable, message).on_router(),
                _ => Failure::new(Reason::ClientFailed, message).hint(
                    "Leave room for the client pods, in the quota too; see workload.podTemplate.",
                ),
            };
            self.handle_fault(Fault { failure, transient: true, node: None });
        } else {
            self.set_message(wait);
        }
    }

    /// The clients bound this wait: each request has a timeout, and their retries a limit.
    pub fn warming_up(&mut self, candidate: &Candidate) {
        if self.workers.are_warm(candidate.clients()) && self.check_quality(candidate) {
            self.note(Severity::Normal, "Measuring", "warmed up".into());
            self.next_point_or_stop(candidate);
        }
    }
}

/// By the agent's clock, since ours also ran while the controller was away.
fn startup_timeout(agent: &AgentReport, timeout: Span, path: &str) -> Option<Failure> {
    let is_late =
        agent.phase == AgentPhase::Loading && agent.loading_seconds > timeout.0.as_secs_f64();
    let answer = agent.unhealthy.as_deref().unwrap_or("no answer");
    let message = || format!("not healthy within {timeout}: {path} gives {answer}");
    is_late.then(|| Failure::new(Reason::StartupTimeout, message()))
}
