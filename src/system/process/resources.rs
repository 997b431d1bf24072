//! The kernel's resources that processes hold: listening ports, memory and open files.

use std::{fs, path::Path};

use procfs::{
    net::TcpState,
    process::{FDTarget, Process},
};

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
