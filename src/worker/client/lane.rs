//! One lane while it runs: sends its schedule's requests, each to the replica with the fewest open.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::Semaphore, task::JoinSet};

use super::{
    api,
    connection::{Connection, Server},
    outcome::{Reply, RequestError},
    prompts::{Prepared, Prompts},
    records::{Record, Records},
    schedule::{Item, Schedule},
    session::Session,
    steady::{self, Marks},
    tally::{self, Exchange},
};
use crate::{
    api::status::{Cut, Failure, FailureKind, Reason},
    protocol::{JobId, JobReport, Lane, LaneResult, Pace, Rounds, Window, Work},
    system::log::Secrets,
};

/// A closed loop's slots start this far apart. Started together they would queue in the server's
/// socket, be timed as slow, and stay in step for the whole point.
const SLOT_SPACING: Duration = Duration::from_millis(1);
/// Keeps a loop of requests to a dead server from spinning.
const AFTER_FAILURE: Duration = Duration::from_millis(20);
/// How soon an open loop notices an order to end early.
const CUT_NOTICE: Duration = Duration::from_millis(200);
/// How long warm-up bears with an error other than 503, which alone means "not yet".
const SHORT_PATIENCE: Duration = Duration::from_secs(20);

/// What a job's lanes have in common.
pub struct Shared {
    pub job: JobId,
    pub report: Arc<Mutex<JobReport>>,
    pub records: Option<Records>,
    /// A permit for each request that an open loop may have open.
    pub room: Arc<Semaphore>,
    pub secrets: Secrets,
    pub warmup_patience: Duration,
}

struct Replica {
    server: Rc<Server>,
    idle: RefCell<Vec<Connection>>,
    open: Cell<u32>,
    /// When it last showed a sign of work, or was last given some after having none.
    progress: Cell<Instant>,
    timed_out: Cell<bool>,
    /// The first request due and the last reply.
    span: Cell<Option<(Instant, Instant)>>,
    result: RefCell<LaneResult>,
}

pub struct Run {
    /// Among the job's lanes.
    place: u32,
    lane: Lane,
    prompts: Prompts,
    shared: Rc<Shared>,
    replicas: Vec<Replica>,
    schedule: RefCell<Schedule>,
    /// That of a request in the scenario's previous job.
    expected_lifetime: Option<Duration>,
    /// The lane's start, on both clocks.
    released: Cell<(Instant, Timestamp)>,
    marks: Cell<Marks>,
    /// How many requests have ended, and how long they took together.
    ended: Cell<(u32, Duration)>,
    last_taken: Cell<Option<u64>>,
    sent: Cell<u64>,
    /// The order that kept a request from being sent.
    cut: RefCell<Option<Cut>>,
    open: Cell<u32>,
    peak_open: Cell<u32>,
    next_replica: Cell<usize>,
}

impl Run {
    pub fn new(
        place: u32,
        lane: &Lane,
        prompts: Prompts,
        servers: Vec<(u32, Rc<Server>)>,
        expected_lifetime: Option<Duration>,
        shared: Rc<Shared>,
    ) -> Self {
        let replica = |(replica, server)| Replica {
            server,
            idle: RefCell::default(),
            open: Cell::new(0),
            progress: Cell::new(Instant::now()),
            timed_out: Cell::new(false),
            span: Cell::new(None),
            result: RefCell::new(LaneResult { replica, ..LaneResult::default() }),
        };
        let lane = &prompts.prompts_left().map_or_else(|| lane.clone(), |left| lane.fitted(left));
        if lane.default_length.is_some() {
            shared.report.lock().planned = lane.length.and_then(|own| prompts.requests_in(own));
        }
        if let Pace::Closed { slots, .. } = lane.pace {
            shared.report.lock().rounds.insert(place, Rounds::new(slots));
        }
        Self {
            place,
            sent: Cell::new(0),
            cut: RefCell::default(),
            lane: lane.clone(),
            schedule: RefCell::new(Schedule::new(lane, prompts.shape.arrival, prompts.shape.seed)),
            prompts,
            shared,
            replicas: servers.into_iter().map(replica).collect(),
            expected_lifetime,
            released: Cell::new((Instant::now(), Timestamp::now())),
            marks: Cell::default(),
            ended: Cell::default(),
            last_taken: Cell::new(None),
            open: Cell::new(0),
            peak_open: Cell::new(0),
            next_replica: Cell::new(0),
        }
    }

