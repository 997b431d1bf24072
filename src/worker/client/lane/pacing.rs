//! When a lane starts its requests: in the slots of a closed loop, or on an open loop's schedule.

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio::task::JoinSet;

use super::{conversation::client_failure, replica::Replica, run::LaneRun};
use crate::{
    api::status::{Failure, Reason},
    protocol::{LaneResult, Length, Pace},
    worker::client::{
        api::Prepared, connection::Connection, schedule::Item, session::Session, steady::Marks,
    },
};

/// A closed loop's slots start this far apart. Started together they would queue in the server's
/// socket, be timed as slow, and stay in step for the whole point.
const SLOT_SPACING: Duration = Duration::from_millis(1);
/// With fewer requests than this for each slot, slots that start late would find none left.
const MIN_ROUNDS_TO_SPREAD: u32 = 3;
/// How soon a request that is waiting for its time notices that the lane has ended.
const CUT_CHECK_INTERVAL: Duration = Duration::from_millis(200);

impl LaneRun {
    /// Sends the round that comes before the point, if it has one. A failure shows again in the point.
    pub async fn warm_up(self: Rc<Self>) -> Result<(), Failure> {
        let room = self.context.permits.available_permits() / 4;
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
                    let number = run.schedule.borrow().number_before(nth);
                    let _ = run.exchange(run.route(), &run.request(number, &[])?).await;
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

    pub async fn fill_stock(&self) {
        self.stock.lock().await.fill().await;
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
            self.context.permits.available_permits() / 4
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
        self.started.set((Instant::now(), Timestamp::now()));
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

    /// The next prompt, and its first request.
    async fn take(&self) -> Result<Option<(Item, Prepared)>, Failure> {
        // Held from the schedule to the stock, so that each item gets its own request.
        let mut stock = self.stock.lock().await;
        let (elapsed, (ended, total)) = (self.started.get().0.elapsed(), self.ended.get());
        let outline = |number| self.prompts.outline(number);
        if !self.is_exhausted.get() {
            let item = self.schedule.borrow_mut().next(outline, elapsed, total.checked_div(ended));
            if let Some(item) = item {
                self.measured_open.update(|open| open + u32::from(item.is_measured()));
                return Ok(Some((item, stock.next().await.map_err(client_failure)?)));
            }
            self.is_exhausted.set(true);
        }
        drop(stock);
        let goes_on = self.measured_open.get() > 0;
        let item = goes_on.then(|| self.schedule.borrow_mut().lead_out(outline)).flatten();
        let Some(item) = item.filter(|_| !self.is_cut()) else {
            self.mark(Marks::ran_out, Instant::now());
            return Ok(None);
        };
        Ok(Some((item, self.request_on_thread(item.number, Vec::new()).await?)))
    }

    /// Returns whether a request of this item is still wanted by then.
    pub(super) async fn wait_until(&self, due: Instant, item: Item) -> bool {
        loop {
            let has_measured_all = self.is_exhausted.get() && self.measured_open.get() == 0;
            if (has_measured_all && !item.is_measured()) || self.is_cut() {
                return false;
            }
            if Instant::now() >= due {
                return true;
            }
            // In steps, since the next request may be minutes away.
            tokio::time::sleep_until(due.min(Instant::now() + CUT_CHECK_INTERVAL).into()).await;
        }
    }

    /// Whether a request to end early keeps the next request from being sent.
    pub(super) fn is_cut(&self) -> bool {
        let report = self.context.report.lock();
        let cut =
            report.cut.as_ref().and_then(|order| order.stops(self.lane.pace, self.sent.get()));
        if cut.is_some() {
            self.cut.replace(cut.cloned());
            self.mark(Marks::ran_out, Instant::now());
        }
        cut.is_some()
    }

    /// The time over which this many slots start. All are open well before the first reply.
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
        // Users that started together would also all think together, and then all send together.
        let written = self.lane.length.and_then(Length::requests);
        let is_short = written.is_some_and(|all| all / total.max(1) < MIN_ROUNDS_TO_SPREAD);
        let think = if is_short { Duration::ZERO } else { self.schedule.borrow().think_time() };
        let ramp = planned.unwrap_or_else(|| self.ramp(total)) + think;
        for slot in 0..slots {
            let due = self.started.get().0 + ramp * slot / slots;
            // A planned ramp is a guess, and must not outlast the warm-up.
            let is_late = planned.is_some() && self.marks.get().is_measuring();
            if due > Instant::now() && !is_late {
                tokio::time::sleep_until(due.into()).await;
            }
            let run = self.clone();
            tasks.spawn_local(async move {
                while let Some((item, request)) =
                    run.take().await?.filter(|(item, _)| !item.is_measured() || !run.is_cut())
                {
                    run.send_conversation(item, request, None).await?;
                }
                Ok(())
            });
        }
    }

    async fn send_when_due(
        self: &Rc<Self>,
        tasks: &mut JoinSet<Result<(), Failure>>,
    ) -> Result<(), Failure> {
        while let Some((item, request)) = self.take().await? {
            let due = self.started.get().0 + item.due.unwrap_or_default();
            if !self.wait_until(due, item).await {
                break;
            }
            // At the limit of open requests it waits here, and that wait is part of its latency.
            let permit = self.context.permits.clone().acquire_owned().await;
            let run = self.clone();
            tasks.spawn_local(async move {
                run.send_conversation(item, request, Some(due)).await.inspect(|()| drop(permit))
            });
            while let Some(ended) = tasks.try_join_next() {
                joined(ended)?;
            }
        }
        Ok(())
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
