//! How a trial's servers are divided among nodes.

use crate::api::{
    status::Trial,
    topology::{ServerGroup, ServerId, Topology},
};

/// Each node that a trial needs is a slot. The servers of one replica are in different slots. A
/// group's servers of the same rank share a slot, as far as they fit.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeAssignment {
    /// By server.
    slot_of: Vec<u32>,
    /// By slot.
    gpus: Vec<u32>,
}

impl NodeAssignment {
    /// With no known size, a node is taken to be as large as is needed.
    pub fn new(topology: &Topology, gpus_per_node: Option<u32>) -> Self {
        let mut assignment = Self { slot_of: Vec::new(), gpus: Vec::new() };
        topology.groups().iter().for_each(|group| assignment.add(group, gpus_per_node));
        assignment
    }

    /// The assignment of a trial's latest attempt.
    pub fn of(trial: &Trial) -> Self {
        Self::new(&trial.spec.layout.topology(), trial.status.progress.gpus_per_node)
    }

    /// Uses the room that earlier groups have left, before it adds slots.
    fn add(&mut self, group: &ServerGroup, gpus_per_node: Option<u32>) {
        let (replicas, each) = (group.replicas.max(1), group.gpus_per_server());
        let fitting = gpus_per_node.and_then(|gpus| gpus.checked_div(each));
        let fitting = fitting.unwrap_or(replicas).clamp(1, replicas);
        // Evenly, so that no node's replicas have more of its CPU and memory bandwidth than another's.
        let replicas_per_slot = replicas.div_ceil(replicas.div_ceil(fitting));
        let mut earlier = Vec::from_iter(0..self.gpus.len());
        for first in (0..replicas).step_by(replicas_per_slot as usize) {
            let together = replicas_per_slot.min(replicas - first);
            let slot_for_a_rank = |_| {
                let gpus = together * each;
                let has_room =
                    |slot: &usize| gpus_per_node.is_none_or(|all| self.gpus[*slot] + gpus <= all);
                let shared = earlier.iter().position(has_room).map(|place| earlier.remove(place));
                let slot = shared.unwrap_or_else(|| {
                    self.gpus.push(0);
                    self.gpus.len() - 1
                });
                self.gpus[slot] += gpus;
                slot as u32
            };
            let slots = Vec::from_iter((0..group.nodes).map(slot_for_a_rank));
            self.slot_of.extend(slots.repeat(together as usize));
        }
    }

    pub fn slots(&self) -> u32 {
        self.gpus.len() as u32
    }

    pub fn slot_of(&self, server: ServerId) -> u32 {
        self.slot_of.get(server.index as usize).copied().unwrap_or_default()
    }

    /// The indexes of a slot's servers.
    pub fn servers_in(&self, slot: u32) -> impl Iterator<Item = u32> {
        (0..).zip(&self.slot_of).filter(move |(_, own)| **own == slot).map(|(index, _)| index)
    }

    pub fn gpus_in(&self, slot: u32) -> u32 {
        self.gpus.get(slot as usize).copied().unwrap_or_default()
    }

    /// The GPUs that the trial needs on its fullest node.
    pub fn gpus_per_slot(&self) -> u32 {
        self.gpus.iter().copied().max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::topology::tests::group;

    #[test]
    fn servers_fill_nodes_evenly_and_a_replicas_own_never_share_one() {
        for (replicas, gpus_per_replica, nodes, gpus_per_node, expected) in [
            (4, 2, 1, None, vec![0, 0, 0, 0]),
            (4, 2, 1, Some(8), vec![0, 0, 0, 0]),
            (4, 4, 1, Some(8), vec![0, 0, 1, 1]),
            (5, 2, 1, Some(8), vec![0, 0, 0, 1, 1]),
            (2, 16, 1, Some(8), vec![0, 1]),
            (1, 3, 3, Some(8), vec![0, 1, 2]),
            (2, 8, 2, Some(8), vec![0, 1, 0, 1]),
            (2, 16, 2, Some(8), vec![0, 1, 2, 3]),
        ] {
            let topology = Topology::new(vec![group(replicas, gpus_per_replica, nodes)], false);
            let assignment = NodeAssignment::new(&topology, gpus_per_node);
            let slots = Vec::from_iter(topology.servers().map(|server| assignment.slot_of(server)));
            assert_eq!(
                (&slots, assignment.slots()),
                (&expected, expected.iter().max().unwrap() + 1)
            );
            for slot in 0..assignment.slots() {
                let own = slots.iter().filter(|own| **own == slot);
                assert_eq!(assignment.servers_in(slot).count(), own.count());
            }
        }
    }

    #[test]
    fn groups_share_a_node_that_has_room() {
        for (groups, expected, fullest) in [
            ([group(2, 2, 1), group(1, 4, 1)], vec![0, 0, 0], 8),
            ([group(3, 2, 1), group(1, 4, 1)], vec![0, 0, 0, 1], 6),
            ([group(1, 2, 1), group(1, 4, 2)], vec![0, 0, 1], 4),
        ] {
            let assignment = NodeAssignment::new(&Topology::new(groups.into(), true), Some(8));
            assert_eq!((assignment.gpus_per_slot(), assignment.slot_of), (fullest, expected));
        }
    }
}
