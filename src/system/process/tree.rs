//! Lists and signals trees of processes.

use std::collections::HashMap;

use rustix::process::{Pid, Signal};

#[derive(Clone, Copy, Debug)]
pub struct ProcessInfo {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    /// In clock ticks since boot. It tells apart two processes that have had the same id.
    pub started: u64,
    pub is_zombie: bool,
}

/// Every process that we can see, zombies included.
pub fn all() -> Vec<ProcessInfo> {
    let stats = procfs::process::all_processes()
        .into_iter()
        .flatten()
        .filter_map(|process| process.ok()?.stat().ok());
    let process = |stat: procfs::process::Stat| ProcessInfo {
        pid: stat.pid,
        parent: stat.ppid,
        group: stat.pgrp,
        started: stat.starttime,
        is_zombie: stat.state == 'Z' && stat.num_threads <= 1,
    };
    stats.map(process).collect()
}

/// Everything under `root`. Under a subreaper that includes orphans and other sessions.
pub fn descendants(root: i32, all: &[ProcessInfo]) -> Vec<ProcessInfo> {
    let mut children: HashMap<i32, Vec<ProcessInfo>> = HashMap::new();
    all.iter().for_each(|process| children.entry(process.parent).or_default().push(*process));
    let mut found = children.remove(&root).unwrap_or_default();
    let mut next = 0;
    while let Some(process) = found.get(next) {
        found.extend(children.remove(&process.pid).unwrap_or_default());
        next += 1;
    }
    found
}

pub fn own_pid() -> i32 {
    rustix::process::getpid().as_raw_pid()
}

/// Makes orphans below this process its children, so that none escapes it.
pub fn become_subreaper() -> std::io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// A process that is already gone is no error.
pub fn signal(pid: i32, signal: Signal) {
    let _ = Pid::from_raw(pid).map(|pid| rustix::process::kill_process(pid, signal));
}

pub fn kill_descendants(root: i32) {
    descendants(root, &all()).iter().for_each(|process| signal(process.pid, Signal::KILL));
}

pub fn signal_group(group: i32, signal: Signal) {
    let _ = Pid::from_raw(group).map(|group| rustix::process::kill_process_group(group, signal));
}