    /// Sends the round that comes before the point, if it has one. A failure shows again in the point.
    pub async fn warm_up(self: Rc<Self>) -> Result<(), Failure> {
        let room = self.shared.room.available_permits() / 4;
        let count = self.lane.round_before(self.expected_lifetime.unwrap_or_default(), room);
        if count == 0 {
            return Ok(());
        }
        let mut tasks = JoinSet::new();
        let sending = async {
            let start = Instant::now();
            for nth in 0..count as u32 {
                let due = start + self.ramp(count as u32) * nth / count as u32;
                if due > Instant::now() {
                    tokio::time::sleep_until(due.into()).await;
                }
                let run = self.clone();
                tasks.spawn_local(async move {
                    let number = run.schedule.borrow().warmup_number(nth.into());
                    let _ = run.exchange(run.route(), &run.request(number, 0)?).await;
                    Ok(())
                });
            }
            join_all(&mut tasks).await
        };
        tokio::select! {
            sent = sending => sent?,
            failure = self.stalled() => return Err(failure),
        }
        self.peak_open.set(0);
        self.next_replica.set(0);
        self.replicas.iter().for_each(|replica| replica.idle.borrow_mut().clear());
        Ok(())
    }

    /// One at a time, to stay inside the server's accept queue. A failure shows again in a request.
    pub async fn open_connections(&self) {
        let wanted = match self.lane.pace {
            _ if !self.prompts.shape.api.descriptor().reuses_connections => 0,
            Pace::Closed { slots, .. } => slots as usize,
            // As many as are sent in the first second, or before the first reply frees one.
            Pace::Rate(rate) => {
                (rate
                    * self
                        .expected_lifetime
                        .map_or(0.0, |lifetime| lifetime.as_secs_f64().min(1.0)))
                    as usize
                    + 1
            }
            Pace::Trace(_) => 1,
        };
        let room = if matches!(self.lane.pace, Pace::Closed { .. }) {
            wanted
        } else {
            self.shared.room.available_permits() / 4
        };
        for replica in self.replicas.iter().cycle().take(wanted.min(room)) {
            let mut connection = Connection::new(replica.server.clone());
            if connection.connect().await.is_err() {
                break;
            }
            replica.idle.borrow_mut().push(connection);
        }
    }

    /// Sends everything, and returns one result for each replica.
    pub async fn finish(self: Rc<Self>, session: &Session) -> Result<Vec<LaneResult>, Failure> {
        self.released.set((Instant::now(), Timestamp::now()));
        let mut tasks = JoinSet::new();
        let sending = async {
            match self.lane.pace {
                Pace::Closed { slots, total } => self.start_slots(slots, total, &mut tasks).await,
                _ => self.send_when_due(&mut tasks).await?,
            }
            join_all(&mut tasks).await
        };
        tokio::select! {
            sent = sending => sent?,
            failure = self.stalled() => return Err(failure),
        }
        let results = self.results();
        if let Some(latency) = results.iter().find_map(|result| result.all.latency.milliseconds()) {
            session
                .lifetimes
                .lock()
                .insert(self.lane.scenario, Duration::from_secs_f64(latency.mean / 1e3));
        }
        Ok(results)
    }

    fn stamp(&self, instant: Instant) -> Timestamp {
        let (released, wall_clock) = self.released.get();
        wall_clock.saturating_add(instant - released).unwrap_or(wall_clock)
    }

    fn mark(&self, mark: fn(&mut Marks, f64), at: Instant) {
        let mut marks = self.marks.get();
        mark(&mut marks, (at - self.released.get().0).as_secs_f64());
        self.marks.set(marks);
    }

