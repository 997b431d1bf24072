//! Finds what has gone wrong with an attempt's workers, and whose fault it is.

use std::time::Duration;

use super::{Role, State, Worker, attempt::Attempt};
use crate::{
    plan::Candidate,
    protocol::{AgentPhase, JobReport, JobState},
    results::{Failure, Phase, Reason},
};

/// A running worker that has not answered for this long is taken for lost.
pub const SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Fault {
    pub failure: Failure,
    /// A fault of the infrastructure, which another attempt may not meet. A server's own is not.
    pub transient: bool,
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        let transient = matches!(
            failure.reason,
            Reason::Evicted | Reason::NodeLost | Reason::GpuBusy | Reason::ImagePullFailed
        );
        Self { failure, transient }
    }
}

impl Attempt<'_> {
    /// Servers come first: when one dies, its clients fail because of it.
    pub fn fault(&self, candidate: &Candidate) -> Option<Fault> {
        let phase = self.status.phase;
        let scout = || {
            self.crew.get(Role::Scout, 0).filter(|_| self.status.node.is_none()).and_then(fault_of)
        };
        let server = |index| {
            let fault = self.fault_in_seat(Role::Server, index, phase > Phase::Placing)?;
            Some(Fault { failure: fault.failure.on_replica(index), ..fault })
        };
        let client = |index| self.fault_in_seat(Role::Client, index, phase > Phase::Starting);
        let refused = || {
            self.crew
                .refusal()
                .filter(|refusal| refusal.permanent)
                .map(|refusal| Failure::new(Reason::LaunchFailed, &refusal.message).into())
        };
        scout()
            .or_else(|| (0..candidate.layout.replicas).find_map(server))
            .or_else(|| self.dead_behind_its_front_end())
            .or_else(|| (0..candidate.clients()).find_map(client))
            .or_else(refused)
            .map(|fault| Fault { failure: self.with_server_log(fault.failure), ..fault })
    }

    fn fault_in_seat(&self, role: Role, index: u32, launched: bool) -> Option<Fault> {
        match self.crew.get(role, index) {
            Some(worker) => fault_of(worker),
            None => launched.then(|| {
                Failure::new(Reason::Evicted, format!("{} {index} is gone", role.name())).into()
            }),
        }
    }

    /// A bad health answer alone may be overload, and failed requests alone may be bad requests.
    fn dead_behind_its_front_end(&self) -> Option<Fault> {
        let jobs = self.crew.of(Role::Client).filter_map(|worker| worker.client()?.job.as_ref());
        jobs.flat_map(|job| &job.failing).find_map(|&replica| {
            let answer = self.crew.agent(replica)?.unhealthy.as_ref()?;
            let message = format!(
                "the server is still running, but requests fail and its health route gives {answer}"
            );
            Some(Failure::new(Reason::Stalled, message).on_replica(replica).into())
        })
    }

    pub fn with_server_log(&self, failure: Failure) -> Failure {
        match failure.replica.and_then(|replica| self.crew.agent(replica)) {
            Some(agent) if failure.log_tail.is_none() => failure.with_log(&agent.log_tail),
            _ => failure,
        }
    }
}

fn fault_of(worker: &Worker) -> Option<Fault> {
    let name = format!("{} {}", worker.id.role.name(), worker.id.index);
    let failure = match &worker.state {
        // A client that dies says nothing about the candidate.
        State::Ended(failure) if failure.reason == Reason::ClientFailed => {
            return Some(Fault { failure: failure.clone(), transient: true });
        }
        State::Ended(failure) => failure.clone(),
        State::Leaving { .. } => {
            Failure::new(Reason::Evicted, format!("{name} was deleted or evicted"))
        }
        State::Silent(silence) if *silence >= SILENCE => Failure::new(
            Reason::NodeLost,
            format!("{name} has not answered for {} s", silence.as_secs()),
        ),
        State::Waiting(_) | State::Silent(_) => return None,
        State::Answered(_) => {
            match (worker.agent(), worker.client().and_then(|client| client.job.as_ref())) {
                (Some(agent), _) => agent.failure.clone().or_else(|| {
                    (agent.phase >= AgentPhase::Stopping).then(|| {
                        Failure::new(Reason::Evicted, format!("{name} was told to terminate"))
                    })
                })?,
                (_, Some(JobReport { state: JobState::Failed(failure), .. })) => failure.clone(),
                _ => worker.client()?.failure.clone()?,
            }
        }
    };
    Some(failure.into())
}
