//! What `gpusweep bench` prints and stores while it measures.

use std::path::Path;

use serde_json::json;

use super::{
    exit::{BadInput, FAILED, INTERRUPTED},
    stdio::{note, print},
};
use crate::{
    analysis,
    api::status::{Phase, Results, Trial},
    backend::{
        bench::Bench,
        local::{
            Interrupts,
            folder::{self, Folder},
        },
    },
    output::report,
    plan::Plan,
};

pub struct Output<'a> {
    pub folder: Option<&'a Path>,
    pub as_json: bool,
    pub has_one_load: bool,
    pub has_sizing: bool,
    pub seed: u32,
}

impl Output<'_> {
    /// Measures until the trial ends or is interrupted, and returns the exit code. The folder is
    /// written after each point, so whatever ends the run loses none.
    pub async fn follow(&self, plan: &Plan, mut bench: Bench<'_>) -> anyhow::Result<u8> {
        let folder = self.folder.map(|path| open_unused(path, &plan.sweep)).transpose()?;
        let mut interrupts = Interrupts::listen()?;
        while bench.trial.status.phase == Phase::Measuring {
            let before = bench.trial.status.points.len();
            let is_interrupted = tokio::select! {
                () = bench.advance() => false,
                () = interrupts.next() => true,
            };
            if is_interrupted {
                bench.interrupt();
            }
            let status = &bench.trial.status;
            for point in status.points[before..].iter().filter(|_| !self.has_one_load) {
                note(&analysis::describe(point, status.simulated));
            }
            if let Some(folder) = folder.as_ref().filter(|_| !status.points.is_empty()) {
                folder.publish(&bench.results())?;
            }
        }
        let status = &bench.trial.status;
        if let Some(failure) = status.failure.as_ref().filter(|_| status.points.is_empty()) {
            anyhow::bail!("{}", failure.message);
        }
        if !status.points.is_empty() {
            print(&self.text(&bench.trial, &bench.results()))?;
        }
        Ok(match status.phase {
            Phase::Succeeded => 0,
            Phase::Failed => FAILED,
            _ => INTERRUPTED,
        })
    }

    fn text(&self, trial: &Trial, results: &Results) -> String {
        let (seed, simulated) = (self.seed, results.simulated);
        let only = trial.status.points.last().filter(|_| self.has_one_load);
        let figures = match only {
            Some(point) if self.as_json => {
                let mut printed = json!(point);
                let sizing = results.recommendations.first().and_then(|best| best.sizing);
                json_patch::merge(
                    &mut printed,
                    &json!({"simulated": simulated, "seed": seed, "sizing": sizing, "replicas": null, "attempt": null}),
                );
                return format!("{printed:#}\n");
            }
            None if self.as_json => return format!("{:#}\n", json!(results)),
            Some(point) if self.has_sizing => {
                report::point(point, simulated) + &report::ranking(results)
            }
            Some(point) => report::point(point, simulated),
            None => report::loads(&trial.status.points) + &report::ranking(results),
        };
        format!("{figures}Seed {seed}\n{}", self.folder.map(folder::locations).unwrap_or_default())
    }
}

/// A running server cannot be measured as it was before, so its results are never replaced.
fn open_unused(path: &Path, sweep: &str) -> anyhow::Result<Folder> {
    if ["results.json", "trials"].iter().any(|name| path.join(name).exists()) {
        let message =
            format!("--out: {} already holds results; choose another folder", path.display());
        return Err(BadInput(message).into());
    }
    Ok(Folder::open(path, sweep)?)
}
