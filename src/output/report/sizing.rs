//! The CSV's columns for a target rate.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::ranking;
use crate::api::{
    spec::Objective,
    status::{DeploymentSize, Point, Results, Trial},
};

const FIELDS: [&str; 6] =
    ["replicas", "gpus", "costPerHour", "costPerMillionTokens", "extrapolated", "ratePerReplica"];

/// Each ranked candidate's sizing, with the points that gave its score. By candidate and scenario.
pub struct Sizings<'a>(HashMap<(String, String), (DeploymentSize, Vec<&'a Point>)>);

impl<'a> Sizings<'a> {
    pub fn of(results: &'a Results, objective: &Objective) -> Self {
        let mut all = HashMap::new();
        let rankings = objective.target_rate.map(|_| ranking::rankings(results, objective));
        for ranking in rankings.into_iter().flatten() {
            for scored in ranking.scores {
                let key = (scored.trial.spec.candidate.clone(), ranking.scenario.into());
                all.extend(scored.sizing.map(|size| (key, (size, scored.points))));
            }
        }
        Self(all)
    }

    /// None without a sizing. They are filled only for a point that gave its candidate's score.
    pub fn columns(&self, row: Option<(&Trial, &Point)>) -> Vec<(String, Value)> {
        let size = json!(row.and_then(|(trial, point)| {
            let (size, points) =
                self.0.get(&(trial.spec.candidate.clone(), point.scenario.clone()))?;
            points.iter().any(|scored| std::ptr::eq(*scored, point)).then_some(size)
        }));
        let fields = FIELDS.iter().filter(|_| !self.0.is_empty());
        fields.map(|field| (format!("sizing.{field}"), size[*field].clone())).collect()
    }
}
