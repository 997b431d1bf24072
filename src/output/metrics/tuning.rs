//! What a tuned sweep has tried and found. Pure.
//!
//! Screening scores and confirmed ones have different names, so that no query mixes them by accident.

use std::collections::BTreeMap;

use super::page::{Labels, Metric, Page};
use crate::api::status::{Stage, Tuning, TuningSearch, rounded};

const STEP_SCREENING_SCORE: Metric = (
    "gpusweep_tuning_step_screening_score",
    "The score of each screening trial that beat those before it.",
);
const STEP_CONFIRMED_SCORE: Metric = (
    "gpusweep_tuning_step_confirmed_score",
    "The score of each full-size trial that beat those before it.",
);

pub fn write(page: &mut Page, labels: &Labels, tuning: &Tuning, simulated: bool) {
    for stage in [Stage::Screen, Stage::Refine, Stage::Confirm] {
        page.add(
            ("gpusweep_tuning_stage", "1 for the stage that the search is in, else 0."),
            &labels.with("stage", stage),
            f64::from(tuning.stage == Some(stage)),
        );
    }
    for (state, count) in [
        ("untried", tuning.untried_candidates()),
        ("pruned", tuning.pruned_candidates()),
        ("tried", tuning.tried.saturating_sub(tuning.confirmed)),
        ("confirmed", tuning.confirmed),
    ] {
        page.add(
            ("gpusweep_tuning_candidates", "The candidates of the space, each in one state."),
            &labels.with("state", state),
            f64::from(count),
        );
    }
    let mut causes: BTreeMap<&str, f64> = BTreeMap::new();
    for pruned in &tuning.pruned {
        *causes.entry(&pruned.message).or_default() += f64::from(pruned.candidates);
    }
    for (cause, count) in causes {
        page.add(
            ("gpusweep_tuning_pruned_candidates", "The candidates that cannot run, by cause."),
            &labels.with("cause", cause),
            count,
        );
    }
    for untried in &tuning.untried {
        page.add(
            ("gpusweep_tuning_untried_values", "How many values of an axis no trial has had."),
            &labels.with("axis", &untried.axis).with("values", untried.values.join(", ")),
            f64::from(untried.count),
        );
    }
    for search in &tuning.searches {
        let labels = labels
            .with("variant", search.variant.as_deref().unwrap_or("all"))
            .with("scenario", &search.scenario)
            .with("api", search.api)
            .with("simulated", simulated);
        write_search(page, &labels, search);
    }
}

fn write_search(page: &mut Page, labels: &Labels, search: &TuningSearch) {
    page.add(
        ("gpusweep_tuning_best_screening_score", "The best score of a screening trial so far."),
        labels,
        search.best_screened().map(|step| step.score),
    );
    page.add(
        ("gpusweep_tuning_best_confirmed_score", "The best score of a full-size trial so far."),
        labels,
        search.best_confirmed().map(|step| step.score),
    );
    for (number, step) in search.progress.iter().enumerate() {
        let labels = &labels.with("step", number).with("candidate", &step.candidate);
        let metric =
            if step.stage.is_screening() { STEP_SCREENING_SCORE } else { STEP_CONFIRMED_SCORE };
        page.add(metric, labels, step.score);
        page.add(
            ("gpusweep_tuning_step_gpu_seconds", "What the sweep had used when that trial ended."),
            labels,
            rounded(step.gpu_hours * 3600.0),
        );
    }
    for effect in &search.effects {
        page.add(
            (
                "gpusweep_tuning_estimated_loss_ratio",
                "An estimate of the share of its score that the leader would lose with an axis's worst value.",
            ),
            &labels.with("axis", &effect.axis).with("best", &effect.best).with("worst", &effect.worst),
            effect.estimated_loss,
        );
    }
}
