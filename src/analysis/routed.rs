//! The replicas behind a router, of which only their engines' own figures are known.

use super::{figures, measurement::Measurement};
use crate::api::status::{EngineFigures, Figures, ReplicaPoint, ServerRole, rounded};

pub fn replicas(measurement: &Measurement<'_>) -> Vec<ReplicaPoint> {
    let scraped = measurement.lanes.iter().flat_map(|lane| &lane.behind);
    let replica = |(&index, engine): (&u32, &EngineFigures)| ReplicaPoint {
        index,
        role: measurement.candidate.topology.leader(index).role,
        duration_seconds: rounded(measurement.window.seconds()),
        figures: Figures { engine: Some(*engine), ..Figures::default() },
    };
    scraped.map(replica).collect()
}

/// The figures of the replicas that have a role, taken together.
pub fn of_role(
    replicas: &[ReplicaPoint],
    has_role: impl Fn(ServerRole) -> bool,
) -> Option<EngineFigures> {
    let own = replicas.iter().filter(|replica| has_role(replica.role));
    figures::engines(&Vec::from_iter(own.filter_map(|replica| replica.figures.engine)))
}

/// Both sides of a disaggregated layout count each request, and look its prompt up in their caches.
pub fn engine_figures(replicas: &[ReplicaPoint]) -> Option<EngineFigures> {
    let prefill = of_role(replicas, ServerRole::prefills).unwrap_or_default();
    Some(EngineFigures {
        prefix_cache_hits: prefill.prefix_cache_hits,
        prefix_cache_queries: prefill.prefix_cache_queries,
        requests: of_role(replicas, ServerRole::decodes).and_then(|decode| decode.requests),
        ..of_role(replicas, |_| true)?
    })
}