    fn results(&self) -> Vec<LaneResult> {
        let steady = self.marks.get().steady(&self.lane);
        let stamp =
            |seconds: f64| self.stamp(self.released.get().0 + Duration::from_secs_f64(seconds));
        let taken = self.last_taken.get().map(|number| number + 1);
        let result = |(position, replica): (usize, &Replica)| LaneResult {
            window: replica
                .span
                .get()
                .map(|(from, to)| Window { from: self.stamp(from), to: self.stamp(to) }),
            simulated: replica.server.simulated.get(),
            released: Some(self.released.get().1),
            steady_from: steady.as_ref().map(|steady| stamp(steady.start)),
            steady_until: steady.as_ref().map(|steady| stamp(steady.end)),
            sizing: self.prompts.sizing,
            prompts_used: (self.prompts.dataset.as_ref().and(taken))
                .map(|taken| self.lane.prompts_used + taken),
            prompts_left: taken.and_then(|taken| self.prompts.requests_left_after(taken)),
            ran_out_of_prompts: self.schedule.borrow().ran_out,
            peak_open: if position == 0 { self.peak_open.get() } else { 0 },
            rounds: self
                .shared
                .report
                .lock()
                .rounds
                .get(&self.place)
                .filter(|_| position == 0)
                .cloned(),
            cut: self.cut.take(),
            ..replica.result.take()
        };
        self.replicas.iter().enumerate().map(result).collect()
    }

    async fn stalled(&self) -> Failure {
        let limit = self.prompts.shape.stall_timeout;
        loop {
            tokio::time::sleep((limit.0 / 4).min(Duration::from_secs(1))).await;
            let has_stalled = |replica: &&Replica| {
                replica.open.get() > 0 && replica.progress.get().elapsed() >= limit.0
            };
            if let Some(replica) = self.replicas.iter().find(has_stalled) {
                let message =
                    format!("no progress on {} open request(s) for {limit}", replica.open.get());
                return Failure::new(Reason::Stalled, message)
                    .on_replica(replica.result.borrow().replica);
            }
        }
    }

    fn take(&self) -> Option<Item> {
        let (released, _) = self.released.get();
        let (ended, total) = self.ended.get();
        let lifetime = total.checked_div(ended);
        let item = self.schedule.borrow_mut().next(
            |number| self.prompts.outline(number),
            released.elapsed(),
            lifetime,
        );
        if item.is_none() {
            self.mark(Marks::ran_out, Instant::now());
        }
        item
    }

    /// Whether an order to end early keeps the next request from being sent.
    fn is_cut(&self) -> bool {
        let report = self.shared.report.lock();
        let cut =
            report.cut.as_ref().and_then(|order| order.stops(self.lane.pace, self.sent.get()));
        if cut.is_some() {
            self.cut.replace(cut.cloned());
            self.mark(Marks::ran_out, Instant::now());
        }
        cut.is_some()
    }

    /// Over how long so many slots start. All are open well before the first reply.
    fn ramp(&self, slots: u32) -> Duration {
        self.expected_lifetime
            .map_or(SLOT_SPACING * slots / 10, |lifetime| (SLOT_SPACING * slots).min(lifetime / 5))
    }

    async fn start_slots(
        self: &Rc<Self>,
        slots: u32,
        total: u32,
        tasks: &mut JoinSet<Result<(), Failure>>,
    ) {
        // Every lane of the point takes as long.
        let planned = self.lane.warmup.ramp_seconds.map(Duration::try_from_secs_f64);
        let planned = planned.and_then(Result::ok);
        let ramp = planned.unwrap_or_else(|| self.ramp(total));
        for slot in 0..slots {
            let due = self.released.get().0 + ramp * slot / slots;
            // A planned ramp is a guess, and must not outlast the warm-up.
            let is_late = planned.is_some() && self.marks.get().is_measuring();
            if due > Instant::now() && !is_late {
                tokio::time::sleep_until(due.into()).await;
            }
            let run = self.clone();
            tasks.spawn_local(async move {
                while let Some(item) =
                    run.take().filter(|item| !item.is_measured() || !run.is_cut())
                {
                    run.converse(item, None).await?;
                }
                Ok(())
            });
        }
    }

    async fn send_when_due(
        self: &Rc<Self>,
        tasks: &mut JoinSet<Result<(), Failure>>,
    ) -> Result<(), Failure> {
        while let Some(item) = self.take() {
            let due = self.released.get().0 + item.due.unwrap_or_default();
            // In steps, since the next request of a slow rate may be minutes away.
            while Instant::now() < due && !self.is_cut() {
                tokio::time::sleep_until(due.min(Instant::now() + CUT_NOTICE).into()).await;
            }
            if self.is_cut() {
                break;
            }
            // With no room it waits here, and that wait is part of its latency.
            let permit = self.shared.room.clone().acquire_owned().await;
            let run = self.clone();
            tasks.spawn_local(async move {
                run.converse(item, Some(due)).await.inspect(|()| drop(permit))
            });
            while let Some(ended) = tasks.try_join_next() {
                joined(ended)?;
            }
        }
        Ok(())
    }

