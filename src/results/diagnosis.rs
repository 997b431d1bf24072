//! Turns the end of a process into a failure with a cause.

use super::{Failure, Reason};

/// What engines print when a GPU is full, in lower case.
const GPU_FULL: [&str; 8] = [
    "cuda out of memory",
    "cuda error: out of memory",
    "cuda_error_out_of_memory",
    "cudamalloc failed",
    "hip out of memory",
    "no available memory for the cache blocks",
    "larger than the available kv cache memory",
    "not enough memory. please try to increase --mem-fraction-static",
];
const ACCESS_DENIED: [&str; 5] = [
    "gatedrepoerror",
    "401 client error",
    "401 unauthorized",
    "invalid user token",
    "access a gated repo",
];
const PORT_TAKEN: [&str; 2] = ["address already in use", "couldn't bind http server socket"];

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exit {
    /// As a shell gives it: 128 plus the number of a fatal signal.
    pub code: i32,
    /// Whether the kernel's OOM killer took it, or another process of its cgroup.
    pub oom_killed: bool,
}

impl Exit {
    /// The failure of the server, given its last lines. Engines print the cause well before the
    /// traceback that ends their log, so pass a few hundred.
    pub fn of_server(self, log: &[String]) -> Failure {
        let clue = |patterns: &[&str]| {
            log.iter().rev().find(|line| {
                let line = line.to_lowercase();
                // Engines also mention these as they work round them.
                let recovered =
                    ["warn", "trying", "falling back"].iter().any(|word| line.contains(word));
                !recovered && patterns.iter().any(|pattern| line.contains(pattern))
            })
        };
        let failure = if self.oom_killed {
            Failure::new(Reason::OutOfMemory, format!("the kernel killed the server for lack of host memory ({self})"))
                .hint("This is RAM, not GPU memory: raise server.resourcesPerGpu.memory, or run fewer replicas.")
        } else if let Some(line) = clue(&GPU_FULL) {
            Failure::new(Reason::OutOfMemory, format!("the server ran out of GPU memory ({self}): {line}"))
                .hint("This layout is too small: exclude it, or lower the batch size, context length or precision.")
        } else if let Some(line) = clue(&ACCESS_DENIED) {
            Failure::new(
                Reason::AccessDenied,
                format!("the server was refused its model ({self}): {line}"),
            )
        } else if let Some(line) = clue(&PORT_TAKEN) {
            Failure::new(
                Reason::PortInUse,
                format!("the server could not bind a port ({self}): {line}"),
            )
        } else {
            let last = log.last().map(|line| format!(": {line}")).unwrap_or_default();
            Failure::new(Reason::ServerExited, format!("the server ended ({self}){last}"))
        };
        self.stamp(failure, log)
    }

    /// An agent outlives its server and ends only when told to, unless it is killed with it.
    pub fn of_agent(self, log: &[String]) -> Failure {
        match self.code {
            0 if !self.oom_killed => {
                Failure::new(Reason::Evicted, "the agent was told to terminate").with_log(log)
            }
            _ => self.of_server(log),
        }
    }

    pub fn of_client(self, log: &[String]) -> Failure {
        let cause = if self.oom_killed { "was killed for lack of memory" } else { "ended" };
        let failure = Failure::new(Reason::ClientFailed, format!("a client {cause} ({self})"))
            .hint("Read the log tail. On a cluster, workload.podTemplate sets the clients' resources.");
        self.stamp(failure, log)
    }

    /// Adds this exit and the log to a failure.
    pub fn stamp(self, failure: Failure, log: &[String]) -> Failure {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn diagnose(code: i32, oom_killed: bool, first_line: &str) -> Failure {
        let log: Vec<String> =
            [first_line.into()].into_iter().chain((0..200).map(|n| format!("frame {n}"))).collect();
        Exit { code, oom_killed }.of_server(&log)
    }

    #[test]
    fn host_and_gpu_memory_are_told_apart() {
        let host = diagnose(137, true, "loading");
        let gpu = diagnose(
            1,
            false,
            "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB",
        );
        assert_eq!((host.reason, gpu.reason), (Reason::OutOfMemory, Reason::OutOfMemory));
        assert!(
            host.message.contains("host memory") && gpu.message.contains("Tried to allocate 2 GiB")
        );
    }

    #[test]
    fn a_kill_is_not_taken_for_lack_of_memory() {
        let failure = diagnose(137, false, "loading");
        assert_eq!(
            (failure.reason, failure.signal.as_deref()),
            (Reason::ServerExited, Some("SIGKILL"))
        );
    }

    #[test]
    fn trouble_that_the_server_worked_round_is_not_the_cause() {
        assert_eq!(
            diagnose(1, false, "Address already in use, trying 5556").reason,
            Reason::ServerExited
        );
    }

    #[test]
    fn a_refused_download_is_named() {
        assert_eq!(
            diagnose(1, false, "GatedRepoError: 401 Client Error").reason,
            Reason::AccessDenied
        );
    }
}
