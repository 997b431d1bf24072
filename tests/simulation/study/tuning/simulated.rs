//! The tuner against the baselines on simulated spaces.

use std::time::Instant;

use super::{
    RIGHT,
    baselines::{self, Baselines, History},
    budgets::{self, Needed, Run},
    development_seed,
    families::{DEVELOPMENT, Family, HELD_OUT},
    full_trials::FullTrials,
    number_from, on_two_cores,
    optuna::Optuna,
    space::{Goal, Space},
    true_scores::TrueScores,
    tuned::Tuned,
};

/// The tuner was developed on seeds below 1,000,000.
const FIRST_SEED: u64 = 3_000_000;
const SPACES: u64 = 100;
const LARGEST: usize = 2000;
/// The saving is judged on spaces of at least this size.
const LARGE: usize = 200;
const MAX_SHARE_OF_GRID: f64 = 0.1;
const MAX_SHARE_OF_TPE: f64 = 0.5;
const MIN_SHARE_RIGHT: f64 = 0.95;

struct Outcome {
    family: &'static str,
    goal: Goal,
    candidates: usize,
    /// The share of the candidates that would be right picks.
    near_best: f64,
    /// The true score of the tuner's pick, against the best.
    share: f64,
    tuned: Tuned,
    baselines: Baselines,
}

/// The tuned sweep, and the index of its pick.
fn tune(space: &Space) -> (Tuned, Option<usize>) {
    let tuned = Tuned::run(&space.tuned_plan(), space.seed, &|candidate| {
        let index =
            space.axes.index_of(&candidate.layout, &candidate.variant.name, &candidate.matrix);
        space.servers[index].clone()
    });
    let pick =
        tuned.pick.as_ref().map(|own| space.axes.index_of(&own.layout, &own.variant, &own.matrix));
    (tuned, pick)
}

/// Every family gets each goal: half have no SLO, and a tenth have a search.
fn space(families: &[&Family], seed: u64) -> Space {
    let (family, turn) = (seed as usize % families.len(), seed as usize / families.len());
    let goal = match turn % 10 {
        4 => Goal::Search,
        1 | 3 | 6 | 8 => Goal::Slo,
        _ => Goal::Throughput,
    };
    Space::draw(families[family], goal, seed, LARGEST)
}

fn judge(space: &Space, optuna: Option<&mut Optuna>) -> Outcome {
    let (began, scores) = (Instant::now(), TrueScores::new(space));
    let (candidates, tuning) = (space.servers.len(), Instant::now());
    let (tuned, pick) = tune(space);
    let tuning = tuning.elapsed();
    let baselines = match optuna {
        Some(optuna) => Baselines::run(space, &scores, optuna),
        None => Baselines::grid_only(space, &scores),
    };
    let near_best = (0..candidates).filter(|index| scores.reaches(*index, RIGHT)).count();
    let share = pick.map_or(0.0, |pick| scores.share(pick));
    if development_seed().is_some() {
        let best = space.axes.name(scores.best.0);
        println!(
            "seed {} {} {:?}: {candidates} candidates, {near_best} right, best {}; pick {share:.3} \
             (measured {:.3}); {tuned}; {:.3} of the grid; simulated in {:.1?} of {:.1?}",
            space.seed,
            space.family,
            space.goal,
            space.axes.choice(scores.best.0).layout.name(),
            tuned.measured / scores.best.1,
            tuned.gpu_hours.total / baselines.grid_hours,
            tuning,
            began.elapsed(),
        );
        if share < RIGHT {
            let pick = pick.map_or("nothing".into(), |pick| space.axes.name(pick));
            println!("    wrong: {pick}\n    best:  {best}");
        }
    }
    let (family, goal, near_best) =
        (space.family, space.goal, near_best as f64 / candidates as f64);
    Outcome { family, goal, candidates, near_best, share, tuned, baselines }
}

/// Some of the outcomes.
struct Group<'a>(Vec<&'a Outcome>);

impl<'a> Group<'a> {
    fn of(all: &'a [Outcome], wanted: impl Fn(&Outcome) -> bool) -> Self {
        Self(all.iter().filter(|outcome| wanted(outcome)).collect())
    }

    fn sum(&self, figure: impl Fn(&Outcome) -> f64) -> f64 {
        self.0.iter().map(|outcome| figure(outcome)).sum()
    }

    fn mean(&self, figure: impl Fn(&Outcome) -> f64) -> f64 {
        self.sum(figure) / self.0.len() as f64
    }

    fn right(&self) -> f64 {
        self.mean(|own| f64::from(own.share >= RIGHT))
    }

    fn gpu_hours(&self) -> f64 {
        self.sum(|own| own.tuned.gpu_hours.total)
    }

    fn grid_hours(&self) -> f64 {
        self.sum(|own| own.baselines.grid_hours)
    }

    /// The sum is mostly that of the largest spaces, so the mean is judged too.
    fn mean_ratio(&self) -> f64 {
        self.mean(|own| own.tuned.gpu_hours.total / own.baselines.grid_hours)
    }

