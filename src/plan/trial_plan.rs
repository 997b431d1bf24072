//! One trial of a candidate, before it is stored.

use std::sync::Arc;

use super::Candidate;
use crate::api::status::{Stage, TrialSpec};

#[derive(Clone, Debug)]
pub struct TrialPlan {
    pub name: String,
    pub repeat: u32,
    pub stage: Option<Stage>,
    pub candidate: Arc<Candidate>,
}

impl TrialPlan {
    pub fn spec(&self) -> TrialSpec {
        let candidate = &self.candidate;
        TrialSpec {
            candidate: candidate.name.clone(),
            variant: candidate.variant.name.clone(),
            matrix: candidate.matrix.clone(),
            repeat: self.repeat,
            layout: candidate.layout.clone(),
            stage: self.stage,
        }
    }
}
