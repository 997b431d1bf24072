//! Tuned sweeps of servers that replay tables of measurements.

mod curves;
mod read;
mod spec;
mod tests;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use curves::Curves;
use read::{Configuration, Surface};
use spec::Spec;

use super::{EARLY_STOP, Sweep, development_seed, on_two_cores, tuned::Tuned};
use crate::{api::status::TrialSpec, plan::Candidate};

const SEED: u64 = 3_000_000;
/// A pick is right if it has this share of the best row's throughput for each GPU.
const RIGHT: f64 = 0.95;
const MIN_SHARE_RIGHT: f64 = 0.9;

/// One surface, with or without an SLO.
struct Replay {
    has_slo: bool,
    /// The true scores of the tuner's pick and of the grid's, against the best.
    shares: [f64; 2],
    gpu_hours: [f64; 2],
    description: String,
}

fn replay(surface: &Surface, curves: &Curves<'_>, limit: Option<f64>, seed: u64) -> Result<Replay> {
    let spec = Spec::new(curves);
    let keys = spec.keys();
    let find = |variant: &str, layout: &str, matrix: &BTreeMap<String, String>| {
        keys[&(variant.to_owned(), layout.to_owned(), matrix.clone())]
    };
    let server = |own: &Candidate| {
        curves.each[find(&own.variant.name, &own.layout.name, &own.matrix)].server(&curves.loads)
    };
    let score =
        |own: &Configuration| curves.each[own].best(limit) / f64::from(own.parallelism.gpus);
    let (best_key, best) = keys.iter().max_by(|a, b| score(a.1).total_cmp(&score(b.1))).unwrap();
    let share = |pick: Option<&TrialSpec>| {
        pick.map_or(0.0, |own| {
            score(find(&own.variant, &own.layout.name, &own.matrix)) / score(best)
        })
    };

    let tuned = Tuned::run(&spec.plan("tune: {}", limit)?, seed, &server);
    let grid = Sweep::coarse(seed).run_servers(&spec.plan(EARLY_STOP, limit)?, &server);
    let grid_pick = grid.status.recommendations.first().and_then(|answer| {
        grid.trials.values().map(|trial| &trial.spec).find(|own| own.candidate == answer.candidate)
    });
    let shares = [share(tuned.pick.as_ref()), share(grid_pick)];
    let mut description = format!(
        "{}{}: {} candidates; pick {:.3}, grid's {:.3}; {tuned}; {:.2} of the grid",
        surface.name,
        limit.map(|limit| format!(", TPOT {:.1} ms", 1e3 * limit)).unwrap_or_default(),
        keys.len(),
        shares[0],
        shares[1],
        tuned.gpu_hours.total / grid.gpu_hours(),
    );
    if shares[0] < RIGHT {
        let pick = tuned.pick.as_ref().map_or("nothing", |own| &own.candidate);
        description += &format!("\n    wrong: {pick}\n    best:  {best_key:?}");
    }
    let gpu_hours = [tuned.gpu_hours.total, grid.gpu_hours()];
    Ok(Replay { has_slo: limit.is_some(), shares, gpu_hours, description })
}

/// With no SLO, and with one if the surface has latencies.
fn replays(surface: &Surface, seed: u64) -> Result<Vec<Replay>> {
    let curves = Curves::new(surface);
    let limits = [None].into_iter().chain(curves.tpot_limit().map(Some));
    let all: Result<_> = limits.map(|limit| replay(surface, &curves, limit, seed)).collect();
    all.with_context(|| format!("surface {}", surface.name))
}

/// Returns how many of the tuner's picks are right.
fn print_row(name: &str, replays: &[&Replay]) -> usize {
    let right = |way: usize| replays.iter().filter(|own| own.shares[way] >= RIGHT).count();
    let hours = |way: usize| replays.iter().map(|own| own.gpu_hours[way]).sum::<f64>();
    if !replays.is_empty() {
        let (count, share) = (replays.len(), hours(0) / hours(1));
        println!(
            "{name:28} {count:6} {:6} {:11} {:10.0} {:7.0} {share:6.2}",
            right(0),
            right(1),
            hours(0),
            hours(1)
        );
    }
    right(0)
}

#[test]
#[ignore = "a benchmark"]
fn the_tuner_finds_the_best_row_of_real_tables() -> Result<()> {
    let Some(paths) = std::env::var_os("GPUSWEEP_SURFACES").filter(|paths| !paths.is_empty())
    else {
        println!(
            "No table of real measurements was replayed. Set GPUSWEEP_SURFACES to CSV files or a folder of them."
        );
        return Ok(());
    };
    let (mut tables, mut seeds) = (Vec::new(), development_seed().unwrap_or(SEED)..);
    let files: Vec<_> =
        std::env::split_paths(&paths).map(|path| read::read(&path)).collect::<Result<_>>()?;
    for (name, surfaces) in files.into_iter().flatten() {
        let seeded = Vec::from_iter(surfaces.iter().zip(&mut seeds));
        let each = on_two_cores(&seeded, || (), |(), (surface, seed)| replays(surface, *seed));
        let each = each.into_iter().collect::<Result<Vec<_>>>().with_context(|| name.clone())?;
        tables.push((name, Vec::from_iter(each.into_iter().flatten())));
    }
    let all = Vec::from_iter(tables.iter().flat_map(|(_, replays)| replays));
    for replay in all.iter().filter(|own| development_seed().is_some() || own.shares[0] < RIGHT) {
        println!("{}", replay.description);
    }
    println!(
        "Measured curves, with simulated start-up times and noise. Target for all: 9 in 10 within 5% of the best."
    );
    println!("{:28} sweeps  right  grid right  GPU-hours  grid's  ratio", "");
    for (name, replays) in &tables {
        for (has_slo, suffix) in [(false, ""), (true, ", with an SLO")] {
            let own = Vec::from_iter(replays.iter().filter(|own| own.has_slo == has_slo));
            print_row(&format!("{name}{suffix}"), &own);
        }
    }
    let right = print_row("all", &all);
    assert!(right as f64 >= MIN_SHARE_RIGHT * all.len() as f64, "too many wrong picks");
    Ok(())
}
