//! Keeps statuses small enough for the API server, by shedding detail and never headline figures.

use crate::results::{Point, SweepStatus, TrialStatus, Warning, WarningReason, shorten};

/// Leaves room within 256 KiB for the metadata and the spec.
const LARGEST_STATUS: usize = 200 << 10;

fn bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

pub fn fit_trial(status: &mut TrialStatus) {
    let steps: [fn(&mut Point); 3] = [
        |point| point.gpus.clear(),
        |point| point.replicas.clear(),
        |point| {
            point
                .warnings
                .iter_mut()
                .for_each(|warning| warning.message = shorten(&warning.message, 40))
        },
    ];
    let mut size = bytes(status);
    for step in steps {
        for point in &mut status.points {
            if size <= LARGEST_STATUS {
                return;
            }
            let before = bytes(point);
            step(point);
            if bytes(point) < before
                && !point
                    .warnings
                    .iter()
                    .any(|warning| warning.reason == WarningReason::DetailDropped)
            {
                point.warnings.push(Warning {
                    reason: WarningReason::DetailDropped,
                    message: "detail was dropped to fit the status".into(),
                });
            }
            size = size + bytes(point) - before;
        }
    }
}

/// The trials still hold everything that the recommendations are made from.
pub fn fit_sweep(status: &mut SweepStatus) {
    status
        .recommendations
        .iter_mut()
        .for_each(|recommendation| recommendation.tied_with.truncate(20));
    let mut size = 0;
    status.recommendations.retain(|recommendation| {
        size += bytes(recommendation);
        size <= LARGEST_STATUS / 2
    });
}
