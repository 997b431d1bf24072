//! How a lane sends one request: to which replica, on which connection, and what it records.

use std::time::{Duration, Instant};

use super::{replica::Replica, run::LaneRun};
use crate::{
    api::status::{Failure, FailureKind, Reason},
    protocol::{JobId, LaneResult, Subset, Work},
    worker::client::{
        api::{self, Prepared},
        connection::Connection,
        outcome::{Reply, RequestError},
        records::Record,
        steady::{self, Marks},
        tally::{self, Exchange},
    },
};

/// Keeps a loop of requests to a dead server from spinning.
const FAILURE_DELAY: Duration = Duration::from_millis(20);
/// How long warm-up retries an error other than 503, which alone means "still loading".
const WARMUP_ERROR_TIMEOUT: Duration = Duration::from_secs(20);
const WARMUP_RETRY_INTERVAL: Duration = Duration::from_millis(500);

impl LaneRun {
    /// Ties are broken round-robin, so that a light load does not all land on the first replica.
    pub(super) fn route(&self) -> &Replica {
        let (count, first) = (self.replicas.len(), self.next_replica.get());
        let chosen = (first..first + count)
            .map(|index| index % count)
            // A conversation that is between turns will come back to its replica.
            .min_by_key(|&index| {
                self.replicas[index].open.get() + self.replicas[index].thinking.get()
            })
            .unwrap_or(0);
        self.next_replica.set(chosen + 1);
        &self.replicas[chosen]
    }

    /// It is recorded only in the timeline, since it is served during the steady part too.
    /// Returns the text that was kept of its reply.
    pub(super) async fn send_unmeasured(
        &self,
        replica: &Replica,
        request: &Prepared,
        prompt: u64,
    ) -> String {
        let sent = Instant::now();
        let outcome = self.exchange(replica, request).await;
        self.mark(Marks::replied, Instant::now());
        replica.result.borrow_mut().warmup_requests += 1;
        let Ok(reply) = outcome else {
            tokio::time::sleep(FAILURE_DELAY).await;
            return String::new();
        };
        let record = |result: &mut LaneResult| {
            steady::record_work(&mut result.timeline, &reply, sent, self.started.get().0)
        };
        record(&mut replica.result.borrow_mut());
        if let Some(class) = self.prompts.class_of(prompt) {
            record(self.subsets.borrow_mut().entry(Subset::Class(class)).or_default());
        }
        reply.into_text()
    }

    /// Returns what it served, and the text that was kept of its reply.
    pub(super) async fn send_measured(
        &self,
        replica: &Replica,
        request: &Prepared,
        mut due: Option<Instant>,
        prompt: u64,
    ) -> Result<(Work, String), Failure> {
        replica.result.borrow_mut().later_turns += u64::from(request.turn > 0);
        let on_replica = |failure: Failure| failure.on_replica(replica.result.borrow().replica);
        loop {
            let error = match self.measure(replica, request, due.take(), prompt).await {
                Ok(served) => return Ok(served),
                Err(error) => error,
            };
            if self.context.job != JobId::Warmup {
                tokio::time::sleep(FAILURE_DELAY).await;
                return Ok(Default::default());
            }
            warmup_failure(&error, self.started.get().0.elapsed(), self.context.warmup_timeout)
                .map(on_replica)
                .map_or(Ok(()), Err)?;
            tokio::time::sleep(WARMUP_RETRY_INTERVAL).await;
        }
    }

