//! `results.json`, and its schema.

use schemars::{Schema, generate::SchemaSettings, transform::RecursiveTransform};

use super::secrets;
use crate::{
    api::status::{Results, SweepStatus, Trial, Trials},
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
