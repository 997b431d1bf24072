//! Runs one job: its lanes side by side, each a closed loop of requests to one replica.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::oneshot, task::LocalSet};

use super::{
    connection::Connection,
    outcome::{self, Reply, RequestError},
    prompts, text, video,
};
use crate::{
    process,
    protocol::{
        ClientConfig, Job, JobId, JobReport, JobState, Lane, LaneResult, Length, RequestShape,
        Window,
    },
    results::{Failure, FailureKind, Reason},
};

/// Files that the process needs besides its connections.
const SPARE_FILES: u64 = 32;
/// A server that is healthy but refuses connections is not listening on its pod's address.
const CONNECT_PATIENCE: Duration = Duration::from_secs(20);
/// Keeps a loop of requests to a dead server from spinning.
const AFTER_FAILURE: Duration = Duration::from_millis(20);

/// Returns once every connection is closed.
pub fn run(
    config: &ClientConfig,
    job: &Job,
    report: &Arc<Mutex<JobReport>>,
    start: oneshot::Receiver<Timestamp>,
) -> JobState {
    let outcome = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => LocalSet::new().block_on(&runtime, run_lanes(config, job, report, start)),
        Err(error) => {
            Err(Failure::new(Reason::ClientFailed, format!("cannot start a runtime: {error}")))
        }
    };
    outcome.map_or_else(JobState::Failed, JobState::Done)
}

async fn run_lanes(
    config: &ClientConfig,
    job: &Job,
    report: &Arc<Mutex<JobReport>>,
    start: oneshot::Receiver<Timestamp>,
) -> Result<Vec<LaneResult>, Failure> {
    let connections: u64 = job.lanes.iter().map(|lane| u64::from(lane.concurrency)).sum();
    let limit = process::raise_open_file_limit();
    if connections + SPARE_FILES > limit {
        let message =
            format!("{connections} connections do not fit in the limit of {limit} open files");
        return Err(Failure::new(Reason::ClientFailed, message)
            .hint("Raise the hard limit (ulimit -Hn), or set workload.clients higher."));
    }
    let lanes =
        try_join_all(job.lanes.iter().map(|lane| Run::new(config, job.id, lane, report.clone())))
            .await?;
    let slots = join_all(lanes.iter().map(|lane| lane.open_connections())).await;

    report.lock().state = JobState::Prepared;
    let at = start
        .await
        .map_err(|_| Failure::new(Reason::ClientFailed, "the job was dropped before it started"))?;
    report.lock().state = JobState::Running;
    // Bounded, so that a clock that is off cannot hold the job up.
    let lead = Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default();
    tokio::time::sleep(lead.min(Duration::from_secs(5))).await;

    let patience = (job.id == JobId::Warmup).then_some(config.warmup_patience.0);
    try_join_all(lanes.into_iter().zip(slots).map(|(lane, slots)| lane.finish(slots, patience)))
        .await
}

/// One lane while it runs.
struct Run {
    job: JobId,
    lane: Lane,
    shape: RequestShape,
    authority: Rc<str>,
    model: Option<String>,
    report: Arc<Mutex<JobReport>>,
    result: RefCell<LaneResult>,
    taken: Cell<u64>,
    open: Cell<u32>,
    /// When the replica last showed a sign of work.
    progress: Cell<Instant>,
    /// The first request sent and the last reply.
    span: Cell<Option<(Instant, Instant)>>,
}

impl Run {
    async fn new(
        config: &ClientConfig,
        job: JobId,
        lane: &Lane,
        report: Arc<Mutex<JobReport>>,
    ) -> Result<Rc<Self>, Failure> {
        let target = config.targets.iter().find(|target| target.replica == lane.replica);
        let (target, shape) = target.zip(config.shapes.get(lane.scenario)).ok_or_else(|| {
            Failure::new(
                Reason::ClientFailed,
                "the job names a replica or scenario that this client was not made for",
            )
        })?;
        let authority: Rc<str> = target.url.trim_start_matches("http://").into();
        let model = match &config.model {
            None if !shape.body.0.contains_key("model") => first_model(&authority).await,
            model => model.clone(),
        };
        Ok(Rc::new(Self {
            job,
            lane: lane.clone(),
            shape: shape.clone(),
            authority,
            model,
            report,
            result: RefCell::new(LaneResult { replica: lane.replica, ..LaneResult::default() }),
            taken: Cell::new(0),
            open: Cell::new(0),
            progress: Cell::new(Instant::now()),
            span: Cell::new(None),
        }))
    }

    /// One at a time, to stay inside the server's accept queue. A failure shows again in the request.
    async fn open_connections(&self) -> Vec<Connection> {
        let mut slots: Vec<Connection> =
            (0..self.lane.concurrency).map(|_| Connection::new(self.authority.clone())).collect();
        for slot in slots.iter_mut().filter(|_| self.shape.api.is_text()) {
            if slot.connect().await.is_err() {
                break;
            }
        }
        slots
    }

    /// `patience` is given for a warm-up.
    async fn finish(
        self: Rc<Self>,
        slots: Vec<Connection>,
        patience: Option<Duration>,
    ) -> Result<LaneResult, Failure> {
        let (started, wall_clock) = (Instant::now(), Timestamp::now());
        self.progress.set(started);
        let slots = slots.into_iter().map(|connection| {
            tokio::task::spawn_local(self.clone().fill_slot(connection, started, patience))
        });
        let slots = slots.map(async |slot| {
            slot.await.map_err(|error| Failure::new(Reason::ClientFailed, error.to_string()))?
        });
        tokio::select! {
            filled = try_join_all(slots) => filled,
            failure = self.stalled() => Err(failure),
        }
        .map_err(|failure| failure.on_replica(self.lane.replica))?;
        let stamp =
            |instant: Instant| wall_clock.saturating_add(instant - started).unwrap_or(wall_clock);
        let window = self.span.get().map(|(from, to)| Window { from: stamp(from), to: stamp(to) });
        Ok(LaneResult { window, ..self.result.take() })
    }

