//! The state of one lane while it runs, and its results.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{replica::Replica, stock::Stock};
use crate::{
    api::status::Cut,
    protocol::{
        ClassTotals, JobId, JobReport, Lane, LaneResult, Length, Pace, Rounds, Subset, Window,
    },
    system::log::Secrets,
    worker::client::{
        connection::Server,
        prompts::{MIN_PROMPTS_OF_A_CLASS, Mix},
        records::Records,
        schedule::Schedule,
        steady::Marks,
    },
};

/// Counting each class's requests in a longer point would hold up its start.
const MAX_PROMPTS_TO_COUNT: u32 = 1_000_000;

/// What a job's lanes have in common.
pub struct JobContext {
    pub job: JobId,
    pub report: Arc<Mutex<JobReport>>,
    pub records: Option<Records>,
    /// A permit for each request that an open loop may have open.
    pub permits: Arc<Semaphore>,
    pub secrets: Secrets,
    pub warmup_timeout: Duration,
}

pub struct LaneRun {
    /// Its index among the job's lanes.
    pub(super) index: u32,
    pub(super) lane: Lane,
    pub(super) prompts: Arc<Mix>,
    pub(super) stock: tokio::sync::Mutex<Stock>,
    pub(super) context: Rc<JobContext>,
    pub(super) replicas: Vec<Replica>,
    pub(super) subsets: RefCell<BTreeMap<Subset, LaneResult>>,
    pub(super) schedule: RefCell<Schedule>,
    /// The mean latency in the scenario's previous job.
    pub(super) expected_lifetime: Option<Duration>,
    /// The lane's start, on both clocks.
    pub(super) started: Cell<(Instant, Timestamp)>,
    pub(super) marks: Cell<Marks>,
    /// How many requests have ended, and how long they took together.
    pub(super) ended: Cell<(u32, Duration)>,
    pub(super) last_taken: Cell<Option<u64>>,
    /// How many measured prompts have been sent, and how many have been taken and have not ended.
    pub(super) sent: Cell<u64>,
    pub(super) measured_open: Cell<u32>,
    /// Whether the schedule has no more measured prompts.
    pub(super) is_exhausted: Cell<bool>,
    /// Why the lane ended early, if it did.
    pub(super) cut: RefCell<Option<Cut>>,
    pub(super) open: Cell<u32>,
    pub(super) thinking: Cell<u32>,
    pub(super) peak_open: Cell<u32>,
    pub(super) next_replica: Cell<usize>,
}

impl LaneRun {
    pub fn new(
        index: u32,
        lane: &Lane,
        prompts: Mix,
        servers: Vec<(u32, Rc<Server>)>,
        expected_lifetime: Option<Duration>,
        context: Rc<JobContext>,
    ) -> Self {
        let lane = &prompts.prompts_left().map_or_else(|| lane.clone(), |left| lane.fitted(left));
        let prompts = prompts.for_lane(lane);
        let classes = prompts.shape.mix.len();
        if classes > context.report.lock().classes.len() && context.job != JobId::Warmup {
            let length = lane.length.and_then(Length::requests);
            let length = length.filter(|length| *length <= MAX_PROMPTS_TO_COUNT);
            let planned = length.map(|length| prompts.requests_by_class(length));
            let totals = (0..classes).map(|class| ClassTotals {
                planned: planned.as_ref().map(|planned| planned[class]),
                ..ClassTotals::default()
            });
            context.report.lock().classes = totals.collect();
        }
        if lane.default_length.is_some() {
            context.report.lock().planned = lane.length.and_then(|own| prompts.requests_in(own));
        } else if let Pace::Trace(speed) = lane.pace {
            context.report.lock().planned =
                prompts.classes[0].requests_in_replay(lane.length, speed);
        }
        if let Pace::Closed { slots, .. } = lane.pace {
            context.report.lock().rounds.insert(index, Rounds::new(slots));
        }
        let prompts = Arc::new(prompts);
        let schedule = Schedule::new(lane, &prompts.shape, |number| prompts.outline(number))
            .with_min_prompts(prompts.shape.prompts_for_every_class(MIN_PROMPTS_OF_A_CLASS));
        let at_once = if let Pace::Closed { slots, .. } = lane.pace { slots } else { 0 };
        // Also a class that this lane never sends, so that every class has the same steady part.
        let subsets =
            (0..classes as u32).map(|class| (Subset::Class(class), LaneResult::default()));
        Self {
            index,
            stock: Stock::start(prompts.clone(), schedule.clone(), at_once).into(),
            measured_open: Cell::new(0),
            is_exhausted: Cell::new(false),
            thinking: Cell::new(0),
            sent: Cell::new(0),
            cut: RefCell::default(),
            lane: lane.clone(),
            schedule: RefCell::new(schedule),
            subsets: RefCell::new(subsets.collect()),
            prompts,
            context,
            replicas: servers
                .into_iter()
                .map(|(index, server)| Replica::new(index, server))
                .collect(),
            expected_lifetime,
            started: Cell::new((Instant::now(), Timestamp::now())),
            marks: Cell::default(),
            ended: Cell::default(),
            last_taken: Cell::new(None),
            open: Cell::new(0),
            peak_open: Cell::new(0),
            next_replica: Cell::new(0),
        }
    }

