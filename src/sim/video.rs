//! The routes for video and images: jobs run one at a time, in the order that they came.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use axum::{
    Json,
    extract::{Path, State},
    http::{StatusCode, header},
    response::IntoResponse,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Engine, Refusal, Shared, faults::Kind, intake::Intake};

/// The boxes of an MP4, with nothing to play in them.
const CLIP: &[u8] = b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\x11mdatsimulated\0\0\0\x08moov";

#[derive(Default)]
pub struct Studio {
    jobs: Mutex<HashMap<u64, Stage>>,
    /// Tokio's mutex is fair, which makes it the queue.
    pipeline: tokio::sync::Mutex<()>,
    polls: AtomicU64,
}

#[derive(Clone, Copy)]
enum Stage {
    Queued,
    Running(Instant),
    Ended(Duration),
}

pub async fn submit(
    State(engine): Shared,
    Intake(request): Intake,
) -> Result<Json<Value>, Refusal> {
    let id = engine.admit(request["model"].as_str()).await?;
    let set = move |engine: &Engine, stage| engine.studio.jobs.lock().insert(id, stage);
    set(&engine, Stage::Queued);
    let job = describe(&engine, id);
    tokio::spawn(async move {
        let _turn = engine.studio.pipeline.lock().await;
        let started = Instant::now();
        set(&engine, Stage::Running(started));
        engine.ledger.set_busy(true);
        tokio::time::sleep(engine.options.video()).await;
        engine.ledger.set_busy(false);
        set(&engine, Stage::Ended(started.elapsed()));
    });
    job.map(Json)
}

pub async fn image(State(engine): Shared, Intake(request): Intake) -> Result<Json<Value>, Refusal> {
    let number = engine.admit(request["model"].as_str()).await?;
    let _turn = engine.studio.pipeline.lock().await;
    engine.ledger.set_busy(true);
    tokio::time::sleep(engine.options.video() / 10).await;
    engine.ledger.set_busy(false);
    let image = if engine.faults.hits(Kind::ErrorEvery, number) { "" } else { "c2ltdWxhdGVk" };
    Ok(Json(json!({"data": [{"b64_json": image}]})))
}

pub async fn poll(State(engine): Shared, Path(id): Path<u64>) -> Result<Json<Value>, Refusal> {
    if engine
        .faults
        .hits(Kind::FailPollEvery, engine.studio.polls.fetch_add(1, Ordering::Relaxed) + 1)
    {
        return Err(Refusal(StatusCode::BAD_GATEWAY, "simulated failure of a poll".into()));
    }
    describe(&engine, id).map(Json)
}

pub async fn content(
    State(engine): Shared,
    Path(id): Path<u64>,
) -> Result<impl IntoResponse, Refusal> {
    if describe(&engine, id)?["status"] != "completed" {
        return Err(Refusal(StatusCode::NOT_FOUND, "the job has not completed".into()));
    }
    let length = if engine.faults.hits(Kind::CutEvery, id) { CLIP.len() / 2 } else { CLIP.len() };
    Ok(([(header::CONTENT_TYPE, "video/mp4")], &CLIP[..length]))
}

fn describe(engine: &Engine, id: u64) -> Result<Value, Refusal> {
    let stage = engine
        .studio
        .jobs
        .lock()
        .get(&id)
        .copied()
        .ok_or(Refusal(StatusCode::NOT_FOUND, "no such job".into()))?;
    let mut job = match stage {
        Stage::Queued => json!({"status": "queued", "progress": 0}),
        Stage::Running(started) => {
            let percent = 100.0 * started.elapsed().div_duration_f64(engine.options.video());
            json!({"status": "in_progress", "progress": (percent as u32).min(99)})
        }
        Stage::Ended(_) if engine.faults.hits(Kind::ErrorEvery, id) => {
            json!({"status": "failed", "error": {"message": "simulated error"}})
        }
        Stage::Ended(took) => {
            json!({"status": "completed", "progress": 100, "inference_time_s": took.as_secs_f64()})
        }
    };
    job["id"] = id.to_string().into();
    job["object"] = "video".into();
    Ok(job)
}
