//! Steers GPU pods through the scheduler, on top of the user's own constraints.

use k8s_openapi::{
    api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm, PodAffinityTerm, PodSpec},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};

use crate::{
    cluster::labels,
    decide::{Launch, Placement, Role},
};

pub fn place(spec: &mut PodSpec, launch: &Launch) {
    match &launch.placement {
        Placement::On(node) => require(spec, "In", node),
        Placement::Avoiding(nodes) => {
            nodes.iter().for_each(|node| require(spec, "NotIn", node));
            if launch.id.role == Role::Server {
                keep_together(spec, launch);
            }
        }
    }
}

/// Terms are alternatives, so each of the user's gets the requirement.
fn require(spec: &mut PodSpec, operator: &str, node: &str) {
    let affinity = spec.affinity.get_or_insert_default().node_affinity.get_or_insert_default();
    let terms = &mut affinity
        .required_during_scheduling_ignored_during_execution
        .get_or_insert_default()
        .node_selector_terms;
    if terms.is_empty() {
        terms.push(NodeSelectorTerm::default());
    }
    let requirement = NodeSelectorRequirement {
        key: "metadata.name".into(),
        operator: operator.into(),
        values: Some(vec![node.into()]),
    };
    terms
        .iter_mut()
        .for_each(|term| term.match_fields.get_or_insert_default().push(requirement.clone()));
}

/// Without a scout, the first replica to be scheduled chooses the node for the others.
fn keep_together(spec: &mut PodSpec, launch: &Launch) {
    let id = &launch.id;
    let siblings = [
        (labels::TRIAL, id.trial.clone()),
        (labels::ATTEMPT, id.attempt.to_string()),
        (labels::ROLE, id.role.name().into()),
    ];
    let affinity = spec.affinity.get_or_insert_default().pod_affinity.get_or_insert_default();
    affinity.required_during_scheduling_ignored_during_execution.get_or_insert_default().push(
        PodAffinityTerm {
            label_selector: Some(LabelSelector {
                match_labels: Some(siblings.map(|(key, value)| (key.into(), value)).into()),
                match_expressions: None,
            }),
            topology_key: "kubernetes.io/hostname".into(),
            ..PodAffinityTerm::default()
        },
    );
}
