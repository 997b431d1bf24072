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
pub const MAX_TPE_TRIALS: usize = 80;
const MAX_TPE_SUGGESTIONS: usize = 200;
/// Once TPE's pick has this share of the best, it is taken to stay right.
const SETTLED: f64 = 0.98;

/// The measured score of each candidate, by index.
type Scores = HashMap<usize, f64>;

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
        let (mut trials, mut known) = (FullTrials::new(space, 4 * space.seed + 3), Scores::new());
        let tpe = tpe(space, scores, &mut trials, &mut known, optuna);
        let picks = random_search(space, scores, &mut trials, &known);
        let grid_hours = grid_hours(space, &mut trials);
        let each = grid_hours / space.servers.len() as f64;
        let picks = picks.into_iter().map(|(tried, right)| (tried as f64 * each, right)).collect();
        Self { grid_hours, random: History { picks, followed_until: None }, tpe }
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

/// Tries every candidate in a random order, each at the grid's mean cost. Only those that noise
/// could put ahead of a right pick have to be simulated, and TPE has `known` some of them.
fn random_search(
    space: &Space,
    scores: &TrueScores,
    trials: &mut FullTrials<'_>,
    known: &Scores,
) -> Vec<(usize, bool)> {
    let contends = if space.goal == Goal::Throughput { 0.95 } else { 0.93 };
    let (mut picks, mut measured, mut to_beat) = (Vec::new(), 0.0, RIGHT);
    for (tried, index) in (1..).zip(shuffled(space, 4 * space.seed + 2)) {
        if scores.may_reach(index, contends * to_beat) {
            let score = known.get(&index).copied().unwrap_or_else(|| trials.measure(index).score);
            if score > measured {
                picks.push((tried, scores.share(index) >= RIGHT));
                (measured, to_beat) = (score, scores.share(index).max(to_beat));
            }
        }
    }
    picks
}

/// A candidate that it suggests again costs nothing, and has the score that it had.
fn tpe(
    space: &Space,
    scores: &TrueScores,
    trials: &mut FullTrials<'_>,
    known: &mut Scores,
    optuna: &mut Optuna,
) -> History {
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
