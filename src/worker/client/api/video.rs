//! `api: video`: submit a job, poll the replica that took it, download the clip.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    body::{RequestFormat, Route},
    clip::Clip,
};
use crate::{
    api::{spec::Dialect, status::FailureKind},
    protocol::RequestShape,
    worker::client::{
        connection::{Connection, Payload},
        outcome::{Detail, Reply, RequestError},
    },
};

pub const FORMAT: RequestFormat = RequestFormat {
    body: |parts| parts.with_prompt(json!({})),
    route: |shape, _| match shape.dialect {
        Dialect::Json => Route::Json(ROUTE),
        Dialect::Multipart => Route::Form(ROUTE),
    },
};

const ROUTE: &str = "/v1/videos";
/// A job is given up once this many polls in a row have failed, over at least `POLL_TIMEOUT`.
const MAX_FAILED_POLLS: u32 = 5;
const POLL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize, PartialEq)]
struct Job {
    id: String,
    status: String,
    #[serde(default)]
    progress: Value,
    #[serde(default)]
    error: Value,
    #[serde(default)]
    inference_time_s: Value,
}

pub async fn request(
    connection: &mut Connection,
    payload: Payload,
    shape: &RequestShape,
    progress: &Cell<Instant>,
) -> Result<Reply, RequestError> {
    // On a new connection nothing is sent twice, so no job is made twice.
    connection.close();
    let mut job = read_job(connection.fetch(ROUTE, Some(payload)).await?)?;
    let path = format!("{ROUTE}/{}", job.id);
    let (mut failed_polls, mut answered) = (0, Instant::now());
    let mut seen_running = None;
    while job.status != "completed" {
        if job.status == "in_progress" {
            seen_running.get_or_insert(answered);
        }
        if !matches!(job.status.as_str(), "queued" | "in_progress") {
            let cause = job.error["message"].as_str().unwrap_or("no reason given");
            return Err(RequestError::new(
                FailureKind::ErrorEvent,
                format!("the job ended as `{}`: {cause}", job.status),
            ));
        }
        tokio::time::sleep(shape.poll_interval.0).await;
        match connection.fetch(&path, None).await.and_then(read_job) {
            Ok(polled) => {
                (failed_polls, answered) = (0, Instant::now());
                if polled != job {
                    progress.set(answered);
                }
                job = polled;
            }
            Err(error)
                if failed_polls + 1 >= MAX_FAILED_POLLS && answered.elapsed() >= POLL_TIMEOUT =>
            {
                return Err(error);
            }
            Err(_) => failed_polls += 1,
        }
    }
    let finished = Instant::now();
    // SGLang's figure is exact. That of vllm-omni includes the queue, so the polls are used there.
    let reported = job.inference_time_s.as_f64().filter(|_| shape.dialect == Dialect::Json);
    let generation = reported
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .or(seen_running.map(|since| finished - since));

    connection.begin(&format!("{path}/content"), None).await?;
    let mut clip = Clip::default();
    let take = |piece: &[u8]| {
        clip.feed(piece);
        Ok(())
    };
    connection.read(take).await?;
    match clip.defect() {
        Some(defect) => Err(RequestError::new(
            FailureKind::Truncated,
            format!("the clip of {} bytes {defect}", clip.bytes),
        )),
        None => Ok(Reply {
            finished,
            detail: Detail::Video { generation, download: finished.elapsed() },
        }),
    }
}

/// vllm-omni sends a failed job with an error status, so the body is read first.
fn read_job((status, body): (http::StatusCode, Vec<u8>)) -> Result<Job, RequestError> {
    match serde_json::from_slice::<Job>(&body) {
        Ok(job) if status.is_success() || job.status == "failed" => Ok(job),
        Err(error) if status.is_success() => Err(RequestError::new(
            FailureKind::Malformed,
            format!("the reply is not a video job: {error}"),
        )),
        _ => Err(RequestError::of_status(status, &body)),
    }
}
