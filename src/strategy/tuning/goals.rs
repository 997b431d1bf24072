//! The rankings that a tuned sweep must find a winner for, as `analysis::sections` will divide them.

use crate::plan::{Pairing, Plan, Scenario, VariantPlan};

/// The time to fit a model grows with the cube of its trials, so further rankings get another.
const MAX_RANKINGS: usize = 4;

/// One scenario, in some variants that have it. One model serves all of its rankings, since what a flag
/// does to one variant says something about the others.
pub struct Goal<'p> {
    pub scenario: &'p Scenario,
    /// A variant's name for each ranking. There is one ranking, with none, where the variants compete.
    pub rankings: Vec<Option<&'p str>>,
}

impl<'p> Goal<'p> {
    pub fn all(plan: &'p Plan) -> Vec<Self> {
        let compete = plan.spec.objective().across_variants == Some(true);
        let mut goals: Vec<Self> = Vec::new();
        for variant in plan.variants() {
            let ranking = Some(variant.name.as_str()).filter(|_| !compete);
            for scenario in &variant.scenarios {
                match goals.iter_mut().rfind(|goal| goal.is_for(scenario)) {
                    Some(goal) if goal.rankings.contains(&ranking) => {}
                    Some(goal) if goal.rankings.len() < MAX_RANKINGS => goal.rankings.push(ranking),
                    _ => goals.push(Self { scenario, rankings: vec![ranking] }),
                }
            }
        }
        goals
    }

    fn is_for(&self, scenario: &Scenario) -> bool {
        let unit = |scenario: &Scenario| scenario.shape.api.unit_within_request();
        self.scenario.name == scenario.name && unit(self.scenario) == unit(scenario)
    }

    /// The variant's own form of the scenario.
    pub fn scenario_of<'v>(&self, variant: &'v VariantPlan) -> Option<&'v Scenario> {
        variant.scenarios.iter().find(|scenario| self.is_for(scenario))
    }

    /// An index into `rankings`; none if its variant does not have the scenario.
    pub fn ranking_of(&self, pairing: &Pairing) -> Option<usize> {
        self.scenario_of(&pairing.variant)?;
        self.rankings.iter().position(|name| name.is_none_or(|name| name == pairing.variant.name))
    }
}