    pub(super) fn timestamp(&self, instant: Instant) -> Timestamp {
        let (started, wall_clock) = self.started.get();
        wall_clock.saturating_add(instant - started).unwrap_or(wall_clock)
    }

    pub(super) fn mark(&self, mark: fn(&mut Marks, f64), at: Instant) {
        let mut marks = self.marks.get();
        mark(&mut marks, (at - self.started.get().0).as_secs_f64());
        self.marks.set(marks);
    }

    pub(super) fn results(&self) -> Vec<LaneResult> {
        let steady = self.marks.get().steady(&self.lane);
        let timestamp =
            |seconds: f64| self.timestamp(self.started.get().0 + Duration::from_secs_f64(seconds));
        let taken = self.last_taken.get().map(|number| number + 1);
        let used = taken.map(|taken| self.prompts.used_after(taken)).unwrap_or_default();
        let used_by = |class: u32| used.get(class as usize).copied().flatten();
        let timed = |result: LaneResult| LaneResult {
            leads_out: self.schedule.borrow().leads_out(),
            started: Some(self.started.get().1),
            steady_from: steady.as_ref().map(|steady| timestamp(steady.start)),
            steady_until: steady.as_ref().map(|steady| timestamp(steady.end)),
            ..result
        };
        let subset = |(subset, result): (Subset, LaneResult)| {
            let prompts_used =
                if let Subset::Class(class) = subset { used_by(class) } else { None };
            (subset, LaneResult { prompts_used, ..timed(result) })
        };
        let result = |(position, replica): (usize, &Replica)| LaneResult {
            window: replica
                .span
                .get()
                .map(|(from, to)| Window { from: self.timestamp(from), to: self.timestamp(to) }),
            simulated: replica.server.simulated.get(),
            sizing: self.prompts.sizing(),
            prompts_used: used_by(0).filter(|_| self.prompts.shape.mix.is_empty()),
            prompts_left: taken.and_then(|taken| self.prompts.requests_left_after(taken)),
            ran_out_of_prompts: self.schedule.borrow().ran_out,
            peak_open: if position == 0 { self.peak_open.get() } else { 0 },
            rounds: self
                .context
                .report
                .lock()
                .rounds
                .get(&self.index)
                .filter(|_| position == 0)
                .cloned(),
            cut: self.cut.take(),
            subsets: self.subsets.take().into_iter().map(subset).collect(),
            ..timed(replica.result.take())
        };
        self.replicas.iter().enumerate().map(result).collect()
    }
}
