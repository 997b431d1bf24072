//! Finds what has gone wrong with an attempt's workers, and which failure is the cause.

use std::time::Duration;

use super::{attempt::Attempt, retries::Fault};
use crate::{
    api::{
        status::{Failure, Phase, Reason, ServerRole},
        topology::{ServerGroup, ServerId},
    },
    controller::{Role, State, Worker, WorkerId, clock::elapsed},
    plan::{Candidate, NodeAssignment},
    protocol::{AgentPhase, AgentReport, JobReport, JobState},
};

/// A running worker that has not answered for this long counts as lost.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);

/// After one server of a replica has failed, how long to wait for the reports of the others.
const PEER_REPORT_TIMEOUT: Duration = Duration::from_millis(1500);

/// When one server of a replica ends, the others fail too. The lowest number is the likeliest cause.
///
/// They can end within a millisecond of each other, so their times do not tell. A server whose log
/// ends with a lost connection therefore comes after one whose log does not.
fn cause_order(failure: &Failure) -> u8 {
    const LOST_PEER: [&str; 6] = [
        "lost the connection",
        "connection reset",
        "closed by peer",
        "broken pipe",
        "remote process exited",
        "ncclremoteerror",
    ];
    let last_lines = failure.log_tail.iter().flat_map(|tail| tail.lines().rev().take(10));
    let lost_a_peer = last_lines
        .map(str::to_lowercase)
        .any(|line| LOST_PEER.iter().any(|sign| line.contains(sign)));
    match failure.reason {
        Reason::GpuFault | Reason::GpuError | Reason::NodeLost | Reason::Evicted => 0,
        Reason::OutOfMemory => 1,
        _ if lost_a_peer => 3,
        _ => 2,
    }
}

