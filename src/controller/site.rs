//! The machine or the nodes that a sweep can run on, and what other sweeps are doing with them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, LazyLock},
};

use crate::{
    api::{spec, status::Sharing},
    plan::{Hardware, NodeAssignment, Plan},
};

#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The machine's name, where there is no cluster to choose a node from.
    pub only_node: Option<String>,
    /// How many trials that machine has devices for.
    pub device_sets: Option<usize>,
    /// On a cluster, by variant.
    pub pools: BTreeMap<String, Arc<NodePool>>,
}

/// The nodes that have the hardware of a variant.
#[derive(Clone, Debug, Default)]
pub struct NodePool {
    /// Empty if there is none, or if that is not known.
    pub nodes: BTreeMap<String, Node>,
    /// Whether `nodes` could be read.
    pub is_known: bool,
    /// Every node of the cluster that is not cordoned, whatever its hardware and its taints.
    pub schedulable: BTreeSet<String>,
    /// How the GPUs are shared, if those of every node are.
    pub sharing: Option<Sharing>,
    /// Nodes on which another sweep has GPUs.
    pub occupied: BTreeSet<String>,
    /// Nodes that another sweep's servers are waiting to be scheduled on.
    pub claimed: BTreeSet<String>,
    /// Whether another sweep has GPUs or nodes that this one could use.
    pub used_by_others: bool,
    /// Whether an older sweep is waiting for GPUs of the same kind.
    pub older_sweep_waiting: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub gpus: u32,
    pub gpu_model: Option<String>,
    pub sharing: Option<Sharing>,
}

impl Site {
    /// Calls `pool_for` once for each kind of hardware that the plan's variants have.
    pub fn cluster(plan: &Plan, mut pool_for: impl FnMut(&Hardware) -> NodePool) -> Self {
        let mut found = HashMap::new();
        let pools = plan.variants().map(|variant| {
            let pool = found.entry(Arc::as_ptr(&variant.hardware));
            let pool = pool.or_insert_with(|| Arc::new(pool_for(&variant.hardware)));
            (variant.name.clone(), pool.clone())
        });
        Self { pools: pools.collect(), ..Self::default() }
    }

    /// Empty on one machine, and for a variant that the sweep no longer has.
    pub fn pool(&self, variant: &str) -> &NodePool {
        static EMPTY: LazyLock<NodePool> = LazyLock::new(NodePool::default);
        self.pools.get(variant).map_or(&EMPTY, |pool| pool)
    }

    /// The size of node to spread a variant's servers for. None if they all go on one.
    pub fn gpus_per_node(&self, variant: &str, placement: &spec::Placement) -> Option<u32> {
        // A time-sliced node offers many GPUs. Counting those would put every trial on that node.
        let nodes = self.pool(variant).nodes.values();
        let largest =
            nodes.max_by_key(|node| (node.sharing.is_none(), node.gpus)).map(|node| node.gpus);
        placement.gpus_per_node.or(largest).filter(|_| self.only_node.is_none())
    }
}

impl NodePool {
    /// Whether the trial has enough nodes without those that are `barred`.
    pub fn has_enough(&self, assignment: &NodeAssignment, barred: impl Fn(&str) -> bool) -> bool {
        self.fitting(assignment).filter(|node| !barred(node)).count() >= assignment.slots() as usize
    }

    /// The nodes that are large enough for any of its slots.
    pub fn fitting(&self, assignment: &NodeAssignment) -> impl Iterator<Item = &str> + use<'_> {
        let needed = assignment.gpus_per_slot();
        let large = self.nodes.iter().filter(move |(_, node)| node.gpus >= needed);
        large.map(|(name, _)| name.as_str())
    }
}
