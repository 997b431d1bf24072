//! `make bench`: the search and early stopping against a fixed grid. `docs/performance.md` has the method.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Model, plan, shape, sweep::Sweep, text, truth::Truth, video};
use crate::plan::Candidate;

const SCENARIOS: u64 = 120;
const EARLY: &str = "earlyStop: {precision: 0.02, dropLosers: true}";
const TPS: [u32; 4] = [8, 4, 2, 1];

struct Scenario {
    family: &'static str,
    /// By TP.
    models: BTreeMap<u32, Model>,
    /// The fields of `workload` that both ways of measuring share, and those of the SLO.
    workload: String,
    slo: Option<String>,
}

/// Each layout's speed against a replica at TP 1: sublinear in TP, and then moved off that curve.
fn speeds(random: &mut Pcg64Mcg, near_tie: bool) -> Vec<(u32, f64)> {
    let (scaling, bumps) =
        if near_tie { (1.0, 0.03) } else { (random.random_range(0.6..1.05), 0.25) };
    let layouts = random.random_range(3..=4);
    TPS[..layouts]
        .iter()
        .map(|&tp| (tp, f64::from(tp).powf(scaling) * (1.0 + random.random_range(-bumps..bumps))))
        .collect()
}

fn scenario(seed: u64) -> Scenario {
    let random = &mut Pcg64Mcg::seed_from_u64(seed);
    let (noisy, near_tie) = (seed / 6 % 2 == 1, seed / 12 % 3 == 2);
    let load_seconds = random.random_range(60.0..300.0);
    let (request_noise, restart_noise) = if noisy { (0.05, 0.015) } else { (0.005, 0.003) };
    let disturbed = |model| Model { load_seconds, request_noise, restart_noise, ..model };
    let (speeds, clip) = (speeds(random, near_tie), random.random_range(100.0..1000.0));
    let clips = speeds.iter().map(|&(tp, speed)| (tp, disturbed(video(clip / speed))));
    let batch = random.random_range(12..48);
    let chat = match noisy {
        true => "api: chat, outputTokens: {distribution: lognormal, mean: 200, stddev: 83}",
        false => "api: chat, outputTokens: 200",
    };
    let tokens = speeds.iter().map(|&(tp, speed)| {
        let model = text(speed.sqrt(), batch * tp as usize);
        // A larger replica is faster per step, and is slowed less by each request in its batch.
        let model =
            Model { prefill_seconds: 0.0001 / speed, batch_cost: 0.02 / speed.sqrt(), ..model };
        (tp, disturbed(model))
    });
    let (family, models, workload, slo): (_, BTreeMap<_, _>, _, _) = match seed % 6 {
        0..=2 => {
            let (ttft, tpot) = (random.random_range(500..2000), random.random_range(40..80));
            let attainment = [0.99, 0.95, 0.9][seed as usize % 3];
            (
                "text, SLO",
                tokens.collect(),
                chat,
                Some(format!("ttft: {ttft}ms, tpot: {tpot}ms, attainment: {attainment}")),
            )
        }
        3 => (
            "video, SLO",
            clips.collect(),
            "api: video",
            Some(format!("latency: {:.0}s, attainment: 0.9", clip * random.random_range(1.5..3.0))),
        ),
        4 => ("video", clips.collect(), "api: video, requests: 128", None),
        _ => {
            let seconds = if (seed / 12).is_multiple_of(2) {
                [131.4, 310.1, 389.4]
            } else {
                [219.6, 480.7, 610.0]
            };
            let models = TPS.into_iter().zip(seconds).zip([82.0, 78.0, 106.0]).map(
                |((tp, clip), load_seconds)| {
                    (
                        tp,
                        Model {
                            load_seconds,
                            request_noise: request_noise / 5.0,
                            restart_noise,
                            ..video(clip)
                        },
                    )
                },
            );
            ("reference run", models.collect(), "api: video, requests: 32", None)
        }
    };
    Scenario { family, models, workload: format!("{workload}, seed: {seed}"), slo }
}

#[derive(Default)]
struct Totals {
    scenarios: u32,
    gpu_hours: [f64; 2],
    ratios: f64,
    right: [u32; 2],
    /// How often our winner's interval had its true rate in it, under an SLO.
    covered: u32,
}

impl Scenario {
    fn sweep(&self, seed: u64, workload: &str, objective: &str) -> Sweep {
        let layouts: Vec<String> =
            self.models.keys().rev().map(|tp| format!("{{tp: {tp}}}")).collect();
        let plan = plan(&format!(
            "gpus: 8, layouts: [{}], workload: {{{}{workload}}}, objective: {{{objective}}}",
            layouts.join(", "),
            self.workload
        ));
        Sweep::new(seed)
            .run(&plan, &|candidate: &Candidate| self.models[&candidate.layout.tp.unwrap()])
    }

