//! What a point says about its load, for choosing the next one.

use crate::{
    api::status::{Point, WarningReason},
    plan::Scenario,
};

/// Whether `count` of `requests` is above a share by more than chance explains.
///
/// The bound is three standard deviations of a Poisson count above twice the share, since misses
/// come in runs.
fn clearly_exceeds(count: f64, requests: f64, share: f64) -> bool {
    let allowed = share * requests;
    count > f64::min(2.0 * allowed + 3.0 * allowed.sqrt() + 1.0, (allowed + requests) / 2.0)
}

impl Scenario {
    pub(super) fn too_many_failed(&self, point: &Point) -> bool {
        point.failed_share() > self.max_failed_share
    }

    pub(super) fn clearly_too_many_failed(&self, point: &Point) -> bool {
        let failed = point.figures.requests.failed as f64;
        clearly_exceeds(failed, point.sent() as f64, self.max_failed_share)
    }

    /// Whether the point is not valid, but another at the same load may well be.
    pub(super) fn is_invalid_by_chance(&self, point: &Point) -> bool {
        let few_failed = self.too_many_failed(point) && !self.clearly_too_many_failed(point);
        !point.valid && (few_failed || point.warns_of(WarningReason::ClientsOutOfStep))
    }

    /// Whether a longer point at this load would fail too.
    pub(super) fn clearly_fails(&self, point: &Point) -> bool {
        let requests = point.sent() as f64;
        let missed = self.shape.slo.zip(point.slo).is_some_and(|(slo, outcome)| {
            let misses = ((1.0 - outcome.attainment) * requests).round();
            clearly_exceeds(misses, requests, 1.0 - slo.attainment())
        });
        missed || (!point.valid && !self.is_invalid_by_chance(point))
    }

    /// Whether the point missed only because of a few failed requests, and not because any was late.
    pub(super) fn missed_by_chance(&self, point: &Point) -> bool {
        let in_time = self.shape.slo.zip(point.slo).is_none_or(|(slo, outcome)| {
            outcome.attainment + point.failed_share() >= slo.attainment()
        });
        in_time
            && point.figures.requests.failed > 0
            && !point.warns_of(WarningReason::QueueGrowing)
            && !self.clearly_fails(point)
    }

    /// Whether no load has been valid, and the last two not for a reason that another load would
    /// remove, but for one such as replies of the wrong length.
    pub(super) fn is_invalid_at_any_load(&self, measured: &[&Point]) -> bool {
        let whatever_the_load = |point: &&Point| {
            !point.valid && !self.too_many_failed(point) && !point.blames_the_client()
        };
        let mut loads = measured.iter().filter(|point| !point.is_probe());
        loads.all(|point| !point.valid)
            && measured.last_chunk::<2>().is_some_and(|last| last.iter().all(whatever_the_load))
    }
}
