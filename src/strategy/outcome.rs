//! What a point says about its load, for choosing the next one.

use super::percentiles;
use crate::{
    analysis::too_many_failed,
    api::status::{Judged, Point, WarningReason},
    plan::Scenario,
};

/// What a longer point at the same load can be expected to show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// It missed the SLO or is not valid, by more than sampling error. A longer one would fail too.
    ClearFailure,
    /// Its replies were in time, but a few requests failed. A longer one shows whether too many do.
    FewFailedRequests,
    /// It passed, or it failed so narrowly that a longer one may pass.
    MayPass,
}

impl Outcome {
    pub fn of(scenario: &Scenario, point: &Point) -> Self {
        // Each class of a mix, or the whole point, with its attainment and the one that it needs.
        let slos = || {
            point.judged().filter_map(|judged| {
                let needed = judged.slo?.needed.or(scenario.shape.slo.map(|slo| slo.attainment()));
                Some((judged, judged.slo?.attainment, needed?))
            })
        };
        let clearly_missed = slos().any(|(judged, attainment, needed)| {
            let requests = judged.sent() as f64;
            clearly_exceeds(((1.0 - attainment) * requests).round(), requests, 1.0 - needed)
        });
        let may_be_valid = point.valid
            || FailedShare::of(scenario, point) == FailedShare::SlightlyOver
            || point.warns_of(WarningReason::ClientsOutOfStep);
        let replies_in_time = !point.warns_of(WarningReason::QueueGrowing)
            && slos()
                .all(|(judged, attainment, needed)| attainment + judged.failed_share() >= needed);
        let percentiles_hold = point.judged().all(|judged| {
            judged.slo.and_then(|slo| slo.percentile).is_none_or(|own| !own.is_broken())
        });
        if clearly_missed || !may_be_valid || percentiles::clearly_broken(scenario, point) {
            Self::ClearFailure
        } else if replies_in_time && percentiles_hold && point.figures.requests.failed > 0 {
            Self::FewFailedRequests
        } else {
            Self::MayPass
        }
    }
}

/// A point's share of failed requests, against `maxFailedShare`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailedShare {
    Allowed,
    /// By no more than sampling error.
    SlightlyOver,
    ClearlyOver,
}

impl FailedShare {
    pub fn of(scenario: &Scenario, point: &Point) -> Self {
        let is_clear = |judged: Judged<'_>| {
            let failed = judged.figures.requests.failed as f64;
            clearly_exceeds(failed, judged.sent() as f64, scenario.max_failed_share)
        };
        if !too_many_failed(scenario, point) {
            Self::Allowed
        } else if point.judged().any(is_clear) {
            Self::ClearlyOver
        } else {
            Self::SlightlyOver
        }
    }
}

/// Whether `count` of `requests` is above a share by more than sampling error.
///
/// The bound is three standard deviations of a Poisson count above twice the share, since misses
/// come in bursts.
fn clearly_exceeds(count: f64, requests: f64, share: f64) -> bool {
    let allowed = share * requests;
    count > f64::min(2.0 * allowed + 3.0 * allowed.sqrt() + 1.0, (allowed + requests) / 2.0)
}

/// Whether no load has been valid, and the last two failed for a reason that does not depend on the
/// load, such as replies of the wrong length.
pub fn is_invalid_at_any_load(scenario: &Scenario, measured: &[&Point]) -> bool {
    let whatever_the_load = |point: &&Point| {
        !point.valid && !too_many_failed(scenario, point) && !point.blames_the_client()
    };
    let mut loads = measured.iter().filter(|point| !point.is_probe());
    loads.all(|point| !point.valid)
        && measured.last_chunk::<2>().is_some_and(|last| last.iter().all(whatever_the_load))
}
