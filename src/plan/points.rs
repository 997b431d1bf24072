//! What the spec alone fixes about a trial's points: listed loads, and limits on their number and size.
//!
//! `strategy` chooses each point within these limits.

use super::{Candidate, Scenario, scenarios::Levels};
use crate::{
    api::{
        spec::MAX_CLASSES,
        status::{Load, Purpose, SearchStep},
    },
    protocol::{DefaultLength, JobId, Length, PointWarmup},
};

/// A round is one request for each slot. A closed-loop text point has at least this many.
pub const MIN_ROUNDS: u32 = 3;
/// The rounds at a listed concurrency, if all requests have the same length.
pub const LISTED_ROUNDS: u32 = 5;
/// The fewest requests in a point of a rate search, so that a queue has time to form.
pub const MIN_SEARCH_REQUESTS: u32 = 50;
const PROBE_SLOTS_PER_GPU: u32 = 32;
const PROBE_SLOTS_PER_CORE: u32 = 4;

/// A point that has been chosen and is still to be measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NextPoint {
    pub id: JobId,
    /// An index into the candidate's scenarios.
    pub scenario: usize,
    pub load: Load,
    pub size: PointSize,
    /// How many of its file's prompts earlier points have used.
    pub prompts_used: u64,
    /// The same for each class of a mix.
    pub class_prompts_used: [u64; MAX_CLASSES],
    pub search: Option<SearchStep>,
    pub purpose: Option<Purpose>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PointSize {
    /// If none, a trace runs to its end, and the clients end a rate after several request lifetimes.
    pub length: Option<Length>,
    /// Set if gpusweep chose the length, so that the clients may shorten it to fit their file.
    pub default_length: Option<DefaultLength>,
    pub warmup: PointWarmup,
}

impl Candidate {
    /// A scenario's loads over all replicas; none if each depends on the results before it.
    pub fn listed_loads(&self, scenario: &Scenario) -> Option<Vec<Load>> {
        Some(match &scenario.levels {
            Levels::Total(levels) => levels.iter().copied().map(Load::at_concurrency).collect(),
            Levels::PerReplica(levels) => levels
                .iter()
                .map(|level| {
                    Load::at_concurrency(level.saturating_mul(self.topology.serving_replicas()))
                })
                .collect(),
            Levels::Rates(rates) => rates.iter().copied().map(Load::at_rate).collect(),
            Levels::TraceSpeeds(speeds) => speeds
                .iter()
                .map(|speed| Load { trace_speed: Some(*speed), ..Load::default() })
                .collect(),
            Levels::Ladder | Levels::Search(_) | Levels::TraceSearch(_) => return None,
        })
    }

    /// The concurrency and the requests of the probe, with which a rate search finds where to start.
    pub fn probe(&self, scenario: &Scenario) -> (u32, u32) {
        // Video and image servers run one request at a time; text servers batch many.
        let (slots, rounds): (u32, u32) = match scenario.shape.api.descriptor().is_batched {
            true if self.devices().is_cores() => (PROBE_SLOTS_PER_CORE * self.layout.gpus(), 2),
            true => (PROBE_SLOTS_PER_GPU * self.layout.gpus(), 2),
            false => (self.topology.serving_replicas(), 1),
        };
        // Long enough for a conversation's last turns, which are its most costly.
        let shape = &scenario.shape;
        let turns = shape.classes().iter().map(|class| class.mean_turns().ceil() as u32).max();
        let turns = turns.unwrap_or(1);
        let for_classes = shape.prompts_for_every_class(1).saturating_mul(turns);
        (slots, slots.saturating_mul(rounds.max(turns)).max(for_classes))
    }

    /// For each point that a scenario needs for an answer, the fewest requests that it can have.
    /// A class of a mix has its share of them.
    ///
    /// A rate search and a concurrency ladder fit their later points to the prompts that are left.
    pub fn min_requests(&self, scenario: &Scenario) -> Vec<u64> {
        let written = scenario.length.map(|length| length.requests());
        let rounds =
            if scenario.shape.api.descriptor().is_batched { MIN_ROUNDS } else { LISTED_ROUNDS };
        let requests = match self.listed_loads(scenario) {
            Some(loads) => Vec::from_iter(loads.iter().map(|load| match written {
                Some(requests) => requests.or(load.concurrency),
                None => load.concurrency.map(|slots| slots.saturating_mul(rounds)),
            })),
            None if scenario.is_searched() => {
                vec![Some(self.probe(scenario).1), written.unwrap_or(Some(MIN_SEARCH_REQUESTS))]
            }
            None => {
                let first = self.topology.serving_replicas().saturating_mul(MIN_ROUNDS);
                vec![written.unwrap_or(Some(0)).map(|requests| requests.max(first))]
            }
        };
        let own_share = |requests: u32| (f64::from(requests) * scenario.shape.share()) as u64;
        requests.into_iter().map(|requests| own_share(requests.unwrap_or(1))).collect()
    }
}
