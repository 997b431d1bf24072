//! Whether a trial's pods fit the nodes that their selectors and tolerations allow. Pure.

use std::{cmp::Reverse, collections::BTreeMap, fmt};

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

/// `groups` begins with the servers, in the order of their indexes. They go to nodes as `assignment`
/// says, and the other pods anywhere. `usage` is none if the pods of other namespaces cannot be seen.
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

/// Each node, and what is left of it.
type Free<'a> = Vec<(&'a Node, Amounts)>;

/// Returns the nodes that the servers went to.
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
    let mut free: Free<'_> = nodes.iter().map(|node| (node, left(node))).collect();
    let all_servers = (0..assignment.slots()).flat_map(|slot| assignment.servers_in(slot)).count();
    let by_index = groups.iter().flat_map(|group| (0..group.count).map(move |_| group));
    let pods = Vec::from_iter(by_index);
    let (servers, others) = pods.split_at(all_servers.min(pods.len()));
    let hosts = place_servers(servers, assignment, &mut free)?;
    for same in others.chunk_by(|a, b| a.role == b.role) {
        place_anywhere(same[0], &mut free)?;
    }
    Ok(hosts)
}

/// Gives each node the largest slot that it has room for. `servers` is by index.
fn place_servers(
    servers: &[&PodGroup],
    assignment: &NodeAssignment,
    free: &mut Free<'_>,
) -> Result<Vec<String>, String> {
    let Some(first) = servers.first() else { return Ok(Vec::new()) };
    let each = Amounts::requests(&first.spec);
    let are_alike = servers.iter().all(|server| server.role == first.role);
    let mut slots = Vec::from_iter(0..assignment.slots());
    slots.sort_by_key(|slot| Reverse(assignment.gpus_in(*slot)));
    let demand = |slot: u32| {
        let (mut all, mut count) = (Amounts::default(), 0);
        for server in assignment.servers_in(slot).filter_map(|index| servers.get(index as usize)) {
            all.add(&Amounts::requests(&server.spec), 1);
            count += 1;
        }
        (all, count)
    };
    let mut slots: Vec<(Amounts, usize)> = slots.into_iter().map(demand).collect();
    let Some((fullest, most)) = slots.first().cloned() else { return Ok(Vec::new()) };
    free.sort_by_cached_key(|(_, left)| Reverse(left.room_for(&each).0));
    let (mut hosts, mut limits) = (Vec::new(), Limits::default());
    for (node, left) in free.iter_mut() {
        let ineligible = ineligibility_reason(node, &first.spec);
        let fitting = slots.iter().position(|(all, _)| left.room_for(all).0 > 0);
        let fitting = fitting.filter(|_| ineligible.is_none());
        match are_alike {
            true => limits.add(node, ineligible, left, &each, "each pod asks for"),
            false => limits.add(node, ineligible, left, &fullest, "the fullest node needs"),
        }
        if let Some(place) = fitting {
            left.subtract(&slots.remove(place).0, 1);
            hosts.push(node.name_any());
        }
    }
    if slots.is_empty() {
        return Ok(hosts);
    }
    let spread = match (servers.len(), assignment.slots()) {
        (1, _) => String::new(),
        (_, 1) => ", which go on one node".into(),
        (_, nodes) if are_alike => format!(", which go on {nodes} nodes, {most} to a node"),
        (_, nodes) => format!(", which go on {nodes} nodes"),
    };
    let placed = servers.len() - slots.iter().map(|(_, count)| count).sum::<usize>();
    Err(format!("there is room for {placed} of {} server pod(s){spread} ({limits})", servers.len()))
}

/// Fills the nodes with the most room first.
fn place_anywhere(group: &PodGroup, free: &mut Free<'_>) -> Result<(), String> {
    let each = Amounts::requests(&group.spec);
    free.sort_by_cached_key(|(_, left)| Reverse(left.room_for(&each).0));
    let (count, mut placed, mut limits) = (u64::from(group.count), 0, Limits::default());
    for (node, left) in free {
        let ineligible = ineligibility_reason(node, &group.spec);
        let here =
            if ineligible.is_some() { 0 } else { left.room_for(&each).0.min(count - placed) };
        limits.add(node, ineligible, left, &each, "each pod asks for");
        left.subtract(&each, here);
        placed += here;
    }
    match placed < count {
        true => {
            Err(format!("there is room for {placed} of {count} {} pod(s) ({limits})", group.role))
        }
        false => Ok(()),
    }
}

/// Why nodes take no more pods, each reason with its nodes.
#[derive(Default)]
struct Limits(Vec<(String, Vec<String>)>);

impl Limits {
    fn add(
        &mut self,
        node: &Node,
        ineligible: Option<String>,
        left: &Amounts,
        asked: &Amounts,
        who: &str,
    ) {
        let (_, scarce) = left.room_for(asked);
        // A node that has none of the GPUs is unsuitable even without its taint, so say that.
        let why = ineligible.filter(|_| left.get(scarce) > 0).unwrap_or_else(|| {
            let [left, asked] = [left, asked].map(|own| format_amount(scarce, own.get(scarce)));
            format!("{left} {scarce} available, and {who} {asked}")
        });
        match self.0.iter_mut().find(|(known, _)| *known == why) {
            Some((_, names)) => names.push(node.name_any()),
            None => self.0.push((why, vec![node.name_any()])),
        }
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let causes =
            self.0.iter().take(4).map(|(why, names)| format!("{}: {why}", short_list(names)));
        match Vec::from_iter(causes).join("; ") {
            none if none.is_empty() => f.write_str("the cluster has no node"),
            causes => f.write_str(&causes),
        }
    }
}

/// Every server's pod also runs gpusweep's image, which is often built for amd64 alone.
pub fn other_architecture<'a>(hosts: impl Iterator<Item = &'a Node>) -> Option<CheckResult> {
    let mut labels =
        hosts.filter_map(|node| Some((node, node.labels().get("kubernetes.io/arch")?)));
    let (node, other) = labels.find(|(_, own)| *own != "amd64")?;
    let message = format!(
        "node {} is {other}, so gpusweep's image and the server's must be built for that",
        node.name_any()
    );
    Some((Outcome::Warning, message))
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
    fn unequal_sides_share_nodes_and_the_router_needs_room_too() {
        let plan = crate::plan::tests::planned(
            "gpus: 10, server: {engine: simulated}, layouts: [{prefill: {tp: 2, replicas: 2}, decode: {tp: 6}}]",
        );
        let topology = plan.unwrap().trial(0, 0).candidate.topology.clone();
        let fit_on = |gpus_per_node, sizes: [u32; 2], router_cpu: u32| {
            let groups = [
                group("prefill", 2, "{a/gpu: '2', cpu: '1'}", ""),
                group("decode", 1, "{a/gpu: '6', cpu: '1'}", ""),
                group("router", 1, &format!("{{cpu: '{router_cpu}'}}"), ""),
            ];
            let nodes = [node("a", sizes[0], "{}"), node("b", sizes[1], "{}")];
            fit(&groups, &NodeAssignment::new(&topology, Some(gpus_per_node)), &nodes, None).1
        };
        for (message, expected) in [
            (fit_on(10, [10, 0], 1), "the pods fit a,"),
            (fit_on(6, [4, 6], 15), "the pods fit b, a,"),
            (fit_on(6, [4, 6], 16), "room for 0 of 1 router pod(s)"),
            (
                fit_on(6, [5, 5], 1),
                "2 of 3 server pod(s), which go on 2 nodes (a, b: 5 a/gpu available, and the fullest node needs 6)",
            ),
        ] {
            assert!(message.contains(expected), "{message}");
        }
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
