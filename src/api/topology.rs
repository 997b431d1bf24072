//! The servers that a layout consists of.
//!
//! Placement, start-up, stopping and export work on a topology, and not on a layout's fields. It is
//! derived from the stored layout, so a trial can be stopped after its sweep has been edited.

use std::{fmt, ops::Range};

use super::status::{Failure, Layout, ServerRole, Shape, server_name};

/// Groups of servers, and what takes the load. Servers and replicas are numbered through all groups.
#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    /// Never empty.
    groups: Vec<ServerGroup>,
    pub entry: Entry,
}

/// Replicas that have the same shape and run the same command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServerGroup {
    pub role: ServerRole,
    pub tp: u32,
    pub pp: u32,
    pub dp: u32,
    pub ep: bool,
    pub replicas: u32,
    pub gpus_per_replica: u32,
    /// A replica has one server on each of this many nodes.
    pub nodes: u32,
}

/// What load is sent to: the replicas themselves, or a router.
///
/// A router is in no group, since it has no GPU and needs no particular node. To the clients it is
/// one more replica, numbered after the last.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub replicas: Range<u32>,
    pub is_router: bool,
}

/// One server: a pod on a cluster, or a process on one machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ServerId {
    /// Its worker's index, and its place in the trial's `status.replicas`.
    pub index: u32,
    pub replica: u32,
    /// None if it is its replica's only server. Rank 0 leads, and takes the replica's requests.
    pub rank: Option<u32>,
    pub role: ServerRole,
    group: usize,
}

impl Layout {
    pub fn topology(&self) -> Topology {
        let groups = match self.prefill.zip(self.decode) {
            Some((prefill, decode)) => vec![
                ServerGroup::new(ServerRole::Prefill, prefill),
                ServerGroup::new(ServerRole::Decode, decode),
            ],
            None => {
                let &Self { replicas, gpus_per_replica, nodes, .. } = self;
                let [tp, pp, dp] = [self.tp, self.pp, self.dp].map(|size| size.unwrap_or(1));
                let ep = self.ep == Some(true);
                let shape = Shape { tp, pp, dp, ep, replicas, gpus_per_replica, nodes };
                vec![ServerGroup::new(ServerRole::Both, shape)]
            }
        };
        Topology::new(groups, self.router.is_some())
    }
}

impl ServerGroup {
    fn new(role: ServerRole, shape: Shape) -> Self {
        let Shape { tp, pp, dp, ep, replicas, gpus_per_replica, nodes } = shape;
        Self { role, tp, pp, dp, ep, replicas, gpus_per_replica, nodes: nodes.max(1) }
    }

    /// The GPUs of one pipeline stage.
    pub fn gpus_per_stage(&self) -> u32 {
        self.tp.saturating_mul(self.dp)
    }

    /// The GPUs that experts are spread over, or 1 without expert parallelism.
    pub fn ep_size(&self) -> u32 {
        if self.ep { self.gpus_per_stage() } else { 1 }
    }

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
    pub fn new(groups: Vec<ServerGroup>, has_router: bool) -> Self {
        let all = groups.iter().map(|group| group.replicas).fold(0, u32::saturating_add);
        let replicas = if has_router { all..all.saturating_add(1) } else { 0..all };
        Self { groups, entry: Entry { replicas, is_router: has_router } }
    }

    pub fn groups(&self) -> &[ServerGroup] {
        &self.groups
    }

    pub fn group(&self, server: ServerId) -> &ServerGroup {
        &self.groups[server.group]
    }

    pub fn replica_count(&self) -> u32 {
        self.router().unwrap_or(self.entry.replicas.end)
    }

    /// The replicas that generate replies. Default loads, and the clients, grow with their number.
    pub fn serving_replicas(&self) -> u32 {
        self.groups.iter().filter(|group| group.role.decodes()).map(|group| group.replicas).sum()
    }

    /// The number that the router has among the replicas.
    pub fn router(&self) -> Option<u32> {
        self.entry.is_router.then_some(self.entry.replicas.start)
    }

    /// What messages call the replicas that a client sends to.
    pub fn name_of_targets(&self, replicas: &[u32]) -> String {
        match self.entry.is_router {
            true => server_name(ServerRole::Router, 0, None),
            false => {
                format!("replica {}", Vec::from_iter(replicas.iter().map(u32::to_string)).join(","))
            }
        }
    }

    /// Adds the role to a failure that names only a replica's number, as those of clients do.
    pub fn with_role(&self, failure: Failure) -> Failure {
        match failure.replica {
            Some(replica) if self.router() == Some(replica) => failure.on_router(),
            Some(replica) => Failure { role: self.leader(replica).role, ..failure },
            None => failure,
        }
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
        let role = self.groups[group].role;
        ServerId { index, replica: first_replica + offset / nodes, rank, role, group }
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
}

impl ServerId {
    pub fn is_leader(self) -> bool {
        self.rank.unwrap_or(0) == 0
    }

    pub fn blamed_for(self, failure: Failure) -> Failure {
        failure.on_server(self.role, self.replica, self.rank)
    }
}

impl fmt::Display for ServerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&server_name(self.role, self.replica, self.rank))
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::api::status::Reason;

    pub fn group(replicas: u32, gpus_per_replica: u32, nodes: u32) -> ServerGroup {
        let shape = Shape { tp: 1, pp: 1, dp: 1, ep: false, replicas, gpus_per_replica, nodes };
        ServerGroup::new(ServerRole::Both, shape)
    }

    fn disaggregated() -> Topology {
        let prefill = ServerGroup { role: ServerRole::Prefill, ..group(3, 1, 1) };
        Topology::new(
            vec![prefill, ServerGroup { role: ServerRole::Decode, ..group(2, 6, 2) }],
            true,
        )
    }

    fn indexes(servers: impl Iterator<Item = ServerId>) -> Vec<u32> {
        servers.map(|server| server.index).collect()
    }

    #[test]
    fn servers_replicas_and_gpus_are_numbered_through_all_groups() {
        let topology = disaggregated();
        let described = |server: ServerId| {
            (server.to_string(), topology.replica_in_group(server), topology.gpu_range(server))
        };
        let expected = [
            ("prefill replica 0", 0, 0..1),
            ("prefill replica 1", 1, 1..2),
            ("prefill replica 2", 2, 2..3),
            ("decode replica 3 stage 0", 0, 3..6),
            ("decode replica 3 stage 1", 0, 6..9),
            ("decode replica 4 stage 0", 1, 9..12),
            ("decode replica 4 stage 1", 1, 12..15),
        ];
        assert_eq!(
            Vec::from_iter(topology.servers().map(described)),
            expected.map(|(name, replica, gpus)| (name.to_owned(), replica, gpus))
        );
        assert_eq!(indexes(topology.leaders()), [0, 1, 2, 3, 5]);
        assert_eq!(indexes((0..5).map(|replica| topology.leader(replica))), [0, 1, 2, 3, 5]);
        assert_eq!(indexes(topology.first_servers()), [0, 3]);
        assert_eq!((topology.replica_count(), topology.serving_replicas()), (5, 2));
    }

    #[test]
    fn a_failure_is_named_by_the_role_of_its_replica() {
        let named = |replica| {
            disaggregated()
                .with_role(Failure::new(Reason::Stalled, "x").on_replica(replica))
                .to_string()
        };
        let expected = ["prefill replica 2", "decode replica 4", "the router"];
        assert_eq!([2, 4, 5].map(named), expected.map(|name| format!("Stalled on {name}: x")));
    }
}
