//! Which points are ranked against each other. A ranking section is one variant and scenario, or one
//! scenario under `objective.acrossVariants`.

use super::{
    disqualification::Disqualified,
    grouping::{TrialPoint, grouped},
};
use crate::api::{
    spec::Objective,
    status::{Phase, Trial},
};

/// The points of each section: those of the full-size trials that succeeded, unless their candidate is
/// disqualified. `exclusions` gives the reason for every candidate that is left without a score.
pub fn sections<'a>(trials: &[&'a Trial], objective: &Objective) -> Vec<Vec<TrialPoint<'a>>> {
    let disqualified = Disqualified::among(trials);
    let entries = trials
        .iter()
        .filter(|trial| {
            trial.status.phase == Phase::Succeeded
                && !trial.spec.is_screening()
                && disqualified.cause(&trial.spec.candidate).is_none()
        })
        .flat_map(|trial| trial.status.points.iter().map(move |point| (*trial, point)))
        .filter(|(_, point)| !point.is_probe());
    // Tokens never compete with clips, even across variants.
    grouped(entries, |(trial, point)| {
        (section_variant(trial, objective), &point.scenario, point.api.unit_within_request())
    })
}

/// None where the variants compete with each other.
pub fn section_variant<'a>(trial: &'a Trial, objective: &Objective) -> Option<&'a str> {
    (objective.across_variants != Some(true)).then_some(&trial.spec.variant)
}

/// Whether [`sections`] depends on this trial. One that is waiting, or running without a failure,
/// changes no section.
pub fn affects_sections(trial: &Trial) -> bool {
    trial.status.phase.is_finished() || trial.status.failure.is_some()
}
