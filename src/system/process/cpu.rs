//! Samples how busy the threads under this process are, from the scheduler's statistics.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    thread,
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use procfs::process::Process;

use super::tree;
use crate::{
    api::status::{RouterUsage, rounded},
    protocol::Window,
};

const INTERVAL: Duration = Duration::from_millis(500);
/// A day of samples.
const MAX_SAMPLES: usize = 172_800;

/// By thread, the nanoseconds that it has run and those that it has waited for a core.
type Times = HashMap<i32, (u64, u64)>;
type Sample = (Window, RouterUsage);

pub struct CpuMonitor(Arc<Mutex<VecDeque<Sample>>>);

impl CpuMonitor {
    pub fn start() -> Self {
        let samples = Arc::<Mutex<VecDeque<Sample>>>::default();
        let shared = samples.clone();
        thread::spawn(move || {
            let (mut from, mut before) = (Timestamp::now(), Times::new());
            loop {
                thread::sleep(INTERVAL);
                let (after, to) = (times(), Timestamp::now());
                let mut samples = shared.lock();
                samples.extend(sample(Window { from, to }, &before, &after));
                if samples.len() > MAX_SAMPLES {
                    samples.pop_front();
                }
                (from, before) = (to, after);
            }
        });
        Self(samples)
    }

    /// None if no sample lies within the window.
    pub fn usage(&self, window: Window) -> Option<RouterUsage> {
        let samples = self.0.lock();
        let recent = samples.iter().rev().take_while(|(own, _)| own.from >= window.from);
        let within = Vec::from_iter(recent.filter(|(own, _)| own.to <= window.to));
        let seconds: f64 = within.iter().map(|(own, _)| own.seconds()).sum();
        let mean = |figure: fn(&RouterUsage) -> f64| {
            rounded(
                within.iter().map(|(own, usage)| figure(usage) * own.seconds()).sum::<f64>()
                    / seconds,
            )
        };
        (seconds > 0.0).then(|| RouterUsage {
            cores: mean(|usage| usage.cores),
            busiest_thread: mean(|usage| usage.busiest_thread),
        })
    }
}

fn times() -> Times {
    let processes = tree::descendants(tree::own_pid(), &tree::all()).into_iter();
    let tasks = processes.filter_map(|process| Process::new(process.pid).ok()?.tasks().ok());
    let times = tasks.flatten().flatten().filter_map(|task| {
        let statistics = task.schedstat().ok()?;
        Some((task.tid, (statistics.sum_exec_runtime, statistics.run_delay)))
    });
    times.collect()
}

/// None if no thread could be read at both ends.
fn sample(window: Window, before: &Times, after: &Times) -> Option<Sample> {
    let share = |nanoseconds: u64| nanoseconds as f64 / 1e9 / window.seconds();
    let threads = after.iter().filter_map(|(thread, (ran, waited))| {
        let (ran_before, waited_before) = before.get(thread)?;
        let (ran, waited) =
            (ran.saturating_sub(*ran_before), waited.saturating_sub(*waited_before));
        Some(RouterUsage { cores: share(ran), busiest_thread: share(ran + waited).min(1.0) })
    });
    let usage = threads.reduce(|all, own| RouterUsage {
        cores: all.cores + own.cores,
        busiest_thread: all.busiest_thread.max(own.busiest_thread),
    })?;
    (window.seconds() > 0.0).then_some((window, usage))
}
