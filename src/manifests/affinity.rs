//! Adds our rules on where a GPU pod may run to the user's own constraints.

use std::collections::BTreeSet;

use k8s_openapi::{
    api::core::v1::{
        NodeSelectorRequirement, NodeSelectorTerm, PodAffinityTerm, PodSpec,
        PreferredSchedulingTerm, Toleration, WeightedPodAffinityTerm,
    },
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};

use super::labels;
use crate::{
    api::spec::DeviceRequest,
    controller::{Launch, Placement, Role},
};

pub fn place(spec: &mut PodSpec, launch: &Launch) {
    match &launch.placement {
        Placement::On(node) => require(spec, "In", node),
        Placement::Anywhere { excluded, avoided } => {
            excluded.iter().for_each(|node| require(spec, "NotIn", node));
            avoid(spec, avoided);
            if launch.id.role == Role::Server {
                join_its_slot(spec, launch);
            }
        }
    }
}

/// Pins a client or the router to the servers' node.
pub fn follow_servers(spec: &mut PodSpec, launch: &Launch) {
    place(spec, launch);
    // A managed cluster taints its GPU nodes, and adds this toleration only to pods that ask for GPUs.
    if let (Placement::On(_), DeviceRequest::ExtendedResource(name)) =
        (&launch.placement, launch.candidate.devices())
    {
        let toleration = Toleration {
            key: Some(name.clone()),
            operator: Some("Exists".into()),
            effect: Some("NoSchedule".into()),
            ..Toleration::default()
        };
        spec.tolerations.get_or_insert_default().push(toleration);
    }
}

/// Whether the pod requires a node by its name.
pub fn is_pinned(spec: &PodSpec) -> bool {
    let affinity = spec.affinity.as_ref().and_then(|own| own.node_affinity.as_ref());
    let required =
        affinity.and_then(|own| own.required_during_scheduling_ignored_during_execution.as_ref());
    required
        .is_some_and(|own| own.node_selector_terms.iter().any(|term| term.match_fields.is_some()))
}

/// Another zone would add to a client's latencies, and on another trial's node it would take that trial's CPU.
pub fn stay_near_servers(spec: &mut PodSpec, launch: &Launch) {
    let servers = |operator: &str| {
        pods([
            rule(labels::ROLE, "In", [Role::Server.name()]),
            rule(labels::TRIAL, operator, [&launch.id.trial]),
        ])
    };
    let zone =
        PodAffinityTerm { topology_key: "topology.kubernetes.io/zone".into(), ..servers("In") };
    let preferred = |weight, pod_affinity_term| {
        Some(vec![WeightedPodAffinityTerm { weight, pod_affinity_term }])
    };
    let affinity = spec.affinity.get_or_insert_default();
    affinity
        .pod_affinity
        .get_or_insert_default()
        .preferred_during_scheduling_ignored_during_execution = preferred(100, zone);
    affinity
        .pod_anti_affinity
        .get_or_insert_default()
        .preferred_during_scheduling_ignored_during_execution = preferred(50, servers("NotIn"));
}

/// Asks for the trial's node, and accepts another if that has no room.
pub fn prefer(spec: &mut PodSpec, launch: &Launch) {
    if let Placement::On(node) = &launch.placement {
        add_preference(spec, vec![by_name("In", node)]);
    }
}

/// Keeps the pods of other slots off a GPU pod's node and, unless it shares nodes, those of other trials.
///
/// It is one term, over all namespaces or only its own, because of two faults in the scheduler. It
/// wakes a pod that has several terms only when a pod that matched all of them goes
/// (kubernetes#139161), and `NotIn` over namespaces matches every one (kubernetes#141526).
pub fn keep_others_away(spec: &mut PodSpec, launch: &Launch, tenant: &str) {
    if !launch.candidate.common.spec.placement.share_nodes {
        let gpu_pods = rule(labels::ROLE, "In", [Role::Scout.name(), Role::Server.name()]);
        let others = pods([gpu_pods, rule(labels::TENANT, "NotIn", [tenant])]);
        add_anti_affinity(
            spec,
            PodAffinityTerm { namespace_selector: Some(<_>::default()), ..others },
        );
    } else if launch.assignment.slots() > 1 && !matches!(launch.placement, Placement::On(_)) {
        add_anti_affinity(spec, of_same_attempt(launch, "NotIn"));
    }
}

