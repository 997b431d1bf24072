//! Turns the end of a process into a failure with a cause.

use super::{errors::LogErrors, patterns::KnownCause};
use crate::api::status::{Failure, Reason};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exit {
    /// As a shell gives it: 128 plus the number of a fatal signal.
    pub code: i32,
    /// Whether the kernel's OOM killer took it, or another process of its cgroup.
    pub oom_killed: bool,
}

impl Failure {
    /// The failure of a server whose agent stopped it after `stop.idleTimeout`. It never fails a trial.
    pub fn left_idle() -> Self {
        let message =
            "the server had no load and no word from its controller (server.stop.idleTimeout)";
        Self { exit_code: Some(Exit::LEFT_IDLE.into()), ..Self::new(Reason::Evicted, message) }
    }

    pub fn is_left_idle(&self) -> bool {
        (self.reason, self.exit_code) == (Reason::Evicted, Some(Exit::LEFT_IDLE.into()))
    }
}

impl Exit {
    /// The exit code of an agent after `stop.idleTimeout`: `EX_TEMPFAIL` of sysexits.h.
    pub const LEFT_IDLE: u8 = 75;

    /// The failure of the server, given the errors of its whole log and the last lines.
    pub fn of_server(self, errors: &LogErrors, log: &[String]) -> Failure {
        let failure = |reason, what: &str, line: &str| {
            Failure::new(reason, format!("{what} ({self}): {line}"))
        };
        let failure = match errors.known() {
            _ if self.oom_killed => {
                Failure::new(Reason::OutOfMemory, format!("the kernel killed the server for lack of host memory ({self})"))
                    .hint("This is RAM, not GPU memory: raise server.resourcesPerGpu.memory, or run fewer replicas.")
            }
            Some((KnownCause::GpuOutOfMemory, line)) => {
                failure(Reason::OutOfMemory, "the server ran out of GPU memory", line)
                    .hint("This layout is too small: exclude it, or lower the batch size, context length or precision.")
            }
            Some((KnownCause::GpuBusy, line)) => {
                failure(Reason::GpuBusy, "the server found too little of its GPU free", line)
                    .hint("Stop whatever holds the GPU (see nvidia-smi), or lower --gpu-memory-utilization.")
            }
            Some((KnownCause::AccessDenied, line)) => {
                failure(Reason::AccessDenied, "the server was refused its model", line)
            }
            Some((KnownCause::PortInUse, line)) => {
                failure(Reason::PortInUse, "the server could not bind a port", line)
            }
            None => match errors.best_explanation() {
                Some(line) => failure(Reason::ServerExited, "the server ended", line),
                None => Failure::new(Reason::ServerExited, format!("the server ended ({self})")),
            },
        };
        self.annotate(failure, log)
    }

    /// An agent outlives its server and ends only when told to, unless it is killed with it.
    pub fn of_agent(self, log: &[String]) -> Failure {
        match self.code {
            0 if !self.oom_killed => {
                Failure::new(Reason::Evicted, "the agent was told to terminate").with_log(log)
            }
            code if code == i32::from(Self::LEFT_IDLE) => Failure::left_idle(),
            _ => self.of_server(&LogErrors::in_log(log), log),
        }
    }

    pub fn of_client(self, log: &[String]) -> Failure {
        let cause = if self.oom_killed { "was killed for lack of memory" } else { "ended" };
        let failure = Failure::new(Reason::ClientFailed, format!("a client {cause} ({self})"))
            .hint("Read the log tail. On a cluster, workload.podTemplate sets the clients' resources.");
        self.annotate(failure, log)
    }

    /// Adds this exit and the log to a failure.
    pub fn annotate(self, failure: Failure, log: &[String]) -> Failure {
        Failure {
            exit_code: Some(self.code),
            signal: self.signal().map(Into::into),
            ..failure.with_log(log)
        }
    }

    fn signal(self) -> Option<&'static str> {
        Some(match self.code.checked_sub(128)? {
            1 => "SIGHUP",
            2 => "SIGINT",
            3 => "SIGQUIT",
            4 => "SIGILL",
            6 => "SIGABRT",
            7 => "SIGBUS",
            8 => "SIGFPE",
            9 => "SIGKILL",
            11 => "SIGSEGV",
            13 => "SIGPIPE",
            15 => "SIGTERM",
            _ => return None,
        })
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "exit code {}", self.code)?;
        self.signal().map_or(Ok(()), |signal| write!(f, ", {signal}"))
    }
}
