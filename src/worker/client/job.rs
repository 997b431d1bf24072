//! One job: prepares its lanes, starts them together, and watches the client's own health.

use std::{
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::{sync::oneshot, task::LocalSet};

use super::{
    command,
    connection::{Connection, Server},
    engine_metrics::{Scraper, behind_router},
    lane::{JobContext, LaneRun},
    prompts::{AddedTokens, Mix, Prompts, Vocabulary},
    quality,
    records::Records,
    session::Session,
};
use crate::{
    api::status::{Failure, Reason},
    protocol::{
        CutRequest, Job, JobId, JobReport, JobState, Lane, LaneResult, Length, Pace, Samples,
    },
    system::process,
};

/// Files that the process needs besides the connections of its requests.
const SPARE_FILES: u64 = 32;
/// An open loop against a server that has stopped answering must not grow without end.
const MAX_OPEN_REQUESTS: u64 = 30_000;
const WAKE_INTERVAL: Duration = Duration::from_millis(20);
/// Over less time, the start's burst of work says little about the client's CPU.
const MIN_TIME_FOR_CPU_SHARE: Duration = Duration::from_secs(1);

/// A job on its own thread.
pub struct Running {
    report: Arc<Mutex<JobReport>>,
    start: Option<oneshot::Sender<Timestamp>>,
}

impl Running {
    pub fn prepare(session: Arc<Session>, job: Job) -> Self {
        let report = Arc::new(Mutex::new(JobReport::preparing(job.id)));
        let (start, started) = oneshot::channel();
        let running = Self { report: report.clone(), start: Some(start) };
        std::thread::spawn(move || {
            // The runtime is gone, and so every connection closed, before the job is seen to end.
            let work =
                std::panic::AssertUnwindSafe(
                    || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                        Ok(runtime) => LocalSet::new().block_on(&runtime, async {
                            match job.id {
                                JobId::Quality => {
                                    quality::run(&session, &report).await.map(JobState::Answered)
                                }
                                _ => {
                                    run(&session, &job, &report, started).await.map(JobState::Done)
                                }
                            }
                        }),
                        Err(error) => Err(Failure::new(
                            Reason::ClientFailed,
                            format!("cannot start a runtime: {error}"),
                        )),
                    },
                );
            // Even a bug here must end the job, or the trial would wait for ever.
            let outcome = std::panic::catch_unwind(work)
                .unwrap_or_else(|_| Err(Failure::new(Reason::ClientFailed, "the client panicked")));
            report.lock().state = outcome.unwrap_or_else(JobState::Failed);
        });
        running
    }

    /// Only the first call counts.
    pub fn start(&mut self, at: Timestamp) {
        // A job that has failed no longer listens.
        let _ = self.start.take().map(|start| start.send(at));
    }

    /// Only the first request for this job counts.
    pub fn cut(&self, order: &CutRequest) {
        let mut report = self.report.lock();
        if report.id == order.id {
            report.cut.get_or_insert_with(|| order.clone());
        }
    }

    pub fn report(&self) -> JobReport {
        self.report.lock().clone()
    }
}

