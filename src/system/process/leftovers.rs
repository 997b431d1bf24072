//! What a server would leave on this machine if it were killed: processes, and files in `/dev/shm`.
//!
//! In a pod both go with the container. On one machine the agent keeps a record of them in a file,
//! so that `gpusweep run` can clear them up even if the agent, or an earlier run, was killed too.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    fs,
    os::unix::fs::{DirEntryExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use super::ProcessInfo;

const SHARED_MEMORY: &str = "/dev/shm";
/// How often [`Tracker::poll`] should be called.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Listing every process is slow, and a server that has loaded rarely starts another.
const MAX_LISTING_INTERVAL: Duration = Duration::from_secs(10);
/// How often a new file is looked for among the server's, before it is taken for someone else's.
const MAX_CHECKS: u8 = 3;

/// The name and inode of a file in `/dev/shm`.
type SharedFile = (String, u64);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    /// The rest means nothing after a reboot, or on another machine.
    boot: String,
    /// Each process's id and start time.
    processes: BTreeSet<(i32, u64)>,
    /// The inode of the pipe that they log to, which also finds those too new to be listed.
    output: u64,
    files: BTreeSet<SharedFile>,
}

/// Keeps the record of everything under this process.
pub struct Tracker {
    path: PathBuf,
    record: Record,
    /// How often each file that is not the server's has been checked.
    checks: HashMap<SharedFile, u8>,
    started: Instant,
    next_listing: Instant,
}

impl Tracker {
    /// Call it before the server starts: a file that exists now is never the server's.
    pub fn new(path: PathBuf, output: u64) -> Self {
        let record = Record { boot: boot_id(), output, ..Record::default() };
        record.write(&path);
        Self {
            path,
            record,
            checks: shared_files().into_iter().map(|file| (file, MAX_CHECKS)).collect(),
            started: Instant::now(),
            next_listing: Instant::now(),
        }
    }

    /// A new file is the server's if one of its processes has it open or mapped.
    pub fn poll(&mut self) {
        let (present, before) = (shared_files(), self.record.clone());
        self.checks.retain(|file, _| present.contains(file));
        self.record.files.retain(|file| present.contains(file));
        let mut new: Vec<_> = present.difference(&self.record.files).cloned().collect();
        new.retain(|file| self.checks.get(file).is_none_or(|checks| *checks < MAX_CHECKS));
        if !new.is_empty() || Instant::now() >= self.next_listing {
            self.next_listing =
                Instant::now() + MAX_LISTING_INTERVAL.min(self.started.elapsed() / 10);
            let own = super::descendants(super::own_pid(), &super::all());
            self.record.processes =
                own.iter().map(|process| (process.pid, process.started)).collect();
            let used = if new.is_empty() { HashSet::new() } else { inodes_in_use(&own) };
            for file in new {
                if used.contains(&file.1) {
                    self.record.files.insert(file);
                } else {
                    *self.checks.entry(file).or_default() += 1;
                }
            }
        }
        if self.record != before {
            self.record.write(&self.path);
        }
    }
}

impl Record {
    /// A full disk must not stop the server.
    fn write(&self, path: &Path) {
        let draft = path.with_extension("tmp");
        let _ = (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&draft, serde_json::json!(self).to_string()))
            .and_then(|()| fs::rename(&draft, path));
    }

    fn survivors(&self, all: &[ProcessInfo]) -> Vec<ProcessInfo> {
        let pipe = PathBuf::from(format!("pipe:[{}]", self.output));
        let logs_to_it = |pid: i32| {
            let mut outputs =
                [1, 2].map(|fd| fs::read_link(format!("/proc/{pid}/fd/{fd}"))).into_iter();
            outputs.any(|target| target.is_ok_and(|target| target == pipe))
        };
        let known = all.iter().filter(|process| {
            self.processes.contains(&(process.pid, process.started)) || logs_to_it(process.pid)
        });
        let trees =
            known.flat_map(|root| super::descendants(root.pid, all).into_iter().chain([*root]));
        trees.filter(|process| !process.is_zombie).collect()
    }
}

/// Kills the processes of a record, or if none is left removes its files and the record itself.
/// Returns whether there were processes, in which case it should be called again.
pub fn clear(path: &Path) -> bool {
    let read = fs::read(path).ok().and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
    let Some(record) = read.filter(|record| !record.boot.is_empty()) else { return false };
    if record.boot == boot_id() {
        let all = super::all();
        let survivors = record.survivors(&all);
        survivors.iter().for_each(|process| super::signal(process.pid, Signal::KILL));
        if !survivors.is_empty() {
            return true;
        }
        let left: Vec<_> = shared_files().intersection(&record.files).cloned().collect();
        let used = if left.is_empty() { HashSet::new() } else { inodes_in_use(&all) };
        let (shared, unused): (Vec<_>, Vec<_>) =
            left.iter().partition(|file| used.contains(&file.1));
        for (name, _) in unused {
            let _ = fs::remove_file(Path::new(SHARED_MEMORY).join(name));
        }
        // Another server of the replica may still be stopping.
        if !shared.is_empty() {
            return false;
        }
    }
    let _ = fs::remove_file(path);
    false
}

fn boot_id() -> String {
    procfs::sys::kernel::random::boot_id().unwrap_or_else(|_| "unknown".into())
}

/// Only plain files at the top, where `shm_open` makes them. A folder there is someone's cache.
fn shared_files() -> BTreeSet<SharedFile> {
    let entries = fs::read_dir(SHARED_MEMORY).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
        .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.ino())))
        .collect()
}

/// By inode, since a semaphore is mapped under another name than the one that it keeps.
fn inodes_in_use(processes: &[ProcessInfo]) -> HashSet<u64> {
    let mut inodes = HashSet::new();
    let folder = fs::canonicalize(SHARED_MEMORY).unwrap_or_else(|_| SHARED_MEMORY.into());
    let is_shared = |path: &Path| path.starts_with(&folder);
    // Descriptors first: a program may map a file and close it in between.
    for ProcessInfo { pid, .. } in processes {
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        let open = descriptors
            .map(|descriptor| descriptor.path())
            .filter(|link| fs::read_link(link).is_ok_and(|target| is_shared(&target)));
        inodes.extend(open.filter_map(|link| Some(fs::metadata(link).ok()?.ino())));
        let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
        inodes.extend(String::from_utf8_lossy(&maps).lines().filter_map(|line| {
            let mut fields = line.split_whitespace().skip(4);
            let inode = fields.next()?.parse::<u64>().ok()?;
            is_shared(fields.next()?.as_ref()).then_some(inode)
        }));
    }
    inodes
}
