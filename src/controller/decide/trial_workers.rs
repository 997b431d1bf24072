//! Looks up the workers of one attempt at one trial.

use crate::{
    api::{
        status::{QualityOutcome, Replica, TrialStatus},
        topology::ServerId,
    },
    controller::{NodePool, Observed, Refusal, Role, State, Wait, Worker, WorkerId},
    plan::{Candidate, quality_settings},
    protocol::{AgentReport, ClientReport, JobId},
};

#[derive(Clone, Copy)]
pub struct TrialWorkers<'a> {
    pub observed: &'a Observed,
    pub trial: &'a str,
    pub attempt: u32,
}

impl<'a> TrialWorkers<'a> {
    pub fn id(self, role: Role, index: u32) -> WorkerId {
        WorkerId { trial: self.trial.into(), attempt: self.attempt, role, index }
    }

    pub fn includes(self, id: &WorkerId) -> bool {
        id.trial == self.trial && id.attempt == self.attempt
    }

    pub fn all(self) -> impl Iterator<Item = &'a Worker> {
        self.observed.workers.iter().filter(move |worker| self.includes(&worker.id))
    }

    pub fn of(self, role: Role) -> impl Iterator<Item = &'a Worker> {
        self.all().filter(move |worker| worker.id.role == role)
    }

    pub fn get(self, role: Role, index: u32) -> Option<&'a Worker> {
        self.of(role).find(|worker| worker.id.index == index)
    }

    pub fn server(self, server: ServerId) -> Option<&'a Worker> {
        self.get(Role::Server, server.index)
    }

    pub fn agent(self, server: ServerId) -> Option<&'a AgentReport> {
        self.server(server)?.agent()
    }

    pub fn router(self) -> Option<&'a Worker> {
        self.get(Role::Router, 0)
    }

    /// The workers that run a server or the router.
    pub fn supervised(self) -> impl Iterator<Item = &'a Worker> {
        self.of(Role::Server).chain(self.router())
    }

    /// A server that has answered, with what only the back end knows of it.
    pub fn described(self, server: &Worker, pool: &NodePool) -> Option<Replica> {
        let reported = server.agent()?.replica.clone();
        let node = server.node.as_ref().and_then(|name| pool.nodes.get(name));
        let by_driver = reported.devices.first().and_then(|device| device.model.clone());
        Some(Replica {
            node: server.node.clone(),
            image_id: server.image_id.clone(),
            gpu_model: by_driver.or_else(|| node?.gpu_model.clone()),
            gpus_shared: node.is_some_and(|node| node.sharing.is_some()) || reported.gpus_shared,
            ..reported
        })
    }

    /// The reports of the first `count` clients, if all of them have answered.
    pub fn clients(self, count: u32) -> Option<Vec<&'a ClientReport>> {
        (0..count).map(|index| self.get(Role::Client, index)?.client()).collect()
    }

    /// Whether the first `count` clients have all finished the warm-up's requests.
    pub fn are_warm(self, count: u32) -> bool {
        let is_warm = |client: &&ClientReport| {
            client.lanes().is_some()
                || client.job.as_ref().is_some_and(|job| job.id > JobId::Warmup)
        };
        self.clients(count).is_some_and(|clients| clients.iter().all(is_warm))
    }

    /// A check that has begun is finished, even if another repeat has answered meanwhile.
    pub fn asks_questions(self, status: &TrialStatus) -> bool {
        let mut jobs = self.of(Role::Client).filter_map(|worker| worker.client()?.job.as_ref());
        status.quality_outcome() == Some(QualityOutcome::Unanswered)
            || jobs.any(|job| job.id == JobId::Quality)
    }

    /// The digest of `spec.quality`, if every client was launched with it as it is now.
    pub fn quality_settings(self, candidate: &Candidate) -> Option<String> {
        let (now, clients) =
            (quality_settings(&candidate.common.spec), self.clients(candidate.clients())?);
        clients.iter().all(|client| client.quality_settings == now).then_some(now)?
    }

    pub fn refusal(self) -> Option<&'a Refusal> {
        self.observed.refusals.iter().find(|refusal| self.includes(&refusal.worker))
    }

    /// Why a worker has not answered yet.
    pub fn wait_for(self, role: Role, index: u32) -> Wait {
        match (self.get(role, index), self.refusal()) {
            (Some(Worker { state: State::Waiting(wait), .. }), _) => wait.clone(),
            (Some(worker), _) => {
                let reported = worker.agent().and_then(|agent| agent.waiting.as_deref());
                Wait::starting(reported.unwrap_or("starting up"))
            }
            (None, Some(refusal)) => refusal.wait.clone(),
            (None, None) => Wait::starting("being launched"),
        }
    }
}
