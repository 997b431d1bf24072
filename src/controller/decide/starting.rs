//! Starting and WarmingUp: waits for every replica to be healthy, and then to serve a request.

use std::time::Duration;

use super::{
    attempt::Attempt,
    readiness::{self, Readiness},
    retries::Fault,
};
use crate::{
    api::status::{Failure, Phase, Reason},
    controller::{Role, Severity},
    plan::Candidate,
    protocol::{AgentPhase, JobId},
};

/// How long loaded servers may sit idle waiting for a client.
const CLIENT_START_TIMEOUT: Duration = Duration::from_secs(600);

impl Attempt<'_> {
    pub fn starting(&mut self, candidate: &Candidate) {
        match readiness::readiness(self.workers, candidate) {
            Readiness::Impossible(failure) => return self.fail(failure),
            Readiness::AwaitsClient => return self.await_client(0),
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
        let absent = (0..candidate.clients()).find(|&index| {
            self.workers.get(Role::Client, index).is_none_or(|worker| worker.client().is_none())
        });
        if let Some(client) = absent {
            return self.await_client(client);
        }
        self.note(Severity::Normal, "Healthy", format!("all {replicas} replica(s) healthy"));
        for client in 0..candidate.clients() {
            let targets: Vec<String> =
                candidate.replicas_of(client).iter().map(u32::to_string).collect();
            self.note(
                Severity::Detail,
                "ClientStarted",
                format!("client {client} started for replica {}", targets.join(",")),
            );
        }
        self.enter(Phase::WarmingUp, "warming up".into());
    }

    fn await_health(&mut self, candidate: &Candidate, replica: u32, healthy: u32) {
        // Without a fresh report the server may be healthy, for all we know.
        let Some(agent) = self.workers.agent(self.topology.leader(replica)) else { return };
        let health = &candidate.common.spec.server.health;
        // The agent's clock, since ours also ran while the controller was away.
        if agent.phase == AgentPhase::Loading
            && agent.loading_seconds > health.timeout.0.as_secs_f64()
        {
            let answer = agent.unhealthy.as_deref().unwrap_or("no answer");
            let message =
                format!("not healthy within {}: {} gives {answer}", health.timeout, health.path);
            return self.fail(self.with_server_log(
                Failure::new(Reason::StartupTimeout, message).on_replica(replica),
            ));
        }
        let last_line = agent.log_tail.last().map_or("no output yet", String::as_str);
        self.set_message(format!(
            "{healthy}/{} healthy; replica {replica} is loading: {last_line}",
            self.topology.replica_count()
        ));
    }

    fn await_client(&mut self, client: u32) {
        let wait =
            format!("waiting for client {client}: {}", self.workers.wait_for(Role::Client, client));
        let loading = self
            .status
            .replicas
            .iter()
            .filter_map(|replica| replica.startup_seconds)
            .fold(0.0, f64::max);
        if self.waited().as_secs_f64() > loading + CLIENT_START_TIMEOUT.as_secs_f64() {
            let message =
                format!("the servers sat idle for {} s, {wait}", CLIENT_START_TIMEOUT.as_secs());
            let failure = Failure::new(Reason::ClientFailed, message).hint(
                "Leave room for the client pods, in the quota too; see workload.podTemplate.",
            );
            self.handle_fault(Fault { failure, transient: true, node: None });
        } else {
            self.set_message(wait);
        }
    }

    /// The clients bound this wait: each request has a timeout, and their retries a limit.
    pub fn warming_up(&mut self, candidate: &Candidate) {
        if self.finished_lanes(candidate, JobId::Warmup).is_some() {
            self.note(Severity::Normal, "Measuring", "warmed up".into());
            self.next_point_or_stop(candidate);
        }
    }
}
