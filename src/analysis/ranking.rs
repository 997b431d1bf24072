//! The candidates of one variant and scenario, best first.

use super::{cost::cost_per_hour, load_level::LoadLevel, score::CandidateScore};
use crate::api::{
    spec::{Api, Objective, RankBy},
    status::{Exclusion, FrontierPoint, TrialSpec},
};

pub struct Ranking<'a> {
    /// None where the variants compete with each other.
    pub variant: Option<&'a str>,
    pub scenario: &'a str,
    pub api: Api,
    /// As asked, unless that is energy and none was measured.
    pub ranked_by: RankBy,
    pub under_slo: bool,
    /// What a score is per, in words. It is the whole sweep's, unless a report sets the variant's.
    pub device: &'static str,
    /// The best first.
    pub scores: Vec<CandidateScore<'a>>,
    pub excluded: Vec<Exclusion>,
    /// Each candidate's valid loads, lowest first.
    pub curves: Vec<Vec<LoadLevel<'a>>>,
    pub frontier: Vec<FrontierPoint>,
    pub caveats: Vec<String>,
}

impl<'a> Ranking<'a> {
    pub fn score_of(&self, candidate: &str) -> Option<&CandidateScore<'a>> {
        self.scores.iter().find(|scored| scored.trial.spec.candidate == candidate)
    }

    /// What a trial would score with this [`Point::score`](crate::api::status::Point::score). None
    /// by energy, which work alone says nothing about.
    pub fn score_of_work(
        &self,
        work: f64,
        trial: &TrialSpec,
        objective: &Objective,
    ) -> Option<f64> {
        match self.ranked_by {
            RankBy::Gpu => Some(work / f64::from(trial.layout.gpus())),
            RankBy::Cost => Some(work * 3600.0 / cost_per_hour(objective, trial)?),
            RankBy::Energy => None,
        }
    }

    /// Whether a candidate of this variant belongs to this ranking in this scenario.
    pub fn is_for(&self, variant: &str, scenario: &str, api: Api) -> bool {
        self.variant.is_none_or(|name| name == variant)
            && self.scenario == scenario
            && self.api.unit_within_request() == api.unit_within_request()
    }
}
