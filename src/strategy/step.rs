//! What a strategy for loads is given, and what it answers.

use crate::{
    api::status::{Load, Point, Purpose, SearchStep},
    plan::{Candidate, PointSize, Scenario},
};

/// One scenario of a trial, as far as it has been measured.
#[derive(Clone, Copy)]
pub struct ScenarioProgress<'a> {
    pub candidate: &'a Candidate,
    pub scenario: &'a Scenario,
    /// The trial's points in this scenario, in the order that they were measured.
    pub measured: &'a [&'a Point],
    /// The prompts that later scenarios need from this scenario's dataset.
    pub reserved_prompts: u64,
}

impl ScenarioProgress<'_> {
    /// Whether the dataset, if there is one, can supply the shortest form of such a point.
    pub fn has_prompts_for(&self, size: PointSize) -> bool {
        let left = self.measured.last().and_then(|point| point.prompts_left);
        left.zip(size.default_length).is_none_or(|(left, length)| {
            left >= u64::from(length.least) + length.reserved + self.reserved_prompts
        })
    }
}

/// The next point of a scenario.
pub struct Step {
    pub load: Load,
    pub size: PointSize,
    pub search: Option<SearchStep>,
    pub purpose: Option<Purpose>,
}
