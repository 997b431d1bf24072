//! What a point says about its load, for choosing the next one.

use crate::{
    analysis::too_many_failed,
    api::status::{Point, WarningReason},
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
        let (slo, requests) = (scenario.shape.slo.zip(point.slo), point.sent() as f64);
        let clearly_missed = slo.is_some_and(|(wanted, measured)| {
            let misses = ((1.0 - measured.attainment) * requests).round();
            clearly_exceeds(misses, requests, 1.0 - wanted.attainment())
        });
        let may_be_valid = point.valid
            || FailedShare::of(scenario, point) == FailedShare::SlightlyOver
            || point.warns_of(WarningReason::ClientsOutOfStep);
        let replies_in_time = !point.warns_of(WarningReason::QueueGrowing)
            && slo.is_none_or(|(wanted, measured)| {
                measured.attainment + point.failed_share() >= wanted.attainment()
            });
        if clearly_missed || !may_be_valid {
            Self::ClearFailure
        } else if replies_in_time && point.figures.requests.failed > 0 {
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
        let failed = point.figures.requests.failed as f64;
        if !too_many_failed(scenario, point) {
            Self::Allowed
        } else if clearly_exceeds(failed, point.sent() as f64, scenario.max_failed_share) {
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