    async fn measure(
        &self,
        replica: &Replica,
        request: &Prepared,
        due: Option<Instant>,
        prompt: u64,
    ) -> Result<(Work, String), RequestError> {
        let began_steady = self.marks.get().has_reply();
        let sent = Instant::now();
        let outcome = self.exchange(replica, request).await;
        let ended = outcome.as_ref().map_or(Instant::now(), |reply| reply.finished);

        let mut result = replica.result.borrow_mut();
        let (tokens_before, good_before) = (result.units(), result.good);
        due.into_iter().for_each(|due| result.send_lag.record(sent - due));
        let due = due.unwrap_or(sent);
        let exchange = Exchange {
            request,
            due,
            ended,
            is_steady: began_steady && !self.marks.get().is_draining(),
            outcome: &outcome,
        };
        let (class, shape) = (self.prompts.class_of(prompt), &self.prompts.of(prompt).0.shape);
        let count = |result: &mut LaneResult| {
            tally::count(result, &exchange, shape.slo, self.started.get().0)
        };
        let figures = count(&mut result);
        let is_turn = shape.turns.is_some() || request.payload.session.is_some();
        let subsets = [class.map(Subset::Class), is_turn.then(|| Subset::of_turn(request.turn))];
        for subset in subsets.into_iter().flatten() {
            count(self.subsets.borrow_mut().entry(subset).or_default());
        }
        let mut report = self.context.report.lock();
        if let Some(totals) = class.and_then(|class| report.classes.get_mut(class as usize)) {
            totals.ended += 1;
            totals.good += result.good - good_before;
        }
        if let Some(slo) = shape.slo {
            report.count_over_limits(class.unwrap_or(0), slo, figures.times_ms());
        }
        figures.update_live(&result, report.live.entry(result.replica).or_default());
        let served = (result.units() - tokens_before, result.good > good_before);
        replica.span.update(|span| {
            Some(span.map_or((due, ended), |(from, to)| (from.min(due), to.max(ended))))
        });
        self.mark(Marks::replied, ended);
        self.ended.update(|(count, total)| (count.saturating_add(1), total + (ended - due)));
        if let (Some(records), JobId::Point(point)) = (&self.context.records, self.context.job) {
            records.add(Record {
                point,
                replica: result.replica,
                class: shape.class.as_ref().map(|class| class.name.clone()),
                prompt,
                turn: request.turn,
                due_at: self.timestamp(due),
                send_lag_ms: tally::millis(sent - due),
                figures,
            });
        }
        report.finished += 1;
        report.failing.retain(|replica| *replica != result.replica);
        report.failing.extend(outcome.is_err().then_some(result.replica));
        outcome.map(|reply| (Work::request(0.0, Some(served)), reply.into_text()))
    }

    fn report_open(&self, replica: &Replica) {
        let index = replica.result.borrow().replica;
        self.context.report.lock().live.entry(index).or_default().open = replica.open.get();
    }

    pub(super) async fn exchange(
        &self,
        replica: &Replica,
        request: &Prepared,
    ) -> Result<Reply, RequestError> {
        // A replica that only lets requests time out is making no progress.
        if replica.open.get() == 0 && !replica.timed_out.get() {
            replica.progress.set(Instant::now());
        }
        [&replica.open, &self.open].iter().for_each(|open| open.update(|open| open + 1));
        self.peak_open.update(|peak| peak.max(self.open.get() + self.thinking.get()));
        self.report_open(replica);
        let mut connection = replica
            .idle
            .borrow_mut()
            .pop()
            .unwrap_or_else(|| Connection::new(replica.server.clone()));
        let progress_before = replica.progress.get();
        let outcome =
            api::request(&mut connection, &self.prompts.shape, request, &replica.progress).await;
        [&replica.open, &self.open].iter().for_each(|open| open.update(|open| open - 1));
        self.report_open(replica);

        replica.timed_out.set(matches!(&outcome, Err(error) if error.kind == FailureKind::Timeout));
        replica.result.borrow_mut().progressed |= replica.progress.get() > progress_before;
        if !replica.timed_out.get() {
            replica.progress.set(Instant::now());
        }
        if outcome.is_ok() && self.prompts.shape.api.descriptor().reuses_connections {
            replica.idle.borrow_mut().push(connection);
        }
        outcome.map_err(|error| error.redacted(&self.context.secrets))
    }
}

/// Whether a failed warm-up request ends the trial, or is worth sending again.
fn warmup_failure(error: &RequestError, waited: Duration, timeout: Duration) -> Option<Failure> {
    let failure =
        |reason| Failure::new(reason, format!("the warm-up request failed: {}", error.message));
    let timeout =
        if error.status == Some(503) { timeout } else { timeout.min(WARMUP_ERROR_TIMEOUT) };
    match (error.kind, error.status) {
        (_, Some(404)) if error.message.to_lowercase().contains("model") => {
            Some(failure(Reason::WrongModel))
        }
        (_, Some(401 | 403)) => Some(
            failure(Reason::AccessDenied).hint("The server wants a key; check workload.apiKey."),
        ),
        (FailureKind::Refused | FailureKind::Malformed, _) => Some(failure(Reason::ClientFailed)),
        (FailureKind::Timeout, _) => Some(failure(Reason::Stalled)),
        _ if waited < timeout => None,
        (FailureKind::Connection, _) => Some(failure(Reason::ClientFailed).hint(
            "Have the server listen on $(SWEEP_HOST), and let network policies admit the clients.",
        )),
        _ => Some(
            failure(Reason::StartupTimeout)
                .hint("The server is healthy but does not serve; read the log tail."),
        ),
    }
}
