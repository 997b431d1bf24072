//! The routes for video and images.

use std::{sync::atomic::Ordering, time::Instant};

use axum::{
    Json,
    extract::{Path, State},
    http::{StatusCode, header},
    response::IntoResponse,
};
use serde_json::{Value, json};

use super::{
    engine::{Engine, Shared},
    error::ApiError,
    faults::Kind,
    request_body::RequestBody,
    video_jobs::JobState,
};

/// The boxes of an MP4, with nothing to play in them.
const CLIP: &[u8] = b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\x11mdatsimulated\0\0\0\x08moov";

pub async fn submit(
    State(engine): Shared,
    RequestBody(request): RequestBody,
) -> Result<Json<Value>, ApiError> {
    let id = engine.admit(request["model"].as_str()).await?;
    let set = move |engine: &Engine, state| engine.video_jobs.states.lock().insert(id, state);
    set(&engine, JobState::Queued);
    let job = describe(&engine, id);
    tokio::spawn(async move {
        let _running = engine.video_jobs.pipeline.lock().await;
        let started = Instant::now();
        set(&engine, JobState::Running(started));
        engine.gpu_hold.set_busy(true);
        tokio::time::sleep(engine.options.video()).await;
        engine.gpu_hold.set_busy(false);
        set(&engine, JobState::Ended(started.elapsed()));
    });
    job.map(Json)
}

pub async fn image(
    State(engine): Shared,
    RequestBody(request): RequestBody,
) -> Result<Json<Value>, ApiError> {
    let number = engine.admit(request["model"].as_str()).await?;
    let _running = engine.video_jobs.pipeline.lock().await;
    engine.gpu_hold.set_busy(true);
    tokio::time::sleep(engine.options.video() / 10).await;
    engine.gpu_hold.set_busy(false);
    let image = if engine.faults.hits(Kind::ErrorEvery, number) { "" } else { "c2ltdWxhdGVk" };
    Ok(Json(json!({"data": [{"b64_json": image}]})))
}

pub async fn poll(State(engine): Shared, Path(id): Path<u64>) -> Result<Json<Value>, ApiError> {
    if engine
        .faults
        .hits(Kind::FailPollEvery, engine.video_jobs.polls.fetch_add(1, Ordering::Relaxed) + 1)
    {
        return Err(ApiError(StatusCode::BAD_GATEWAY, "simulated failure of a poll".into()));
    }
    describe(&engine, id).map(Json)
}

pub async fn content(
    State(engine): Shared,
    Path(id): Path<u64>,
) -> Result<impl IntoResponse, ApiError> {
    if describe(&engine, id)?["status"] != "completed" {
        return Err(ApiError(StatusCode::NOT_FOUND, "the job has not completed".into()));
    }
    let length = if engine.faults.hits(Kind::CutEvery, id) { CLIP.len() / 2 } else { CLIP.len() };
    Ok(([(header::CONTENT_TYPE, "video/mp4")], &CLIP[..length]))
}

fn describe(engine: &Engine, id: u64) -> Result<Value, ApiError> {
    let state = engine
        .video_jobs
        .states
        .lock()
        .get(&id)
        .copied()
        .ok_or(ApiError(StatusCode::NOT_FOUND, "no such job".into()))?;
    let mut job = match state {
        JobState::Queued => json!({"status": "queued", "progress": 0}),
        JobState::Running(started) => {
            let percent = 100.0 * started.elapsed().div_duration_f64(engine.options.video());
            json!({"status": "in_progress", "progress": (percent as u32).min(99)})
        }
        JobState::Ended(_) if engine.faults.hits(Kind::ErrorEvery, id) => {
            json!({"status": "failed", "error": {"message": "simulated error"}})
        }
        JobState::Ended(took) => {
            json!({"status": "completed", "progress": 100, "inference_time_s": took.as_secs_f64()})
        }
    };
    job["id"] = id.to_string().into();
    job["object"] = "video".into();
    Ok(job)
}
