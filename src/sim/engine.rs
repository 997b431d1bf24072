//! The state of the simulated engine, and how it admits a request.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant},
};

use axum::{extract::State, http::StatusCode};

use super::{
    answers::Answers,
    batcher::Batcher,
    error::ApiError,
    faults::{Faults, Kind},
    gpu_hold::GpuHold,
    options::Options,
    stages::Stages,
    video_jobs::VideoJobs,
};

pub struct Engine {
    pub options: Options,
    pub faults: Faults,
    pub answers: Answers,
    pub started: Instant,
    pub gpu_hold: Arc<GpuHold>,
    pub batcher: Batcher,
    pub video_jobs: VideoJobs,
    pub stages: Stages,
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
        let number = self.faults.count_request();
        self.stages.pass(number).await;
        self.faults.hang_if_due().await;
        if self.faults.is_past(Kind::UnhealthyAfter) || self.faults.hits(Kind::RefuseEvery, number)
        {
            Err(ApiError::unavailable())
        } else {
            Ok(number)
        }
    }
}
