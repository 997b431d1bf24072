//! How a point's load is shared among replicas and clients.

use super::{Candidate, NextPoint, Scenario};
use crate::{
    api::{
        spec::Routing,
        status::{Load, SearchStep},
    },
    protocol::{Job, JobId, Lane, Length, Pace, PointWarmup, RequestShape, Share},
};

/// A client, and the replicas that one of its lanes sends to.
type Route = (u32, Vec<u32>);

impl Candidate {
    /// Each repeat draws lengths and arrivals of its own, and every layout gets those of its repeat.
    pub fn shapes(&self, repeat: u32) -> Vec<RequestShape> {
        // Far apart, so that a repeat is not the first of another small seed.
        let offset = repeat.wrapping_mul(0x9E37_79B9);
        let reseeded = |scenario: &Scenario| {
            let mut shape = scenario.shape.clone();
            shape.seed = shape.seed.wrapping_add(offset);
            shape.mix.iter_mut().for_each(|class| class.seed = shape.seed);
            shape
        };
        self.variant.scenarios.iter().map(reseeded).collect()
    }

    pub fn clients(&self) -> u32 {
        let all_routed =
            self.variant.scenarios.iter().all(|scenario| scenario.routing == Routing::LeastOpen);
        // Copies of a program that share a router would share a seed, and the engines' counts.
        let has_one_program = self.topology.entry.is_router && self.variant.runs_a_command();
        self.variant.workload.clients.unwrap_or(if all_routed || has_one_program {
            1
        } else {
            self.topology.serving_replicas()
        })
    }

    /// The replicas that a client sends to, in any scenario.
    pub fn replicas_of(&self, client: u32) -> Vec<u32> {
        let routes =
            self.variant.scenarios.iter().flat_map(|scenario| self.routes(scenario.routing));
        let replicas: std::collections::BTreeSet<u32> =
            routes.filter(|(of, _)| *of == client).flat_map(|(_, replicas)| replicas).collect();
        replicas.into_iter().collect()
    }

    fn routes(&self, routing: Routing) -> Vec<Route> {
        let (entry, clients) = (&self.topology.entry, self.clients());
        match routing {
            // Assigned round-robin, until each replica and each client has a lane.
            Routing::EqualShares => (0..entry.replica_count().max(clients))
                .map(|lane| (lane % clients, vec![entry.replica(lane)]))
                .collect(),
            // One client, so that it sees every open request, unless the user asks for more.
            Routing::LeastOpen => (0..self.variant.workload.clients.unwrap_or(1))
                .map(|client| (client, entry.replicas.clone().collect()))
                .collect(),
        }
    }

    /// What the warm-up sends to, each with the number of DP ranks that must get requests through it.
    ///
    /// A router's policy may pass a replica over, so those that take requests without it are warmed
    /// directly.
    fn warmup_targets(&self) -> Vec<(u32, u32)> {
        let topology = &self.topology;
        let ranks = topology.leaders().map(|leader| (leader.replica, topology.group(leader).dp));
        match topology.router() {
            Some(router) if self.layout.is_disaggregated() => {
                vec![(router, ranks.map(|(_, ranks)| ranks).sum())]
            }
            router => ranks.chain(router.map(|router| (router, 1))).collect(),
        }
    }

    /// Each client's job for the warm-up, in which a replica's first client warms it.
    pub fn warmup_jobs(&self) -> Vec<Job> {
        let targets = self.warmup_targets();
        let all_ranks: u32 = targets.iter().map(|(_, ranks)| ranks).sum();
        let mut lanes = Vec::new();
        for (index, scenario) in self.variant.scenarios.iter().enumerate() {
            let each = scenario.shape.warmup_requests * scenario.classes().len() as u32;
            let mut first = 0;
            for &(replica, ranks) in targets.iter().filter(|_| each > 0) {
                let count = u64::from(each) * u64::from(ranks);
                let lane = Lane {
                    replicas: vec![replica],
                    scrapes: Vec::new(),
                    scenario: index,
                    pace: Pace::Closed { slots: ranks, total: ranks },
                    length: Some(Length::Requests(each.saturating_mul(all_ranks))),
                    share: Share::Run { first, count },
                    prompts_used: 0,
                    class_prompts_used: Vec::new(),
                    exact_rate: false,
                    skips_think_time: false,
                    default_length: None,
                    warmup: PointWarmup::default(),
                };
                first += count;
                let has_one_client = scenario.routing == Routing::LeastOpen;
                lanes.push((if has_one_client { 0 } else { replica % self.clients() }, lane));
            }
        }
        self.jobs(JobId::Warmup, lanes.into_iter())
    }

