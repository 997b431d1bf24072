//! Reads the quality dataset if it is on this machine, for `gpusweep plan` to describe.

use std::path::Path;

use serde_json::json;

use crate::{plan::Plan, worker::client::Sample};

/// A sentence or two on the questions, or why they cannot be used. None without a dataset.
pub fn questions(plan: &Plan) -> Option<Result<String, String>> {
    let check = plan.spec.quality.as_ref()?;
    let path = Path::new(check.dataset.as_ref()?);
    // A pipe can be read only once.
    if !path.is_file() && !path.is_dir() {
        return Some(Ok(format!(
            "{} is not on this machine. On a cluster, a client pod reads and checks it.",
            path.display()
        )));
    }
    Some(Sample::read(path, check).map(|Sample { questions, rows, .. }| {
        let matching = json!(questions.first().map(|question| question.matching));
        let (drawn, max_drop) = (questions.len() as f64, check.max_drop());
        let mut text = format!(
            "{drawn} of the {rows} question(s) in {}, with match {matching}.",
            path.display()
        );
        let advised = (max_drop.powi(-2) - 1e-6).ceil();
        if plan.spec.quality_baseline().is_some() && max_drop > 0.0 && drawn < advised {
            text += &format!(
                " That may be too few to show a maxDrop of {max_drop}, for which {advised} are advised."
            );
        }
        text
    }))
}
