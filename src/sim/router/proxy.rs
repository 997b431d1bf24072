//! Passes a request to a worker, once, and streams its reply back.

use axum::{
    Json,
    body::{Body, Bytes},
    http::{HeaderMap, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use futures::StreamExt;
use serde_json::Value;

use super::policy::{Assignment, Pool};
use crate::sim::{error::ApiError, kv_transfer, prompt};

const SESSION_HEADER: &str = "x-session-id";
const TEXT_ROUTES: [&str; 2] = ["/v1/chat/completions", "/v1/completions"];
const VIDEO_ROUTE: &str = "/v1/videos";

pub struct Proxy {
    pub http: reqwest::Client,
    /// Where a request goes first: the prefill servers, or the only servers.
    pub first: Pool,
    pub decode: Option<Pool>,
}

/// Whether a request is work for a server, and not a question about it or about earlier work.
pub fn is_inference(head: &Parts) -> bool {
    head.method == Method::POST && head.uri.path().starts_with("/v1/")
}

impl Proxy {
    pub async fn pass(&self, head: &Parts, body: Bytes) -> Result<Response, ApiError> {
        let route = head.uri.path_and_query().map_or("/", |route| route.as_str());
        if let Some(job) = route.strip_prefix(VIDEO_ROUTE).and_then(|rest| rest.strip_prefix('/')) {
            let (worker, job) = job.split_once('-').unwrap_or_default();
            let worker = worker.parse().ok().and_then(|index| self.first.assign_to(index));
            let worker = worker.ok_or(ApiError(StatusCode::NOT_FOUND, "no such job".into()))?;
            let reply = self.send(&worker, head, &format!("{VIDEO_ROUTE}/{job}"), body).await?;
            return name_worker_in_job(reply, worker).await;
        }
        let worker = if is_inference(head) {
            choose(&self.first, head, &body)?
        } else {
            self.first.assign_to(0).ok_or_else(ApiError::unavailable)?
        };
        if let Some(decode) = self.decode.as_ref().filter(|_| TEXT_ROUTES.contains(&route)) {
            return self.prefill_then_decode(worker, decode, head, body).await;
        }
        let reply = self.send(&worker, head, route, body).await?;
        match route {
            VIDEO_ROUTE => name_worker_in_job(reply, worker).await,
            _ => Ok(stream(reply, worker)),
        }
    }

    async fn prefill_then_decode(
        &self,
        prefill: Assignment,
        decode: &Pool,
        head: &Parts,
        body: Bytes,
    ) -> Result<Response, ApiError> {
        let route = head.uri.path();
        let mut request = Value::Object(serde_json::from_slice(&body).map_err(ApiError::invalid)?);
        let first_stage = kv_transfer::prefill_request(&request).to_string();
        let reply = self.send(&prefill, head, route, first_stage.into()).await?;
        if !reply.status().is_success() {
            return Ok(stream(reply, prefill));
        }
        let reply: Value = reply.json().await.map_err(|error| bad_gateway(&prefill, error))?;
        // A decode server would read the prompt again, and the figures would not show it.
        let parameters = reply.get(kv_transfer::FIELD).filter(|found| found.is_object());
        let missing = || bad_gateway(&prefill, anyhow::anyhow!("it is not a prefill server"));
        request[kv_transfer::FIELD] = parameters.ok_or_else(missing)?.clone();
        drop(prefill);
        let worker = choose(decode, head, &body)?;
        let reply = self.send(&worker, head, route, request.to_string().into()).await?;
        Ok(stream(reply, worker))
    }

    async fn send(
        &self,
        to: &Assignment,
        head: &Parts,
        route: &str,
        body: Bytes,
    ) -> Result<reqwest::Response, ApiError> {
        let mut headers = head.headers.clone();
        remove_hop_headers(&mut headers);
        headers.remove(header::CONTENT_LENGTH);
        let request = self.http.request(head.method.clone(), format!("{}{route}", to.worker.url));
        request.headers(headers).body(body).send().await.map_err(|error| bad_gateway(to, error))
    }
}

fn choose(pool: &Pool, head: &Parts, body: &[u8]) -> Result<Assignment, ApiError> {
    let session = head.headers.get(SESSION_HEADER).map_or(body, |id| id.as_bytes());
    let prompt = || prompt::read(&serde_json::from_slice(body).unwrap_or_default(), None);
    pool.assign(session, prompt).ok_or_else(ApiError::unavailable)
}

fn bad_gateway(to: &Assignment, error: impl Into<anyhow::Error>) -> ApiError {
    ApiError(StatusCode::BAD_GATEWAY, format!("{} failed: {:#}", to.worker.url, error.into()))
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in [header::HOST, header::CONNECTION, header::TRANSFER_ENCODING, header::EXPECT] {
        headers.remove(name);
    }
}

/// The request stays open on its worker until the reply has ended or its client has left.
fn stream(reply: reqwest::Response, worker: Assignment) -> Response {
    let (mut head, body) = http::Response::from(reply).into_parts();
    remove_hop_headers(&mut head.headers);
    let chunks = Body::new(body).into_data_stream().inspect(move |_| {
        let _held = &worker;
    });
    Response::from_parts(head, Body::from_stream(chunks))
}

/// Only one worker knows a video job, so the id that its client polls must say which.
async fn name_worker_in_job(
    reply: reqwest::Response,
    worker: Assignment,
) -> Result<Response, ApiError> {
    let kind = reply.headers().get(header::CONTENT_TYPE);
    let is_json = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let status = reply.status();
    if !is_json || !status.is_success() {
        return Ok(stream(reply, worker));
    }
    let mut job: Value = reply.json().await.map_err(|error| bad_gateway(&worker, error))?;
    if let Some(Value::String(id)) = job.get_mut("id") {
        *id = format!("{}-{id}", worker.index);
    }
    Ok((status, Json(job)).into_response())
}