    /// Ties go round, so that a light load does not all land on the first replica.
    fn route(&self) -> &Replica {
        let (count, first) = (self.replicas.len(), self.next_replica.get());
        let chosen = (first..first + count)
            .map(|index| index % count)
            .min_by_key(|&index| self.replicas[index].open.get())
            .unwrap_or(0);
        self.next_replica.set(chosen + 1);
        &self.replicas[chosen]
    }

    fn request(&self, number: u64, turn: u32) -> Result<Prepared, Failure> {
        let request = self.prompts.request(number, turn);
        request.map_err(|message| Failure::new(Reason::ClientFailed, message))
    }

    /// Only the timeline learns of it, since it is still being served when the steady part begins.
    async fn send_unmeasured(&self, replica: &Replica, number: u64) -> Result<(), Failure> {
        let sent = Instant::now();
        let outcome = self.exchange(replica, &self.request(number, 0)?).await;
        self.mark(Marks::replied, Instant::now());
        replica.result.borrow_mut().warmup_requests += 1;
        match outcome {
            Ok(reply) => {
                let timeline = &mut replica.result.borrow_mut().timeline;
                steady::record_work(timeline, &reply, sent, self.released.get().0)
            }
            Err(_) => tokio::time::sleep(AFTER_FAILURE).await,
        }
        Ok(())
    }

