//! Whether a trial's pods fit the nodes that their selectors and tolerations allow. Pure.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Node, PodSpec};
use kube::ResourceExt;

use super::{
    findings::{CheckResult, Outcome, short_list},
    resources::{Amounts, PodGroup, format_amount},
};
use crate::{backend::cluster::eligibility::ineligibility_reason, plan::NodeAssignment};

/// What running pods have asked of each node.
pub type Usage = BTreeMap<String, Amounts>;

pub fn allocatable(node: &Node) -> Amounts {
    Amounts::of(node.status.as_ref().and_then(|status| status.allocatable.as_ref()))
}

/// The first group is the servers, which go to nodes as `spread` assigns them. `usage` is none if the
/// pods of other namespaces cannot be seen.
pub fn fit(
    groups: &[PodGroup],
    assignment: &NodeAssignment,
    nodes: &[Node],
    usage: Option<&Usage>,
) -> CheckResult {
    let empty = match pack(groups, assignment, nodes, &Usage::new()) {
        Ok(hosts) => hosts,
        Err(why) => {
            return (
                Outcome::Failed,
                format!("{why}. An autoscaler's future nodes are not counted"),
            );
        }
    };
    match usage.map(|usage| pack(groups, assignment, nodes, usage)) {
        None => (
            Outcome::Ok,
            format!("the pods fit {}, if nothing else runs there", short_list(&empty)),
        ),
        Some(Ok(hosts)) => (Outcome::Ok, format!("the pods fit {} now", short_list(&hosts))),
        Some(Err(why)) => {
            (Outcome::Warning, format!("it would wait for other pods to leave: {why}"))
        }
    }
}

/// Fills the nodes with the most room first, and returns those that the first group went to.
fn pack(
    groups: &[PodGroup],
    assignment: &NodeAssignment,
    nodes: &[Node],
    usage: &Usage,
) -> Result<Vec<String>, String> {
    let left = |node: &Node| {
        let mut left = allocatable(node);
        usage.get(&node.name_any()).into_iter().for_each(|used| left.subtract(used, 1));
        left
    };
    let mut free: Vec<(&Node, Amounts)> = nodes.iter().map(|node| (node, left(node))).collect();
    let mut hosts = Vec::new();
    // The slots with the most servers come first, as do the nodes with the most room.
    let mut slots =
        (0..assignment.slots()).map(|slot| assignment.servers_in(slot).count() as u64).peekable();
    for (index, group) in groups.iter().enumerate() {
        let each = Amounts::requests(&group.spec);
        free.sort_by_cached_key(|(_, left)| std::cmp::Reverse(left.room_for(&each).0));
        let mut unplaced = u64::from(group.count);
        let mut limits: Vec<(String, Vec<String>)> = Vec::new();
        for (node, left) in &mut free {
            let (room, scarce) = left.room_for(&each);
            let ineligible = ineligibility_reason(node, &group.spec);
            let placed = match (&ineligible, index) {
                (Some(_), _) => 0,
                (None, 0) => slots.next_if(|servers| *servers <= room).unwrap_or(0),
                (None, _) => room.min(unplaced),
            };
            // A node that has none of the GPUs is unsuitable even without its taint, so say that.
            let why = ineligible.filter(|_| left.get(scarce) > 0).unwrap_or_else(|| {
                format!(
                    "{} {scarce} available, and each pod asks for {}",
                    format_amount(scarce, left.get(scarce)),
                    format_amount(scarce, each.get(scarce))
                )
            });
            match limits.iter_mut().find(|(known, _)| *known == why) {
                Some((_, names)) => names.push(node.name_any()),
                None => limits.push((why, vec![node.name_any()])),
            }
            left.subtract(&each, placed);
            unplaced -= placed;
            hosts.extend((index == 0 && placed > 0).then(|| node.name_any()));
        }
        if unplaced > 0 {
            let mut causes: Vec<String> = limits
                .iter()
                .take(4)
                .map(|(why, names)| format!("{}: {why}", short_list(names)))
                .collect();
            causes.extend(nodes.is_empty().then(|| "the cluster has no node".into()));
            let placed = u64::from(group.count) - unplaced;
            let spread_note = match (index, group.count, assignment.slots()) {
                (1.., ..) | (_, 1, _) => String::new(),
                (.., 1) => ", which go on one node".into(),
                (.., slots) => {
                    format!(
                        ", which go on {slots} nodes, {} to a node",
                        assignment.servers_in(0).count()
                    )
                }
            };
            return Err(format!(
                "there is room for {placed} of {} {} pod(s){spread_note} ({})",
                group.count,
                group.role,
                causes.join("; ")
            ));
        }
    }
    Ok(hosts)
}

/// The parts of a pod that affect its placement, and that `fit` does not check.
pub fn unchecked_constraints(template: &PodSpec) -> Vec<&'static str> {
    let affinity = template.affinity.clone().unwrap_or_default();
    let mut volumes = template.volumes.iter().flatten();
    [
        ("pod affinity", affinity.pod_affinity.is_some() || affinity.pod_anti_affinity.is_some()),
        ("topology spread", template.topology_spread_constraints.is_some()),
        ("resource claims", template.resource_claims.is_some()),
        ("the rules of another scheduler", template.scheduler_name.is_some()),
        ("host ports", template.host_network == Some(true)),
        (
            "which nodes can mount its claims",
            volumes.any(|volume| volume.persistent_volume_claim.is_some()),
        ),
    ]
    .into_iter()
    .filter_map(|(what, is_set)| is_set.then_some(what))
    .collect()
}

