//! Stopping: waits for each server to finish its stop sequence, then ends the attempt.

use std::time::Duration;

use super::{attempt::Attempt, idle_clients, transitions::finish};
use crate::{
    api::status::{Ending, Phase, TrialStatus},
    controller::{Role, Severity, State, Worker},
    protocol::AgentPhase,
};

/// How long the servers wait for a client to close its connections.
pub const CLIENT_GRACE: Duration = Duration::from_secs(15);

/// When the agents are removed, whatever they report.
pub fn deadline(status: &TrialStatus) -> Duration {
    CLIENT_GRACE + Duration::from_secs(status.progress.stop_seconds.into())
}

impl Attempt<'_> {
    pub fn stopping(&mut self) {
        let unreleased = self.workers.of(Role::Server).find_map(|worker| {
            let failure = worker.agent()?.stop_failure.clone()?;
            let server = self.topology.server(worker.id.index);
            Some((server.blamed_for(failure), worker.node.clone()))
        });
        if let Some((failure, node)) = unreleased {
            let attempt = self.status.attempt;
            if !self
                .status
                .incidents
                .iter()
                .any(|incident| incident.attempt == attempt && incident.reason == failure.reason)
            {
                self.record_incident(&failure, node);
                self.note(Severity::Warning, failure.reason, failure.to_string());
                self.status.failure.get_or_insert(failure);
                self.status.progress.ending = Some(Ending::Fail);
            }
        }
        // Removing an agent also runs its stop sequence, so it gets the same time again.
        let out_of_time = self.waited() > 2 * deadline(&self.status);
        if out_of_time || !self.workers.all().any(|worker| self.waits_for(worker)) {
            self.end();
        } else if let Some(wait) = self.workers.supervised().find_map(still_stopping) {
            self.set_message(wait);
        }
    }

    /// A trial that has finished ends as soon as nothing of it can disturb the next one, which is
    /// then placed while the last pods go. One that will run again waits until they have gone.
    fn waits_for(&self, worker: &Worker) -> bool {
        match (self.status.progress.ending, &worker.state) {
            _ if worker.is_overdue() => false,
            (Some(Ending::Succeed | Ending::Fail), State::Exited) => false,
            // Its last job is done, so it sends no load.
            (Some(Ending::Succeed), State::Terminating { .. }) => worker.id.role != Role::Client,
            _ => !idle_clients::stays_while_stopping(worker, &self.status, self.workers.observed),
        }
    }

    fn end(&mut self) {
        let ending = self.status.progress.ending.take().unwrap_or(Ending::Pause);
        let message = match (ending, &self.status.failure) {
            (_, Some(failure)) => {
                let message = failure.to_string();
                self.note(Severity::Warning, "Failed", format!("failed: {}", failure.reason));
                return finish(&mut self.status, Phase::Failed, message, self.now);
            }
            (Ending::Succeed, _) => {
                let cut =
                    self.status.cut_short.last().map(|cut| format!("; cut short: {}", cut.message));
                let message = format!(
                    "measured {} point(s){}",
                    self.status.points.len(),
                    cut.unwrap_or_default()
                );
                self.note(Severity::Normal, "Succeeded", format!("succeeded: {message}"));
                return finish(&mut self.status, Phase::Succeeded, message, self.now);
            }
            (Ending::Retry, _) => self.schedule_retry(),
            (Ending::Replace, _) => format!(
                "waiting to be placed again: {}",
                self.status.message.trim_start_matches("stopping: ")
            ),
            (Ending::Pause | Ending::Fail, _) => {
                format!("interrupted with {} point(s) measured", self.status.points.len())
            }
        };
        self.enter(Phase::Pending, message);
    }
}

fn still_stopping(worker: &Worker) -> Option<String> {
    let agent = worker.agent().filter(|agent| agent.phase == AgentPhase::Stopping)?;
    Some(format!("stopping {}: {}", agent.replica.name(), agent.waiting.as_ref()?))
}
