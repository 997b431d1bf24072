//! Finds what has gone wrong with an attempt's workers, and whose fault it is.

use std::time::Duration;

use super::{
    Role, State, Worker,
    attempt::{Attempt, elapsed},
};
use crate::{
    api::{
        status::{Failure, Phase, Reason},
        topology::{ServerGroup, ServerId},
    },
    plan::Candidate,
    protocol::{AgentPhase, JobReport, JobState},
};

/// A running worker that has not answered for this long is taken for lost.
pub const SILENCE: Duration = Duration::from_secs(60);

/// How long after one server of a replica has failed the others have to tell of it.
const SETTLE: Duration = Duration::from_millis(1500);

#[derive(Clone, Debug)]
pub struct Fault {
    pub failure: Failure,
    /// A fault of the infrastructure, which another attempt may not meet. A server's own is not.
    pub transient: bool,
    /// That of the scout or server at fault.
    pub node: Option<String>,
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        use Reason::{Evicted, GpuBusy, ImagePullFailed, NodeLost, Unreachable};
        let transient =
            matches!(failure.reason, Evicted | NodeLost | GpuBusy | ImagePullFailed | Unreachable);
        Self { failure, transient, node: None }
    }
}

/// When one server of a replica goes, the others die of it. The lower, the likelier to be the cause.
///
/// They can end within a millisecond of it, which no two clocks can tell apart. So one whose last
/// words are of a lost peer comes after one whose are not.
fn suspicion(failure: &Failure) -> u8 {
    const LOST_PEER: [&str; 6] = [
        "lost the connection",
        "connection reset",
        "closed by peer",
        "broken pipe",
        "remote process exited",
        "ncclremoteerror",
    ];
    let last_words = failure.log_tail.iter().flat_map(|tail| tail.lines().rev().take(10));
    let lost_a_peer = last_words
        .map(str::to_lowercase)
        .any(|line| LOST_PEER.iter().any(|sign| line.contains(sign)));
    match failure.reason {
        Reason::GpuFault | Reason::NodeLost | Reason::Evicted => 0,
        Reason::OutOfMemory => 1,
        _ if lost_a_peer => 3,
        _ => 2,
    }
}

impl Attempt<'_> {
    /// Servers come first: when one dies, its clients fail because of it.
    pub fn fault(&self, candidate: &Candidate) -> Option<Fault> {
        let scout = || {
            let mut scouts = self.crew.of(Role::Scout).filter(|_| self.status.node.is_none());
            scouts.find_map(|scout| Some(Fault { node: scout.node.clone(), ..fault_of(scout)? }))
        };
        let client =
            |index| self.fault_in_seat(Role::Client, index, self.status.phase > Phase::Starting);
        let refused = || {
            self.crew
                .refusal()
                .filter(|refusal| refusal.permanent)
                .map(|refusal| Failure::new(Reason::LaunchFailed, &refusal.message).into())
        };
        scout()
            .or_else(|| self.first_server_to_fail())
            .or_else(|| self.dead_behind_its_front_end())
            .or_else(|| (0..candidate.clients()).find_map(client))
            .or_else(refused)
            .map(|fault| Fault { failure: self.with_server_log(fault.failure), ..fault })
    }

    /// Whether an agent has stopped by itself because the controller was away.
    pub fn was_left_idle(&self) -> bool {
        self.crew.all().filter_map(fault_of).any(|fault| fault.failure.is_left_idle())
    }

    fn first_server_to_fail(&self) -> Option<Fault> {
        let site = &self.crew.observed.site;
        let fault = |server: ServerId| {
            let fault =
                self.fault_in_seat(Role::Server, server.index, self.status.phase > Phase::Placing)?;
            // An agent that died with its server has no time to give, and comes first.
            let at = self.crew.agent(server).and_then(|agent| agent.failed_at);
            Some((suspicion(&fault.failure), at, server, fault))
        };
        let faults = self.topology.servers().filter_map(fault);
        let (.., server, fault) = faults.min_by_key(|(suspicion, at, ..)| (*suspicion, *at))?;
        let slot = self.spread().slot_of(server);
        let seen_on = self.crew.server(server).and_then(|worker| worker.node.as_ref());
        // Credentials can belong to a node, so another may have them.
        let denied_here = fault.failure.reason == Reason::AccessDenied && site.nodes.len() > 1;
        Some(Fault {
            transient: fault.transient || denied_here,
            failure: fault.failure.on_server(server.replica, server.rank),
            node: seen_on.or(self.status.nodes.get(slot as usize)).cloned(),
        })
    }

    /// Whether to act on a fault now, or to wait for word from the other servers of its replica.
    pub fn is_root_cause(&mut self, fault: &Fault) -> bool {
        if !self.topology.groups().iter().any(ServerGroup::spans_nodes)
            || self.status.phase == Phase::Placing
            || suspicion(&fault.failure) == 0
        {
            return true;
        }
        let since = *self.status.progress.failing_since.get_or_insert(self.now);
        // It was killed with its server, or its node is lost. Either will show.
        let silent =
            self.crew.of(Role::Server).find(|worker| matches!(worker.state, State::Silent(_)));
        if let Some(worker) = silent {
            self.say(format!(
                "a server has failed; waiting to hear from {}",
                self.topology.server(worker.id.index)
            ));
        }
        elapsed(Some(since), self.now) >= if silent.is_some() { SILENCE + SETTLE } else { SETTLE }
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
            let answer = self.crew.agent(self.topology.leader(replica))?.unhealthy.as_ref()?;
            let message = format!(
                "the server is still running, but requests fail and its health route gives {answer}"
            );
            Some(Failure::new(Reason::Stalled, message).on_replica(replica).into())
        })
    }

    fn server_at_fault(&self, failure: &Failure) -> Option<ServerId> {
        let leader = self.topology.leader(failure.replica?);
        Some(self.topology.server(leader.index.saturating_add(failure.rank.unwrap_or(0))))
    }

    pub fn with_server_log(&self, failure: Failure) -> Failure {
        match self.server_at_fault(&failure).and_then(|server| self.crew.agent(server)) {
            Some(agent) if failure.log_tail.is_none() => {
                // A server's front end may live on after the worker behind it has died.
                let hangs = matches!(failure.reason, Reason::Stalled | Reason::StartupTimeout);
                match agent.first_error.as_ref().filter(|_| hangs) {
                    Some(error) => failure.and(&format!("its log says: {error}")),
                    None => failure,
                }
                .with_log(&agent.log_tail)
            }
            _ => failure,
        }
    }

    /// Adds to the hint of a server's failure where its whole log is.
    pub fn point_to_the_log(&mut self, candidate: &Candidate) {
        let server = self.status.failure.as_ref().and_then(|failure| self.server_at_fault(failure));
        let Some((server, failure)) = server.zip(self.status.failure.as_mut()) else { return };
        let log = self.crew.id(Role::Server, server.index).log_file();
        let log = log.display();
        failure.hint += &match (&self.crew.observed.site.only_node, &candidate.common.output) {
            (Some(_), _) => format!(" The server's whole log is {log} in the output folder."),
            (None, Some(_)) => format!(" The server's whole log is {log} on spec.output.volume."),
            (None, None) => " Set spec.output.volume to keep the server's whole log.".into(),
        };
    }
}

fn fault_of(worker: &Worker) -> Option<Fault> {
    let name = format!("{} {}", worker.id.role.name(), worker.id.index);
    let failure = match &worker.state {
        // A client that dies says nothing about the candidate.
        State::Ended(failure) if failure.reason == Reason::ClientFailed => {
            return Some(Fault { failure: failure.clone(), transient: true, node: None });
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
