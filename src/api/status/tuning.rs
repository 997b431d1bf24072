//! How far a tuned sweep has come, and what it has learnt.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::spec::{Api, RankBy};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Screen,
    Refine,
    Confirm,
}

impl Stage {
    /// Whether its trials have few replicas and short points, and so are never recommended.
    pub fn is_screening(self) -> bool {
        self != Self::Confirm
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What `objective.tune` has tried and found so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Tuning {
    /// The stage of the trials that have yet to finish. It is absent once there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    /// How many candidates the space holds, after `exclude`.
    pub candidates: u32,
    /// How many of them have been started.
    pub tried: u32,
    /// How many of them have been measured at full size.
    pub confirmed: u32,
    /// True if the search would have screened more candidates, had the budget allowed it.
    #[serde(skip_serializing_if = "super::is_false")]
    pub limited_by_budget: bool,
    /// The candidates that arithmetic rules out, which were not started.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pruned: Vec<Pruned>,
    /// The layouts, variants and matrix values that no trial has had.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub untried: Vec<Untried>,
    /// One for each ranking that has a measurement, up to 32.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub searches: Vec<TuningSearch>,
    /// Only from `gpusweep report` with another SLO or target rate: the objective that the search was for, in words. The scores in `searches` are for that one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub searched_for: Option<String>,
}

impl Tuning {
    pub fn pruned_candidates(&self) -> u32 {
        self.pruned.iter().fold(0, |sum, own| sum.saturating_add(own.candidates))
    }

    /// Those that were neither started nor pruned.
    pub fn untried_candidates(&self) -> u32 {
        self.candidates.saturating_sub(self.tried).saturating_sub(self.pruned_candidates())
    }

    /// What to say beside an answer to another objective than the search had.
    pub fn caveat(&self) -> Option<String> {
        self.searched_for.as_ref().map(|objective| {
            format!(
                "Only the finalists compete, and the search chose them for another objective ({objective}). To search for this one, put it in the sweep and run that again."
            )
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pruned {
    /// How many candidates this rules out.
    pub candidates: u32,
    /// Which they are, and why they cannot run.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Untried {
    /// `layout`, `variant`, or a matrix flag or variable.
    pub axis: String,
    /// How many of its values no trial has had.
    pub count: u32,
    /// The first 16 of them.
    pub values: Vec<String>,
}

/// The search for the best candidate of one ranking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TuningSearch {
    /// The variant's name. It is absent where the variants compete with each other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// The scenario's name.
    pub scenario: String,
    /// The scenario's API.
    pub api: Api,
    /// Whether a score is work per GPU-second, per joule or per unit of money.
    pub ranked_by: RankBy,
    /// True if work is the requests that met the SLO. Otherwise it is output tokens for text, inputs for embeddings, and requests for other APIs.
    pub under_slo: bool,
    /// The first screening trial that had a score and each that beat all before it, and the same for the confirming trials, in the order in which they ended. The last 24 are kept.
    pub progress: Vec<BestSoFar>,
    /// How much each axis matters, the most first. These are estimates from the screening trials, and not measurements.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<AxisEffect>,
}

impl TuningSearch {
    pub fn best_screened(&self) -> Option<&BestSoFar> {
        self.progress.iter().rfind(|step| step.stage.is_screening())
    }

    pub fn best_confirmed(&self) -> Option<&BestSoFar> {
        self.progress.iter().rfind(|step| !step.stage.is_screening())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BestSoFar {
    /// The candidate's name.
    pub candidate: String,
    /// The stage of the trial that measured it.
    pub stage: Stage,
    /// That trial's score, in the unit of the ranking's scores.
    pub score: f64,
    /// What the sweep's finished trials had used when it ended.
    pub gpu_hours: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AxisEffect {
    /// `layout`, `variant`, or a matrix flag or variable.
    pub axis: String,
    /// The leading candidate's value.
    pub best: String,
    /// The value that is estimated to do worst in its place, of those that a trial has measured.
    pub worst: String,
    /// The share of the leading candidate's score that is estimated to be lost with `worst`.
    pub estimated_loss: f64,
}
