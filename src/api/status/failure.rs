//! Why a trial failed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ServerRole, server_name};

const TAIL_LINES: usize = 40;
const TAIL_BYTES: usize = 6000;
const MESSAGE_BYTES: usize = 1000;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum Reason {
    ServerExited,
    OutOfMemory,
    StartupTimeout,
    Stalled,
    PortInUse,
    WrongModel,
    GpuBusy,
    GpuNotReleased,
    GpuFault,
    GpuError,
    ImagePullFailed,
    Unschedulable,
    NodeLost,
    Evicted,
    ClientFailed,
    LaunchFailed,
    AccessDenied,
    Unreachable,
    Misconfigured,
}

impl Reason {
    fn hint(self) -> &'static str {
        match self {
            Self::ServerExited => "Read the log tail; `gpusweep plan` shows the exact command.",
            Self::OutOfMemory => {
                "Give each replica more memory, or make the model, batch or context smaller."
            }
            Self::StartupTimeout => {
                "If it was still loading, raise server.health.timeout. Otherwise check server.health.path, and that it listens on $(SWEEP_HOST):$(SWEEP_PORT)."
            }
            Self::Stalled => {
                "Look in the log for a dead worker. If one step really takes this long, raise workload.stallTimeout."
            }
            Self::PortInUse => "Stop whatever holds the port, or choose another server.port.",
            Self::WrongModel => {
                "Set workload.body.model to a name that the server's /v1/models lists."
            }
            Self::GpuBusy => {
                "Stop whatever holds the GPU (see nvidia-smi), or raise server.idleGpuMemory if it drives a display."
            }
            Self::GpuNotReleased => {
                "Look for stuck processes on the node; the GPU may need a reset, which gpusweep never tries."
            }
            Self::GpuFault => {
                "Check the node's kernel log for the XID, and have the GPU serviced or reset."
            }
            Self::GpuError => {
                "Look up the XID in NVIDIA's catalogue. If it recurs on other nodes, try another engine or driver version."
            }
            Self::ImagePullFailed => {
                "Check the image's name, and imagePullSecrets in server.podTemplate."
            }
            Self::Unschedulable => {
                "Check that enough nodes have the whole request free, and the template's tolerations, selectors and the quota."
            }
            Self::NodeLost => {
                "Check the node, and that no network policy keeps the operator from the trial's pods."
            }
            Self::Evicted => {
                "Give the pods a higher priority, or keep the node from being drained during the sweep."
            }
            Self::ClientFailed => {
                "Check workload.api and workload.body against what the server accepts."
            }
            Self::LaunchFailed => {
                "Check the command, the image (it needs glibc 2.17 or newer) and the pod template."
            }
            Self::Unreachable => {
                "Let network policies admit the trial's server pods to each other."
            }
            Self::Misconfigured => {
                "Correct the sweep; `gpusweep plan --check` makes the same checks."
            }
            Self::AccessDenied => {
                "Check the token in server.env, and that its account may read the model."
            }
        }
    }

    fn hint_for_router(self) -> Option<&'static str> {
        Some(match self {
            Self::StartupTimeout => {
                "Check router.health.path, that it listens on $(SWEEP_HOST):$(SWEEP_PORT), and that it can reach the servers."
            }
            Self::Stalled => {
                "The router, or a server behind it, stopped serving; read their logs. If one step really takes this long, raise workload.stallTimeout."
            }
            Self::OutOfMemory => "Give the router more memory in router.podTemplate.",
            Self::ImagePullFailed => {
                "Check router.image, and imagePullSecrets in router.podTemplate."
            }
            Self::Unschedulable => {
                "Leave room for the router's pod, in the quota too; see router.podTemplate."
            }
            Self::LaunchFailed => "Check router.command, router.image and router.podTemplate.",
            _ => return None,
        })
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Why a trial failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// The kind of failure.
    pub reason: Reason,
    /// What happened.
    pub message: String,
    /// `router` if the router failed. In a disaggregated layout, `prefill` or `decode` if a replica did.
    #[serde(default, skip_serializing_if = "ServerRole::is_both")]
    pub role: ServerRole,
    /// The index of the replica that failed, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replica: Option<u32>,
    /// Which of that replica's servers failed, if the replica spans nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The exit code. If a signal ended the process, it is 128 plus the signal's number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The signal that ended the process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<Box<str>>,
    /// The last lines of the log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_tail: Option<String>,
    /// What to try.
    pub hint: String,
}

impl Failure {
    pub fn new(reason: Reason, message: impl AsRef<str>) -> Self {
        Self {
            reason,
            message: shorten(message.as_ref(), MESSAGE_BYTES),
            role: ServerRole::Both,
            replica: None,
            rank: None,
            exit_code: None,
            signal: None,
            log_tail: None,
            hint: reason.hint().into(),
        }
    }

    pub fn hint(self, hint: &str) -> Self {
        Self { hint: hint.into(), ..self }
    }

    /// Adds a clause to the message.
    pub fn and(self, clause: &str) -> Self {
        Self { message: shorten(&format!("{}; {clause}", self.message), MESSAGE_BYTES), ..self }
    }

    pub fn on_replica(self, replica: u32) -> Self {
        Self { replica: Some(replica), ..self }
    }

    pub fn on_server(self, role: ServerRole, replica: u32, rank: Option<u32>) -> Self {
        Self { role, rank, ..self.on_replica(replica) }
    }

    /// Replaces a usual hint that would send the user to `spec.server`.
    pub fn on_router(self) -> Self {
        let failure = Self { role: ServerRole::Router, replica: None, ..self };
        match failure.reason.hint_for_router() {
            Some(hint) if failure.hint == failure.reason.hint() => failure.hint(hint),
            _ => failure,
        }
    }

    pub fn with_log(self, lines: &[String]) -> Self {
        let mut bytes = 0;
        let fits = |line: &&String| {
            bytes += line.len() + 1;
            bytes <= TAIL_BYTES
        };
        let kept = lines.iter().rev().take(TAIL_LINES).take_while(fits).count();
        Self { log_tail: (kept > 0).then(|| lines[lines.len() - kept..].join("\n")), ..self }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.replica.is_none() && self.role.is_both() {
            return write!(f, "{}: {}", self.reason, self.message);
        }
        let name = server_name(self.role, self.replica.unwrap_or(0), self.rank);
        write!(f, "{} on {name}: {}", self.reason, self.message)
    }
}

/// Makes text from outside fit to store and print: one line, no escape codes, at most `bytes`.
pub fn shorten(text: &str, bytes: usize) -> String {
    let plain = console::strip_ansi_codes(text).replace(char::is_control, " ");
    let plain = plain.trim_end();
    if plain.len() <= bytes {
        return plain.into();
    }
    format!("{}…", &plain[..plain.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()))])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_loses_escape_codes_and_is_cut_between_characters() {
        assert_eq!(shorten("\x1b[31mred\x1b[0m\x07 line\n", 100), "red  line");
        assert_eq!(shorten("日本語日本語", 10), "日本…");
    }

    #[test]
    fn the_log_tail_keeps_the_end_within_its_size() {
        let lines: Vec<String> = (0..100).map(|n| format!("{n:0500}")).collect();
        let tail = Failure::new(Reason::Stalled, "").with_log(&lines).log_tail.unwrap();
        assert!(tail.len() <= TAIL_BYTES && tail.ends_with("099"));
    }
}
