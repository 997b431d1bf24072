//! The queue of video and image jobs, which run one at a time in the order that they came.

use std::{
    collections::HashMap,
    sync::atomic::AtomicU64,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

#[derive(Default)]
pub struct VideoJobs {
    pub states: Mutex<HashMap<u64, JobState>>,
    /// Tokio's mutex is fair, which makes it the queue.
    pub pipeline: tokio::sync::Mutex<()>,
    pub polls: AtomicU64,
}

#[derive(Clone, Copy)]
pub enum JobState {
    Queued,
    Running(Instant),
    Ended(Duration),
}
