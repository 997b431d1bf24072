//! Holds a trial's servers back until what its workers have read shows that it can run.

use super::trial_workers::TrialWorkers;
use crate::{
    api::status::{Failure, Reason},
    controller::Role,
    fit,
    plan::Candidate,
    protocol::AgentPhase,
};

pub enum Readiness {
    Ready,
    /// The first client has still to say what it will send.
    AwaitsClient,
    Impossible(Failure),
}

pub fn readiness(workers: TrialWorkers<'_>, candidate: &Candidate) -> Readiness {
    let mut checked = Vec::new();
    for server in candidate.topology.servers() {
        let Some(agent) = workers.agent(server).filter(|own| own.phase == AgentPhase::Ready) else {
            continue;
        };
        // The servers of a group have the same settings.
        if checked.contains(&server.role) {
            continue;
        }
        checked.push(server.role);
        let mut prompts = Vec::new();
        if candidate.checks_prompts(&agent.facts) {
            match workers.get(Role::Client, 0).and_then(|worker| worker.client()) {
                Some(client) if !client.is_reading && client.failure.is_none() => {
                    prompts.extend(client.prompts.iter().cloned().map(Some));
                }
                _ => return Readiness::AwaitsClient,
            }
        }
        let does_not_fit = || {
            let memory = fit::largest_gpu(&agent.replica.devices);
            let why = fit::why_it_cannot_run(candidate, agent.facts.model.as_ref()?, memory)?;
            Some(
                Failure::new(Reason::Misconfigured, why)
                    .hint("The tuner leaves out the candidates that cannot run."),
            )
        };
        if let Some(failure) =
            candidate.certain_failure(server, &agent.facts, &prompts).or_else(does_not_fit)
        {
            return Readiness::Impossible(failure);
        }
    }
    Readiness::Ready
}
