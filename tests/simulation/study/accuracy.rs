//! `make bench`: sweeps with default loads against the truth. `docs/performance.md` has the method.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Model, plan, released::Released, shape, sweep::Sweep, text, truth::Truth};
use crate::plan::Plan;

/// The product was tuned on seeds below this one. Give `GPUSWEEP_STUDY_SEED` another when you tune it.
const FIRST_SEED: u64 = 2_000_000;
const SWEEPS: u64 = 600;
const TRUTH_REQUESTS: u64 = 150_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Goal {
    Throughput,
    Slo,
    Search,
}

struct Scenario {
    goal: Goal,
    lengths: &'static str,
    fault: &'static str,
    plan: Plan,
    /// By TP.
    models: BTreeMap<u32, Model>,
}

fn scenario(seed: u64) -> Scenario {
    let random = &mut Pcg64Mcg::seed_from_u64(seed);
    let goal =
        [Goal::Throughput, Goal::Slo, Goal::Throughput, Goal::Slo, Goal::Search][seed as usize % 5];
    let (input, output) = (random.random_range(100..2000), random.random_range(30..400));
    let drawn = |mean: u32, spread: f64| {
        format!(
            "{{distribution: lognormal, mean: {mean}, stddev: {:.0}}}",
            f64::from(mean) * spread
        )
    };
    let uniform = |mean: u32| format!("{{min: {}, max: {}}}", mean / 4, 2 * mean - mean / 4);
    let (lengths, input_tokens, output_tokens) = match seed / 5 % 4 {
        0 => ("fixed", input.to_string(), output.to_string()),
        1 => ("varied", drawn(input, 0.5), drawn(output, random.random_range(0.3..0.8))),
        2 => ("uniform", uniform(input), uniform(output)),
        _ => ("heavy-tailed", input.to_string(), drawn(output, random.random_range(1.0..2.0))),
    };
    let base = text(random.random_range(0.7..3.0), random.random_range(16..96));
    let mut base =
        Model { batch_cost: random.random_range(0.005..0.04), request_noise: 0.05, ..base };
    base.load_seconds = random.random_range(60.0..300.0);
    let fault =
        ["none", "rare errors", "a dip", "cold batches", "all three"][seed as usize / 20 % 5];
    if matches!(fault, "rare errors" | "all three") {
        base.error_share = random.random_range(0.001..0.006);
    }
    if matches!(fault, "a dip" | "all three") {
        base.speculation = (1 << random.random_range(0..4), random.random_range(1.8..2.4));
    }
    if matches!(fault, "cold batches" | "all three") {
        base.compile_seconds = random.random_range(2.0..20.0);
    }
    let (gpus, scaling) = (1_u32 << random.random_range(1..4), random.random_range(0.75..1.1));
    let layout = |tp: u32| {
        let speed = f64::from(tp).powf(scaling) * random.random_range(0.88..1.12);
        let model = Model {
            prefill_seconds: base.prefill_seconds / speed,
            step_seconds: base.step_seconds / speed.sqrt(),
            batch_cost: base.batch_cost / speed.sqrt(),
            max_batch: (base.max_batch as f64 * f64::from(tp).sqrt()) as usize,
            ..base
        };
        (tp, model)
    };
    let models: BTreeMap<u32, Model> =
        [1, 2, 4].into_iter().filter(|tp| *tp <= gpus).map(layout).collect();
    // Limits that one GPU meets at a light load, and breaks at a heavy one.
    let prefill = base.prefill_seconds * f64::from(input);
    let batch = (base.max_batch as f64 * random.random_range(0.4..1.0)) as usize;
    let tpot = 1e3 * (base.step(batch) + prefill * batch as f64 / f64::from(output));
    let ttft = 1e3 * prefill * random.random_range(6.0..20.0);
    let attainment = [0.99, 0.99, 0.95, 0.9][random.random_range(0..4)];
    let limits = match random.random_range(0..4) {
        0 => format!("tpot: {tpot:.0}ms"),
        1 => format!("ttft: {ttft:.0}ms"),
        _ => format!("ttft: {ttft:.0}ms, tpot: {tpot:.0}ms"),
    };
    let slo = format!("slo: {{{limits}, attainment: {attainment}}}");
    let objective = match goal {
        Goal::Throughput => String::new(),
        Goal::Slo => slo,
        Goal::Search => slo + ", search: {}",
    };
    let layouts = Vec::from_iter(models.keys().map(|tp| format!("{{tp: {tp}}}"))).join(", ");
    let plan = plan(&format!(
        "gpus: {gpus}, layouts: [{layouts}], objective: {{{objective}}}, \
         workload: {{inputTokens: {input_tokens}, outputTokens: {output_tokens}, seed: {seed}}}"
    ));
    Scenario { goal, lengths, fault, plan, models }
}

/// How one way of measuring did in one sweep, or the sum over many.
#[derive(Clone, Copy, Default)]
struct Totals {
    sweeps: f64,
    /// Picks within 3% of the best.
    right: f64,
    /// The winner's score over its truth.
    score: f64,
    covered: f64,
    gpu_hours: f64,
}

