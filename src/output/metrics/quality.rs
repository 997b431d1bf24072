//! A trial's answers to the quality check. Pure.

use super::page::{Labels, Page};
use crate::api::status::TrialStatus;

pub fn write(page: &mut Page, labels: &Labels, status: &TrialStatus) {
    let Some((quality, verdict)) = status.judged_quality() else { return };
    for (metric, value) in [
        (("gpusweep_trial_quality_score", "The share of right answers."), Some(quality.score)),
        (
            ("gpusweep_trial_quality_drop", "The baseline's quality score less the trial's."),
            verdict.drop,
        ),
        (
            ("gpusweep_trial_quality_questions", "The questions that the trial was asked."),
            quality.samples.map(f64::from),
        ),
    ] {
        page.add(metric, labels, value);
    }
    page.add(
        ("gpusweep_trial_quality_verdict", "1, with the quality check's outcome as a label."),
        &labels.with("outcome", verdict.outcome),
        1.0,
    );
}