    fn needed_by(&self, history: fn(&Baselines) -> &History) -> Needed {
        let run = |own: &&'a Outcome| Run {
            history: history(&own.baselines),
            candidates: own.candidates,
            grid_hours: own.baselines.grid_hours,
        };
        budgets::needed(&Vec::from_iter(self.0.iter().map(run)), MIN_SHARE_RIGHT)
    }

    fn print(&self, name: &str) {
        if !self.0.is_empty() {
            println!(
                "{name:18} {:6} {:9.1}% {:5.1}% {:6.3} {:10.0} {:8.0} {:6.3} {:11.3} {:7.1} {:12.1}",
                self.0.len(),
                100.0 * self.mean(|own| own.near_best),
                100.0 * self.right(),
                self.0.iter().map(|own| own.share).fold(1.0, f64::min),
                self.gpu_hours(),
                self.grid_hours(),
                self.gpu_hours() / self.grid_hours(),
                self.mean_ratio(),
                self.mean(|own| own.tuned.wall_hours),
                self.mean(|own| own.baselines.grid_hours) / f64::from(super::choice::GPUS),
            );
        }
    }

    fn print_baseline(&self, name: &str, history: fn(&Baselines) -> &History) {
        let right = |budget: fn(&Outcome) -> f64| {
            100.0 * self.mean(|own| f64::from(history(&own.baselines).is_right_after(budget(own))))
        };
        let Needed { gpu_hours, is_lower_bound } = self.needed_by(history);
        println!(
            "{name:14} {:27.1}% {:10.1}% {:>22} {:>14}",
            right(|own| own.tuned.gpu_hours.total),
            right(|_| f64::INFINITY),
            format!("{}{gpu_hours:.0}", if is_lower_bound { "over " } else { "" }),
            format!(
                "{}{:.3}",
                if is_lower_bound { "under " } else { "" },
                self.gpu_hours() / gpu_hours
            ),
        );
    }
}

#[test]
#[ignore = "a benchmark"]
fn the_tuner_finds_the_best_for_a_tenth_of_a_grids_gpu_time() {
    let held_out = HELD_OUT.iter().filter(|_| development_seed().is_none());
    let families = Vec::from_iter(DEVELOPMENT.iter().chain(held_out));
    let first = development_seed().unwrap_or(FIRST_SEED);
    let seeds =
        Vec::from_iter(first..first + number_from("GPUSWEEP_STUDY_SPACES").unwrap_or(SPACES));
    // Most of the time goes to them, and they do not change with the tuner.
    let searches =
        development_seed().is_none() || number_from("GPUSWEEP_STUDY_BASELINES") != Some(0);
    let outcomes = on_two_cores(
        &seeds,
        || searches.then(Optuna::start),
        |optuna, seed| judge(&space(&families, *seed), optuna.as_mut()),
    );

    println!(
        "Simulated. Targets: 95% right, which is within 3% of the best; on spaces of {LARGE} or more, \
         ratios of at most 0.10; at most 0.50 of TPE's GPU time."
    );
    println!(
        "{:18} spaces  near best  right  worst  GPU-hours   grid's  ratio  mean ratio  wall h  grid wall h",
        ""
    );
    for family in &families {
        Group::of(&outcomes, |own| own.family == family.name).print(family.name);
    }
    for goal in [Goal::Throughput, Goal::Slo, Goal::Search] {
        Group::of(&outcomes, |own| own.goal == goal).print(&format!("goal: {goal:?}"));
    }
    let (all, large) =
        (Group::of(&outcomes, |_| true), Group::of(&outcomes, |own| own.candidates >= LARGE));
    large.print(&format!("{LARGE} or more"));
    all.print("all");
    let mut missed = Vec::new();
    if searches {
        println!(
            "baseline        right with the tuner's time  at its end  GPU-hours to 95% right  tuner's ratio"
        );
        all.print_baseline("random search", |own| &own.random);
        all.print_baseline("TPE", |own| &own.tpe);
        println!(
            "Random search ends as the full grid. TPE ends after {} trials at most.",
            baselines::MAX_TPE_TRIALS
        );
        if all.gpu_hours() > MAX_SHARE_OF_TPE * all.needed_by(|own| &own.tpe).gpu_hours {
            missed.push("the GPU time against TPE's");
        }
    }
    if large.gpu_hours() > MAX_SHARE_OF_GRID * large.grid_hours()
        || large.mean_ratio() > MAX_SHARE_OF_GRID
    {
        missed.push("the GPU time against the grid's");
    }
    if all.right() < MIN_SHARE_RIGHT {
        missed.push("the share of right picks");
    }
    assert!(missed.is_empty(), "missed: {}", missed.join("; "));
}

#[test]
fn a_full_size_trial_measures_the_true_score_beside_its_own_replicas() {
    for (seed, goal) in [(1, Goal::Throughput), (2, Goal::Slo)] {
        let mut space = Space::draw(&DEVELOPMENT[0], goal, seed, 150);
        for server in &mut space.servers {
            (server.model.restart_noise, server.interference) = (0.0, 0.3);
        }
        let scores = TrueScores::new(&space);
        let score = |index| FullTrials::new(&space, seed).measure(index).score;
        let best = score(scores.best.0);
        let layout = |index| space.axes.choice(index).layout;
        let other =
            (0..space.servers.len()).filter(|index| layout(*index) != layout(scores.best.0));
        let other = other.max_by(|a, b| scores.share(*a).total_cmp(&scores.share(*b))).unwrap();
        let error = score(other) / best / scores.share(other) - 1.0;
        assert!(error.abs() < 0.04, "seed {seed}: {error}");
    }
}

#[test]
fn a_tuned_sweep_of_a_small_space_comes_near_the_best_for_less_than_half_of_the_grid() {
    for (family, goal, seed) in [(0, Goal::Throughput, 1), (1, Goal::Slo, 2)] {
        let space = Space::draw(&DEVELOPMENT[family], goal, seed, 150);
        let scores = TrueScores::new(&space);
        let (tuned, pick) = tune(&space);
        // The benchmark's 3% is missed now and then by noise alone.
        let share = scores.share(pick.unwrap());
        assert!(share >= 0.9, "seed {seed}: {share}; {tuned}");
        let grid = Baselines::grid_only(&space, &scores).grid_hours;
        assert!(tuned.gpu_hours.total < grid / 2.0, "seed {seed}: {grid}; {tuned}");
    }
}