impl Attempt<'_> {
    /// Servers come first: when one dies, the router and the clients fail because of it.
    pub fn fault(&self, candidate: &Candidate) -> Option<Fault> {
        let scout = || {
            let mut scouts = self.workers.of(Role::Scout).filter(|_| self.status.node.is_none());
            scouts.find_map(|scout| {
                let Fault { failure, transient, .. } = fault_of(scout)?;
                let transient =
                    transient || self.may_work_elsewhere(&failure, scout.node.as_deref());
                Some(Fault { failure, transient, node: scout.node.clone() })
            })
        };
        let client =
            |index| self.fault_of_worker(Role::Client, index, self.status.phase > Phase::Starting);
        let refused = || {
            self.workers.refusal().filter(|refusal| refusal.permanent).map(|refusal| {
                let failure = Failure::new(Reason::LaunchFailed, &refusal.wait.message);
                if refusal.worker.role == Role::Router { failure.on_router() } else { failure }
                    .into()
            })
        };
        scout()
            .or_else(|| self.first_server_to_fail())
            .or_else(|| self.fault_of_router())
            .or_else(|| self.running_but_not_serving())
            .or_else(|| (0..candidate.clients()).find_map(client))
            .or_else(refused)
            .map(|fault| Fault { failure: self.with_server_log(fault.failure), ..fault })
    }

    /// Whether an agent has stopped by itself because the controller was away.
    pub fn was_left_idle(&self) -> bool {
        self.workers.all().filter_map(fault_of).any(|fault| fault.failure.is_left_idle())
    }

    fn first_server_to_fail(&self) -> Option<Fault> {
        let fault = |server: ServerId| {
            let fault = self.fault_of_worker(
                Role::Server,
                server.index,
                self.status.phase > Phase::Placing,
            )?;
            // An agent that died with its server has no time to give, and comes first.
            let at = self.workers.agent(server).and_then(|agent| agent.failed_at);
            Some((cause_order(&fault.failure), at, server, fault))
        };
        let faults = self.topology.servers().filter_map(fault);
        let (.., server, fault) = faults.min_by_key(|(cause_order, at, ..)| (*cause_order, *at))?;
        let slot = NodeAssignment::of(self.trial).slot_of(server);
        let seen_on = self.workers.server(server).and_then(|worker| worker.node.as_ref());
        let node = seen_on.or(self.status.nodes.get(slot as usize)).cloned();
        let is_preempted = self.workers.server(server).is_some_and(|own| own.preemption.is_some());
        let may_work_elsewhere = self.may_work_elsewhere(&fault.failure, node.as_deref());
        Some(Fault {
            transient: fault.transient || may_work_elsewhere,
            failure: server.blamed_for(fault.failure),
            // Preemption is no reason to avoid a node.
            node: node.filter(|_| !is_preempted),
        })
    }

    /// Whether the failure may belong to its node, and the trial can do without that.
    fn may_work_elsewhere(&self, failure: &Failure, node: Option<&str>) -> bool {
        match failure.reason {
            // Credentials can belong to a node.
            Reason::AccessDenied => self.pool.nodes.len() > 1,
            Reason::GpuFault => {
                let faulty =
                    self.status.incidents.iter().filter(|it| it.reason == Reason::GpuFault);
                let faulty = Vec::from_iter(faulty.filter_map(|it| it.node.as_deref()).chain(node));
                self.pool.has_enough(&NodeAssignment::of(self.trial), |own| faulty.contains(&own))
            }
            _ => false,
        }
    }

    fn fault_of_router(&self) -> Option<Fault> {
        // The clients are launched after it.
        let launched = self.topology.entry.is_router
            && (self.status.router.is_some() || self.workers.of(Role::Client).next().is_some());
        let fault = self.fault_of_worker(Role::Router, 0, launched)?;
        Some(Fault { failure: fault.failure.on_router(), ..fault })
    }

    /// Whether to act on a fault now, or to wait for reports from the workers that may have caused it.
    pub fn is_root_cause(&mut self, fault: &Fault) -> bool {
        if fault.failure.reason == Reason::Evicted && self.may_have_been_preempted() {
            let since = *self.status.progress.failing_since.get_or_insert(self.now);
            return elapsed(Some(since), self.now) >= PEER_REPORT_TIMEOUT;
        }
        if !(self.topology.entry.is_router
            || self.topology.groups().iter().any(ServerGroup::spans_nodes))
            || self.status.phase == Phase::Placing
            || cause_order(&fault.failure) == 0
        {
            return true;
        }
        let since = *self.status.progress.failing_since.get_or_insert(self.now);
        // A silent agent was killed with its server, or its node is lost. The back end will say which.
        let silent =
            self.workers.of(Role::Server).find(|worker| matches!(worker.state, State::Silent(_)));
        if let Some(worker) = silent {
            self.set_message(format!(
                "a server has failed; waiting to hear from {}",
                self.topology.server(worker.id.index)
            ));
        }
        elapsed(Some(since), self.now)
            >= if silent.is_some() {
                SILENCE_TIMEOUT + PEER_REPORT_TIMEOUT
            } else {
                PEER_REPORT_TIMEOUT
            }
    }

    /// An agent may report its signal before the watch shows that its queue has preempted its pod.
    fn may_have_been_preempted(&self) -> bool {
        let is_unexplained = |server: &Worker| {
            let is_stopping = |agent: &AgentReport| agent.phase >= AgentPhase::Stopping;
            server.preemption.is_none() && server.agent().is_some_and(is_stopping)
        };
        self.status.progress.queue.is_some() && self.workers.of(Role::Server).any(is_unexplained)
    }

    fn fault_of_worker(&self, role: Role, index: u32, launched: bool) -> Option<Fault> {
        match self.workers.get(role, index) {
            Some(worker) => fault_of(worker),
            None => launched.then(|| {
                Failure::new(Reason::Evicted, format!("{} is gone", role.with_index(index))).into()
            }),
        }
    }

    /// A bad health answer alone may be overload, and failed requests alone may be bad requests.
    fn running_but_not_serving(&self) -> Option<Fault> {
        let jobs = self.workers.of(Role::Client).filter_map(|worker| worker.client()?.job.as_ref());
        let unhealthy = |replica: u32| {
            let agent = match self.topology.router() == Some(replica) {
                true => self.workers.router()?.agent()?,
                false => self.workers.agent(self.topology.leader(replica))?,
            };
            let message = format!(
                "the server is still running, but requests fail and its health route gives {}",
                agent.unhealthy.as_ref()?
            );
            Some(Failure::new(Reason::Stalled, message).on_replica(replica).into())
        };
        // The requests that fail at a router may have gone to any replica.
        let first =
            |replica: u32| if self.topology.router() == Some(replica) { 0 } else { replica };
        jobs.flat_map(|job| &job.failing)
            .find_map(|&replica| (first(replica)..=replica).find_map(unhealthy))
    }

    fn worker_at_fault(&self, failure: &Failure) -> Option<WorkerId> {
        if failure.role == ServerRole::Router {
            return Some(self.workers.id(Role::Router, 0));
        }
        let leader = self.topology.leader(failure.replica?);
        Some(self.workers.id(Role::Server, leader.index.saturating_add(failure.rank.unwrap_or(0))))
    }

    /// A stall that the clients saw at the router belongs to a server whose log has an error.
    fn behind_the_router(&self, failure: Failure) -> Failure {
        let has_error = |server: &ServerId| {
            self.workers.agent(*server).is_some_and(|agent| agent.first_error.is_some())
        };
        let is_seen_at_router =
            failure.replica.is_some() && failure.replica == self.topology.router();
        match self.topology.servers().find(has_error) {
            Some(server) if is_seen_at_router && failure.reason == Reason::Stalled => {
                server.blamed_for(failure)
            }
            _ => self.topology.with_role(failure),
        }
    }

    /// Names the role of the worker at fault, and adds the end of its log.
    pub fn with_server_log(&self, failure: Failure) -> Failure {
        let failure = self.behind_the_router(failure);
        match self
            .worker_at_fault(&failure)
            .and_then(|id| self.workers.get(id.role, id.index)?.agent())
        {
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
    pub fn add_log_location(&mut self, candidate: &Candidate) {
        let worker = self.status.failure.as_ref().and_then(|failure| self.worker_at_fault(failure));
        let Some((worker, failure)) = worker.zip(self.status.failure.as_mut()) else { return };
        let (log, of) = (worker.log_file(), worker.role.name());
        let log = log.display();
        failure.hint += &match (&self.workers.observed.site.only_node, &candidate.common.output) {
            (Some(_), _) => format!(" The {of}'s whole log is {log} in the output folder."),
            (None, Some(_)) => format!(" The {of}'s whole log is {log} on spec.output.volume."),
            (None, None) => format!(" Set spec.output.volume to keep the {of}'s whole log."),
        };
    }
}

fn fault_of(worker: &Worker) -> Option<Fault> {
    let name = worker.id.role.with_index(worker.id.index);
    let failure = match &worker.state {
        _ if let Some(why) = &worker.preemption => {
            Failure::new(Reason::Evicted, format!("{name} was preempted: {why}"))
        }
        // A client that dies says nothing about the candidate.
        State::Ended(failure) if failure.reason == Reason::ClientFailed => {
            return Some(Fault { failure: failure.clone(), transient: true, node: None });
        }
        State::Ended(failure) => failure.clone(),
        State::Terminating { .. } | State::Exited => {
            Failure::new(Reason::Evicted, format!("{name} was deleted or evicted"))
        }
        State::Silent(silence) if *silence >= SILENCE_TIMEOUT => Failure::new(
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
