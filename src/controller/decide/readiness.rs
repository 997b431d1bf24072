//! Holds a trial's servers back until what its workers have read shows that it can run.

use super::trial_workers::TrialWorkers;
use crate::{api::status::Failure, controller::Role, plan::Candidate, protocol::AgentPhase};

pub enum Readiness {
    Ready,
    /// The first client has still to say what it will send.
    AwaitsClient,
    Impossible(Failure),
}

pub fn readiness(workers: TrialWorkers<'_>, candidate: &Candidate) -> Readiness {
    let mut agents = workers.of(Role::Server).filter_map(|worker| worker.agent());
    let Some(agent) = agents.find(|agent| agent.phase == AgentPhase::Ready) else {
        return Readiness::Ready;
    };
    let mut prompts = Vec::new();
    if candidate.checks_prompts(&agent.facts) {
        match workers.get(Role::Client, 0).and_then(|worker| worker.client()) {
            Some(client) if !client.is_reading && client.failure.is_none() => {
                prompts.extend(client.prompts.iter().cloned().map(Some));
            }
            _ => return Readiness::AwaitsClient,
        }
    }
    candidate
        .certain_failure(&agent.facts, &prompts)
        .map_or(Readiness::Ready, Readiness::Impossible)
}
