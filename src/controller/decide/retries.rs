//! Decides whether a fault fails a trial or leads to another attempt, and how soon that starts.

use std::time::Duration;

use super::attempt::Attempt;
use crate::{
    api::status::{Ending, Failure, Incident, Reason, shorten},
    controller::{Severity, clock::after},
};

/// How many times a trial is tried again after faults of the infrastructure, with no new point between them.
const MAX_RETRIES: u32 = 3;
/// The same for a lost pod in a queue, where a model may well be preempted several times while it loads.
const MAX_RETRIES_IN_A_QUEUE: u32 = 20;
/// Only the latest are kept, since a trial that makes progress may have any number.
const MAX_INCIDENTS: usize = 50;
/// Doubles with each of the first retries.
const FIRST_BACKOFF: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Fault {
    pub failure: Failure,
    /// A fault of the infrastructure, which another attempt may not meet. A server's own is not.
    pub transient: bool,
    /// The node of the scout or server at fault.
    pub node: Option<String>,
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        use Reason::{Evicted, GpuBusy, GpuError, ImagePullFailed, NodeLost, Unreachable};
        let transient = matches!(
            failure.reason,
            Evicted | NodeLost | GpuBusy | GpuError | ImagePullFailed | Unreachable
        );
        Self { failure, transient, node: None }
    }
}

impl Attempt<'_> {
    /// Stops the attempt, to retry the trial or to fail it.
    pub fn handle_fault(&mut self, Fault { failure, transient, node }: Fault) {
        let is_repeated = self.status.incidents.last().is_some_and(|last| {
            (last.reason, &last.node) == (failure.reason, &node)
                && last.message == shorten(&failure.message, 300)
        });
        if transient || failure.reason == Reason::GpuFault {
            self.record_incident(&failure, node);
        }
        let announced = match is_repeated {
            true => format!("{} again, with the same error", failure.reason),
            false => failure.to_string(),
        };
        self.note(Severity::Warning, failure.reason, announced);
        let retry = transient && self.status.progress.retries < self.max_retries();
        self.stop(if retry { Ending::Retry } else { Ending::Fail }, &failure.to_string());
        self.status.failure = (!retry).then_some(failure);
    }

    pub fn fail(&mut self, failure: Failure) {
        self.handle_fault(Fault { failure, transient: false, node: None });
    }

    pub fn record_incident(&mut self, failure: &Failure, node: Option<String>) {
        self.status.incidents.push(Incident {
            attempt: self.status.attempt,
            reason: failure.reason,
            message: shorten(&failure.message, 300),
            at: Some(self.now),
            node,
        });
        let incidents = &mut self.status.incidents;
        incidents.drain(..incidents.len().saturating_sub(MAX_INCIDENTS));
    }

    fn max_retries(&self) -> u32 {
        let last = self.status.incidents.last().map(|incident| incident.reason);
        if self.status.progress.queue.is_some()
            && matches!(last, Some(Reason::Evicted | Reason::NodeLost))
        {
            MAX_RETRIES_IN_A_QUEUE
        } else {
            MAX_RETRIES
        }
    }

    /// Returns the message of the trial while it waits.
    pub fn schedule_retry(&mut self) -> String {
        let max = self.max_retries();
        let progress = &mut self.status.progress;
        let backoff = FIRST_BACKOFF * 2_u32.pow(progress.retries.min(MAX_RETRIES));
        progress.retries += 1;
        progress.not_before = Some(after(self.now, backoff));
        let retry =
            format!("retry {} of {max} in {} s, after", progress.retries, backoff.as_secs());
        let incident = self.status.incidents.last();
        let reason = incident.map(|incident| incident.reason.to_string()).unwrap_or_default();
        let cause = incident.map(|incident| format!("{reason}: {}", incident.message));
        let message = format!("{retry} {}", cause.unwrap_or_default());
        // The incident's own message has been announced already.
        self.note(Severity::Normal, "Retrying", format!("{retry} {reason}"));
        message
    }
}
