//! Which point a trial measures next, and how its load is shared among replicas and clients.

use super::{
    Candidate,
    scenarios::{Levels, Scenario},
};
use crate::{
    protocol::{Job, JobId, Lane, Length},
    results::{Load, Point},
};

/// From 1 to 1,024 requests per replica.
pub const LADDER_STEPS: usize = 11;
/// The ladder ends at a doubling that gains less than this.
const LADDER_GAIN: f64 = 1.05;
/// Requests per slot in a point whose length is not given.
const LIFETIMES: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NextPoint {
    pub id: JobId,
    /// An index into the candidate's scenarios.
    pub scenario: usize,
    pub load: Load,
    pub length: Length,
}

impl Candidate {
    /// The point that follows those already `measured`; none once the trial is complete.
    pub fn next_point(&self, measured: &[Point]) -> Option<NextPoint> {
        self.variant.scenarios.iter().enumerate().find_map(|(index, scenario)| {
            let own: Vec<&Point> =
                measured.iter().filter(|point| point.scenario == scenario.name).collect();
            let concurrency = self.next_level(scenario, &own)?;
            Some(NextPoint {
                id: JobId::Point(measured.len() as u32),
                scenario: index,
                load: Load { concurrency },
                length: scenario
                    .length
                    .unwrap_or(Length::Requests(concurrency.saturating_mul(LIFETIMES))),
            })
        })
    }

    fn next_level(&self, scenario: &Scenario, measured: &[&Point]) -> Option<u32> {
        if let Some(levels) = self.listed_levels(scenario) {
            return levels.get(measured.len()).copied();
        }
        let growing = match measured {
            [] => true,
            [only] => only.valid,
            [.., before, last] => {
                last.valid && last.throughput() > before.throughput().map(|rate| rate * LADDER_GAIN)
            }
        };
        let next = self.layout.replicas << measured.len().min(LADDER_STEPS);
        let enough_requests =
            !matches!(scenario.length, Some(Length::Requests(requests)) if requests < next);
        (measured.is_empty() || (growing && enough_requests && measured.len() < LADDER_STEPS))
            .then_some(next)
    }

    /// A scenario's concurrency levels over all replicas; none if it climbs the ladder.
    pub fn listed_levels(&self, scenario: &Scenario) -> Option<Vec<u32>> {
        match &scenario.levels {
            Levels::Total(levels) => Some(levels.clone()),
            Levels::PerReplica(levels) => Some(
                levels.iter().map(|level| level.saturating_mul(self.layout.replicas)).collect(),
            ),
            Levels::Ladder => None,
        }
    }

    pub fn clients(&self) -> u32 {
        self.variant.workload.clients.unwrap_or(self.layout.replicas)
    }

    /// The replicas that a client sends to.
    pub fn replicas_of(&self, client: u32) -> Vec<u32> {
        self.pairs().filter(|(_, of)| *of == client).map(|(replica, _)| replica).collect()
    }

    /// Pairs of a replica and a client, dealt round until each of both has one.
    fn pairs(&self) -> impl Iterator<Item = (u32, u32)> + use<> {
        let (replicas, clients) = (self.layout.replicas, self.clients());
        (0..replicas.max(clients)).map(move |pair| (pair % replicas, pair % clients))
    }

    /// Each client's job for the warm-up. Only a replica's first client warms it.
    pub fn warmup_jobs(&self) -> Vec<Job> {
        let replicas = self.layout.replicas;
        let scenarios = || {
            self.variant
                .scenarios
                .iter()
                .enumerate()
                .filter(|(_, scenario)| scenario.warmup_requests > 0)
        };
        let lanes = self.pairs().take(replicas as usize).flat_map(|(replica, client)| {
            scenarios().map(move |(index, scenario)| {
                let length = Length::Requests(scenario.warmup_requests);
                (
                    client,
                    Lane {
                        replica,
                        scenario: index,
                        concurrency: 1,
                        length,
                        first: replica.into(),
                        stride: replicas.into(),
                    },
                )
            })
        });
        self.deal(JobId::Warmup, lanes)
    }

    /// Each client's job for a point. Together they send the same prompts whatever the layout.
    pub fn point_jobs(&self, point: &NextPoint) -> Vec<Job> {
        let replicas = self.layout.replicas;
        let total = point.load.concurrency;
        let pairs: Vec<(u32, u32)> = self.pairs().collect();
        // Requests are shared among replicas first, so that the number of clients changes nothing for a server.
        let replica_slots: Vec<u32> =
            (0..replicas).map(|replica| share(total, replicas, replica)).collect();
        let mut sent = 0;
        let lanes = (0..).zip(&pairs).map(|(index, &(replica, client))| {
            let (sharers, rank) = (share(pairs.len() as u32, replicas, replica), index / replicas);
            let slots = replica_slots[replica as usize];
            let concurrency = share(slots, sharers, rank);
            let (length, first, stride) = match point.length {
                Length::Duration(_) => (point.length, index.into(), pairs.len() as u64),
                Length::Requests(requests) => {
                    let of_replica = weighted_share(requests, &replica_slots, replica);
                    let sharer_slots: Vec<u32> =
                        (0..sharers).map(|rank| share(slots, sharers, rank)).collect();
                    let own = weighted_share(of_replica, &sharer_slots, rank);
                    sent += u64::from(own);
                    (Length::Requests(own), sent - u64::from(own), 1)
                }
            };
            (client, Lane { replica, scenario: point.scenario, concurrency, length, first, stride })
        });
        self.deal(
            point.id,
            lanes.filter(|(_, lane)| lane.concurrency > 0 && lane.length != Length::Requests(0)),
        )
    }

    fn deal(&self, id: JobId, lanes: impl Iterator<Item = (u32, Lane)>) -> Vec<Job> {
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
