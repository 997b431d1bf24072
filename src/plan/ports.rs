//! The ports of a trial's servers and router.
//!
//! Each takes a block of ports that begins with its HTTP port. The presets in `engines` take their
//! side ports from that block.

use super::Candidate;
use crate::{
    api::{
        status::Layout,
        topology::{ServerGroup, ServerId, Topology},
    },
    engines::HttpPorts,
};

const BLOCK: u32 = 10;
/// A replica's servers connect to each other at its leader's port plus this.
const RENDEZVOUS_OFFSET: u16 = 5;
/// SGLang's DP ranks take ports up to 13 above the rendezvous, so KV transfer begins after those.
const KV_OFFSET: u16 = 20;

#[derive(Clone, Copy)]
pub enum Network {
    Own,
    /// The trial's servers need different ports, after those that go with this many of the machine's devices.
    Shared {
        after: u32,
    },
}

/// vLLM's KV transfer takes one port for each DP rank.
fn block_of(group: &ServerGroup) -> u32 {
    match group.dp > 1 || !group.role.is_both() {
        true => u32::from(KV_OFFSET) + group.dp.next_multiple_of(BLOCK),
        false => BLOCK,
    }
}

/// The ports of the first `count` servers.
fn taken_by(topology: &Topology, count: u32) -> u32 {
    let mut left = count;
    let taken = |group: &ServerGroup| {
        let servers = group.server_count().min(left);
        left -= servers;
        servers.saturating_mul(block_of(group))
    };
    topology.groups().iter().map(taken).fold(0, u32::saturating_add)
}

/// How many ports a trial takes if its servers share a network.
pub fn count(topology: &Topology) -> u32 {
    let router = if topology.entry.is_router { BLOCK } else { 0 };
    taken_by(topology, u32::MAX).saturating_add(router)
}

/// How far apart the ports of full-size trials are that run on one machine at once. A `screened`
/// layout gets the share of them that it has of the devices.
pub fn per_trial(
    gpus: u32,
    topologies: impl Iterator<Item = Topology>,
    screened: impl Iterator<Item = Layout>,
) -> u32 {
    let for_each_gpu =
        screened.map(|layout| count(&layout.topology()).div_ceil(layout.gpus().max(1)));
    let least = gpus.saturating_mul(for_each_gpu.fold(BLOCK, u32::max));
    topologies.map(|topology| count(&topology)).fold(least, u32::max)
}

impl Candidate {
    pub fn port(&self, server: ServerId, network: Network) -> u16 {
        self.port_after(server.index, network)
    }

    pub fn router_port(&self, network: Network) -> u16 {
        self.port_after(self.topology.server_count(), network)
    }

    pub(super) fn http_ports(&self, server: ServerId, network: Network) -> HttpPorts {
        let leader = self.topology.leader(server.replica);
        HttpPorts { own: self.port(server, network), leader: self.port(leader, network) }
    }

    pub(super) fn rendezvous_port(&self, server: ServerId, network: Network) -> u16 {
        self.http_ports(server, network).leader.saturating_add(RENDEZVOUS_OFFSET)
    }

    /// The first of a replica's ports for KV transfer.
    pub fn kv_port(&self, server: ServerId, network: Network) -> u16 {
        self.http_ports(server, network).leader.saturating_add(KV_OFFSET)
    }

    /// Placeholders for the address of each replica, and then of the router.
    pub fn example_urls(&self) -> Vec<String> {
        let port = self.common.spec.server.port;
        let replicas =
            (0..self.topology.replica_count()).map(|replica| format!("replica-{replica}"));
        let router = self.router.iter().map(|_| "router".into());
        replicas.chain(router).map(|host| format!("http://{host}:{port}")).collect()
    }

    /// Whether there are enough ports for this many trials to share a network.
    pub fn has_ports_for(&self, trials: u32) -> bool {
        let (spec, all) = (&self.common.spec, self.common.ports_per_trial);
        let last = if spec.tune().is_some() { all } else { count(&self.topology) };
        self.shared_port(trials.saturating_sub(1).saturating_mul(spec.gpus), last).is_some()
    }

    fn port_after(&self, servers: u32, network: Network) -> u16 {
        let base = self.common.spec.server.port;
        match network {
            Network::Own => base,
            // Planning has checked that every port exists.
            Network::Shared { after } => {
                self.shared_port(after, taken_by(&self.topology, servers)).unwrap_or(base)
            }
        }
    }

    fn shared_port(&self, devices_before: u32, offset: u32) -> Option<u16> {
        let before = u64::from(devices_before) * u64::from(self.common.ports_per_trial)
            / u64::from(self.common.spec.gpus.max(1));
        u16::try_from(u64::from(self.common.spec.server.port) + before + u64::from(offset)).ok()
    }
}
