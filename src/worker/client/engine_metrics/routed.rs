//! Puts together what the replicas behind a router counted. Pure.

use std::collections::BTreeMap;

use super::counts::EngineCounts;
use crate::{api::status::EngineFigures, protocol::Target};

/// Each replica's figures, and the counts of all of them. A request passes through both sides of a
/// disaggregated layout, so it is counted where it ends.
pub fn behind_router(
    targets: &[Target],
    scraped: &[(u32, EngineFigures, EngineCounts)],
) -> (BTreeMap<u32, EngineFigures>, EngineCounts) {
    let total = |count: fn(&EngineCounts) -> Option<u64>| -> Option<u64> {
        let serving = targets.iter().filter(|target| target.role.decodes());
        let of = |target: &Target| scraped.iter().find(|(replica, ..)| *replica == target.replica);
        serving.map(|target| count(&of(target)?.2)).sum()
    };
    let counts = EngineCounts {
        requests: total(|counts| counts.requests),
        failed: total(|counts| Some(counts.failed)).unwrap_or(0),
        request_seconds: None,
        input_tokens: total(|counts| counts.input_tokens),
        output_tokens: total(|counts| counts.output_tokens),
    };
    let with_requests = scraped.iter().map(|(replica, figures, counts)| {
        let &EngineCounts { requests, request_seconds, .. } = counts;
        (*replica, EngineFigures { requests, request_seconds, ..*figures })
    });
    (with_requests.collect(), counts)
}
