//! Starts the server, and reaps it and everything under it.
//!
//! This is the only code in the agent that waits for a child: a wildcard wait would steal exit
//! codes from any other.

use std::{
    cell::Cell,
    env, io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread::JoinHandle,
    time::Duration,
};

use rustix::{
    process::{WaitOptions, wait},
    thread::{CpuSet, sched_setaffinity},
};

use tokio::signal::unix::{SignalKind, signal};

use super::{caches::Environment, environment::variables_of};
use crate::{
    api::status::{Failure, Reason},
    engines::diagnosis::Exit,
    protocol::{AgentConfig, GpuSelection, OWN_PROGRAM, variables},
    system::{
        log::Log,
        process::{self, leftovers},
    },
};

const CLEAR_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Server {
    /// Also the id of its process group.
    pub pid: i32,
    exit_code: Cell<Option<i32>>,
    oom_kills_before: Option<u64>,
    /// The thread that tracks its leftovers, and clears them up once the sender is dropped.
    tracking: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    pub fn start(
        config: &AgentConfig,
        cache_variables: &Environment,
        log: &Arc<Log>,
        leftovers: Option<&Path>,
    ) -> Result<Self, Failure> {
        let variables = variables_of(config);
        let words: Vec<String> = config
            .command
            .iter()
            .map(|word| variables::expand(word, |name| variables.get(name).cloned()))
            .collect();
        let (program, arguments) = words
            .split_first()
            .ok_or_else(|| Failure::new(Reason::LaunchFailed, "the command is empty"))?;
        let output = log.capture(config.log_file.as_deref()).map_err(|error| {
            Failure::new(Reason::LaunchFailed, format!("{error:#}"))
                .hint("Let the server's user write to spec.output.volume, say with fsGroup.")
        })?;
        log.note(&format!("starting {}", words.join(" ")));

        let cores = match &config.gpus {
            GpuSelection::Cores(cores) if !cores.is_empty() => {
                Some(cores.iter().fold(CpuSet::new(), |mut set, core| {
                    set.set(*core);
                    set
                }))
            }
            _ => None,
        };
        let oom_kills_before = process::oom_kills();
        let pipe = rustix::fs::fstat(&output).map_or(0, |pipe| pipe.st_ino);
        let tracking = leftovers.map(|record| track(record.into(), pipe));
        let spawn = |path: PathBuf| {
            let mut command = process::user_program(&path, arguments, &output)?;
            command.envs(&variables).envs(cache_variables);
            // SAFETY: the closure makes only system calls that are safe between fork and exec.
            unsafe { command.pre_exec(move || prepare_child(cores.as_ref())) }.spawn()
        };
        let mut spawned = spawn(program.into());
        for folder in &config.search_also {
            spawned = spawned.or_else(|error| spawn(folder.join(program)).map_err(|_| error));
        }
        let child = spawned.map_err(|error| Failure {
            exit_code: Some(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }),
            ..Failure::new(
                Reason::LaunchFailed,
                log.secrets.redact(&format!("cannot start {program}: {error}")),
            )
            .hint("Check that the program is installed where the server runs, and is on its PATH.")
        })?;
        Ok(Self { pid: child.id() as i32, exit_code: Cell::new(None), oom_kills_before, tracking })
    }

    /// Call it once the server has been stopped.
    pub async fn clear_leftovers(self) {
        let Some((running, thread)) = self.tracking else { return };
        drop(running);
        // A process that is stuck in the driver can block whoever reads its memory map.
        let _ = tokio::time::timeout(CLEAR_TIMEOUT, tokio::task::spawn_blocking(|| thread.join()))
            .await;
    }

    /// Reaps every child that has ended. Returns whether any is left.
    pub fn reap(&self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid.as_raw_pid() == self.pid => self.exit_code.set(
                    Some(process::shell_code(status.exit_status(), status.terminating_signal())),
                ),
                Ok(Some(_)) | Err(rustix::io::Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    pub fn has_exited(&self) -> bool {
        self.exit_code.get().is_some()
    }

    pub async fn exited(&self) -> Exit {
        // At once, since the order in which a replica's servers end says which of them is at fault.
        let mut children = signal(SignalKind::child()).ok();
        loop {
            self.reap();
            if let Some(code) = self.exit_code.get() {
                return Exit { code, oom_killed: process::oom_kills() > self.oom_kills_before };
            }
            let ended = async { children.as_mut()?.recv().await };
            tokio::select! { Some(()) = ended => {}, () = tokio::time::sleep(Duration::from_millis(100)) => {} }
        }
    }
}

/// A router starts only once the model has loaded, which is a late time to find it missing.
pub fn check_program_exists(config: &AgentConfig) -> Result<(), Failure> {
    let variables = variables_of(config);
    let program = config.command.first().map_or("", String::as_str);
    let program = variables::expand(program, |name| variables.get(name).cloned());
    let path = variables.get("PATH").map(Into::into).or(env::var_os("PATH"));
    if program == OWN_PROGRAM || which::which_in(&program, path, ".").is_ok() {
        return Ok(());
    }
    let hint = "Install it where the router runs, or set router.image to an image that has it on its PATH.";
    let failure = Failure::new(Reason::LaunchFailed, format!("there is no program {program}"));
    Err(Failure { exit_code: Some(127), ..failure.hint(hint) })
}

fn track(record: PathBuf, output: u64) -> (mpsc::Sender<()>, JoinHandle<()>) {
    let mut tracker = leftovers::Tracker::new(record.clone(), output);
    let (running, stopped) = mpsc::channel();
    let thread = std::thread::spawn(move || {
        while stopped.recv_timeout(leftovers::POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout)
        {
            tracker.poll();
        }
        leftovers::clear(&record);
    });
    (running, thread)
}

/// An ignored signal stays ignored across exec, and a shell ignores SIGINT in its background jobs.
fn prepare_child(cores: Option<&CpuSet>) -> io::Result<()> {
    for signal in 1..32 {
        // SAFETY: restoring the default has no preconditions. It fails harmlessly for KILL and STOP.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    cores.map_or(Ok(()), |cores| Ok(sched_setaffinity(None, cores)?))
}