impl Totals {
    fn add(&mut self, other: Self) {
        self.sweeps += other.sweeps;
        self.right += other.right;
        self.score += other.score;
        self.covered += other.covered;
        self.gpu_hours += other.gpu_hours;
    }
}

impl Scenario {
    /// Ours, and the release's.
    fn run(&self, seed: u64) -> [Totals; 2] {
        let (gpus, shape) = (self.plan.spec.gpus, shape(&self.plan));
        let per_gpu = |(&tp, &model): (&u32, &Model)| {
            let truth = Truth::new(model, shape, TRUTH_REQUESTS);
            let score = match self.goal {
                Goal::Search => truth.highest_rate(gpus / tp).1 / f64::from(gpus),
                _ => truth.capacity() / f64::from(tp),
            };
            (format!("tp{tp}x{}", gpus / tp), score)
        };
        let truth: BTreeMap<String, f64> = self.models.iter().map(per_gpu).collect();
        let best = truth.values().copied().fold(0.0, f64::max);
        let tally = |layout: &str, score: f64, gpu_hours: f64| Totals {
            sweeps: 1.0,
            right: f64::from(score > 0.0 && truth[layout] >= 0.97 * best),
            score: score / truth[layout],
            covered: 0.0,
            gpu_hours,
        };

        let sweep = Sweep::new(seed)
            .run(&self.plan, &|candidate| self.models[&candidate.layout.tp.unwrap()]);
        let mut ours = Totals { sweeps: 1.0, gpu_hours: sweep.gpu_hours(), ..Totals::default() };
        if let Some(answer) = sweep.status.recommendations.first() {
            let covers = answer.interval.is_some_and(|interval| {
                (interval.low..=interval.high).contains(&truth[&answer.layout])
            });
            ours = Totals {
                covered: covers.into(),
                ..tally(&answer.layout, answer.score.unwrap(), ours.gpu_hours)
            };
        }
        if ours.right == 0.0 {
            println!(
                "seed {seed}: a wrong pick among {truth:.3?}: {}",
                sweep.status.best.unwrap_or_default()
            );
        }

        let released = |(&tp, &model): (&u32, &Model)| {
            let mut trial = Released::start(model, gpus / tp, shape, seed);
            let score = if self.goal == Goal::Search { trial.search(tp) } else { trial.ladder() };
            (format!("tp{tp}x{}", gpus / tp), score / f64::from(gpus), trial.seconds)
        };
        let trials: Vec<(String, f64, f64)> = self.models.iter().map(released).collect();
        let seconds: f64 = trials.iter().map(|trial| trial.2).sum();
        let (layout, score, _) = trials.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        [ours, tally(layout, *score, seconds * f64::from(gpus) / 3600.0)]
    }
}

#[test]
#[ignore = "a benchmark"]
fn default_sweeps_pick_the_best_layout_and_score_it_truly() {
    let first =
        std::env::var("GPUSWEEP_STUDY_SEED").map_or(FIRST_SEED, |seed| seed.parse().unwrap());
    let mut tallies: BTreeMap<String, [Totals; 2]> = BTreeMap::new();
    let every_other = |start: u64| {
        let scenarios = (start..first + SWEEPS).step_by(2).map(|seed| (seed, scenario(seed)));
        Vec::from_iter(scenarios.map(|(seed, scenario)| {
            (scenario.goal, scenario.lengths, scenario.fault, scenario.run(seed))
        }))
    };
    let outcomes = std::thread::scope(|scope| {
        let odd = scope.spawn(|| every_other(first + 1));
        [every_other(first), odd.join().unwrap()].concat()
    });
    for (goal, lengths, fault, outcome) in outcomes {
        for group in [
            "all".into(),
            format!("goal: {goal:?}"),
            format!("lengths: {lengths}"),
            format!("fault: {fault}"),
        ] {
            let sums = tallies.entry(group).or_default();
            sums.iter_mut().zip(outcome).for_each(|(sum, part)| sum.add(part));
        }
    }
    println!("Simulated. Targets for all: 98% right, scores of 0.97 to 1.03, 92% to 99% covered.");
    println!(
        "{:22} sweeps  right  score  covered  GPU-hours | 0826859: right  score  GPU-hours",
        ""
    );
    for (group, [ours, released]) in &tallies {
        let percent = |count: f64| 100.0 * count / ours.sweeps;
        println!(
            "{group:22} {:6} {:5.1}% {:6.3} {:7.1}% {:10.0} | {:13.1}% {:6.3} {:10.0}",
            ours.sweeps,
            percent(ours.right),
            ours.score / ours.sweeps,
            percent(ours.covered),
            ours.gpu_hours,
            percent(released.right),
            released.score / ours.sweeps,
            released.gpu_hours,
        );
    }
    let all = tallies["all"][0];
    assert!(all.right >= 0.98 * all.sweeps, "too many wrong picks");
    assert!((0.92..=0.99).contains(&(all.covered / all.sweeps)), "the intervals are off");
    for (group, [ours, _]) in &tallies {
        assert!((0.97..=1.03).contains(&(ours.score / ours.sweeps)), "{group}: the scores are off");
    }
}