    /// Sends a prompt's requests one after another to one replica, which has their history cached.
    async fn converse(&self, item: Item, mut due: Option<Instant>) -> Result<(), Failure> {
        let replica = self.route();
        if !item.is_measured() {
            return self.send_unmeasured(replica, item.number).await;
        }
        self.last_taken.set(Some(item.number));
        self.mark(Marks::sent, due.unwrap_or_else(Instant::now));
        self.marks.update(|mut marks| {
            marks.has_conversations |= item.turns > 1;
            marks
        });
        let on_replica = |failure: Failure| failure.on_replica(replica.result.borrow().replica);
        for turn in (0..item.turns).take_while(|turn| *turn == 0 || !self.is_cut()) {
            self.sent.update(|sent| sent + 1);
            replica.result.borrow_mut().later_turns += u64::from(turn > 0);
            let request = self.request(item.number, turn)?;
            while let Err(error) =
                self.measure(replica, &request, due.take(), (item.number, turn)).await
            {
                if self.shared.job != JobId::Warmup {
                    tokio::time::sleep(AFTER_FAILURE).await;
                    break;
                }
                warmup_failure(
                    &error,
                    self.released.get().0.elapsed(),
                    self.shared.warmup_patience,
                )
                .map(on_replica)
                .map_or(Ok(()), Err)?;
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        }
        Ok(())
    }

    async fn measure(
        &self,
        replica: &Replica,
        request: &Prepared,
        due: Option<Instant>,
        (prompt, turn): (u64, u32),
    ) -> Result<(), RequestError> {
        let began_steady = self.marks.get().has_reply();
        let sent = Instant::now();
        let outcome = self.exchange(replica, request).await;
        let ended = outcome.as_ref().map_or(Instant::now(), |reply| reply.finished);

        let mut result = replica.result.borrow_mut();
        let (tokens_before, good_before) = (result.output_tokens, result.good);
        due.into_iter().for_each(|due| result.send_lag.record(sent - due));
        let due = due.unwrap_or(sent);
        let exchange = Exchange {
            request,
            due,
            ended,
            is_steady: began_steady && !self.marks.get().is_draining(),
            outcome: &outcome,
        };
        let figures =
            tally::count(&mut result, &exchange, self.prompts.shape.slo, self.released.get().0);
        let mut report = self.shared.report.lock();
        figures.show(&result, report.live.entry(result.replica).or_default());
        if let Some(rounds) = report.rounds.get_mut(&self.place) {
            let served = (result.output_tokens - tokens_before, result.good > good_before);
            // Until now, and not until `ended`: a clip's download keeps its slot too.
            rounds
                .record(Work::request(sent.elapsed().as_secs_f64(), figures.ok.then_some(served)));
        }
        replica.span.update(|span| {
            Some(span.map_or((due, ended), |(from, to)| (from.min(due), to.max(ended))))
        });
        self.mark(Marks::replied, ended);
        self.ended.update(|(count, total)| (count.saturating_add(1), total + (ended - due)));
        if let (Some(records), JobId::Point(point)) = (&self.shared.records, self.shared.job) {
            records.add(Record {
                point,
                replica: result.replica,
                prompt,
                turn,
                due_at: self.stamp(due),
                send_lag_ms: tally::millis(sent - due),
                figures,
            });
        }
        report.finished += 1;
        report.failing.retain(|replica| *replica != result.replica);
        report.failing.extend(outcome.is_err().then_some(result.replica));
        outcome.map(drop)
    }

    fn show_open(&self, replica: &Replica) {
        let index = replica.result.borrow().replica;
        self.shared.report.lock().live.entry(index).or_default().open = replica.open.get();
    }

    async fn exchange(&self, replica: &Replica, request: &Prepared) -> Result<Reply, RequestError> {
        // A replica that only lets requests time out is making no progress.
        if replica.open.get() == 0 && !replica.timed_out.get() {
            replica.progress.set(Instant::now());
        }
        [&replica.open, &self.open].iter().for_each(|open| open.update(|open| open + 1));
        self.peak_open.update(|peak| peak.max(self.open.get()));
        self.show_open(replica);
        let mut connection = replica
            .idle
            .borrow_mut()
            .pop()
            .unwrap_or_else(|| Connection::new(replica.server.clone()));
        let progress_before = replica.progress.get();
        let outcome =
            api::request(&mut connection, &self.prompts.shape, request, &replica.progress).await;
        [&replica.open, &self.open].iter().for_each(|open| open.update(|open| open - 1));
        self.show_open(replica);

        replica.timed_out.set(matches!(&outcome, Err(error) if error.kind == FailureKind::Timeout));
        replica.result.borrow_mut().progressed |= replica.progress.get() > progress_before;
        if !replica.timed_out.get() {
            replica.progress.set(Instant::now());
        }
        if outcome.is_ok() && self.prompts.shape.api.descriptor().reuses_connections {
            replica.idle.borrow_mut().push(connection);
        }
        outcome.map_err(|error| error.redacted(&self.shared.secrets))
    }
}

async fn join_all(tasks: &mut JoinSet<Result<(), Failure>>) -> Result<(), Failure> {
    while let Some(ended) = tasks.join_next().await {
        joined(ended)?;
    }
    Ok(())
}

fn joined(ended: Result<Result<(), Failure>, tokio::task::JoinError>) -> Result<(), Failure> {
    ended.map_err(|error| Failure::new(Reason::ClientFailed, error.to_string()))?
}

/// Whether a failed warm-up request ends the trial, or is worth sending again.
fn warmup_failure(error: &RequestError, waited: Duration, patience: Duration) -> Option<Failure> {
    let failure =
        |reason| Failure::new(reason, format!("the warm-up request failed: {}", error.message));
    let patience = if error.status == Some(503) { patience } else { patience.min(SHORT_PATIENCE) };
    match (error.kind, error.status) {
        (_, Some(404)) if error.message.to_lowercase().contains("model") => {
            Some(failure(Reason::WrongModel))
        }
        (_, Some(401 | 403)) => Some(
            failure(Reason::AccessDenied).hint("The server wants a key; check workload.apiKey."),
        ),
        (FailureKind::Refused | FailureKind::Malformed, _) => Some(failure(Reason::ClientFailed)),
        (FailureKind::Timeout, _) => Some(failure(Reason::Stalled)),
        _ if waited < patience => None,
        (FailureKind::Connection, _) => Some(failure(Reason::ClientFailed).hint(
            "Have the server listen on $(SWEEP_HOST), and let network policies admit the clients.",
        )),
        _ => Some(
            failure(Reason::StartupTimeout)
                .hint("The server is healthy but does not serve; read the log tail."),
        ),
    }
}