/// The scheduler would spread small pods over every node, and each would keep other sweeps off its own.
pub fn prefer_tenant(spec: &mut PodSpec, tenant: &str) {
    let affinity = spec.affinity.get_or_insert_default().pod_affinity.get_or_insert_default();
    let terms =
        affinity.preferred_during_scheduling_ignored_during_execution.get_or_insert_default();
    let pod_affinity_term = pods([rule(labels::TENANT, "In", [tenant])]);
    terms.push(WeightedPodAffinityTerm { weight: 100, pod_affinity_term });
}

/// Keeps a LeaderWorkerSet's servers of one replica on different nodes, as they were measured.
pub fn keep_the_group_apart(spec: &mut PodSpec, name: &str) {
    let own_set = pods([rule("leaderworkerset.sigs.k8s.io/name", "In", [name])]);
    let own_group = Some(vec!["leaderworkerset.sigs.k8s.io/group-index".into()]);
    add_anti_affinity(spec, PodAffinityTerm { match_label_keys: own_group, ..own_set });
}

fn rule<const N: usize>(
    key: &str,
    operator: &str,
    values: [impl ToString; N],
) -> LabelSelectorRequirement {
    let values = Some(values.map(|value| value.to_string()).into());
    LabelSelectorRequirement { key: key.into(), operator: operator.into(), values }
}

fn selector(rules: impl IntoIterator<Item = LabelSelectorRequirement>) -> Option<LabelSelector> {
    Some(LabelSelector { match_expressions: Some(Vec::from_iter(rules)), match_labels: None })
}

/// The nodes that have such pods.
fn pods(rules: impl IntoIterator<Item = LabelSelectorRequirement>) -> PodAffinityTerm {
    PodAffinityTerm {
        label_selector: selector(rules),
        topology_key: "kubernetes.io/hostname".into(),
        ..PodAffinityTerm::default()
    }
}

fn add_anti_affinity(spec: &mut PodSpec, term: PodAffinityTerm) {
    let affinity = spec.affinity.get_or_insert_default().pod_anti_affinity.get_or_insert_default();
    affinity.required_during_scheduling_ignored_during_execution.get_or_insert_default().push(term);
}

fn by_name(operator: &str, node: &str) -> NodeSelectorRequirement {
    NodeSelectorRequirement {
        key: "metadata.name".into(),
        operator: operator.into(),
        values: Some(vec![node.into()]),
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
    terms
        .iter_mut()
        .for_each(|term| term.match_fields.get_or_insert_default().push(by_name(operator, node)));
}

fn avoid(spec: &mut PodSpec, nodes: &BTreeSet<String>) {
    if !nodes.is_empty() {
        add_preference(spec, nodes.iter().map(|node| by_name("NotIn", node)).collect());
    }
}

fn add_preference(spec: &mut PodSpec, requirements: Vec<NodeSelectorRequirement>) {
    let preference = NodeSelectorTerm { match_fields: Some(requirements), match_expressions: None };
    let affinity = spec.affinity.get_or_insert_default().node_affinity.get_or_insert_default();
    let terms =
        affinity.preferred_during_scheduling_ignored_during_execution.get_or_insert_default();
    terms.push(PreferredSchedulingTerm { weight: 100, preference });
}

/// The attempt's pods of the same role that are, or are not, in this one's slot.
fn of_same_attempt(launch: &Launch, operator: &str) -> PodAffinityTerm {
    let id = &launch.id;
    pods([
        rule(labels::TRIAL, "In", [&id.trial]),
        rule(labels::ATTEMPT, "In", [id.attempt]),
        rule(labels::ROLE, "In", [id.role.name()]),
        rule(labels::SLOT, operator, [launch.slot()]),
    ])
}

/// Without a scout, a slot's first server chooses the node for the others.
fn join_its_slot(spec: &mut PodSpec, launch: &Launch) {
    let affinity = spec.affinity.get_or_insert_default().pod_affinity.get_or_insert_default();
    let terms =
        affinity.required_during_scheduling_ignored_during_execution.get_or_insert_default();
    terms.push(of_same_attempt(launch, "In"));
}