#[cfg(test)]
mod tests {
    use super::{
        super::resources::tests::{group, parsed},
        *,
    };
    use crate::api::status::Layout;

    fn node(name: &str, gpus: u32, spec: &str) -> Node {
        parsed(&format!(
            "{{metadata: {{name: {name}, labels: {{zone: east, cores: '16'}}}}, spec: {spec},
              status: {{allocatable: {{a/gpu: '{gpus}', cpu: '16', pods: '110'}}}}}}"
        ))
    }

    fn assignment(replicas: u32, gpus: u32, nodes: u32, gpus_per_node: u32) -> NodeAssignment {
        let gpus_per_replica = gpus * nodes;
        let layout =
            Layout { name: String::new(), replicas, gpus_per_replica, nodes, ..Layout::default() };
        NodeAssignment::new(&layout.topology(), Some(gpus_per_node))
    }

    #[test]
    fn servers_must_fit_as_the_operator_spreads_them_over_nodes() {
        let nodes = [node("a", 4, "{}"), node("b", 6, "{}")];
        let fit_spread = |count, gpus, assignment| {
            let servers = group("server", count, &format!("{{a/gpu: '{gpus}'}}"), "");
            fit(&[servers], &assignment, &nodes, Some(&Usage::new()))
        };
        let servers = |count, gpus| fit_spread(count, gpus, assignment(count, gpus, 1, 6));
        assert_eq!(servers(3, 2), (Outcome::Ok, "the pods fit b now".into()));
        assert_eq!(servers(2, 4), (Outcome::Ok, "the pods fit a, b now".into()));
        assert_eq!(servers(5, 2).0, Outcome::Ok);
        assert_eq!(servers(2, 5).0, Outcome::Failed);
        // There are GPUs enough for each of these.
        assert!(
            fit_spread(4, 2, assignment(4, 2, 1, 8))
                .1
                .contains("0 of 4 server pod(s), which go on one node")
        );
        assert!(
            fit_spread(3, 1, assignment(1, 1, 3, 6))
                .1
                .contains("2 of 3 server pod(s), which go on 3 nodes")
        );
        assert!(
            servers(10, 1).1.contains("5 of 10 server pod(s), which go on 2 nodes, 5 to a node")
        );
        let (outcome, message) = servers(1, 8);
        assert_eq!(outcome, Outcome::Failed);
        assert!(message.contains("b: 6 a/gpu available, and each pod asks for 8"), "{message}");
    }

    #[test]
    fn clients_need_room_beside_the_servers_and_a_busy_node_only_warns() {
        let (nodes, together) = ([node("a", 4, "{}")], assignment(2, 1, 1, 4));
        let trial = |cpu| {
            [
                group("server", 2, &format!("{{cpu: '{cpu}'}}"), ""),
                group("client", 2, "{cpu: 100m}", ""),
            ]
        };
        assert!(
            fit(&trial(8), &together, &nodes, None).1.contains("room for 0 of 2 client pod(s)")
        );
        assert_eq!(fit(&trial(7), &together, &nodes, None).0, Outcome::Ok);
        let usage = Usage::from([("a".into(), Amounts([("cpu".into(), 3000)].into()))]);
        assert_eq!(fit(&trial(7), &together, &nodes, Some(&usage)).0, Outcome::Warning);
    }

    #[test]
    fn taints_selectors_and_affinity_are_read_as_the_scheduler_reads_them() {
        let tainted = "{taints: [{key: gpu, value: big, effect: NoSchedule}]}";
        let affinity = |terms: &str| {
            format!(
                "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{terms}]}}}}}}"
            )
        };
        let label = |rule: &str| affinity(&format!("{{matchExpressions: [{rule}]}}"));
        for (spec, pod, allowed) in [
            (tainted, String::new(), false),
            (tainted, "tolerations: [{operator: Exists}]".into(), true),
            (tainted, "tolerations: [{key: gpu, value: big}]".into(), true),
            (tainted, "tolerations: [{key: gpu}]".into(), false),
            (
                tainted,
                "tolerations: [{key: gpu, operator: Exists, effect: NoExecute}]".into(),
                false,
            ),
            ("{taints: [{key: gpu, effect: PreferNoSchedule}]}", String::new(), true),
            ("{unschedulable: true}", String::new(), false),
            ("{}", "nodeSelector: {zone: east}".into(), true),
            ("{}", "nodeSelector: {zone: west}".into(), false),
            (
                "{}",
                label(
                    "{key: rack, operator: NotIn, values: [x]}, {key: cores, operator: Gt, values: ['8']}",
                ),
                true,
            ),
            (
                "{}",
                label("{key: zone, operator: Exists}, {key: cores, operator: Lt, values: ['8']}"),
                false,
            ),
            ("{}", affinity("{}"), false),
            (
                "{}",
                affinity("{}, {matchFields: [{key: metadata.name, operator: In, values: [a]}]}"),
                true,
            ),
        ] {
            assert_eq!(
                ineligibility_reason(&node("a", 1, spec), &group("server", 1, "{}", &pod).spec)
                    .is_none(),
                allowed,
                "{spec} {pod}"
            );
        }
    }
}
