//! The GPU time that a baseline needs to be right in enough spaces.

use super::baselines::History;

/// One baseline on one space.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub history: &'a History,
    pub candidates: usize,
    pub grid_hours: f64,
}

pub struct Needed {
    /// Over all spaces.
    pub gpu_hours: f64,
    /// Whether it would need more: it was not right often enough as far as it was followed.
    pub is_lower_bound: bool,
}

impl Run<'_> {
    fn is_right(&self, budget: f64) -> bool {
        self.history.is_right_after(budget)
    }

    /// A search that was not followed this far gets the benefit of the doubt.
    fn may_be_right(&self, budget: f64) -> bool {
        self.is_right(budget) || self.history.followed_until.is_some_and(|until| until < budget)
    }
}

/// The least GPU time at which this share of the picks is right. All spaces have the same budget,
/// either as a share of their grids or as a number of average trials, whichever is cheaper.
pub fn needed(runs: &[Run<'_>], share: f64) -> Needed {
    let by_share = |run: &Run<'_>, step: u32| run.grid_hours * f64::from(step) / 2000.0;
    let by_trials =
        |run: &Run<'_>, step: u32| run.grid_hours * f64::from(step) / run.candidates as f64;
    let least = |budget: &dyn Fn(&Run<'_>, u32) -> f64| {
        let is_enough = |right: usize| right as f64 >= share * runs.len() as f64;
        let may_do = |step: &u32| {
            is_enough(runs.iter().filter(|run| run.may_be_right(budget(run, *step))).count())
        };
        let step = (1..=2000).find(may_do).unwrap_or(2000);
        Needed {
            gpu_hours: runs.iter().map(|run| budget(run, step).min(run.grid_hours)).sum(),
            is_lower_bound: !is_enough(
                runs.iter().filter(|run| run.is_right(budget(run, step))).count(),
            ),
        }
    };
    let (a, b) = (least(&by_share), least(&by_trials));
    if a.gpu_hours <= b.gpu_hours { a } else { b }
}
