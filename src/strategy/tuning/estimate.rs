//! How many trials and GPU-hours a search may take, before anything has been measured.

use std::{collections::HashSet, time::Duration};

use super::{
    finalists::MAX_ADDED,
    goals::Goal,
    refining::{ALWAYS_ALLOWED, MAX_SHARE_OF_GRID, MAX_TRIALS_OF_A_RANKING},
};
use crate::plan::{Pairing, Plan};

/// Beside one for each layout and variant. Searches of 100 to 2,000 simulated candidates take about this many.
const TRIALS_FOR_EACH_VALUE: usize = 3;
/// How long a screening trial measures, as a share of a full-size trial's time.
const SCREENING_SHARE: f64 = 0.25;

/// What is assumed of every full-size trial.
#[derive(Clone, Copy)]
pub struct TrialTimes {
    pub startup: Duration,
    pub measuring: Duration,
}

impl TrialTimes {
    pub const USUAL: Self =
        Self { startup: Duration::from_secs(300), measuring: Duration::from_secs(600) };

    pub fn screening(self) -> Duration {
        self.measuring.mul_f64(SCREENING_SHARE)
    }

    fn hours(self, measuring: Duration) -> f64 {
        (self.startup.as_secs_f64() + measuring.as_secs_f64()) / 3600.0
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Effort {
    pub screening_trials: usize,
    pub full_size_trials: usize,
    pub gpu_hours: f64,
}

pub struct Estimate {
    /// Of running every candidate.
    pub grid: Effort,
    pub usual: Effort,
    /// If every ranking screens and confirms as much as it may, and no finalist fails.
    pub longest: Effort,
}

/// None for a sweep that is not tuned. It leaves out pruning, failures and a budget.
pub fn estimate(plan: &Plan, times: TrialTimes) -> Option<Estimate> {
    let (finalists, repeats) = (plan.spec.tune()?.finalists(), plan.spec.repeats as usize);
    let space = Candidates(plan.space.pairings().iter().collect());
    let goals = Goal::all(plan);
    let effort = |screened: usize, confirmed: usize| {
        let [screening_trials, confirmed] = [screened, confirmed].map(|it| it.min(space.count()));
        let full_size_trials = confirmed * repeats;
        let screening = space.mean_screening_gpus() * times.hours(times.screening());
        let full_size = space.mean(|own| own.layout.gpus()) * times.hours(times.measuring);
        let gpu_hours = screening_trials as f64 * screening + full_size_trials as f64 * full_size;
        Effort { screening_trials, full_size_trials, gpu_hours }
    };
    let search = |screened: &dyn Fn(&Candidates<'_>) -> usize, confirmed: usize| {
        let (mut all_screened, mut all_confirmed) = (0, 0);
        for goal in &goals {
            let rankings = Vec::from_iter((0..goal.rankings.len()).map(|ranking| {
                let pairings = space.0.iter().copied();
                Candidates(pairings.filter(|own| goal.ranking_of(own) == Some(ranking)).collect())
            }));
            let searched = rankings.iter().filter(|own| own.count() > finalists);
            all_screened += searched.map(screened).sum::<usize>();
            all_confirmed += rankings.iter().map(|own| own.count().min(confirmed)).sum::<usize>();
        }
        effort(all_screened, all_confirmed)
    };
    let most = |own: &Candidates<'_>| own.most_screening_trials(plan.spec.gpus);
    Some(Estimate {
        grid: effort(0, space.count()),
        usual: search(&|own| own.usual_screening_trials().min(most(own)), finalists + 1),
        longest: search(&most, finalists + MAX_ADDED),
    })
}

/// Those of one ranking, or of the whole space.
struct Candidates<'p>(Vec<&'p Pairing>);

impl Candidates<'_> {
    fn count(&self) -> usize {
        self.0.iter().map(|pairing| pairing.ids().len()).sum()
    }

    fn mean(&self, gpus: fn(&Pairing) -> u32) -> f64 {
        let each = self.0.iter().map(|own| f64::from(gpus(own)) * own.ids().len() as f64);
        each.sum::<f64>() / self.count().max(1) as f64
    }

    fn mean_screening_gpus(&self) -> f64 {
        self.mean(|pairing| pairing.screening_layout().gpus())
    }

    /// Every layout and every variant is screened, whatever the limits.
    fn first_round(&self) -> usize {
        let layouts: HashSet<&str> = self.0.iter().map(|own| &*own.layout.name).collect();
        let variants: HashSet<&str> = self.0.iter().map(|own| &*own.variant.name).collect();
        layouts.len().max(variants.len())
    }

    fn usual_screening_trials(&self) -> usize {
        let axes = self.0.iter().flat_map(|pairing| pairing.axes());
        let axes: HashSet<_> = axes.map(|axis| (axis.key(), axis.values.len())).collect();
        let values: usize = axes.iter().map(|(_, values)| values).sum();
        self.first_round() + TRIALS_FOR_EACH_VALUE * values
    }

    fn most_screening_trials(&self, gpus: u32) -> usize {
        let allowed = (MAX_SHARE_OF_GRID * self.count() as f64).max(ALWAYS_ALLOWED);
        let trials = (allowed * f64::from(gpus) / self.mean_screening_gpus()).ceil() as usize;
        trials
            .min(MAX_TRIALS_OF_A_RANKING + self.first_round())
            .max(self.first_round())
            .min(self.count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::planned;

    fn estimated(rest: &str) -> Option<[(usize, usize, f64); 3]> {
        let plan = planned(&format!("gpus: 4, server: {{engine: simulated}}, {rest}")).unwrap();
        let [startup, measuring] = [900, 3600].map(Duration::from_secs);
        let Estimate { grid, usual, longest } = estimate(&plan, TrialTimes { startup, measuring })?;
        Some(
            [grid, usual, longest]
                .map(|it| (it.screening_trials, it.full_size_trials, it.gpu_hours)),
        )
    }

    #[test]
    fn a_screening_trial_is_charged_for_one_replica_and_only_finalists_are_repeated() {
        let axis = |flag: &str| format!("{{flag: {flag}, values: [1, 2, 3, 4, 5]}}");
        let matrix = ["--max-batch", "--draft-tokens", "--cache-tokens"].map(axis).join(", ");
        let tuned = format!(
            "layouts: [{{tp: 4}}, {{tp: 1}}], matrix: [{matrix}], repeats: 2, objective: {{tune: {{}}}}"
        );
        // A full-size trial takes 4 GPUs for 1.25 hours, and a screening one 2.5 for half an hour.
        assert_eq!(estimated(&tuned), Some([(0, 500, 2500.0), (40, 6, 80.0), (40, 12, 110.0)]));
    }

    #[test]
    fn a_space_of_finalists_costs_what_its_grid_does_and_a_grid_has_no_estimate() {
        assert_eq!(estimated("objective: {tune: {finalists: 3}}"), Some([(0, 3, 15.0); 3]));
        assert_eq!(estimated("repeats: 2"), None);
    }
}