    /// By layout.
    fn truth(&self) -> BTreeMap<String, f64> {
        let slo = self.slo.as_ref().map_or(String::new(), |slo| format!("slo: {{{slo}}}"));
        let plan = plan(&format!("gpus: 1, workload: {{{}}}, objective: {{{slo}}}", self.workload));
        let served = |(tp, model): (&u32, &Model)| {
            let truth = Truth::new(*model, shape(&plan), 50_000);
            let rate = match self.slo {
                Some(_) => truth.highest_rate(8 / tp).1,
                None => f64::from(8 / tp) * truth.requests(1),
            };
            (format!("tp{tp}x{}", 8 / tp), rate)
        };
        self.models.iter().map(served).collect()
    }

    /// Ours, and the grid's.
    fn both(&self, seed: u64, truth: &BTreeMap<String, f64>) -> [Sweep; 2] {
        let Some(slo) = &self.slo else {
            return [self.sweep(seed, "", EARLY), self.sweep(seed, "", "")];
        };
        let ours =
            self.sweep(seed, "", &format!("slo: {{{slo}}}, search: {{precision: 0.05}}, {EARLY}"));
        // The grid is told where the answers lie, which the search is not. Its points last as long as the winning one.
        let best = truth.values().copied().fold(0.0, f64::max);
        let worst = truth.values().copied().fold(best, f64::min).max(best / 2.0);
        let rates: Vec<f64> = std::iter::successors(Some(worst / 2.0), |rate| Some(rate * 1.05))
            .take_while(|rate| *rate < 1.25 * best)
            .collect();
        let answer = &ours.status.recommendations[0];
        let mut points = ours
            .trials
            .values()
            .filter(|trial| trial.spec.candidate == answer.candidate)
            .flat_map(|trial| &trial.status.points);
        let requests = points
            .rfind(|point| point.load == answer.load)
            .map_or(0, |point| point.figures.requests.ok);
        let grid =
            format!(", rate: {rates:?}, duration: {:.0}s", requests as f64 / answer.load.level());
        let grid = self.sweep(seed, &grid, &format!("slo: {{{slo}}}"));
        [ours, grid]
    }
}

#[test]
#[ignore = "a benchmark"]
fn the_search_needs_a_third_of_a_grids_gpu_time() {
    let mut tallies: BTreeMap<&str, Totals> = BTreeMap::new();
    for seed in 0..SCENARIOS {
        let scenario = scenario(seed);
        let truth = scenario.truth();
        let (sweeps, best) =
            (scenario.both(seed, &truth), truth.values().copied().fold(0.0, f64::max));
        let picked = sweeps.each_ref().map(|sweep| {
            sweep.status.recommendations.first().map_or(0.0, |answer| truth[&answer.layout] / best)
        });
        if picked[0] < 0.95 {
            println!(
                "seed {seed} ({}): picked {:.3} of the best; {truth:.4?}",
                scenario.family, picked[0]
            );
        }
        let answer = &sweeps[0].status.recommendations[0];
        let covered = answer.interval.filter(|_| scenario.slo.is_some()).is_some_and(|interval| {
            (interval.low..=interval.high).contains(&(truth[&answer.layout] / 8.0))
        });
        for family in [scenario.family, "all"] {
            let tally = tallies.entry(family).or_default();
            tally.scenarios += 1;
            tally.covered += u32::from(covered);
            tally.ratios += sweeps[0].gpu_hours() / sweeps[1].gpu_hours();
            for way in 0..2 {
                tally.gpu_hours[way] += sweeps[way].gpu_hours();
                tally.right[way] += u32::from(picked[way] >= 0.95);
            }
        }
    }
    println!("Simulated. Targets for all: ratios of at most 0.333, and 95% within 5% of the best.");
    println!("family          scenarios  GPU-hours  grid's  ratio  mean ratio  right  grid right");
    for (
        family,
        Totals { scenarios, gpu_hours: [ours, grid], ratios, right: [right, grid_right], .. },
    ) in &tallies
    {
        let (ratio, mean) = (ours / grid, ratios / f64::from(*scenarios));
        println!(
            "{family:<15} {scenarios:>9} {ours:>10.0} {grid:>7.0} {ratio:>6.3} {mean:>11.3} {right:>6} {grid_right:>11}"
        );
    }
    let (all, searches) =
        (&tallies["all"], ["text, SLO", "video, SLO"].map(|family| &tallies[family]));
    println!(
        "The winner's interval covered its true rate in {} of {} searches.",
        all.covered,
        searches.iter().map(|tally| tally.scenarios).sum::<u32>()
    );
    assert!(
        3.0 * all.gpu_hours[0] <= all.gpu_hours[1] && 3.0 * all.ratios <= f64::from(all.scenarios)
    );
    assert!(100 * all.right[0] >= 95 * all.scenarios);
}
