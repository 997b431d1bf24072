//! The servers that a layout consists of.
//!
//! Placement, start-up, stopping and export work on a topology, and not on a layout's fields. It is
//! derived from the stored layout, so a trial can be stopped after its sweep has been edited.

use std::{fmt, ops::Range};

use super::status::{Layout, server_name};

/// Groups of servers, one of which takes the load. Servers and replicas are numbered through all groups.
#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    /// Never empty.
    groups: Vec<ServerGroup>,
    pub entry: Entry,
}

/// Replicas that have the same shape and run the same command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServerGroup {
    pub tp: u32,
    pub pp: u32,
    pub replicas: u32,
    pub gpus_per_replica: u32,
    /// A replica has one server on each of this many nodes.
    pub nodes: u32,
}

/// The replicas that load is sent to. They start after all others are healthy, and stop before them.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub replicas: Range<u32>,
}

/// One server: a pod on a cluster, or a process on one machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServerId {
    /// Its worker's index, and its place in the trial's `status.replicas`.
    pub index: u32,
    pub replica: u32,
    /// None if it is its replica's only server. Rank 0 leads, and takes the replica's requests.
    pub rank: Option<u32>,
    group: usize,
}

impl Layout {
    pub fn topology(&self) -> Topology {
        let &Self { tp, pp, replicas, gpus_per_replica, nodes, .. } = self;
        let servers = ServerGroup { tp, pp, replicas, gpus_per_replica, nodes: nodes.max(1) };
        Topology::new([], servers)
    }

    /// The GPUs of all groups. GPU-hours, scores and costs are counted on these.
    pub fn gpus(&self) -> u32 {
        let gpus = |group: &ServerGroup| group.replicas.saturating_mul(group.gpus_per_replica);
        self.topology().groups.iter().map(gpus).fold(0, u32::saturating_add)
    }
}

impl ServerGroup {
    pub fn server_count(&self) -> u32 {
        self.replicas.saturating_mul(self.nodes)
    }

    pub fn spans_nodes(&self) -> bool {
        self.nodes > 1
    }

    pub fn gpus_per_server(&self) -> u32 {
        self.gpus_per_replica / self.nodes
    }
}

impl Topology {
    /// The `entry` group takes the load, and passes it on to those `behind` it, if there are any.
    pub fn new(behind: impl IntoIterator<Item = ServerGroup>, entry: ServerGroup) -> Self {
        let mut groups = Vec::from_iter(behind);
        let first: u32 = groups.iter().map(|group| group.replicas).sum();
        groups.push(entry);
        Self { groups, entry: Entry { replicas: first..first.saturating_add(entry.replicas) } }
    }

    pub fn groups(&self) -> &[ServerGroup] {
        &self.groups
    }

    pub fn group(&self, server: ServerId) -> &ServerGroup {
        &self.groups[server.group]
    }

    pub fn replica_count(&self) -> u32 {
        self.entry.replicas.end
    }

    pub fn server_count(&self) -> u32 {
        self.groups.iter().map(ServerGroup::server_count).fold(0, u32::saturating_add)
    }

    pub fn servers(&self) -> impl Iterator<Item = ServerId> {
        (0..self.server_count()).map(|index| self.server(index))
    }

    /// One for each replica.
    pub fn leaders(&self) -> impl Iterator<Item = ServerId> {
        self.servers().filter(|server| server.is_leader())
    }

    /// The first server of each group.
    pub fn first_servers(&self) -> impl Iterator<Item = ServerId> {
        self.starts().map(|(_, first_server, _)| self.server(first_server))
    }

    /// An index past the end, as a mislabelled pod may have, counts on in the last group.
    pub fn server(&self, index: u32) -> ServerId {
        let starts = self.starts().filter(|(_, first_server, _)| *first_server <= index);
        let (group, first_server, first_replica) = starts.last().unwrap_or_default();
        let (offset, nodes) = (index - first_server, self.groups[group].nodes);
        let rank = (nodes > 1).then_some(offset % nodes);
        ServerId { index, replica: first_replica + offset / nodes, rank, group }
    }

    pub fn leader(&self, replica: u32) -> ServerId {
        let starts = self.starts().filter(|(.., first_replica)| *first_replica <= replica);
        let (group, first_server, first_replica) = starts.last().unwrap_or_default();
        let offset = (replica - first_replica).saturating_mul(self.groups[group].nodes);
        self.server(first_server.saturating_add(offset))
    }

    /// Which of its own group's replicas a server belongs to, from 0.
    pub fn replica_in_group(&self, server: ServerId) -> u32 {
        server.replica - self.groups[..server.group].iter().map(|group| group.replicas).sum::<u32>()
    }

