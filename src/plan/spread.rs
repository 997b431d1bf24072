//! How a trial's servers are dealt over nodes.

use crate::api::status::Layout;

/// Each node of a trial is a slot. The servers of one replica are in different slots, and servers
/// of the same rank share one as far as they fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    replicas: u32,
    ranks: u32,
    gpus_per_server: u32,
    servers_per_slot: u32,
}

impl Spread {
    /// With no known size, a node is taken to be as large as is needed.
    pub fn new(layout: &Layout, gpus_per_node: Option<u32>) -> Self {
        let (replicas, gpus_per_server) = (layout.replicas.max(1), layout.gpus_per_server().max(1));
        let fitting =
            gpus_per_node.map_or(replicas, |gpus| gpus / gpus_per_server).clamp(1, replicas);
        // Evenly, so that no node's replicas have more of its CPU and memory bandwidth than another's.
        let servers_per_slot = replicas.div_ceil(replicas.div_ceil(fitting));
        Self { replicas, ranks: layout.nodes.max(1), gpus_per_server, servers_per_slot }
    }

    pub fn slots(self) -> u32 {
        self.replicas.div_ceil(self.servers_per_slot) * self.ranks
    }

    pub fn slot_of(self, server: u32) -> u32 {
        server / self.ranks / self.servers_per_slot * self.ranks + server % self.ranks
    }

    pub fn servers_in(self, slot: u32) -> u32 {
        let before = slot / self.ranks * self.servers_per_slot;
        self.replicas.saturating_sub(before).min(self.servers_per_slot)
    }

    /// Those of its fullest node.
    pub fn gpus_per_slot(self) -> u32 {
        self.servers_per_slot * self.gpus_per_server
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let layout =
                Layout { name: String::new(), tp: 1, pp: 1, replicas, gpus_per_replica, nodes };
            let spread = Spread::new(&layout, gpus_per_node);
            let slots = Vec::from_iter((0..layout.servers()).map(|server| spread.slot_of(server)));
            assert_eq!((&slots, spread.slots()), (&expected, expected.iter().max().unwrap() + 1));
            for slot in 0..spread.slots() {
                assert_eq!(
                    spread.servers_in(slot) as usize,
                    slots.iter().filter(|own| **own == slot).count()
                );
            }
        }
    }
}
