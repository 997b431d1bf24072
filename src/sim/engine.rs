//! The state of the simulated engine, and how it admits a request.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use axum::{extract::State, http::StatusCode};

use super::{
    batcher::Batcher,
    error::ApiError,
    faults::{Faults, Kind},
    gpu_hold::GpuHold,
    log::crash,
    options::Options,
    stages::Stages,
    video_jobs::VideoJobs,
};

pub struct Engine {
    pub options: Options,
    pub faults: Faults,
    pub started: Instant,
    pub gpu_hold: Arc<GpuHold>,
    pub batcher: Batcher,
    pub video_jobs: VideoJobs,
    pub stages: Stages,
    pub requests: AtomicU64,
    pub stopping: AtomicBool,
}

pub type Shared = State<Arc<Engine>>;

impl Engine {
    pub fn model(&self) -> &str {
        self.options.served_model_name.as_deref().unwrap_or("simulated")
    }

    pub fn load_time(&self) -> Duration {
        self.options.scaled(self.options.load_time.0)
    }

    pub fn is_loaded(&self) -> bool {
        self.started.elapsed() >= self.load_time() && self.stages.have_joined()
    }

    /// Whether more requests have come than the fault's value.
    pub fn is_past(&self, kind: Kind) -> bool {
        self.faults.value(kind).is_some_and(|limit| self.requests.load(Ordering::Relaxed) > limit)
    }

    pub fn count_request(&self) -> u64 {
        let number = self.requests.fetch_add(1, Ordering::Relaxed) + 1;
        if self.is_past(Kind::ExitAfter) {
            crash("simulated crash while serving", 1);
        }
        number
    }

    pub async fn hang_if_due(&self) {
        if self.is_past(Kind::HangAfter) {
            std::future::pending::<()>().await;
        }
    }

    /// Takes a request for `model`, and returns its number, from 1.
    pub async fn admit(&self, model: Option<&str>) -> Result<u64, ApiError> {
        if !self.is_loaded() {
            return Err(ApiError::unavailable());
        }
        if let Some(model) =
            model.filter(|model| self.options.served_model_name.is_some() && *model != self.model())
        {
            return Err(ApiError(
                StatusCode::NOT_FOUND,
                format!("The model `{model}` does not exist."),
            ));
        }
        let number = self.count_request();
        self.stages.pass(number).await;
        self.hang_if_due().await;
        if self.is_past(Kind::UnhealthyAfter) { Err(ApiError::unavailable()) } else { Ok(number) }
    }
}
