//! Linux's view of processes: trees, exit codes, listening ports and OOM kills.

pub mod leftovers;

use std::{
    collections::HashMap,
    fs,
    io::PipeWriter,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
};

use procfs::{
    net::TcpState,
    process::{FDTarget, Process},
};
use rustix::process::{Pid, Signal};

use crate::{
    protocol::{CONFIG_VARIABLE, OWN_PROGRAM, TOKEN_VARIABLE},
    secrets,
};

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    /// In clock ticks since boot. With it, a process id that is used again is not mistaken.
    pub started: u64,
    pub is_zombie: bool,
}

/// Every process that we can see, zombies included.
pub fn all() -> Vec<Member> {
    let stats = procfs::process::all_processes()
        .into_iter()
        .flatten()
        .filter_map(|process| process.ok()?.stat().ok());
    let member = |stat: procfs::process::Stat| Member {
        pid: stat.pid,
        parent: stat.ppid,
        group: stat.pgrp,
        started: stat.starttime,
        is_zombie: stat.state == 'Z' && stat.num_threads <= 1,
    };
    stats.map(member).collect()
}

/// Everything under `root`. Under a subreaper that includes orphans and other sessions.
pub fn descendants(root: i32, all: &[Member]) -> Vec<Member> {
    let mut children: HashMap<i32, Vec<Member>> = HashMap::new();
    all.iter().for_each(|member| children.entry(member.parent).or_default().push(*member));
    let mut found = children.remove(&root).unwrap_or_default();
    let mut next = 0;
    while let Some(member) = found.get(next) {
        found.extend(children.remove(&member.pid).unwrap_or_default());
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
    descendants(root, &all()).iter().for_each(|member| signal(member.pid, Signal::KILL));
}

pub fn signal_group(group: i32, signal: Signal) {
    let _ = Pid::from_raw(group).map(|group| rustix::process::kill_process_group(group, signal));
}

/// Has the kernel send the command SIGTERM when the thread that starts it ends, however it ends.
pub fn end_with_this_thread(command: &mut Command) {
    let parent = rustix::process::getpid();
    let ask = move || {
        rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?;
        if rustix::process::getppid() == Some(parent) {
            Ok(())
        } else {
            Err(std::io::ErrorKind::Interrupted.into())
        }
    };
    // SAFETY: the closure makes only system calls that are safe between fork and exec.
    unsafe { command.pre_exec(ask) };
}

/// Whether a variable is a worker's own, and not for the programs that it starts.
pub fn is_workers_own(name: &str) -> bool {
    [CONFIG_VARIABLE, TOKEN_VARIABLE].contains(&name) || secrets::is_for_blanking(name)
}

/// A user's program in a process group of its own, writing to `output`, without the worker's own
/// variables, and told to end if the worker is killed.
pub fn user_program(
    program: &Path,
    arguments: &[String],
    output: &PipeWriter,
) -> std::io::Result<Command> {
    let mut command = Command::new(if program == Path::new(OWN_PROGRAM) {
        Path::new("/proc/self/exe")
    } else {
        program
    });
    command.arg0(program).args(arguments);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_workers_own))
    {
        command.env_remove(name);
    }
    end_with_this_thread(&mut command);
    command
        .stdin(Stdio::null())
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .process_group(0);
    Ok(command)
}

/// The exit code as a shell gives it.
pub fn shell_code(exit: Option<i32>, signal: Option<i32>) -> i32 {
    exit.or(signal.map(|signal| 128 + signal)).unwrap_or(1)
}

/// The processes, among those we may inspect, that listen on a TCP port.
pub fn listeners(port: u16) -> Vec<i32> {
    let sockets = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
    let inodes: Vec<u64> = sockets
        .filter(|socket| socket.state == TcpState::Listen && socket.local_address.port() == port)
        .map(|socket| socket.inode)
        .collect();
    let holds_one = |process: &Process| {
        process
            .fd()
            .into_iter()
            .flatten()
            .flatten()
            .any(|fd| matches!(fd.target, FDTarget::Socket(inode) if inodes.contains(&inode)))
    };
    procfs::process::all_processes()
        .into_iter()
        .flatten()
        .flatten()
        .filter(holds_one)
        .map(|process| process.pid)
        .collect()
}

/// How many processes of our cgroup the kernel has killed for lack of memory.
pub fn oom_kills() -> Option<u64> {
    let groups = Process::myself().ok()?.cgroups().ok()?.0;
    let version_1 =
        groups.iter().find(|group| group.controllers.iter().any(|name| name == "memory"));
    let (root, file) = match version_1 {
        Some(_) => ("/sys/fs/cgroup/memory", "memory.oom_control"),
        None => ("/sys/fs/cgroup", "memory.events"),
    };
    let own = version_1.or(groups.first())?.pathname.trim_start_matches('/');
    // A container without a cgroup namespace sees its own group at the root, under its host's name.
    let text = [own, ""]
        .iter()
        .find_map(|group| fs::read_to_string(Path::new(root).join(group).join(file)).ok())?;
    text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

/// Raises the limit on open files as far as it goes, and returns it.
pub fn raise_open_file_limit() -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}
