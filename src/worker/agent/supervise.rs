//! The life of the server: the checks before it, its start, its failure and its stop.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    caches::Caches,
    environment, health, leader, occupancy,
    server::{self, Server},
    state::{Agent, Instruction},
    stop,
};
use crate::{
    api::status::{Failure, ServerRole},
    protocol::{AgentPhase, ServerFacts, variables},
    system::{gpu, inspect, log, process},
};

impl Agent {
    /// Returns once the server has been stopped, on request or after a failure.
    pub async fn supervise(&self) {
        let mut started = None;
        tokio::select! {
            biased;
            () = self.instructed(Instruction::Stop) => {}
            failure = self.serve(&mut started) => {
                let (Ok(failure) | Err(failure)) = failure;
                self.update(|report| _ = report.failed_at.get_or_insert(Timestamp::now()));
                // A server often dies of a GPU's fault before our next reading shows it.
                self.gpus.fresh().await;
                let failure = match self.gpus.fault() {
                    Some(fault) => Failure { exit_code: failure.exit_code, log_tail: failure.log_tail, ..fault },
                    None => failure,
                };
                self.log.note(&failure.to_string());
                self.update(|report| report.failure = Some(failure));
            }
        }
        self.update(|report| report.phase = AgentPhase::Stopping);
        if let Some((server, baseline)) = started {
            stop::stop(self, &server, baseline).await;
            server.clear_leftovers().await;
            self.log.drain().await;
        }
        self.update(|report| (report.phase, report.waiting) = (AgentPhase::Stopped, None));
    }

    async fn prepare_caches(&self) -> Result<Caches, Failure> {
        let Some(config) = self.config.caches.clone() else { return Ok(Caches::default()) };
        let variables = process::environment().chain(environment::variables_of(&self.config));
        let (variables, devices) = (variables.collect(), self.gpus.devices());
        let prepare = move || Caches::prepare(&config, variables, &devices);
        let caches = tokio::task::spawn_blocking(prepare).await.unwrap_or(Ok(Caches::default()))?;
        caches.note.iter().for_each(|note| self.log.note(note));
        Ok(caches)
    }

    /// Runs the server, and returns only when something has gone wrong.
    async fn serve(
        &self,
        started: &mut Option<(Server, Option<gpu::Snapshot>)>,
    ) -> Result<Failure, Failure> {
        occupancy::await_free(self).await?;
        leader::join(self).await?;
        if self.config.role == ServerRole::Router {
            server::check_program_exists(&self.config)?;
        }
        // Before `Ready`, so that no replica has yet added to a cache that they share.
        let caches = Arc::new(self.prepare_caches().await?);
        // On another thread, since a network volume can be slow to answer.
        let (files, downloads) = (self.config.files.clone(), caches.downloads.clone());
        let read = move || ServerFacts {
            model: files
                .model
                .as_ref()
                .filter(|_| files.reads_sizes)
                .and_then(|model| inspect::model_files(model, &downloads)),
            ..inspect::server(&files)
        };
        let facts = tokio::task::spawn_blocking(read).await.unwrap_or_default();
        self.update(|report| (report.phase, report.facts) = (AgentPhase::Ready, facts));
        self.instructed(Instruction::Start).await;
        // The other replicas may have kept us waiting for long.
        let baseline = occupancy::await_free(self).await?;
        health::check_port_is_free(self.config.port)?;
        let mut config = self.config.clone();
        config
            .variables
            .extend(self.gpus.confinement()?.into_iter().map(|(name, value)| (name.into(), value)));
        let leader = self.leader_info.borrow().as_ref().map(|known| known.leader.ip().to_string());
        config.variables.extend(leader.map(|address| (variables::LEADER.into(), address)));
        let variables =
            environment::engine_variables(&environment::variables_of(&config), &self.log.secrets);
        self.update(|report| report.engine.variables = variables);
        let leftovers = self.options.leftovers.as_deref();
        let server = Server::start(&config, &caches.variables, &self.log, leftovers)?;
        let (server, _) = started.insert((server, baseline));
        let follows = config.member.is_some_and(|member| member.rank > 0);
        // Only a leader serves, and its health counts for the whole replica.
        self.update(|report| {
            report.phase = if follows { AgentPhase::Healthy } else { AgentPhase::Loading }
        });
        tokio::select! {
            biased;
            exit = server.exited() => {
                self.update(|report| report.failed_at = Some(Timestamp::now()));
                self.log.drain().await;
                let tail = self.log.tail(log::TAIL_LINES);
                Ok(exit.of_server(&self.log.errors.lock(), &tail))
            }
            failure = health::watch(self, caches.clone()), if !follows => Ok(failure),
            failure = leader::follow(self), if follows => Ok(failure),
        }
    }
}