async fn run(
    session: &Session,
    job: &Job,
    report: &Arc<Mutex<JobReport>>,
    start: oneshot::Receiver<Timestamp>,
) -> Result<Vec<LaneResult>, Failure> {
    let shape =
        |lane: &Lane| {
            session.config.shapes.get(lane.scenario).ok_or_else(|| {
                Failure::new(Reason::ClientFailed, "the job names an unknown scenario")
            })
        };
    let (mut commands, mut lanes) = (Vec::new(), Vec::new());
    for lane in &job.lanes {
        if shape(lane)?.api.descriptor().runs_program {
            commands.push((lane, shape(lane)?))
        } else {
            lanes.push(lane)
        }
    }
    let context = Rc::new(JobContext {
        job: job.id,
        report: report.clone(),
        records: session
            .config
            .records
            .as_deref()
            .filter(|_| job.id != JobId::Warmup && !lanes.is_empty())
            .map(Records::open),
        permits: Arc::new(tokio::sync::Semaphore::new(max_open_requests(&lanes)? as usize)),
        secrets: session.secrets.clone(),
        warmup_timeout: session.config.warmup_timeout.0,
    });
    let mut runs = Vec::new();
    for (index, lane) in (0..).zip(lanes) {
        runs.push(prepare_lane(session, index, lane, &context).await?);
    }
    try_join_all(runs.iter().map(|run| run.clone().warm_up())).await?;
    join_all(runs.iter().map(|run| run.fill_stock())).await;
    let mut scrapers = Vec::new();
    for (lane, &replica) in
        job.lanes.iter().flat_map(|lane| lane.scrapes.iter().map(move |replica| (lane, replica)))
    {
        let connection = Connection::new(Rc::new(session.server(replica, shape(lane)?)?));
        scrapers.extend(
            Scraper::begin(connection, &session.config.metrics_path, session.drain_timeout())
                .await
                .map(|scraper| (replica, scraper)),
        );
    }
    // Last, since an idle connection does not keep.
    join_all(runs.iter().map(|run| run.open_connections())).await;

    report.lock().state = JobState::Prepared;
    let at = start
        .await
        .map_err(|_| Failure::new(Reason::ClientFailed, "the job was dropped before it started"))?;
    report.lock().state = JobState::Running;
    // Bounded, so that a clock that is off cannot hold the job up.
    let lead = Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default();
    tokio::time::sleep(lead.min(Duration::from_secs(5))).await;

    let (started, cpu_before, mut wake_delay) = (Instant::now(), process_cpu(), Samples::default());
    let sending = try_join_all(runs.into_iter().map(|run| run.finish(session)));
    let commands = try_join_all(
        commands.into_iter().map(|(lane, shape)| command::run(session, job.id, lane, shape)),
    );
    let watching = async {
        tokio::join!(
            measure_wake_delay(&mut wake_delay),
            join_all(scrapers.iter_mut().map(|(_, scraper)| scraper.follow()))
        )
    };
    let (sent, commanded) = tokio::select! {
        results = async { tokio::try_join!(sending, commands) } => results?,
        _ = watching => return Err(Failure::new(Reason::ClientFailed, "the client's own timer stopped")),
    };
    let client_cpu = Some(started.elapsed())
        .filter(|took| *took >= MIN_TIME_FOR_CPU_SHARE && !sent.is_empty())
        .map(|took| (process_cpu() - cpu_before).div_duration_f64(took));

    let mut results: Vec<LaneResult> = sent.into_iter().flatten().chain(commanded).collect();
    add_engine_figures(session, scrapers, &mut results).await;
    session.remember(&results);
    let records_error = Rc::into_inner(context).and_then(|context| context.records?.close());
    if let Some(first) = results.first_mut() {
        (first.wake_delay, first.client_cpu, first.records_error) =
            (wake_delay, client_cpu, records_error);
    }
    Ok(results)
}

async fn add_engine_figures(
    session: &Session,
    scrapers: Vec<(u32, Scraper)>,
    results: &mut [LaneResult],
) {
    let scraped = join_all(scrapers.into_iter().map(async |(replica, scraper)| {
        let (figures, counts) = scraper.end().await;
        (replica, figures, counts)
    }))
    .await;
    if session.has_router() {
        if let Some(result) = results.first_mut().filter(|_| !scraped.is_empty()) {
            let (behind, served) = behind_router(&session.config.targets, &scraped);
            result.behind = behind;
            command::count_by_engine(result, served);
        }
        return;
    }
    for (replica, figures, served) in scraped {
        if let Some(result) = results.iter_mut().find(|result| result.replica == replica) {
            result.engine = Some(figures);
            command::count_by_engine(result, served);
        }
    }
}

/// How many requests may be open at once, after making sure that a closed loop's all can be.
fn max_open_requests(lanes: &[&Lane]) -> Result<u64, Failure> {
    let slots: u64 = lanes
        .iter()
        .map(|lane| if let Pace::Closed { slots, .. } = lane.pace { slots.into() } else { 1 })
        .sum();
    let limit = process::raise_open_file_limit();
    let room = limit.saturating_sub(
        SPARE_FILES + lanes.iter().map(|lane| lane.scrapes.len() as u64).sum::<u64>(),
    );
    if slots > room {
        let message = format!("{slots} connections do not fit in the limit of {limit} open files");
        return Err(Failure::new(Reason::ClientFailed, message)
            .hint("Raise the hard limit (ulimit -Hn), or set workload.clients higher."));
    }
    Ok(room.min(MAX_OPEN_REQUESTS))
}