    async fn stalled(&self) -> Failure {
        let limit = self.shape.stall_timeout;
        while self.progress.get().elapsed() < limit.0 {
            tokio::time::sleep_until((self.progress.get() + limit.0).into()).await;
        }
        Failure::new(
            Reason::Stalled,
            format!("no progress on {} open request(s) for {limit}", self.open.get()),
        )
    }

    /// The number of the lane's next request, if it has one left.
    fn take_request(&self, started: Instant) -> Option<u64> {
        let taken = self.taken.get();
        let more = match self.lane.length {
            Length::Requests(requests) => taken < requests.into(),
            Length::Duration(duration) => {
                taken < self.lane.concurrency.into() || started.elapsed() < duration.0
            }
        };
        self.taken.set(taken + u64::from(more));
        more.then(|| self.lane.first.wrapping_add(taken.wrapping_mul(self.lane.stride)))
    }

    async fn fill_slot(
        self: Rc<Self>,
        mut connection: Connection,
        started: Instant,
        patience: Option<Duration>,
    ) -> Result<(), Failure> {
        while let Some(number) = self.take_request(started) {
            let body = prompts::body(
                &self.shape,
                self.model.as_deref(),
                self.job,
                self.lane.scenario,
                number,
            );
            while let Err(error) = self.measure(&mut connection, body.clone()).await {
                let Some(patience) = patience else {
                    tokio::time::sleep(AFTER_FAILURE).await;
                    break;
                };
                warmup_failure(&error, started.elapsed(), patience).map_or(Ok(()), Err)?;
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        }
        Ok(())
    }

    async fn measure(
        &self,
        connection: &mut Connection,
        body: bytes::Bytes,
    ) -> Result<(), RequestError> {
        self.open.update(|open| open + 1);
        let peak = self.open.get().max(self.result.borrow().peak_open);
        self.result.borrow_mut().peak_open = peak;
        let sent = Instant::now();
        let timed_out = |_| {
            Err(RequestError::new(
                FailureKind::Timeout,
                format!("no complete reply within {}", self.shape.timeout),
            ))
        };
        let outcome = tokio::time::timeout(self.shape.timeout.0, self.request(connection, body))
            .await
            .unwrap_or_else(timed_out);
        self.open.update(|open| open - 1);

        let ended = outcome.as_ref().map_or(Instant::now(), |reply| reply.finished);
        self.span.update(|span| {
            Some(span.map_or((sent, ended), |(from, to)| (from.min(sent), to.max(ended))))
        });
        let verdict = outcome.as_ref().map(drop).map_err(Clone::clone);
        if !matches!(&verdict, Err(error) if error.kind == FailureKind::Timeout) {
            self.progress.set(Instant::now());
        }
        outcome::tally(&mut self.result.borrow_mut(), sent, outcome);
        let mut report = self.report.lock();
        report.finished += 1;
        if verdict.is_err() {
            connection.close();
            if !report.failing.contains(&self.lane.replica) {
                report.failing.push(self.lane.replica);
            }
        }
        verdict
    }

    async fn request(
        &self,
        connection: &mut Connection,
        body: bytes::Bytes,
    ) -> Result<Reply, RequestError> {
        if self.shape.api.is_text() {
            text::request(connection, prompts::path(self.shape.api), body, &self.progress).await
        } else {
            // Boxed, so that each of thousands of text slots does not carry room for it.
            Box::pin(video::request(connection, body, self.shape.poll_interval.0, &self.progress))
                .await
        }
    }
}

/// Whether a failed warm-up request ends the trial, or is worth sending again.
fn warmup_failure(error: &RequestError, waited: Duration, patience: Duration) -> Option<Failure> {
    let message = format!("the warm-up request failed: {}", error.message);
    let names_the_model =
        error.message.starts_with("HTTP 404") && error.message.to_lowercase().contains("model");
    // Only 503 means "not yet"; any other answer gets a short time to clear.
    let patience = if error.message.starts_with("HTTP 503") {
        patience
    } else {
        patience.min(CONNECT_PATIENCE)
    };
    match error.kind {
        FailureKind::Refused if names_the_model => Some(Failure::new(Reason::WrongModel, message)),
        FailureKind::Refused | FailureKind::Malformed => {
            Some(Failure::new(Reason::ClientFailed, message))
        }
        FailureKind::Timeout => Some(Failure::new(Reason::Stalled, message)),
        _ if waited < patience => None,
        FailureKind::Connection => Some(Failure::new(Reason::ClientFailed, message).hint(
            "Have the server listen on $(SWEEP_HOST), and let network policies admit the clients.",
        )),
        _ => Some(
            Failure::new(Reason::StartupTimeout, message)
                .hint("The server is healthy but does not serve; read the log tail."),
        ),
    }
}

async fn first_model(authority: &Rc<str>) -> Option<String> {
    let mut connection = Connection::new(authority.clone());
    let (_, body) =
        tokio::time::timeout(Duration::from_secs(10), connection.fetch("/v1/models", None))
            .await
            .ok()?
            .ok()?;
    serde_json::from_slice::<serde_json::Value>(&body).ok()?["data"][0]["id"]
        .as_str()
        .map(Into::into)
}
