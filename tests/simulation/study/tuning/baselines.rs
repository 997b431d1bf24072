//! The grid, random search and TPE on one space.

use std::collections::HashMap;

use rand::{SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64Mcg;

use super::{
    RIGHT,
    full_trials::FullTrials,
    optuna::Optuna,
    space::{Goal, Space},
    true_scores::TrueScores,
};

/// How many trials the grid's cost is estimated from.
const GRID_SAMPLE: usize = 12;
/// TPE is followed for this many trials, or this many suggestions if it repeats itself.
pub const MAX_TPE_TRIALS: usize = 120;
const MAX_TPE_SUGGESTIONS: usize = 300;
/// Once TPE's pick has this share of the best, it is taken to stay right.
const SETTLED: f64 = 0.99;

/// How a search's pick changed as it spent GPU time.
#[derive(Default)]
pub struct History {
    /// The GPU-hours spent by each new pick, and whether that pick is right.
    picks: Vec<(f64, bool)>,
    /// The GPU-hours after which it was not followed, if that was for lack of time.
    pub followed_until: Option<f64>,
}

impl History {
    pub fn is_right_after(&self, gpu_hours: f64) -> bool {
        self.picks.iter().rfind(|(spent, _)| *spent <= gpu_hours).is_some_and(|(_, right)| *right)
    }
}

pub struct Baselines {
    pub grid_hours: f64,
    /// Run to its end, this is the grid.
    pub random: History,
    pub tpe: History,
}

impl Baselines {
    pub fn run(space: &Space, scores: &TrueScores, optuna: &mut Optuna) -> Self {
        let (grid_hours, random) = random_search(space, scores);
        Self { grid_hours, random, tpe: tpe(space, scores, optuna) }
    }

    pub fn grid_only(space: &Space, scores: &TrueScores) -> Self {
        let mut trials = FullTrials::new(space, 4 * space.seed + 1);
        trials.measure(scores.best.0);
        let grid_hours = grid_hours(space, &mut trials);
        Self { grid_hours, random: History::default(), tpe: History::default() }
    }
}

fn shuffled(space: &Space, seed: u64) -> Vec<usize> {
    let mut order = Vec::from_iter(0..space.servers.len());
    order.shuffle(&mut Pcg64Mcg::seed_from_u64(seed));
    order
}

/// The mean cost of a sample of the grid's trials, times their number. Each is run against a
/// leader that is about the best, so early stop saves more than it would in a real grid.
fn grid_hours(space: &Space, trials: &mut FullTrials<'_>) -> f64 {
    // Those that run out of memory cost far less, so their share is not left to chance.
    let (starting, failing): (Vec<usize>, Vec<usize>) = (shuffled(space, 4 * space.seed)
        .into_iter())
    .partition(|index| space.servers[*index].out_of_memory.is_none());
    let all = |group: Vec<usize>| {
        let sample = &group[..group.len().min(GRID_SAMPLE)];
        let hours: f64 = sample.iter().map(|index| trials.measure(*index).gpu_hours).sum();
        hours * group.len() as f64 / sample.len().max(1) as f64
    };
    [starting, failing].map(all).iter().sum()
}

/// Tries every candidate in a random order. Each costs the grid's mean, so only those that noise
/// could put ahead of the leader have to be simulated. Returns the grid's GPU-hours too.
fn random_search(space: &Space, scores: &TrueScores) -> (f64, History) {
    let contends = if space.goal == Goal::Throughput { 0.94 } else { 0.92 };
    let (mut trials, mut picks) = (FullTrials::new(space, 4 * space.seed + 1), Vec::new());
    let mut leading = 0.0;
    for (place, index) in shuffled(space, 4 * space.seed + 2).into_iter().enumerate() {
        if scores.may_reach(index, contends * leading) {
            trials.measure(index);
            if trials.leader.as_ref().is_some_and(|leader| leader.index == index) {
                picks.push((place + 1, scores.share(index) >= RIGHT));
                leading = scores.share(index).max(leading);
            }
        }
    }
    let (grid, count) = (grid_hours(space, &mut trials), space.servers.len() as f64);
    let picks = picks.into_iter().map(|(tried, right)| (tried as f64 / count * grid, right));
    (grid, History { picks: picks.collect(), followed_until: None })
}

/// A candidate that it suggests again costs nothing, and has the score that it had.
fn tpe(space: &Space, scores: &TrueScores, optuna: &mut Optuna) -> History {
    let (mut trials, mut known) = (FullTrials::new(space, 4 * space.seed + 3), HashMap::new());
    let (mut history, mut spent) = (History::default(), 0.0);
    let mut places = optuna.search(&space.axes, space.seed);
    for _ in 0..MAX_TPE_SUGGESTIONS {
        let index = space.axes.index(&places);
        let score = *known.entry(index).or_insert_with(|| {
            let measured = trials.measure(index);
            spent += measured.gpu_hours;
            if trials.leader.as_ref().is_some_and(|leader| leader.index == index) {
                history.picks.push((spent, scores.reaches(index, RIGHT)));
            }
            measured.score
        });
        if trials
            .leader
            .as_ref()
            .is_some_and(|own| own.index == index && scores.reaches(index, SETTLED))
        {
            return history;
        }
        if known.len() == MAX_TPE_TRIALS {
            break;
        }
        places = optuna.tell(score);
    }
    History { followed_until: Some(spent), ..history }
}