    /// A server's GPUs, where the trial's are numbered from 0 and handed out in order.
    pub fn gpu_range(&self, server: ServerId) -> Range<u32> {
        let gpus = |server: ServerId| self.group(server).gpus_per_server();
        let first: u32 = self.servers().take(server.index as usize).map(gpus).sum();
        first..first + gpus(server)
    }

    /// The leaders that must be healthy before this server starts.
    pub fn starts_after(&self, server: ServerId) -> impl Iterator<Item = ServerId> {
        let behind = if self.entry.includes(server) { self.entry.replicas.start } else { 0 };
        (0..behind).map(|replica| self.leader(replica))
    }

    /// The servers that must have stopped before this one is told to.
    pub fn stops_after(&self, server: ServerId) -> impl Iterator<Item = ServerId> {
        let all = self.server_count();
        let first = self.leader(self.entry.replicas.start).index;
        (if self.entry.includes(server) { all } else { first }..all).map(|index| self.server(index))
    }

    /// How many stop sequences run one after another when all servers are stopped.
    pub fn stop_rounds(&self) -> u32 {
        if self.groups.len() > 1 { 2 } else { 1 }
    }

    /// Each group's place, with the numbers of its first server and its first replica.
    fn starts(&self) -> impl Iterator<Item = (usize, u32, u32)> {
        self.groups.iter().enumerate().scan((0, 0), |(server, replica), (place, group)| {
            let start = (place, *server, *replica);
            *server = group.server_count().saturating_add(*server);
            *replica = group.replicas.saturating_add(*replica);
            Some(start)
        })
    }
}

impl Entry {
    pub fn replica_count(&self) -> u32 {
        self.replicas.end - self.replicas.start
    }

    /// Wraps around: the one after the last is the first.
    pub fn replica(&self, nth: u32) -> u32 {
        self.replicas.start + nth % self.replica_count()
    }

    pub fn includes(&self, server: ServerId) -> bool {
        server.replica >= self.replicas.start
    }
}

impl ServerId {
    pub fn is_leader(self) -> bool {
        self.rank.unwrap_or(0) == 0
    }
}

impl fmt::Display for ServerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&server_name(self.replica, self.rank))
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn group(replicas: u32, gpus_per_replica: u32, nodes: u32) -> ServerGroup {
        ServerGroup { tp: 1, pp: 1, replicas, gpus_per_replica, nodes }
    }

    fn indexes(servers: impl Iterator<Item = ServerId>) -> Vec<u32> {
        servers.map(|server| server.index).collect()
    }

    #[test]
    fn servers_replicas_and_gpus_are_numbered_through_all_groups() {
        let topology = Topology::new([group(2, 1, 1), group(2, 6, 2)], group(1, 0, 1));
        let described = |server: ServerId| {
            (server.to_string(), topology.replica_in_group(server), topology.gpu_range(server))
        };
        let expected = [
            ("replica 0", 0, 0..1),
            ("replica 1", 1, 1..2),
            ("replica 2 stage 0", 0, 2..5),
            ("replica 2 stage 1", 0, 5..8),
            ("replica 3 stage 0", 1, 8..11),
            ("replica 3 stage 1", 1, 11..14),
            ("replica 4", 0, 14..14),
        ];
        assert_eq!(
            Vec::from_iter(topology.servers().map(described)),
            expected.map(|(name, replica, gpus)| (name.to_owned(), replica, gpus))
        );
        assert_eq!(indexes(topology.leaders()), [0, 1, 2, 4, 6]);
        assert_eq!(indexes((0..5).map(|replica| topology.leader(replica))), [0, 1, 2, 4, 6]);
        assert_eq!(indexes(topology.first_servers()), [0, 2, 6]);
    }

    #[test]
    fn the_entry_starts_last_and_stops_first() {
        let topology = Topology::new([group(1, 1, 1), group(1, 2, 2)], group(1, 0, 1));
        let (behind, entry) = (topology.server(2), topology.server(3));
        assert_eq!(indexes(topology.starts_after(entry)), [0, 1]);
        assert_eq!((indexes(topology.stops_after(behind)), topology.stop_rounds()), (vec![3], 2));
        assert_eq!(topology.starts_after(behind).chain(topology.stops_after(entry)).count(), 0);
    }

    #[test]
    fn the_servers_of_a_single_group_wait_for_nothing() {
        let topology = Topology::new([], group(2, 4, 2));
        let waits = |server| topology.starts_after(server).chain(topology.stops_after(server));
        assert_eq!(topology.servers().flat_map(waits).count(), 0);
    }
}
