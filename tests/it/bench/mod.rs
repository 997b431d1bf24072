//! `make bench`: speed and memory, each beside its baseline in the same run. `docs/performance.md`
//! has the method and the figures.

mod client;
mod files;
mod operator;
mod parallel;
mod scale;
mod stand_ins;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn peak_mebibytes(pid: i32) -> f64 {
    procfs::process::Process::new(pid).unwrap().status().unwrap().vmhwm.unwrap() as f64 / 1024.0
}
