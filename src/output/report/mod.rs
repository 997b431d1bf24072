//! Plans and results as people and programs read them. Pure.

mod choice;
mod comparison;
mod document;
mod page;
mod plan;
mod point;
mod ranking;
mod secrets;
mod sheet;
mod text;
mod troubles;
mod units;

pub use choice::Choice;
pub use comparison::compare;
pub use page::html;
pub use plan::plan;
pub use point::point;
pub use ranking::{ranking, summary};
use schemars::{Schema, generate::SchemaSettings, transform::RecursiveTransform};
pub use secrets::{with_spec, without_secrets};
pub use sheet::csv;

use crate::{
    api::status::{Results, SweepStatus, Trial, Trials, shorten},
    plan::Plan,
    strategy,
};

pub fn results(plan: &Plan, stored: &Trials, status: SweepStatus) -> Results {
    let trials: Vec<Trial> =
        strategy::wanted_trials(plan, stored).stored(stored).into_iter().cloned().collect();
    let results = Results {
        simulated: stored.values().any(|trial| trial.status.simulated),
        trials,
        superseded_trials: stored
            .values()
            .filter(|trial| trial.status.superseded)
            .map(|trial| (**trial).clone())
            .collect(),
        ..Results::from_status(plan.sweep.clone(), status)
    };
    secrets::with_spec(results, &plan.spec)
}

/// The JSON Schema of `results.json`.
pub fn results_schema() -> serde_json::Value {
    let plain = RecursiveTransform(|schema: &mut Schema| {
        if let Some(keywords) = schema.as_object_mut() {
            keywords.retain(|keyword, _| !keyword.starts_with("x-kubernetes-"));
        }
    });
    let generator = SchemaSettings::draft2020_12().with_transform(plain).into_generator();
    let mut schema = generator.into_root_schema_for::<Results>();
    schema.insert("title".into(), "gpusweep results.json".into());
    schema.to_value()
}

/// Columns without rules, as kubectl prints them. A column with nothing in it is left out.
pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let used = |column: &usize| rows.iter().any(|row| !row[*column].is_empty());
    let cells = |row: &[String; N]| (0..N).filter(used).map(|at| shorten(&row[at], 200)).collect();
    let header = (0..N).filter(used).map(|column| header[column].into());
    text::columns(header.collect(), rows.iter().map(cells).collect())
}
