//! What the controller and its workers (agents and clients) say to each other.
//!
//! A worker gets its configuration and a token in its environment when it is launched; no request
//! can change what it runs or where it sends load. Every request is idempotent, so the controller
//! simply repeats one until a report shows its effect.
//!
//! An upgraded operator talks to the workers that its predecessor launched, so these types may
//! only gain fields that have a default, unless [`VERSION`] changes.

mod agent;
mod caches;
mod client;
mod facts;
mod job;
mod lane;
mod lane_result;
mod length_spread;
mod quality;
mod rounds;
mod samples;
mod shape;
mod time_counts;
mod timeline;
pub mod variables;
mod window;

pub use agent::{
    AgentConfig, AgentPhase, AgentReport, DeclaredVariable, GpuReading, GpuSelection, LeaderInfo,
    Member, StopRequest, WorkerCount,
};
pub use caches::{CacheConfig, CacheVolumes};
pub use client::{ClientConfig, ClientReport, Target};
pub use facts::{PromptFacts, ServerFacts, ServerFiles};
pub use job::{ClassTotals, CutRequest, Job, JobId, JobReport, JobState, LiveTotals, Start};
pub use lane::{DefaultLength, Lane, Length, Pace, PointWarmup, Share};
pub use lane_result::{CommandResult, LaneResult, Subset, Timings};
pub use length_spread::LengthSpread;
pub use quality::{Answers, QUESTIONS_PREFIX, QualityShare, ReportedScore};
pub use rounds::{Rounds, Work};
pub use samples::Samples;
pub use shape::{ClassShare, FileOptions, MAX_TURNS, RequestShape};
pub use time_counts::TimeCounts;
pub use timeline::Timeline;
pub use window::Window;

/// Raise it if an earlier worker would misread a job, or leave out what a point needs. The operator
/// replaces a pod that has another.
pub const VERSION: &str = "2";
pub const CONFIG_VARIABLE: &str = "GPUSWEEP_CONFIG";
pub const TOKEN_VARIABLE: &str = "GPUSWEEP_TOKEN";
/// A pod's own address, which says whether its network is IPv4 or IPv6.
pub const POD_IP_VARIABLE: &str = "GPUSWEEP_POD_IP";
/// Where NVIDIA's device plugin lists the GPUs that it has given to a container.
pub const NVIDIA_ALLOCATION_VARIABLE: &str = "NVIDIA_VISIBLE_DEVICES";
/// Where a client finds an API key that came from a Secret.
pub const API_KEY_VARIABLE: &str = "GPUSWEEP_API_KEY";
/// The time between an agent's readings of its GPUs.
pub const GPU_SAMPLE_INTERVAL: std::time::Duration = std::time::Duration::from_millis(200);
/// The kernel refuses an environment variable over 128 KiB.
pub const MAX_CONFIG_BYTES: usize = 100 * 1024;
/// The simulated engine sends this header, so that its figures are labelled however it was started.
pub const SIMULATED_HEADER: &str = "x-gpusweep-simulated";
/// The agent runs its own binary for this program name, so that no image needs to have it.
pub const OWN_PROGRAM: &str = "gpusweep";