    pub fn quality_jobs(&self) -> Vec<Job> {
        self.jobs(JobId::Quality, std::iter::empty())
    }

    /// Each client's job for a point. Together they send the same prompts whatever the layout.
    pub fn point_jobs(&self, point: &NextPoint) -> Vec<Job> {
        let routing = self.variant.scenarios[point.scenario].routing;
        let classes = self.variant.scenarios[point.scenario].shape.mix.len();
        let routes = self.routes(routing);
        // Load is shared among replicas first, so that the number of clients changes nothing for a server.
        let (lanes, groups) = (
            routes.len() as u32,
            if routing == Routing::LeastOpen { 1 } else { self.topology.entry.replica_count() },
        );
        let total = point.load.concurrency.unwrap_or(0);
        let group_slots: Vec<u32> = (0..groups).map(|group| share(total, groups, group)).collect();
        let mut sent = 0;
        let lanes = (0..).zip(routes).map(|(index, (client, replicas))| {
            let (group, rank) = (index % groups, index / groups);
            let sharers = share(lanes, groups, group);
            let slots: Vec<u32> = (0..sharers)
                .map(|rank| share(group_slots[group as usize], sharers, rank))
                .collect();
            let pace = match point.load {
                Load { rate: Some(rate), .. } => Pace::Rate(rate),
                Load { trace_speed: Some(speed), .. } => Pace::Trace(speed),
                _ => Pace::Closed { slots: slots[rank as usize], total },
            };
            let share = match (pace, point.size.length) {
                (Pace::Closed { .. }, Some(Length::Requests(requests))) => {
                    let count =
                        weighted_share(weighted_share(requests, &group_slots, group), &slots, rank)
                            .into();
                    sent += count;
                    Share::Run { first: sent - count, count }
                }
                _ => Share::Every {
                    nth: (group + groups * rank).into(),
                    of: (groups * sharers).into(),
                },
            };
            let scrapes = match self.topology.router() {
                _ if rank > 0 => Vec::new(),
                Some(router) => Vec::from_iter(0..router),
                None => replicas.clone(),
            };
            (
                client,
                Lane {
                    replicas,
                    scrapes,
                    scenario: point.scenario,
                    pace,
                    length: point.size.length,
                    default_length: point.size.default_length,
                    warmup: point.size.warmup,
                    share,
                    prompts_used: point.prompts_used,
                    class_prompts_used: point.class_prompts_used[..classes].to_vec(),
                    exact_rate: point.search.is_some(),
                    skips_think_time: point.search == Some(SearchStep::Probe),
                },
            )
        });
        self.jobs(
            point.id,
            lanes.filter(|(_, lane)| {
                !matches!(lane.pace, Pace::Closed { slots: 0, .. }) && lane.requests() != Some(0)
            }),
        )
    }

    fn jobs(&self, id: JobId, lanes: impl Iterator<Item = (u32, Lane)>) -> Vec<Job> {
        let mut jobs = vec![Job { id, lanes: Vec::new() }; self.clients() as usize];
        lanes.for_each(|(client, lane)| jobs[client as usize].lanes.push(lane));
        jobs
    }
}

/// Part `index` of `total` split as evenly as whole numbers allow.
fn share(total: u32, parts: u32, index: u32) -> u32 {
    total / parts + u32::from(index < total % parts)
}

/// Part `index` of `total` split in proportion to `weights`. The parts add up to `total`.
fn weighted_share(total: u32, weights: &[u32], index: u32) -> u32 {
    let sum = |weights: &[u32]| weights.iter().copied().map(u64::from).sum::<u64>();
    let up_to =
        |end: u32| (u64::from(total) * sum(&weights[..end as usize])).div_ceil(sum(weights).max(1));
    (up_to(index + 1) - up_to(index)) as u32
}
