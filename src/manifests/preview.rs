//! The pods that a sweep would get, for `gpusweep plan`. The node, the addresses and the token are
//! placeholders.

use k8s_openapi::api::core::v1::Pod;

use super::{OwnImage, build};
use crate::{
    api::status::Trials,
    controller::{Launch, Placement, Role, WorkerId},
    plan::{NodeAssignment, Plan, TrialPlan},
    strategy,
};

pub const TOKEN: &str = "TOKEN";

/// Every pod of every trial.
pub fn pods(plan: &Plan, namespace: &str, own: &OwnImage) -> impl Iterator<Item = Pod> {
    let wanted = Vec::from_iter(strategy::wanted_trials(plan, &Trials::new()).iter());
    let launches = wanted.into_iter().flat_map(launches);
    launches.map(|launch| build(namespace, &plan.sweep, &launch, own, TOKEN))
}

/// From `placement.gpusPerNode` alone. The operator also uses the size of the cluster's nodes.
fn assignment(trial: &TrialPlan) -> NodeAssignment {
    NodeAssignment::new(
        &trial.candidate.topology,
        trial.candidate.common.spec.placement.gpus_per_node,
    )
}

/// How many pods of each role a trial has.
pub fn pod_counts(trial: &TrialPlan) -> [(Role, u32); 4] {
    let candidate = &trial.candidate;
    [
        (Role::Scout, if candidate.uses_scouts() { assignment(trial).slots() } else { 0 }),
        (Role::Server, candidate.topology.server_count()),
        (Role::Router, candidate.router.is_some().into()),
        (Role::Client, candidate.clients()),
    ]
}

/// What the operator would launch, with placeholders for the addresses.
pub fn example_launch(trial: &TrialPlan, role: Role, index: u32, placement: Placement) -> Launch {
    let candidate = &trial.candidate;
    Launch {
        id: WorkerId { trial: trial.name.clone(), attempt: 1, role, index },
        candidate: candidate.clone(),
        repeat: trial.repeat,
        placement,
        assignment: assignment(trial),
        first_device: 0,
        urls: candidate.example_urls(),
        sharing: None,
        asks_for_topology: true,
    }
}

fn launches(trial: &TrialPlan) -> impl Iterator<Item = Launch> {
    pod_counts(trial).into_iter().flat_map(move |(role, count)| {
        let placement =
            if role > Role::Server || (trial.candidate.uses_scouts() && role == Role::Server) {
                Placement::On("the-scouts-node".into())
            } else {
                Placement::default()
            };
        (0..count).map(move |index| example_launch(trial, role, index, placement.clone()))
    })
}