async fn prepare_lane(
    session: &Session,
    index: u32,
    lane: &Lane,
    context: &Rc<JobContext>,
) -> Result<Rc<LaneRun>, Failure> {
    let shape = &session.config.shapes[lane.scenario];
    let servers = lane
        .replicas
        .iter()
        .map(|&replica| Ok((replica, Rc::new(session.server(replica, shape)?))))
        .collect::<Result<Vec<_>, Failure>>()?;
    let (_, first) = servers
        .first()
        .ok_or_else(|| Failure::new(Reason::ClientFailed, "a lane has no replica"))?;
    let mut classes = Vec::new();
    for class in 0..shape.classes().len() {
        classes.push(prepare_class(session, lane, class, first, context).await?);
    }
    let prompts = Mix::new(shape.clone(), classes, lane);
    let least = lane.default_length.map(|length| length.least);
    if let Some(message) = prompts.shortage(least.or(lane.length.and_then(Length::requests))) {
        return Err(Failure::new(Reason::ClientFailed, message)
            .hint("Use a larger file or fewer requests, or set workload.reusePrompts."));
    }
    let lifetime = session.lifetimes.lock().get(&lane.scenario).copied();
    Ok(Rc::new(LaneRun::new(index, lane, prompts, servers, lifetime, context.clone())))
}

/// Asks the lane's `first` server what it takes to size this class's prompts.
async fn prepare_class(
    session: &Session,
    lane: &Lane,
    class: usize,
    first: &Rc<Server>,
    context: &JobContext,
) -> Result<Prompts, Failure> {
    let shape = &session.config.shapes[lane.scenario].classes()[class];
    let inputs = &session.inputs_of(lane.scenario)?[class];
    // Each class has its own words, shared prefix and template.
    let key = lane.scenario + (class << 16);
    let mut connection = Connection::new(first.clone());
    // A router has neither the engine's tokenizer nor its list of models.
    let mut engine = match session.has_router() {
        true => Connection::new(Rc::new(session.server(0, shape)?)),
        false => Connection::new(first.clone()),
    };
    let model = match (shape.body.0.get("model"), &session.config.model) {
        (Some(named), _) => named.as_str().map(Into::into),
        (_, None) => engine.first_model().await,
        (_, model) => model.clone(),
    };

    let known = inputs
        .vocabulary
        .clone()
        .or_else(|| session.vocabularies.lock().get(&lane.scenario).cloned());
    let is_synthetic = shape.api.descriptor().has_token_prompts
        && inputs.dataset.as_ref().is_none_or(|dataset| dataset.has_synthetic_prompts());
    let vocabulary = match known {
        Some(known) => known,
        // Until it is warm, the server may not be able to answer.
        None if context.job == JobId::Warmup || !is_synthetic => Arc::default(),
        None => {
            let mut found = Vocabulary::by_server(&mut engine, model.as_deref()).await;
            if found.is_none() && shape.warmup_requests > 0 {
                found = Vocabulary::by_usage(&mut connection, shape, model.as_deref()).await;
            }
            session
                .vocabularies
                .lock()
                .entry(lane.scenario)
                .or_insert(Arc::new(found.unwrap_or_default()))
                .clone()
        }
    };
    let known = session.templates.lock().get(&key).copied();
    let may_probe = is_synthetic && context.job != JobId::Warmup && shape.warmup_requests > 0;
    let added_tokens = match known {
        Some(known) => known,
        None if !may_probe => AddedTokens::default(),
        // The simulated engine adds nothing to text, and its faults count every request.
        None if (session.is_simulated() || first.simulated.get()) && shape.images.is_none() => {
            AddedTokens { template: Some(0), images: None }
        }
        None => {
            let measured = AddedTokens::measure(&mut connection, shape, model.as_deref()).await;
            *session.templates.lock().entry(key).or_insert(measured.unwrap_or_default())
        }
    };
    Ok(Prompts {
        added_tokens,
        shape: shape.clone(),
        model,
        sizing: is_synthetic.then_some(vocabulary.sizing),
        vocabulary,
        uploads: inputs.uploads.clone(),
        dataset: inputs.dataset.clone(),
        used: lane.class_prompts_used.get(class).copied().unwrap_or(lane.prompts_used),
        job: context.job,
        scenario: key,
    })
}

/// A timer that fires late shows that replies, too, are being read late.
async fn measure_wake_delay(delays: &mut Samples) {
    loop {
        let due = Instant::now() + WAKE_INTERVAL;
        tokio::time::sleep_until(due.into()).await;
        delays.record(due.elapsed());
    }
}

/// With the threads that make requests, since load falls short if those cannot keep up either.
fn process_cpu() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
